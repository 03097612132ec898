//! The command line: a file for each command or family of commands, and files for what they share.

mod app;
mod changes;
mod check;
mod destination;
mod display;
mod doctor;
mod executor;
mod explain;
mod extensions;
mod front_ends;
mod help;
mod instances;
mod log;
mod manual;
mod models;
mod new;
mod operate;
mod output;
mod plan;
mod run;
mod runs;
mod score;
mod settings;
mod show;
mod tools;
mod worker;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use super::view::terminal;
use crate::compiler::spec;
use crate::service::Exit;

/// Check, plan and run multi-agent workflows.
#[derive(Parser)]
#[command(name = "ultra", version, after_help = EXIT_STATUSES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// Only the command that is run has its options built.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Start a workflow from a template
    New(new::New),
    /// Find the mistakes in workflows, before a token is spent
    Check(check::Check),
    /// Show what a workflow will do: what runs together, on which model, with which tools
    Plan(plan::ShowPlan),
    /// Run a workflow, or a stored plan
    Run(run::Run),
    /// Continue a run from where it stopped, or redo some of its steps
    Resume(run::Resume),
    /// List the stored runs, or prune them
    Runs(runs::Runs),
    /// Show a run's report, rows or steps, or one agent's transcript
    Show(show::Show),
    /// Score a run's results against known answers
    Eval(score::Eval),
    /// Show where two runs' answers differ, and what each cost
    Compare(score::Compare),
    /// Print what a run, or one of its agents, has changed, as a patch
    Diff(changes::Diff),
    /// Take back what a run, or one of its agents, has changed
    Undo(changes::Undo),
    /// Watch a run's agents, and steer or abort them
    Watch(operate::Watch),
    /// Tell a running agent something, before its next request
    Steer(operate::Steer),
    /// Abort a run, or one of its agents
    Abort(operate::Abort),
    /// Drive runs and take their steps, for a cluster
    Worker(worker::Worker),
    /// Say what Ultra finds on this machine, and what needs each thing that is missing
    Doctor(doctor::Doctor),
    /// List the models that your keys can reach, their prices, and the model of each tier
    Models(models::Models),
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
                             3 steps were dropped; 4 the gate fails; 130 the run was aborted.";

/// Runs the `ultra` command with this process's arguments, and gives its exit status.
pub fn main() -> ExitCode {
    log::start();
    let cli = Cli::from_arg_matches(&help::with_groups(Cli::command()).get_matches()).unwrap_or_else(|it| it.exit());
    let done = match cli.command {
        Command::Check(command) => command.execute(),
        Command::Plan(command) => command.execute(),
        Command::Run(command) => command.execute(),
        Command::Resume(command) => command.execute(),
        Command::Runs(command) => command.execute(),
        Command::Show(command) => command.execute(),
        Command::Eval(command) => command.execute(),
        Command::Compare(command) => command.execute(),
        Command::Diff(command) => command.execute(),
        Command::Undo(command) => command.execute(),
        Command::Watch(command) => command.execute(),
        Command::Steer(command) => command.execute(),
        Command::Abort(command) => command.execute(),
        Command::Worker(command) => command.execute(),
        Command::New(command) => command.execute(),
        Command::Doctor(command) => command.execute(),
        Command::Models(command) => command.execute(),
        Command::Tools(command) => command.execute(),
        Command::Extensions(command) => command.execute(),
        Command::Guide(command) => command.execute(),
        Command::Mcp(command) => command.execute(),
        Command::Setup(command) => command.execute(),
        Command::Pi(command) => command.execute(),
        Command::App(command) => command.execute(),
        Command::Explain(command) => command.execute(),
        Command::Completions(command) => command.execute(Cli::command()),
        Command::Manual(command) => command.execute(Cli::command()),
        Command::Schema => terminal::print_json(&spec::json_schema()).map(|_| Exit::Success),
        Command::Lsp { .. } => super::lsp::serve().map(|()| Exit::Success),
    };
    let exit = done.unwrap_or_else(|error| {
        terminal::error(&format!("{error:#}"));
        Exit::Refused
    });
    ExitCode::from(exit as u8)
}
