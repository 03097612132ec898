//! Finds a model's weights: on disk, in the cache, or on Hugging Face.
//!
//! Each file gets its name only once it is whole, so an interrupted download or conversion does no harm.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, bail};
use hf_hub::HFClient;
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use sha2::{Digest, Sha256};

use super::convert::{self, Checkpoint};
use crate::runtime::agent::{OnPreparation, Preparation};

const OWNER: &str = "HuggingFaceTB";

/// The models that a short name stands for, each at a fixed commit. The first is plain `local`.
const PINNED: [(&str, &str); 3] = [
    ("SmolLM2-1.7B-Instruct", "31b70e2e869a7173562077fd711b654946d38674"),
    ("SmolLM2-360M-Instruct", "a10cc1512eabd3dde888204e902eca88bddb4951"),
    ("SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac"),
];

/// `name` is empty, a pinned name, `OWNER/NAME[@REVISION]`, a GGUF file, or a folder of safetensors.
pub(super) async fn gguf_file(name: &str, cache: &Path, on_preparation: &OnPreparation) -> Result<PathBuf> {
    let path = Path::new(name);
    if path.is_file() {
        return Ok(path.to_owned());
    }
    let origin = if path.is_dir() { Origin::Folder(fs::canonicalize(path)?) } else { Origin::on_hub(name)? };
    let file = cache.join(origin.cache_name()?);
    if !file.is_file() {
        fs::create_dir_all(cache).with_context(|| format!("can't make {}", cache.display()))?;
        let checkpoint = Checkpoint {
            config: convert::read_config(&origin.fetch("config.json", None).await?)?,
            tokenizer: origin.fetch("tokenizer.json", None).await?,
            weights: origin.fetch(WEIGHTS, Some(on_preparation)).await?,
        };
        let what = format!("Quantising the model into {}, once", cache.display());
        on_preparation(Preparation::Started { what, total_bytes: Some(fs::metadata(&checkpoint.weights)?.len()) });
        let (target, report) = (file.clone(), on_preparation.clone());
        let convert = move || convert::to_gguf(&checkpoint, &target, |bytes| report(Preparation::Advanced { bytes }));
        let converted = tokio::task::spawn_blocking(convert).await?;
        on_preparation(Preparation::Ended);
        converted.context("can't convert the model")?;
    }
    Ok(file)
}

const WEIGHTS: &str = "model.safetensors";

enum Origin {
    Folder(PathBuf),
    Hub { owner: String, name: String, revision: String },
}

impl Origin {
    fn on_hub(given: &str) -> Result<Self> {
        let (id, revision) = given.split_once('@').map_or((given, None), |(id, revision)| (id, Some(revision)));
        let (owner, name) = id.split_once('/').unwrap_or((OWNER, if id.is_empty() { PINNED[0].0 } else { id }));
        let pinned = PINNED.iter().find(|(known, _)| owner == OWNER && known.eq_ignore_ascii_case(name));
        let is_word = |word: &str| word.starts_with(char::is_alphanumeric) && !word.contains('/');
        if pinned.is_none() && !(id.contains('/') && is_word(owner) && is_word(name) && !name.ends_with(".gguf")) {
            let pinned = crate::text::words::list(PINNED.map(|(name, _)| name), "or");
            bail!(
                "there is no such file or folder; after `local/`, write a path, OWNER/NAME on Hugging Face, or {pinned}"
            );
        }
        let (name, commit) = pinned.copied().unwrap_or((name, "main"));
        Ok(Self::Hub {
            owner: owner.to_owned(),
            name: name.to_owned(),
            revision: revision.unwrap_or(commit).to_owned(),
        })
    }

    fn cache_name(&self) -> Result<String> {
        let (name, identity) = match self {
            Self::Hub { owner, name, revision } => (name.clone(), format!("{owner}@{revision}")),
            Self::Folder(folder) => {
                let weights = folder.join(WEIGHTS);
                let metadata = fs::metadata(&weights).with_context(|| format!("can't read {}", weights.display()))?;
                let changed = metadata.modified()?.duration_since(UNIX_EPOCH)?;
                let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
                (name, format!("{}@{changed:?}", folder.display()))
            }
        };
        Ok(format!("{name}-{}.gguf", &hex::encode(Sha256::digest(identity))[..12]))
    }

    async fn fetch(&self, file: &str, on_preparation: Option<&OnPreparation>) -> Result<PathBuf> {
        let (owner, name, revision) = match self {
            Self::Folder(folder) => return Ok(folder.join(file)),
            Self::Hub { owner, name, revision } => (owner, name, revision),
        };
        let progress =
            on_preparation.map(|report| Download { model: format!("{owner}/{name}"), report: report.clone() });
        let repository = HFClient::new()?.model(owner, name);
        let download = repository.download_file().filename(file).revision(revision);
        let fetched = download.maybe_progress(progress).send().await;
        on_preparation.inspect(|report| report(Preparation::Ended));
        fetched.with_context(|| format!("can't fetch {file} of {owner}/{name} from Hugging Face"))
    }
}

struct Download {
    model: String,
    report: OnPreparation,
}

impl ProgressHandler for Download {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Download(event) = event else { return };
        (self.report)(match event {
            DownloadEvent::Start { total_bytes, .. } => {
                let what = format!("Downloading {} from Hugging Face, once", self.model);
                Preparation::Started { what, total_bytes: Some(*total_bytes).filter(|&bytes| bytes > 0) }
            }
            DownloadEvent::Progress { files } => {
                Preparation::Advanced { bytes: files.iter().map(|file| file.bytes_completed).sum() }
            }
            DownloadEvent::AggregateProgress { bytes_completed, .. } => {
                Preparation::Advanced { bytes: *bytes_completed }
            }
            DownloadEvent::Complete => return,
        });
    }
}
