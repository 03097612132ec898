//! Ports for programs that can't be handed a socket.

use std::net::TcpListener;
use std::process;
use std::sync::atomic::{AtomicU32, Ordering};

/// A port that no other test gets. The system would give one of its own range out again before a program has started,
/// or while it is down, so these lie below that range. Each process starts elsewhere, for suites that run side by side.
pub fn free_port() -> u16 {
    static GIVEN: AtomicU32 = AtomicU32::new(0);
    let next = || 10_000 + (process::id() % 100 * 200 + GIVEN.fetch_add(1, Ordering::Relaxed)) % 20_000;
    let mut ports = (0..20_000).map(|_| u16::try_from(next()).unwrap());
    ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).expect("a free port")
}
