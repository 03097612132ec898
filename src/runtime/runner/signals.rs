//! What a run asks of its process: signals, and room for open files.

use std::fs;
use std::io::{self, IsTerminal};

use futures::future::{FutureExt, select_all};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

/// Takes over the signals that end a process from now on, and ends when one of them comes.
pub fn interruption() -> io::Result<impl Future<Output = String> + use<>> {
    // With a handler, a file that grows past its limit gives an error, as a full disk does.
    drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
    let mut causes = vec![(Signal::INT, "Ctrl-C"), (Signal::TERM, "SIGTERM"), (Signal::QUIT, "SIGQUIT")];
    causes.extend((!is_under_nohup()).then_some((Signal::HUP, "SIGHUP")));
    let listen = |(number, cause): (Signal, &'static str)| {
        let mut signals = signal(SignalKind::from_raw(number.as_raw()))?;
        Ok(async move { signals.recv().map(|_| format!("stopped by {cause}")).await }.boxed())
    };
    Ok(select_all(causes.into_iter().map(listen).collect::<io::Result<Vec<_>>>()?).map(|(reason, ..)| reason))
}

/// Linux lists the ignored signals. Elsewhere, the sign is that `nohup` takes standard error off the terminal.
fn is_under_nohup() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.map_or_else(|| !io::stderr().is_terminal(), |signals| signals >> (Signal::HUP.as_raw() - 1) & 1 == 1)
}

/// Each request in flight holds a socket, and the usual soft limit is 256 or 1,024.
pub(super) fn raise_open_file_limit() {
    const ENOUGH: u64 = 10_240;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < ENOUGH) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(maximum.unwrap_or(ENOUGH).min(ENOUGH)), maximum });
    }
}
