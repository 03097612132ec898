//! Which extension flags a child gets. Pi exits on one that nothing registers, and takes any value for a boolean.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};

use super::installation::Extension;
use crate::plan::Flag;
use crate::project::{FlagKind, FlagSpec};
use crate::text::words::{self, ticked};

pub(super) type Flags = BTreeMap<String, Flag>;

/// An inherited flag is applied as Pi's command line would apply it, or else left out. A step's own must fit.
pub(super) fn effective(inherited: &Flags, own: &Flags, loaded: &[Extension]) -> Result<Flags> {
    let registered = || loaded.iter().flat_map(|extension| &extension.flags);
    let kind_of = |name: &str| registered().find(|flag| flag.name == name).map(|flag| flag.kind);
    let inherit = |(name, value): (&String, &Flag)| match (kind_of(name)?, value) {
        (FlagKind::Boolean, _) => Some((name.clone(), Flag::Switch(true))),
        (FlagKind::String, Flag::Text(_)) => Some((name.clone(), value.clone())),
        (FlagKind::String, Flag::Switch(_)) => None,
    };
    let mut flags: Flags = inherited.iter().filter_map(inherit).collect();
    for (name, value) in own {
        let kind = kind_of(name).with_context(|| {
            let hint = words::closest(name.trim_start_matches('-'), registered().map(|flag| flag.name.as_str()));
            let hint = hint.map(|it| format!("; {}", it.question())).unwrap_or_default();
            format!("no loaded extension registers the flag {}{hint}", ticked(name))
        })?;
        match (kind, value) {
            (FlagKind::Boolean, Flag::Text(_)) => bail!("the flag `{name}` takes `true` or `false`, not a string"),
            (FlagKind::String, Flag::Switch(_)) => bail!("the flag `{name}` takes a string, not a boolean"),
            (_, Flag::Switch(false))
                if registered().any(|it| it.name == *name && it.default == Some(Flag::Switch(true))) =>
            {
                bail!("the flag `{name}` is on by default, and Pi has no way to turn it off")
            }
            _ => flags.insert(name.clone(), value.clone()),
        };
    }
    Ok(flags)
}

pub fn describe(FlagSpec { name, kind, description, .. }: &FlagSpec) -> String {
    let kind = if *kind == FlagKind::Boolean { "boolean" } else { "string" };
    format!("`{name}` ({kind}){}{description}", if description.is_empty() { "" } else { ": " })
}
