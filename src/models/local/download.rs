//! Fetches one file from Hugging Face. A download that stalls or breaks goes on where it stopped, also in a later run.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::header::{CONTENT_TYPE, ETAG, IF_RANGE, RANGE};
use reqwest::{Client, StatusCode, redirect};
use url::Url;

use crate::models::preparation::{OnPreparation, Preparation};
use crate::system::{clock, http};

const LONGEST_SILENCE: Duration = Duration::from_secs(30);
/// In a row, and with no new byte.
const TRIES: u32 = 3;

pub(super) struct Repository {
    /// `OWNER/NAME`
    pub id: String,
    pub revision: String,
}

/// The hub has said no, so another try would change nothing.
#[derive(Debug, thiserror::Error)]
#[error("it answered {0}{hint}", hint = if [401, 403].contains(&.0.as_u16()) { "; a gated or private model needs HF_TOKEN" } else { "" })]
pub(super) struct Refused(pub StatusCode);

impl Repository {
    /// Gives its place: in Hugging Face's own cache if it is there, and else `target`, which exists only once it is whole.
    pub async fn fetch(&self, file: &str, target: &Path, report: Option<&OnPreparation>) -> Result<PathBuf> {
        let snapshot = format!("hub/models--{}/snapshots/{}/{file}", self.id.replace('/', "--"), self.revision);
        if let Some(found) =
            [home().map(|it| it.join(snapshot)), Some(target.to_owned())].into_iter().flatten().find(|it| it.is_file())
        {
            return Ok(found);
        }
        let endpoint =
            env::var("HF_ENDPOINT").ok().filter(|it| !it.is_empty()).unwrap_or("https://huggingface.co".to_owned());
        let url = Url::parse(&format!(
            "{}/{}/resolve/{}/{file}",
            endpoint.trim_end_matches('/'),
            self.id,
            self.revision.replace('/', "%2F")
        ))?;
        // Files come from another host, to which reqwest doesn't carry the token.
        let client = http::client_for(&url).redirect(redirect::Policy::default()).build()?;
        let (part, mut failures) = (target.with_added_extension("part"), 0);
        let size = || fs::metadata(&part).map_or(0, |it| it.len());
        let mut furthest = size();
        loop {
            let fetched = self.go_on(&client, &url, &part, report).await;
            report.inspect(|report| report(Preparation::Ended));
            failures = if size() > furthest { 0 } else { failures + 1 };
            furthest = furthest.max(size());
            match fetched {
                Ok(()) => break,
                Err(error) if error.is::<Refused>() || error.is::<io::Error>() || failures >= TRIES => {
                    return Err(error);
                }
                Err(_) => clock::sleep(Duration::from_secs(failures.into())).await,
            }
        }
        fs::rename(&part, target)?;
        drop(fs::remove_file(part.with_extension("etag")));
        Ok(target.to_owned())
    }

    async fn go_on(&self, client: &Client, url: &Url, part: &Path, report: Option<&OnPreparation>) -> Result<()> {
        let (mut request, version) = (client.get(url.clone()), part.with_extension("etag"));
        // The last byte is asked for again, since a range past the end is an error.
        let kept = fs::metadata(part).map_or(0, |it| it.len().saturating_sub(1));
        if let Some(etag) = fs::read_to_string(&version).ok().filter(|etag| kept > 0 && !etag.is_empty()) {
            request = request.header(RANGE, format!("bytes={kept}-")).header(IF_RANGE, etag);
        }
        if let Some(token) = env::var("HF_TOKEN").ok().or_else(|| fs::read_to_string(home()?.join("token")).ok()) {
            request = request.bearer_auth(token.trim());
        }
        let stalled = || anyhow!("it was silent for {LONGEST_SILENCE:?}");
        let mut response = clock::timeout(LONGEST_SILENCE, request.send())
            .await
            .ok_or_else(stalled)?
            .map_err(reqwest::Error::without_url)?;
        let is_page = response.headers().get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/html"));
        ensure!(!is_page || !response.status().is_success(), "it answered with a web page, as a proxy's login would");
        let mut bytes = match response.status() {
            StatusCode::PARTIAL_CONTENT => kept,
            StatusCode::OK => 0,
            status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                bail!("it answered {status}")
            }
            status => bail!(Refused(status)),
        };
        fs::create_dir_all(part.with_file_name(""))?;
        let mut out = File::options().create(true).append(true).open(part)?;
        out.set_len(bytes)?;
        fs::write(version, response.headers().get(ETAG).map_or(&[][..], |etag| etag.as_bytes()))?;
        let (total_bytes, what) = (
            response.content_length().map(|rest| bytes + rest),
            match bytes {
                0 => format!("Downloading {} from Hugging Face, once", self.id),
                _ => format!("Going on with the download of {}, from {} MB", self.id, bytes / 1_000_000),
            },
        );
        report.inspect(|report| report(Preparation::Started { what, total_bytes }));
        while let Some(chunk) = clock::timeout(LONGEST_SILENCE, response.chunk())
            .await
            .ok_or_else(stalled)?
            .map_err(reqwest::Error::without_url)?
        {
            out.write_all(&chunk).with_context(|| format!("can't write to {}", part.display()))?;
            bytes += chunk.len() as u64;
            report.inspect(|report| report(Preparation::Advanced { bytes }));
        }
        ensure!(total_bytes.is_none_or(|total| total == bytes), "it ended early");
        Ok(out.sync_all()?)
    }
}

fn home() -> Option<PathBuf> {
    let cache = || env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    env::var_os("HF_HOME").map(PathBuf::from).or_else(|| Some(cache()?.join("huggingface")))
}
