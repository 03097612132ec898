//! Finds a model's weights: on disk, in the cache, or on Hugging Face.
//!
//! Each file gets its name only once it is whole, so an interrupted download or conversion does no harm.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use reqwest::StatusCode;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::architecture::Architecture;
use super::convert::{self, Checkpoint};
use super::download::{Refused, Repository};
use super::gguf::Gguf;
use crate::models::preparation::{OnPreparation, Preparation};
use crate::system::files;

const OWNER: &str = "HuggingFaceTB";

/// The models that a short name stands for, each with a fixed commit and its context. The first is plain `local`.
const PINNED: [(&str, &str, u64); 4] = [
    ("SmolLM3-3B", "fcdab600285a1a9288ed2b08a38e2499bb9cca79", 65_536),
    ("SmolLM2-1.7B-Instruct", "31b70e2e869a7173562077fd711b654946d38674", 8192),
    ("SmolLM2-360M-Instruct", "a10cc1512eabd3dde888204e902eca88bddb4951", 8192),
    ("SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac", 8192),
];

/// `name` is empty, a pinned name, `OWNER/NAME[/FILE.gguf][@REVISION]`, a GGUF file, or a folder of safetensors.
pub(super) async fn gguf_file(name: &str, cache: &Path, on_preparation: &OnPreparation) -> Result<PathBuf> {
    let path = Path::new(name);
    if path.is_file() {
        return Ok(path.to_owned());
    }
    let origin = if path.is_dir() { Origin::Folder(fs::canonicalize(path)?) } else { Origin::on_hub(name)? };
    let file = cache.join(origin.cache_name()?);
    let _turn = if file.is_file() { None } else { Some(take_turn(&file, cache, on_preparation).await?) };
    let source = Source { origin: &origin, downloads: file.with_extension("download"), on_preparation };
    match &origin {
        _ if file.is_file() => return Ok(file),
        Origin::Hub { gguf: Some(name), .. } => {
            let fetched = source.fetch(name).await.context("there is no such file here")?;
            // Hugging Face's cache keeps its own.
            if !fetched.starts_with(cache) {
                return Ok(fetched);
            }
            if let Err(error) = Gguf::open(&fetched) {
                fs::remove_file(fetched)?;
                return Err(error.context(format!("the download of {name} is no model")));
            }
            fs::rename(fetched, &file)?;
        }
        _ => quantise(source.checkpoint().await?, &file, on_preparation).await?,
    }
    drop(fs::remove_dir_all(source.downloads));
    Ok(file)
}

/// What can be found wrong without a request.
pub fn check(name: &str) -> Result<()> {
    match Path::new(name) {
        path if path.is_file() => Gguf::open(path).map(drop),
        path if path.is_dir() => Ok(()),
        _ => Origin::on_hub(name).map(drop),
    }
}

/// Known for a GGUF file on this machine, and for a pinned model.
pub fn context_tokens(name: &str) -> Option<u64> {
    if Path::new(name).is_file() {
        return Some(Architecture::of(&mut Gguf::open(name.as_ref()).ok()?).ok()?.context as u64);
    }
    let Origin::Hub { repository, .. } = Origin::on_hub(name).ok()? else { return None };
    PINNED.iter().find(|(_, commit, _)| *commit == repository.revision).map(|(.., context)| *context)
}

async fn quantise(checkpoint: Checkpoint, file: &Path, on_preparation: &OnPreparation) -> Result<()> {
    let what = format!("Quantising the model into {}, once", file.parent().unwrap_or(file).display());
    let total_bytes = checkpoint.shards.iter().map(|shard| Some(fs::metadata(shard).ok()?.len())).sum();
    on_preparation(Preparation::Started { what, total_bytes });
    let (target, report) = (file.to_owned(), on_preparation.clone());
    let convert = move || convert::to_gguf(&checkpoint, &target, |bytes| report(Preparation::Advanced { bytes }));
    let converted = tokio::task::spawn_blocking(convert).await?;
    on_preparation(Preparation::Ended);
    converted.context("can't convert the model")
}

