//! Starts the host, and stays until it ends. It ends when its input is closed, so it can't outlive Ultra.

use std::env;
use std::path::{self, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};
use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::{App, generate, python};
use crate::plan::{Route, is_concrete_model};
use crate::runtime::agent::provider::Provider;
use crate::runtime::{Folders, Settings, runner};

#[derive(clap::Args)]
pub struct Options {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    pub host: String,
    /// The port. 0 picks a free one
    #[arg(long, default_value_t = 8000)]
    port: u16,
    /// The SQLite file of the app's state [default: .ultra/app.sqlite in its folder]
    #[arg(long, value_name = "FILE")]
    database: Option<PathBuf>,
    /// Start although `generated` was made from another graph
    #[arg(long)]
    allow_stale: bool,
    /// Give every request this identity
    #[arg(long, value_name = "NAME", help_heading = "Identity")]
    pub user: Option<String>,
    /// A role of that identity. It may be given several times
    #[arg(long, requires = "user", value_delimiter = ',', help_heading = "Identity")]
    role: Vec<String>,
    /// Take the identity from X-Forwarded-User and X-Forwarded-Groups, which a proxy sets
    #[arg(long, conflicts_with = "user", help_heading = "Identity")]
    trust_proxy: bool,
}

/// What the host's workflows are run with.
pub struct Runs {
    pub options: Vec<String>,
    /// It goes through the environment, since a run that has no `compat/` model refuses the option.
    pub base_url: Option<String>,
}

/// A model that can't be used would otherwise fail each instance, after its request was acknowledged.
pub fn check_models(named: impl IntoIterator<Item = Option<String>>, settings: &Settings) -> Result<()> {
    // Only the host reads a key from a file.
    if env::vars_os().any(|(name, _)| name.to_string_lossy().ends_with("_API_KEY_FILE")) {
        return Ok(());
    }
    let resolve =
        |name: String| if is_concrete_model(&name) { Some(name) } else { settings.tiers.get(&name)?.model.clone() };
    let mut models = named.into_iter().filter_map(|name| name.and_then(resolve).or(settings.model.clone()));
    models.try_for_each(|model| Provider::check(&Route { model, thinking_level: None }, settings))
}

/// Tells whether the host ended well.
pub async fn serve(app: &App, options: Options, runs: Runs, folders: &Folders, tell: fn(&str)) -> Result<bool> {
    let folder = path::absolute(app.folder.join("."))?;
    if !folder.join(generate::FOLDER).exists() {
        app.generate()?.write(&folder)?;
    }
    let text = |path: PathBuf| path.into_os_string().into_string().ok().context("a path isn't UTF-8");
    let configuration = json!({
        "ultra": text(env::current_exe()?)?,
        "generated": text(folder.join(generate::FOLDER))?,
        "database": text(path::absolute(options.database.unwrap_or(folder.join(".ultra/app.sqlite")))?)?,
        "folder": text(folder)?,
        "host": options.host,
        "port": options.port,
        "modelHash": app.hash,
        "allowStale": options.allow_stale,
        "trustProxy": options.trust_proxy,
        "user": options.user,
        "roles": options.role,
        "graph": app.triples,
        "files": app.payloads,
        "runOptions": runs.options,
    });
    let mut command = python::host(folders, tell).await?;
    command.envs(runs.base_url.map(|url| ("ULTRA_BASE_URL", url)));
    let mut host = command.stdin(Stdio::piped()).spawn().context("can't start the host")?;
    let (mut input, stop) = (host.stdin.take().expect("it is piped"), runner::interruption()?);
    // If it has ended already, it has said why.
    let _ = input.write_all(format!("{configuration}\n").as_bytes()).await;
    tokio::select! {
        status = host.wait() => return Ok(status?.success()),
        _ = stop => drop(input),
    }
    host.wait().await.map(|_| true).context("the host is lost")
}
