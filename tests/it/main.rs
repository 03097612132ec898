//! Tests of the real binary, one module a feature. Those in `peers` need other programs; tests/peers/run has them.

mod agent;
mod app;
mod architecture;
mod check;
mod command_line;
mod docs;
mod dry_run;
#[cfg(feature = "local")]
mod embedded;
mod format;
mod front_ends;
mod gate;
mod inputs;
mod journal;
mod library;
mod limits;
mod lsp;
mod mcp;
mod operate;
mod order;
mod ownership;
mod peers;
mod pictures;
mod plan_files;
mod providers;
mod resume;
mod reuse;
mod run;
mod show;
mod support;
mod tools;
mod types;
mod watch;
mod workflows;
