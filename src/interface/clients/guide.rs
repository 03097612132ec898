//! What a model is told about writing workflows: the guide, and what the settings here allow.

use anyhow::Result;
use indexmap::IndexMap;

use crate::agents::pi::{Extension, Installation, flags};
use crate::compiler;
use crate::interface::view::terminal::one_line;
use crate::plan::Tier;
use crate::plan::tools::{BUILT_IN, is_shareable};
use crate::project::{BackendName, Folders, Settings, workflows};
use crate::text::words::{clip, ticked};

pub(super) const GUIDE: &str = include_str!("../../../docs/authoring.md");

pub async fn whole(folders: &Folders, settings: &Settings) -> Result<String> {
    let sections = sections(folders, settings).await;
    Ok(sections.iter().fold(GUIDE.to_owned(), |all, (name, text)| format!("{all}\n<{name}>\n{text}\n</{name}>\n")))
}

/// The sections of a system prompt, by name. Pi allows no space in one.
pub async fn sections(folders: &Folders, settings: &Settings) -> IndexMap<&'static str, String> {
    let mut sections = IndexMap::from([
        ("ultra_saved_workflows", saved(folders, settings)),
        ("ultra_model_tiers", tiers(settings)),
        ("ultra_fanout_tool_policy", fanout_policy(settings)),
    ]);
    if settings.backend == BackendName::Pi {
        let probed = Installation::probe(folders, false).await;
        let text =
            probed.map_or_else(|error| format!("They are unknown: {error:#}"), |pi| sub_agent_flags(&pi.extensions));
        sections.insert("ultra_sub-agent_flags", text);
    }
    sections
}

fn saved(folders: &Folders, settings: &Settings) -> String {
    let line = |name: &String| {
        let text = workflows::locate(name.as_ref(), folders).ok()?.text()?;
        let plan = compiler::analyse(&text, &settings.for_checker()).plan(name)?;
        let params = plan.params.map(|params| format!(" (args: {})", params.join(", "))).unwrap_or_default();
        let about = plan.description.map(|text| format!(": {}", clip(&text, 200))).unwrap_or_default();
        Some(one_line(&format!("- {}{params}{about}", ticked(name))))
    };
    let lines: Vec<String> = workflows::names(folders).iter().filter_map(line).collect();
    format!("These workflows run by `name`:\n{}", lines.join("\n"))
}

fn tiers(settings: &Settings) -> String {
    let line = |(name, Tier { model, thinking_level, instructions, .. }): (&String, &Tier)| {
        let thinking = thinking_level.map(|level| format!(", thinking {level}")).unwrap_or_default();
        let (model, advice) = (model.as_deref().unwrap_or("the session model"), instructions.as_deref().unwrap_or(""));
        format!("\n- `{name}` ({model}{thinking}) {advice}").trim_end().to_owned()
    };
    format!(
        "A workflow step's `model` is one of these tiers, or `PROVIDER/MODEL`. Without one, it gets the session model. \
         Pick the cheapest tier that can do the step. A step's `thinkingLevel` overrides its tier's.{}",
        settings.tiers.iter().map(line).collect::<String>()
    )
}

fn fanout_policy(settings: &Settings) -> String {
    let allowlist = &settings.fanout_allowlist;
    let added = allowlist.iter().map(String::as_str).filter(|tool| !BUILT_IN.contains(tool));
    let shared = BUILT_IN.into_iter().filter(|tool| is_shareable(tool, allowlist)).chain(added);
    format!(
        "A `fanout` without `writeIsolation` may list only these tools: {}. Its prompt must tell the agent to change \
         nothing. Any other tool needs `writeIsolation`: a true statement of how the items own separate work. Never \
         invent one to pass the check; use a `single` phase instead.",
        shared.map(|tool| format!("`{tool}`")).collect::<Vec<_>>().join(", ")
    )
}

fn sub_agent_flags(extensions: &[Extension]) -> String {
    let entry = |Extension { path, tools, flags }: &Extension| {
        let flags: String = flags.iter().map(|flag| format!("\n  - {}", flags::describe(flag))).collect();
        format!("\n- {} owns the tools {}. Its flags:{flags}", path.display(), tools.join(", "))
    };
    match extensions.iter().filter(|it| !it.tools.is_empty() && !it.flags.is_empty()).map(entry).collect::<String>() {
        none if none.is_empty() => "No extension of the sub-agents has both tools and flags.".to_owned(),
        entries => format!(
            "Sub-agents inherit this session's extension flags, and a step's `flags` override them. An extension may \
             keep a tool off until a flag is set, and a step that lists a tool that is off fails.{entries}"
        ),
    }
}
