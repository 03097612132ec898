//! The host's own Python environment, in the cache: made once for each set of pinned packages.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};
use tokio::process::Command;

use super::embedded_files;
use crate::project::Folders;
use crate::system::{atomic, hash, keys};

static HOST: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/app/host");
const REQUIREMENTS: &str = include_str!("host/requirements.txt");
const NEEDS: &str =
    "`ultra app run` needs Python 3.11 or later with `venv` (on Debian, python3-venv); ULTRA_PYTHON can name it";

/// Gives the command that starts the host.
pub async fn host(folders: &Folders, tell: fn(&str)) -> Result<Command> {
    let cache = folders.cache.join("app");
    let python = environment(&cache.join(format!("python-{:.16}", hash(REQUIREMENTS))), tell).await?;
    let mut sources = embedded_files(&HOST);
    sources.retain(|file| file.path().extension().is_some_and(|it| it == "py" || it == "sql"));
    let whole: String = sources.iter().flat_map(|file| file.contents_utf8()).collect();
    let folder = cache.join(format!("host-{:.16}", hash(&whole)));
    sources.iter().try_for_each(|file| atomic::update(&folder.join(file.path()), file.contents()))?;
    let mut command = Command::new(python);
    command.args(["-P", "-m", "ultra_host"]).env("PYTHONPATH", folder);
    Ok(command)
}

/// That of the machine's Python, if it can make the host's environment.
pub async fn version() -> Result<String> {
    let script = "import sys; found = sys.version.split()[0]\n\
                  if sys.version_info < (3, 11): sys.exit('this is ' + found)\n\
                  import venv, ensurepip; print(found)";
    // Isolated, so that no `venv.py` of the working folder is run.
    succeed(system_python().args(["-I", "-c", script])).await.context(NEEDS)
}

fn system_python() -> Command {
    Command::new(env::var_os("ULTRA_PYTHON").filter(|it| !it.is_empty()).unwrap_or("python3".into()))
}

async fn environment(folder: &Path, tell: fn(&str)) -> Result<PathBuf> {
    let (python, stamp, pins) = (folder.join("bin/python"), folder.join("installed"), folder.join("requirements.txt"));
    let lock = || {
        fs::create_dir_all(folder.with_file_name(""))?;
        let file = File::create(folder.with_extension("lock"))?;
        file.lock().map(|()| file)
    };
    let _lock = lock().with_context(|| format!("can't write to {}", folder.display()))?;
    // The link to the interpreter breaks when the system's Python is replaced.
    if stamp.exists() && python.exists() {
        return Ok(python);
    }
    tell(&format!("Installing the host's Python packages into {}; this is done once.", folder.display()));
    version().await?;
    succeed(system_python().args(["-I", "-m", "venv", "--clear"]).arg(folder)).await.context(NEEDS)?;
    atomic::update(&pins, REQUIREMENTS.as_bytes())?;
    // Every package is pinned, and one is there only for its copy of htmx.
    let install =
        ["-P", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-input", "--no-deps", "-r"];
    succeed(Command::new(&python).args(install).arg(&pins))
        .await
        .context("pip couldn't install the host's packages")?;
    atomic::update(&stamp, b"").map(|()| python)
}

/// Gives what it has printed.
async fn succeed(command: &mut Command) -> Result<String> {
    keys::withhold(command.as_std_mut());
    let output = command.kill_on_drop(true).output().await?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned();
    ensure!(output.status.success(), "{}", &said[said.ceil_char_boundary(said.len().saturating_sub(1000))..]);
    Ok(said)
}
