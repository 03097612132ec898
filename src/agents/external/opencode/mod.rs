//! opencode, over ACP. It runs a folder's plug-ins whatever it is told, so it must never be started in a project.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use tokio::process::Command;

use super::acp::Preset;
use super::agent::{About, Setup};
use super::mcp::SERVER;
use super::process::Program;
use super::served::Served;
use crate::system::keys;

const PROVIDERS: [(&str, &[&str]); 4] = [
    ("anthropic/", keys::ANTHROPIC),
    ("openai/", keys::OPENAI),
    ("google/", keys::GOOGLE),
    ("openrouter/", keys::OPENROUTER),
];

pub struct OpenCode;

impl Preset for OpenCode {
    const ABOUT: About = About { title: "opencode", vendor: None, mebibytes: 650, takes_thinking_level: false };
    const LONGEST_CALL: Duration = Duration::from_secs(20 * 86_400);

    fn keys(model: Option<&str>) -> Vec<&'static str> {
        let paying = PROVIDERS.iter().filter(|(prefix, _)| model.is_none_or(|model| model.starts_with(prefix)));
        paying.flat_map(|(_, variables)| variables.iter().copied()).collect()
    }

    fn configure(command: &mut Command, _: &Program, setup: &Setup, scratch: &Path) -> Result<Served> {
        // In the settings themselves, `{env:NAME}` and `{file:PATH}` in a project's text would be filled in.
        let system = scratch.join("system.md");
        fs::write(&system, &setup.system)?;
        let allowed = setup.tools.0.iter().map(|tool| (format!("{SERVER}_{}", tool.name), "allow"));
        let permission: Value = [("*".to_owned(), "deny")].into_iter().chain(allowed).collect();
        let own =
            json!({"mode": "primary", "prompt": format!("{{file:{}}}", system.display()), "permission": permission});
        let settings = json!({
            "default_agent": SERVER, "agent": {SERVER: own, "title": {"disable": true}},
            "share": "disabled", "snapshot": false, "experimental": {"mcp_timeout": Self::LONGEST_CALL.as_millis()},
        });
        command.arg("acp").env("OPENCODE_CONFIG_CONTENT", settings.to_string());
        command.envs(
            ["PROJECT_CONFIG", "CLAUDE_CODE", "AUTOUPDATE"].map(|what| (format!("OPENCODE_DISABLE_{what}"), "1")),
        );
        Ok(setup.tools.clone())
    }
}
