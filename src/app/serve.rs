//! Starts the host, and stays until it ends. It ends when its input is closed, so it can't outlive Ultra.

use std::env;
use std::path::{self, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};
use ignore::{DirEntry, WalkBuilder};
use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::{App, generate, instances, python};
use crate::models::Provider;
use crate::plan::{Route, is_concrete_model};
use crate::project::{Folders, Settings};
use crate::service::models;
use crate::system::{boundary_of, links, signals};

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
    for name in named {
        let tier = name.as_ref().and_then(|name| settings.tiers.get(name));
        let own = tier.map_or(name.filter(|it| is_concrete_model(it)), |tier| tier.model.clone());
        let own = Some(models::tier_model(&own.unwrap_or_default(), tier, settings)?).filter(|it| !it.is_empty());
        let route = own.or(models::configured_model(settings)?).map(|model| Route { model, thinking_level: None });
        route.filter(|it| it.agent().is_none()).map(|route| Provider::check(&route, settings)).transpose()?;
    }
    Ok(())
}

/// Tells whether the host ended well.
pub async fn serve(app: &App, options: Options, runs: Runs, folders: &Folders, tell: fn(&str)) -> Result<bool> {
    let folder = path::absolute(app.folder.join("."))?;
    let generated = app.generate()?;
    if !folder.join(generate::FOLDER).exists() || generated.is_outdated(&folder, &app.hash) {
        generated
            .write(&folder)
            .context("`generated` is missing or from another version of Ultra; run `ultra app gen`")?;
    }
    // The host reads and writes these by itself.
    let own = ["templates", generate::FOLDER, ".ultra"].map(|name| folder.join(name));
    for root in &own {
        let below = WalkBuilder::new(root).standard_filters(false).build().flatten().map(DirEntry::into_path);
        [root.clone()].into_iter().chain(below).try_for_each(|path| links::check(boundary_of(&folder), &path))?;
    }
    let text = |path: PathBuf| path.into_os_string().into_string().ok().context("a path isn't UTF-8");
    let configuration = json!({
        "ultra": text(env::current_exe()?)?,
        "generated": text(folder.join(generate::FOLDER))?,
        "database": text(path::absolute(options.database.unwrap_or(folder.join(instances::DATABASE)))?)?,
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
    let (mut input, stop) = (host.stdin.take().expect("it is piped"), signals::interruption()?);
    // If it has ended already, it has said why.
    let _ = input.write_all(format!("{configuration}\n").as_bytes()).await;
    tokio::select! {
        status = host.wait() => return Ok(status?.success()),
        _ = stop => drop(input),
    }
    host.wait().await.map(|_| true).context("the host is lost")
}
