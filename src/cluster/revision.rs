//! Which files a run's tools are meant to see.

use std::fmt;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use crate::system::{hash, keys};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    commit: String,
    /// A hash of the uncommitted changes to tracked files, if there are any.
    changes: Option<String>,
    /// The working folder, from the top of the checkout.
    prefix: String,
}

impl Revision {
    pub async fn of(working: &Path) -> Result<Self> {
        let place = git(working, &["rev-parse", "--show-prefix", "HEAD"]).await?;
        let (prefix, commit) = place.trim_end().rsplit_once('\n').context("git named no commit")?;
        // Plumbing ignores the user's settings for diffs, so two machines give the same text.
        let diff = git(working, &["diff-index", "--patch", "--binary", "--full-index", "HEAD", "--"]).await?;
        let changes = (!diff.is_empty()).then(|| hash(&diff));
        Ok(Self { commit: commit.to_owned(), changes, prefix: prefix.to_owned() })
    }

    /// Files that git neither tracks nor ignores, and that a revision therefore says nothing of.
    pub async fn untracked(working: &Path) -> Result<Vec<String>> {
        let listed = git(working, &["ls-files", "--others", "--exclude-standard", "--directory"]).await?;
        Ok(listed.lines().map(str::to_owned).collect())
    }

    pub fn has_changes(&self) -> bool {
        self.changes.is_some()
    }

    /// In a folder that the run itself writes to, its steps may have changed and committed files since.
    pub(super) async fn check(&self, working: &Path, is_written: bool) -> Result<()> {
        let here = Self::of(working).await.with_context(|| format!("it has no checkout, and the run needs {self}"))?;
        let is_later = async || git(working, &["merge-base", "--is-ancestor", &self.commit, "HEAD"]).await.is_ok();
        let fits = here == *self || is_written && here.prefix == self.prefix && is_later().await;
        ensure!(fits, "its checkout is at {here}, and the run's at {self}");
        Ok(())
    }
}

async fn git(working: &Path, words: &[&str]) -> Result<String> {
    let mut command = Command::new("git");
    keys::withhold(command.args(words).current_dir(working).stdin(Stdio::null()).as_std_mut());
    let output = command.output().await.context("can't start git")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

impl fmt::Display for Revision {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:.12}", self.commit)?;
        self.changes.iter().try_for_each(|changes| write!(out, " with uncommitted changes {changes:.8}"))?;
        if self.prefix.is_empty() { Ok(()) } else { write!(out, " in {}", self.prefix) }
    }
}
