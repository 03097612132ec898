//! Gemini CLI, over ACP.

mod chat_log;

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use tokio::process::Command;

use self::chat_log::ChatLog;
use super::acp::{Preset, UsageLog};
use super::agent::{About, Setup};
use super::mcp::SERVER;
use super::process::Program;
use super::served::Served;
use crate::plan::tools::OUTPUT;
use crate::system::{atomic, keys};

pub struct Gemini;

impl Preset for Gemini {
    const ABOUT: About =
        About { title: "Gemini CLI", vendor: Some("google"), mebibytes: 450, takes_thinking_level: false };
    const LONGEST_CALL: Duration = Duration::from_secs(600);
    const ADDED_ARGUMENT: Option<&str> = Some("wait_for_previous");

    fn keys(_: Option<&str>) -> Vec<&'static str> {
        keys::GOOGLE.to_vec()
    }

    fn configure(command: &mut Command, program: &Program, setup: &Setup, scratch: &Path) -> Result<Served> {
        let (system, policy) = (scratch.join("system.md"), scratch.join("policy.toml"));
        // It would put text of its own in the place of `${…}`.
        fs::write(&system, setup.system.replace("${", "$\u{200b}{"))?;
        let allow = |name: &str| {
            format!(
                "[[rule]]\ntoolName = {}\ndecision = \"allow\"\npriority = 999\n",
                json!(format!("mcp_{SERVER}_{name}"))
            )
        };
        let allowed: String = setup.tools.0.iter().map(|tool| allow(&tool.name)).collect();
        fs::write(&policy, format!("[[rule]]\ntoolName = \"*\"\ndecision = \"deny\"\npriority = 998\n{allowed}"))?;
        // It takes no MCP server in a folder that it doesn't trust. The folder is Ultra's, and so are these settings.
        let settings = json!({
            "hooksConfig": {"enabled": false}, "context": {"includeDirectoryTree": false},
            "model": {"disableLoopDetection": true},
        });
        atomic::update(&program.folder.join(".gemini/settings.json"), settings.to_string().as_bytes())?;
        command
            .env("GEMINI_CLI_TRUST_WORKSPACE", "true")
            .env("GEMINI_SYSTEM_MD", system)
            .env("GEMINI_CLI_NO_RELAUNCH", "true");
        command.args(["--acp", "--extensions=none", "--allowed-mcp-server-names", SERVER, "--policy"]).arg(policy);
        command.args(setup.model.iter().map(|model| format!("--model={model}")));

        let mut tools = setup.tools.clone();
        for output in tools.0.iter_mut().filter(|tool| tool.name == OUTPUT) {
            output.parameters = described(&output.parameters);
        }
        Ok(tools)
    }

    fn usage_log(program: &Program, session: &str) -> Option<Box<dyn UsageLog>> {
        Some(Box::new(ChatLog::find(program, session)?))
    }
}

/// Gemini would reject an invalid result itself, and Ultra would never count it. So each field's schema is only described.
fn described(schema: &Value) -> Value {
    let fields = schema["properties"].as_object().into_iter().flatten();
    let fields: Value = fields.map(|(name, field)| (name, json!({"description": field.to_string()}))).collect();
    json!({"type": "object", "properties": fields})
}
