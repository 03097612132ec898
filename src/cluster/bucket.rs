//! JSON objects in a shared folder or on S3.

use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{Error, ListResult, ObjectStore, ObjectStoreExt, PutMode, RetryConfig};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{sleep, timeout};
use url::Url;

use super::mount::Mount;
use crate::system::keys;

const PATIENCE: Duration = Duration::from_secs(6);
const SECRETS: [&str; 4] =
    ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN"];

#[derive(Clone)]
pub(super) struct Bucket {
    pub url: String,
    store: Arc<dyn ObjectStore>,
    mount: Option<Arc<Mount>>,
}

/// The place of one value, whether it is there or not.
pub(super) struct Object<T> {
    bucket: Bucket,
    path: Path,
    value: PhantomData<fn(T) -> T>,
}

/// The store didn't do what it was asked. Later it may.
#[derive(Debug, thiserror::Error)]
#[error("can't use the store {url}: {cause}")]
pub(super) struct Outage {
    url: String,
    cause: String,
}

/// Waits out any outage.
pub(super) async fn patiently<T, F: Future<Output = Result<T>>>(mut attempt: impl FnMut() -> F) -> Result<T> {
    loop {
        match attempt().await {
            Err(error) if error.is::<Outage>() => sleep(Duration::from_secs(1)).await,
            done => return done,
        }
    }
}

impl Bucket {
    pub fn open(place: &str, may_be_new: bool) -> Result<Self> {
        let url = match Url::parse(place) {
            Ok(url) if place.contains("://") => url,
            _ => return Self::folder(place.into(), may_be_new),
        };
        let is_plain = url.username().is_empty() && url.password().is_none() && url.query().is_none();
        ensure!(is_plain, "`--store` takes no user, password or query; S3's settings come from `AWS_` variables");
        match url.scheme() {
            "file" => Self::folder(url.to_file_path().ok().context("a folder's URL starts with file:///")?, may_be_new),
            "s3" => Self::s3(&url).with_context(|| format!("can't use the store {url}")),
            _ => bail!("`--store` takes a folder, or s3://BUCKET/PREFIX with any endpoint in AWS_ENDPOINT_URL"),
        }
    }

    fn folder(path: PathBuf, may_be_new: bool) -> Result<Self> {
        let open = || {
            let mount = Some(Arc::new(Mount::of(&path, may_be_new)?));
            let store = Arc::new(LocalFileSystem::new_with_prefix(&path)?.with_fsync(true));
            anyhow::Ok(Self { url: std::path::absolute(&path)?.display().to_string(), store, mount })
        };
        open().with_context(|| format!("can't use the store {}", path.display()))
    }

    fn s3(url: &Url) -> Result<Self> {
        for name in SECRETS {
            keys::guard_variable(name);
        }
        // Callers that can wait try again by themselves.
        let retry = RetryConfig { max_retries: 2, retry_timeout: PATIENCE, ..RetryConfig::default() };
        let bucket = AmazonS3Builder::from_env().with_url(url.as_str()).with_retry(retry).build()?;
        let store = PrefixStore::new(bucket, Path::from_url_path(url.path())?);
        Ok(Self { url: url.to_string(), store: Arc::new(store), mount: None })
    }

    pub async fn reach(&self) -> Result<()> {
        let listed = timeout(PATIENCE, self.list("")).await;
        listed.map_err(|_| anyhow!("the store {} hasn't answered in {PATIENCE:?}", self.url))?.map(drop)
    }

    /// All rests on the store's refusing to create an object twice, and some S3 servers don't.
    pub async fn verify(&self) -> Result<()> {
        let probe = self.object::<u64>(format!("probes/{:016x}", fastrand::u64(..)));
        let created = [probe.create(&1).await?, probe.create(&2).await?];
        let _ = probe.delete().await;
        ensure!(created == [true, false], "the store {} ignores `If-None-Match`, so a step might run twice", self.url);
        Ok(())
    }