/// Only one process makes a model, and the others find it made. The lock ends with the file that is given.
async fn take_turn(model: &Path, cache: &Path, on_preparation: &OnPreparation) -> Result<File> {
    let open = || fs::create_dir_all(cache).and_then(|()| File::create(model.with_extension("lock")));
    let lock = open().with_context(|| format!("can't write to {}", cache.display()))?;
    let is_taken = || matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
    if is_taken() {
        on_preparation(Preparation::Started {
            what: "Waiting for another run to fetch the model".to_owned(),
            total_bytes: None,
        });
        while is_taken() {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        on_preparation(Preparation::Ended);
    }
    Ok(lock)
}

const WEIGHTS: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";

enum Origin {
    Folder(PathBuf),
    Hub { repository: Repository, gguf: Option<String> },
}

impl Origin {
    fn on_hub(given: &str) -> Result<Self> {
        let (id, revision) = given.split_once('@').map_or((given, None), |(id, revision)| (id, Some(revision)));
        let (owner, name) = id.split_once('/').unwrap_or((OWNER, if id.is_empty() { PINNED[0].0 } else { id }));
        let (name, gguf) =
            name.split_once('/').filter(|it| it.1.ends_with(".gguf")).map_or((name, None), |it| (it.0, Some(it.1)));
        let pinned = PINNED.iter().find(|(known, ..)| owner == OWNER && known.eq_ignore_ascii_case(name));
        let is_word = |word: &str| word.starts_with(char::is_alphanumeric) && !word.contains('/');
        if pinned.is_none() && !(id.contains('/') && is_word(owner) && is_word(name) && !name.ends_with(".gguf")) {
            let pinned = crate::text::words::list(PINNED.map(|(name, ..)| name), "or");
            bail!(
                "there is no such file or folder; after `local/`, write a path, OWNER/NAME or OWNER/NAME/FILE.gguf on Hugging Face, or {pinned}"
            );
        }
        let (name, commit) = pinned.map_or((name, "main"), |it| (it.0, it.1));
        let repository = Repository { id: format!("{owner}/{name}"), revision: revision.unwrap_or(commit).to_owned() };
        Ok(Self::Hub { repository, gguf: gguf.map(str::to_owned) })
    }

    fn cache_name(&self) -> Result<String> {
        let (name, identity) = match self {
            Self::Hub { repository: Repository { id, revision }, gguf } => {
                let (owner, name) = id.split_once('/').unwrap_or_default();
                (name.to_owned(), format!("{owner}@{revision}{}", gguf.as_deref().unwrap_or_default()))
            }
            Self::Folder(folder) => {
                let weights = folder.join(if folder.join(INDEX).exists() { INDEX } else { WEIGHTS });
                let metadata = fs::metadata(&weights).with_context(|| format!("can't read {}", weights.display()))?;
                let changed = metadata.modified()?.duration_since(UNIX_EPOCH)?;
                let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
                (name, format!("{}@{changed:?}", folder.display()))
            }
        };
        Ok(format!("{name}-{}.gguf", &hex::encode(Sha256::digest(identity))[..12]))
    }
}

struct Source<'a> {
    origin: &'a Origin,
    /// Where files wait until the model has been made of them.
    downloads: PathBuf,
    on_preparation: &'a OnPreparation,
}

impl Source<'_> {
    async fn checkpoint(&self) -> Result<Checkpoint> {
        let config = convert::read_config(&self.fetch("config.json").await?)?;
        let template = match self.text("chat_template.jinja").await? {
            Some(template) => Some(template),
            None => self.json("tokenizer_config.json").await?["chat_template"].as_str().map(str::to_owned),
        };
        let (tokenizer, index) = (self.fetch("tokenizer.json").await?, self.json(INDEX).await?);
        let listed = index["weight_map"].as_object().map(|map| map.values().filter_map(Value::as_str).collect());
        let mut shards = Vec::new();
        for name in listed.unwrap_or(BTreeSet::from([WEIGHTS])) {
            shards.push(self.fetch(name).await?);
        }
        Ok(Checkpoint { config, tokenizer, template, shards })
    }

    /// Null if there is no such file.
    async fn json(&self, file: &str) -> Result<Value> {
        let text = self.text(file).await?.unwrap_or("null".to_owned());
        serde_json::from_str(&text).with_context(|| format!("can't read the model's {file}"))
    }

    async fn text(&self, file: &str) -> Result<Option<String>> {
        match self.fetch(file).await {
            Err(error) if matches!(error.downcast_ref(), Some(Refused(StatusCode::NOT_FOUND))) => Ok(None),
            found => Ok(Some(found?).filter(|path| path.exists()).map(|path| files::read_text(&path)).transpose()?),
        }
    }

    async fn fetch(&self, file: &str) -> Result<PathBuf> {
        let repository = match self.origin {
            Origin::Folder(folder) => return Ok(folder.join(file)),
            Origin::Hub { repository, .. } => repository,
        };
        let report = Some(self.on_preparation).filter(|_| file.ends_with(".safetensors") || file.ends_with(".gguf"));
        // The hub names the shards, so a name mustn't lead out of the folder.
        let target = self.downloads.join(file.replace('/', "-"));
        let fetched = repository.fetch(file, &target, report).await;
        fetched.with_context(|| format!("can't fetch {file} of {} from Hugging Face", repository.id))
    }
}
