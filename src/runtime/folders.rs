//! Where Ultra looks for things and keeps them.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;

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
        Self::at(env::current_dir().context("can't tell the working folder")?)
    }

    /// Those of the project that a file is in, wherever Ultra was started.
    pub fn around(file: &Path) -> Result<Self> {
        let is_project = |folder: &&Path| [".ultra", ".pi", ".git"].iter().any(|name| folder.join(name).exists());
        let file = std::path::absolute(file)?;
        file.ancestors().find(is_project).map_or_else(Self::here, |project| Self::at(project.to_owned()))
    }

    /// The user's folders stay where they are, even if a relative path named them.
    pub fn moved_to(self, working: PathBuf) -> Self {
        Self { project: project_root(&working).join(".ultra"), working, ..self }
    }

    fn at(working: PathBuf) -> Result<Self> {
        let base = etcetera::choose_base_strategy().context("can't find the home folder; set HOME")?;
        let from_env = |name: &str| env::var_os(name).filter(|path| !path.is_empty()).map(|path| working.join(path));
        let home = from_env("ULTRA_HOME");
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

/// The nearest folder with a `.ultra` inside the git repository, or else the working folder.
fn project_root(working: &Path) -> &Path {
    let Some(repository) = working.ancestors().find(|folder| folder.join(".git").exists()) else { return working };
    let mut inside = working.ancestors().take_while(|folder| folder.starts_with(repository));
    inside.find(|folder| folder.join(".ultra").is_dir()).unwrap_or(working)
}
