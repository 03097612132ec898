//! What the protocol leaves to each agent.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use tokio::process::Command;

use crate::agents::external::agent::{About, Setup};
use crate::agents::external::process::Program;
use crate::agents::external::served::Served;
use crate::engine::Usage;

pub trait Preset: Send + Sync + 'static {
    const ABOUT: About;
    /// If not, the system prompt goes before the first message.
    const TAKES_SYSTEM_PROMPT: bool = true;
    /// How long it waits for a tool. This is the default of MCP's own library.
    const LONGEST_CALL: Duration = Duration::from_secs(60);
    /// One that it adds to the parameters of each tool.
    const ADDED_ARGUMENT: Option<&str> = None;

    /// The variables whose key could pay for this model, or for any.
    fn keys(model: Option<&str>) -> Vec<&'static str>;

    /// Starts its protocol, with the system prompt and with none of its own tools. Gives the tools as it should be told of them.
    fn configure(command: &mut Command, program: &Program, setup: &Setup, scratch: &Path) -> Result<Served>;

    /// For an agent that counts tokens better than the protocol tells.
    fn usage_log(_: &Program, _session: &str) -> Option<Box<dyn UsageLog>> {
        None
    }
}

pub trait UsageLog: Send + Sync {
    /// What the replies since the last call have used, or `None` if it has never had a count.
    fn take(&mut self) -> Option<Usage>;
}

/// One of the user's settings, whose entry does all that.
pub struct Custom;

impl Preset for Custom {
    const ABOUT: About = About { title: "the ACP agent", vendor: None, mebibytes: 500, takes_thinking_level: false };
    const TAKES_SYSTEM_PROMPT: bool = false;

    fn keys(_: Option<&str>) -> Vec<&'static str> {
        Vec::new()
    }

    fn configure(_: &mut Command, _: &Program, setup: &Setup, _: &Path) -> Result<Served> {
        Ok(setup.tools.clone())
    }
}
