//! Ultra against real programs and public schemas. `tests/peers/run` installs them, and runs these tests.

#[cfg(feature = "temporal")]
mod cluster;
mod formats;
mod libre_office;
#[cfg(feature = "local")]
mod llama_server;
mod mcp_client;
mod mcp_server;
mod neovim;
mod pi;
mod schema_suite;

use std::path::PathBuf;
use std::process::Child;

fn installed(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("ULTRA_PEERS").expect("tests/peers/run sets ULTRA_PEERS")).join(path)
}

/// A server that ends with its test.
struct Stopped(Child);

impl Drop for Stopped {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
