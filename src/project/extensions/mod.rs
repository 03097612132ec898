//! The catalog of dynamic extensions. `NAME.json` names a hash, and `versions/HASH` has the files.
//!
//! Replacing `NAME.json` is the one step that publishes, so a reader sees the old version or the new one, whole.

mod bundle;

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

pub use bundle::{Bundle, ENTRY_POINT};

use super::folders::Folders;
use crate::plan::Flag;
use crate::system::atomic;
use crate::text::words::{self, ticked};

const VERSION: u32 = 1;

#[derive(Clone, Debug)]
pub struct Catalog(PathBuf);

/// A stored format: a new field needs a default, and no field may change.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Published {
    catalog_version: u32,
    pub name: String,
    pub hash: String,
    pub description: String,
    /// What it registered when it was validated.
    pub tools: Vec<String>,
    pub flags: Vec<FlagSpec>,
}

/// A flag that an extension registers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FlagSpec {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: FlagKind,
    #[serde(default)]
    pub description: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<Flag>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FlagKind {
    Boolean,
    String,
}

impl Published {
    pub fn new(name: &str, bundle: &Bundle, description: &str, tools: Vec<String>, flags: Vec<FlagSpec>) -> Self {
        let (name, description) = (name.to_owned(), description.to_owned());
        Self { catalog_version: VERSION, name, hash: bundle.hash(), description, tools, flags }
    }
}

/// A name becomes a file's, so it can't hold a path, nor differ from another only by case.
pub fn check_name(name: &str) -> Result<()> {
    let is_plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    ensure!(
        name.len() <= 64 && name.starts_with(is_plain) && name.chars().all(|it| is_plain(it) || "-_".contains(it)),
        "{} can't name a dynamic extension; use up to 64 lower-case letters, digits, `-` and `_`",
        ticked(name)
    );
    Ok(())
}

impl Catalog {
    pub fn of(folders: &Folders) -> Self {
        Self(folders.extensions.clone())
    }

    pub fn names(&self) -> Vec<String> {
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let names = files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".json")?.to_owned()));
        let mut names: Vec<String> = names.filter(|name| check_name(name).is_ok()).collect();
        names.sort();
        names
    }

    pub fn find(&self, name: &str) -> Result<Option<Published>> {
        check_name(name)?;
        let path = self.record(name);
        let read = || {
            let record: serde_json::Value = match fs::read(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                bytes => serde_json::from_slice(&bytes?)?,
            };
            ensure!(record["catalogVersion"].as_u64() <= Some(VERSION.into()), "a newer Ultra wrote it");
            let published: Published = serde_json::from_value(record)?;
            ensure!(hex::decode(&published.hash).is_ok_and(|it| it.len() == 32), "its `hash` is no hash");
            Ok(Some(Published { name: name.to_owned(), ..published }))
        };
        read().with_context(|| format!("can't read {}; delete it to free the name", path.display()))
    }

    pub fn get(&self, name: &str) -> Result<Published> {
        self.find(name)?.with_context(|| {
            let names = self.names();
            let hint = words::closest(name, names.iter().map(String::as_str))
                .map_or("a builder phase can make it".to_owned(), |it| it.question());
            format!("the catalog has no dynamic extension {}; {hint}", ticked(name))
        })
    }

    pub fn folder(&self, published: &Published) -> PathBuf {
        self.0.join("versions").join(&published.hash)
    }

    /// Fails unless the files are those that were published.
    pub fn verified(&self, published: &Published) -> Result<Bundle> {
        verify(&self.folder(published), published)
    }

    /// Gives the entry point of a verified copy below `folder`. One that has been changed is left, and another is made.
    pub fn snapshot(&self, published: &Published, folder: &Path) -> Result<PathBuf> {
        let hash = &published.hash;
        let mut copies =
            (0..).map(|number| folder.join(if number == 0 { hash.clone() } else { format!("{hash}-{number}") }));
        let copy = copies.find(|copy| !copy.exists() || verify(copy, published).is_ok()).expect("they don't end");
        if !copy.exists() {
            self.verified(published)?.write(&copy)?;
        }
        Ok(copy.join(ENTRY_POINT))
    }

    /// `base` is the hash that the work started from. If another has been published since, nothing changes.
    pub fn publish(&self, published: &Published, bundle: &Bundle, base: Option<&str>) -> Result<()> {
        let Published { name, hash, .. } = published;
        fs::create_dir_all(&self.0).with_context(|| format!("can't make {}", self.0.display()))?;
        let lock = File::create(self.0.join("lock"))?;
        lock.lock()?;
        if self.find(name)?.is_some_and(|current| current.hash != *hash && Some(current.hash.as_str()) != base) {
            bail!("another builder has published `{name}` meanwhile");
        }
        if self.verified(published).is_err() {
            let _ = fs::remove_dir_all(self.folder(published));
            bundle.write(&self.folder(published))?;
        }
        atomic::write_with(&self.record(name), |file| Ok(serde_json::to_writer_pretty(file, published)?))
    }

    fn record(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}.json"))
    }
}

fn verify(folder: &Path, published: &Published) -> Result<Bundle> {
    let read = || {
        let bundle = Bundle::read(folder)?;
        ensure!(bundle.hash() == published.hash, "the files in {} aren't those published", folder.display());
        Ok(bundle)
    };
    read().with_context(|| format!("the dynamic extension `{}` has changed, and needs a builder", published.name))
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::thread;

    use super::*;

    fn publish(catalog: &Catalog, source: &str, base: Option<&str>) -> Result<String> {
        let bundle = Bundle::of_source(source);
        let published = Published::new("tool", &bundle, "", Vec::new(), Vec::new());
        catalog.publish(&published, &bundle, base).map(|()| published.hash)
    }

    #[test]
    fn of_builders_that_race_exactly_one_publishes() {
        let folder = tempfile::tempdir().unwrap();
        let (catalog, start) = (&Catalog(folder.path().to_owned()), &Barrier::new(8));
        let mut base = None;
        for round in 0..3 {
            let winners: Vec<String> = thread::scope(|scope| {
                let base = base.as_deref();
                let race = |builder| {
                    scope.spawn(move || {
                        start.wait();
                        publish(catalog, &format!("// {round} {builder}"), base)
                    })
                };
                let racers: Vec<_> = (0..8).map(race).collect();
                let check = |error: &anyhow::Error| assert!(error.to_string().contains("another builder"), "{error}");
                racers.into_iter().flat_map(|it| it.join().unwrap().inspect_err(check)).collect()
            });
            let published = catalog.get("tool").unwrap();
            assert_eq!(winners, [catalog.verified(&published).unwrap().hash()]);
            base = Some(published.hash);
        }
    }

    #[test]
    fn publishing_again_mends_changed_files() {
        let folder = tempfile::tempdir().unwrap();
        let catalog = Catalog(folder.path().to_owned());
        let hash = publish(&catalog, "// right", None).unwrap();
        let published = catalog.get("tool").unwrap();
        fs::write(catalog.folder(&published).join("extra.ts"), "").unwrap();
        assert!(catalog.verified(&published).is_err());
        publish(&catalog, "// right", Some(&hash)).unwrap();
        assert!(catalog.verified(&published).is_ok());
    }

    #[test]
    fn a_name_is_never_a_path() {
        assert!(check_name("word-count").is_ok());
        for name in ["", "..", "../x", "a/b", "/etc", ".hidden", "Upper", "a.json", "-e"] {
            assert!(check_name(name).is_err(), "{name}");
        }
    }
}
