//! Checks the file that a run's rows go to.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::system::atomic;

/// Fails if it is one of the inputs, under any name, or can't be written.
pub fn check_output(output: &Path, inputs: &[PathBuf]) -> Result<()> {
    let identity =
        |path: &Path| path.metadata().ok().filter(|file| file.is_file()).map(|file| (file.dev(), file.ino()));
    let is_input = identity(output).is_some_and(|own| inputs.iter().any(|input| identity(input) == Some(own)));
    ensure!(
        !is_input,
        "{} is an input of this run, and the output would replace it; name another file",
        output.display()
    );
    atomic::check(output)
}
