//! The picture of a workflow, with its models and types.

use std::collections::HashMap;

use anyhow::Result;
use indexmap::IndexSet;

use crate::compiler::{Model, Site};
use crate::plan::Selector;
use crate::plan::draw::Picture;
use crate::project::{RunOptions, Settings};
use crate::service::{Loaded, models};

/// Gives warnings about its models too.
pub fn of<'a>(
    loaded: &'a Loaded,
    model: Option<String>,
    settings: &Settings,
) -> Result<(Picture<'a>, IndexSet<String>)> {
    let mut options = RunOptions { model, ..RunOptions::default() };
    models::choose(&loaded.plan, &mut options, settings, None)?;
    let routes = options.resolved_routes();
    let picture = Picture::new(&loaded.plan, &routes, &loaded.model.as_ref().map(types).unwrap_or_default());
    Ok((picture, models::unknown_providers(&options, settings)))
}

/// The type of each selector that reads a phase.
fn types(model: &Model) -> HashMap<Selector, String> {
    let uses = model.uses().filter(|found| found.site != Site::IgnoredOver && found.token.phase().is_some());
    uses.filter_map(|found| Some((found.selector.clone()?, model.shapes.describe_briefly(found.shape)))).collect()
}
