//! The command line: a file for each command or family of commands, and files for what they share.

mod app;
mod arguments;
mod audience;
mod check;
mod cluster;
mod config;
mod dry_run;
mod explain;
mod extensions;
mod front_ends;
mod gate;
mod launch;
mod load;
mod manual;
mod models;
mod new;
mod operate;
mod options;
mod plan;
mod resume;
mod run;
mod runs;
mod show;
mod tools;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use super::view::terminal;
use crate::compiler::spec;

/// Check, plan and run multi-agent workflows.
#[derive(Parser)]
#[command(name = "ultra", version, after_help = EXIT_STATUSES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Start a workflow from a template
    New(new::New),
    /// Find the mistakes in workflows, before a token is spent
    Check(check::Check),
    /// Show what a workflow will do: what runs together, on which model, with which tools
    Plan(plan::ShowPlan),
    /// Run a workflow, or a stored plan
    Run(run::Run),
    /// Continue a run, and pay only for the steps that haven't finished
    Resume(resume::Resume),
    /// List the stored runs, or prune them
    Runs(runs::Runs),
    /// Show a run's report, its steps, a selection of its results, or one agent's transcript
    Show(show::Show),
    /// Watch a run's agents, and steer or abort them
    Watch(operate::Watch),
    /// Tell a running agent something, before its next request
    Steer(operate::Steer),
    /// Abort a run, or one of its agents
    Abort(operate::Abort),
    /// Drive runs and take their steps, for a cluster
    Worker(cluster::Work),
    /// List the tools that a step can have, with those of MCP servers
    Tools(tools::Tools),
    /// List the catalog of dynamic extensions
    Extensions(extensions::Extensions),
    /// Print the guide that a model needs to write a workflow here
    Guide(front_ends::Guide),
    /// Serve a coding agent over MCP, on standard input and output
    Mcp(front_ends::Mcp),
    /// Add Ultra to a coding agent
    #[command(subcommand)]
    Setup(front_ends::Setup),
    #[command(subcommand, hide = true)]
    Pi(front_ends::ForPi),
    /// Check, generate and serve a web app, with workflows among its tasks
    #[command(subcommand)]
    App(app::Command),
    /// Explain a diagnostic, with a wrong and a right example
    Explain(explain::Explain),
    /// Print the JSON Schema of a workflow spec
    Schema,
    /// Print a shell's completions
    Completions(manual::Completions),
    /// Write the man pages
    Manual(manual::Manual),
    /// Serve an editor, over standard input and output
    Lsp {
        /// Changes nothing; many editors pass it
        #[arg(long)]
        stdio: bool,
    },
}

const EXIT_STATUSES: &str = "Exit status: 0 success; 1 the spec has errors; 2 wrong usage, inputs or set-up; \
                             3 steps were dropped; 4 `--fail-if` holds; 130 the run was aborted.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Success = 0,
    InvalidSpec = 1,
    /// Wrong usage, inputs or set-up.
    Refused = 2,
    Incomplete = 3,
    GateFailed = 4,
    Aborted = 130,
}

/// Runs the `ultra` command with this process's arguments, and gives its exit status.
pub fn main() -> ExitCode {
    let done = match Cli::parse().command {
        Command::Check(command) => command.execute(),
        Command::Plan(command) => command.execute(),
        Command::Run(command) => command.execute(),
        Command::Resume(command) => command.execute(),
        Command::Runs(command) => command.execute(),
        Command::Show(command) => command.execute(),
        Command::Watch(command) => command.execute(),
        Command::Steer(command) => command.execute(),
        Command::Abort(command) => command.execute(),
        Command::Worker(command) => command.execute(),
        Command::New(command) => command.execute(),
        Command::Tools(command) => command.execute(),
        Command::Extensions(command) => command.execute(),
        Command::Guide(command) => command.execute(),
        Command::Mcp(command) => command.execute(),
        Command::Setup(command) => command.execute(),
        Command::Pi(command) => command.execute(),
        Command::App(command) => command.execute(),
        Command::Explain(command) => command.execute(),
        Command::Completions(command) => command.execute(),
        Command::Manual(command) => command.execute(),
        Command::Schema => terminal::print_json(&spec::json_schema()).map(|_| Exit::Success),
        Command::Lsp { .. } => super::lsp::serve().map(|()| Exit::Success),
    };
    let exit = done.unwrap_or_else(|error| {
        terminal::error(&format!("{error:#}"));
        Exit::Refused
    });
    ExitCode::from(exit as u8)
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let done = tokio.block_on(work);
    // A search that an abort cut off may still be walking a large folder.
    tokio.shutdown_background();
    done
}