    pub fn object<T>(&self, path: String) -> Object<T> {
        Object { bucket: self.clone(), path: path.into(), value: PhantomData }
    }

    /// The names of the objects and the folders in a folder, in order.
    pub async fn list(&self, folder: &str) -> Result<Vec<String>> {
        let ListResult { common_prefixes, objects, .. } = self
            .ask(self.store.list_with_delimiter(Some(&folder.into())))
            .await?
            .map_err(|error| self.outage(error))?;
        let paths = common_prefixes.into_iter().chain(objects.into_iter().map(|object| object.location));
        let mut names: Vec<String> = paths.filter_map(|path| path.filename().map(str::to_owned)).collect();
        names.sort();
        Ok(names)
    }

    /// An answer counts only if the store's folder was there both before and after.
    async fn ask<T>(&self, call: impl Future<Output = T>) -> Result<T> {
        self.check_mount().await?;
        let answer = call.await;
        self.check_mount().await.map(|()| answer)
    }

    async fn check_mount(&self) -> Result<()> {
        if let Some(mount) = &self.mount {
            ensure!(mount.is_there().await, Outage { url: self.url.clone(), cause: "its folder has gone".to_owned() });
        }
        Ok(())
    }

    fn outage(&self, error: Error) -> anyhow::Error {
        let cause = keys::redact(anyhow!(error).root_cause().to_string());
        let hint = if cause.contains("scheme") { "; for an http:// endpoint, set AWS_ALLOW_HTTP=true" } else { "" };
        Outage { url: self.url.clone(), cause: cause + hint }.into()
    }
}

impl<T: Serialize + DeserializeOwned> Object<T> {
    pub async fn get(&self) -> Result<Option<T>> {
        let read = self.bytes().await?.map(|bytes| serde_json::from_slice(bytes.as_ref())).transpose();
        read.with_context(|| format!("{} in the store {} is damaged", self.path, self.bucket.url))
    }

    pub async fn require(&self) -> Result<T> {
        self.get().await?.with_context(|| format!("the store {} has no {}", self.bucket.url, self.path))
    }

    pub async fn put(&self, value: &T) -> Result<()> {
        let put = self.bucket.ask(self.bucket.store.put(&self.path, serde_json::to_vec(value)?.into())).await?;
        put.map(drop).map_err(|error| self.bucket.outage(error))
    }

    /// Gives `false` if another value got there first. The same one may be from an earlier try whose answer was lost.
    pub async fn create(&self, value: &T) -> Result<bool> {
        let json = serde_json::to_vec(value)?;
        let put = self.bucket.store.put_opts(&self.path, json.clone().into(), PutMode::Create.into());
        match self.bucket.ask(put).await? {
            Ok(_) => Ok(true),
            Err(error @ Error::AlreadyExists { .. }) => {
                // S3 also gives this answer while another write is still under way, and may yet fail.
                self.bytes().await?.map(|there| there.as_ref() == json).ok_or_else(|| self.bucket.outage(error))
            }
            Err(error) => Err(self.bucket.outage(error)),
        }
    }

    pub async fn delete(&self) -> Result<()> {
        self.bucket.ask(self.bucket.store.delete(&self.path)).await?.map_err(|error| self.bucket.outage(error))
    }

    pub async fn exists(&self) -> Result<bool> {
        Ok(self.look(self.bucket.store.head(&self.path)).await?.is_some())
    }

    async fn bytes(&self) -> Result<Option<impl AsRef<[u8]> + use<T>>> {
        self.look(async { self.bucket.store.get(&self.path).await?.bytes().await }).await
    }

    async fn look<Found>(&self, call: impl Future<Output = Result<Found, Error>>) -> Result<Option<Found>> {
        match call.await {
            Ok(found) => Ok(Some(found)),
            Err(Error::NotFound { .. }) => self.bucket.check_mount().await.map(|()| None),
            Err(error) => Err(self.bucket.outage(error)),
        }
    }
}
