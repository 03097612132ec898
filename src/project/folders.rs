//! Where Ultra looks for things and keeps them.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;

use crate::system::{boundary_of, git};

#[derive(Clone, Debug)]
pub struct Folders {
    /// Where tools run.
    pub working: PathBuf,
    /// The project's `.ultra`.
    pub project: PathBuf,
    /// Whether the project's settings, saved workflows and context files count.
    pub trusts_project: bool,
    /// Whether Pi trusts the project, if it has said.
    pub pi_trust: Option<bool>,
    /// The user's settings and saved workflows.
    pub config: PathBuf,
    pub runs: PathBuf,
    /// The catalog of dynamic extensions.
    pub extensions: PathBuf,
    /// What can be made or fetched again.
    pub cache: PathBuf,
    /// Pi's own folder, whose settings may have an `ultra` key.
    pub pi: PathBuf,
}

impl Folders {
    pub fn here() -> Result<Self> {
        Self::at(env::current_dir().context("can't tell the working folder")?, None)
    }

    /// Those of the project that a file is in, wherever Ultra was started.
    pub fn around(file: &Path) -> Result<Self> {
        let is_project = |folder: &&Path| [".ultra", ".pi", ".git"].iter().any(|name| folder.join(name).exists());
        let file = std::path::absolute(file)?;
        file.ancestors().find(is_project).map_or_else(Self::here, |project| Self::at(project.to_owned(), None))
    }

    /// The user's folders stay where they are, even if a relative path named them.
    pub fn moved_to(self, working: PathBuf) -> Self {
        Self { project: project_root(&working).join(".ultra"), working, ..self }
    }

    /// The embedded models.
    pub fn models(&self) -> PathBuf {
        self.cache.join("models")
    }

    /// What no link of the project may lead out of: the repository, or else the working folder.
    pub fn boundary(&self) -> &Path {
        boundary_of(&self.working)
    }

    /// Whether a run that worked there is of this project.
    pub fn share_project_with(&self, working: &Path) -> bool {
        let project = |working: &Path| folder_with_ultra(working).unwrap_or(boundary_of(working)).to_owned();
        project(working) == project(&self.working)
    }

    /// `home` takes the place of ULTRA_HOME.
    pub fn at(working: PathBuf, home: Option<PathBuf>) -> Result<Self> {
        let base = etcetera::choose_base_strategy().context("can't find the home folder; set HOME")?;
        let from_env = |name: &str| env::var_os(name).filter(|path| !path.is_empty()).map(|path| working.join(path));
        let home = home.or_else(|| from_env("ULTRA_HOME"));
        let data = home.clone().unwrap_or_else(|| base.data_dir().join("ultra"));
        Ok(Self {
            project: project_root(&working).join(".ultra"),
            trusts_project: true,
            pi_trust: None,
            config: home.unwrap_or_else(|| base.config_dir().join("ultra")),
            runs: data.join("runs"),
            extensions: data.join("extensions"),
            cache: base.cache_dir().join("ultra"),
            pi: from_env("PI_CODING_AGENT_DIR").unwrap_or_else(|| base.home_dir().join(".pi/agent")),
            working,
        })
    }
}

fn project_root(working: &Path) -> &Path {
    folder_with_ultra(working).unwrap_or(working)
}

/// The nearest folder with a `.ultra` inside the git repository.
fn folder_with_ultra(working: &Path) -> Option<&Path> {
    let repository = git::repository_of(working)?;
    let mut inside = working.ancestors().take_while(|folder| folder.starts_with(repository));
    inside.find(|folder| folder.join(".ultra").is_dir())
}
