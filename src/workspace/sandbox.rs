//! Has the kernel stop writes outside a step's own folders, through Landlock.
//!
//! Landlock binds a thread and all that it starts, for good. So confined work gets a thread of its own.

use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result, anyhow};
use tempfile::TempDir;

#[derive(Debug)]
pub struct Sandbox {
    /// The step's private folder, which ends with it.
    pub scratch: TempDir,
    /// The working folder, if the step's phase is writing.
    also_writable: Option<PathBuf>,
}

impl Sandbox {
    pub fn new(also_writable: Option<&Path>) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let scratch =
            builder.prefix("ultra-step-").permissions(private).tempdir().context("can't make a scratch folder")?;
        Ok(Self { scratch, also_writable: also_writable.map(Path::to_owned) })
    }

    pub fn check() -> Result<()> {
        let confined = Self::new(None)?.confine(|| Ok(()));
        confined.context("`--sandbox` needs Landlock, from Linux 6.2 on, and can't be enforced here")
    }

    pub fn confine<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let tokio = tokio::runtime::Handle::try_current();
        let confined = || {
            let _entered = tokio.as_ref().map(tokio::runtime::Handle::enter);
            restrict_this_thread([self.scratch.path()].into_iter().chain(self.also_writable.as_deref()))?;
            work()
        };
        thread::scope(|scope| scope.spawn(confined).join()).map_err(|_| anyhow!("the confined work crashed"))?
    }
}

#[cfg(target_os = "linux")]
fn restrict_this_thread<'a>(writable: impl Iterator<Item = &'a Path>) -> Result<()> {
    use landlock::{
        ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules,
    };

    // Before version 3, Landlock can't stop a file from being emptied.
    let writes = AccessFs::from_write(ABI::V3);
    let rules = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(writes)?.create()?;
    let rules = rules.add_rules(path_beneath_rules(["/dev/null"], AccessFs::WriteFile | AccessFs::Truncate))?;
    // A device node in a writable folder would be a way to the whole disk.
    rules
        .add_rules(path_beneath_rules(writable, writes & !(AccessFs::MakeBlock | AccessFs::MakeChar)))?
        .restrict_self()?;
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn restrict_this_thread<'a>(_: impl Iterator<Item = &'a Path>) -> Result<()> {
    anyhow::bail!("this system isn't Linux")
}
