//! Ultra against real programs and public schemas. `tests/peers/run` installs them, and runs these tests.

mod formats;
#[cfg(feature = "local")]
mod llama_server;
mod neovim;
mod schema_suite;

use std::path::PathBuf;

fn installed(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("ULTRA_PEERS").expect("tests/peers/run sets ULTRA_PEERS")).join(path)
}
