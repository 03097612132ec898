//! What a run asks of its process: signals, and room for open files.

use std::io::{self, IsTerminal};
use std::{fmt, fs};

use futures::future::{FutureExt, select_all};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

/// Who or what has asked a run to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interruption(&'static str);

impl Interruption {
    pub const CTRL_C: Self = Self("Ctrl-C");
    pub const CALLER: Self = Self("its caller");
}

impl fmt::Display for Interruption {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "stopped by {}", self.0)
    }
}

/// Takes over the signals that end a process from now on, and ends when one of them comes.
pub fn interruption() -> io::Result<impl Future<Output = Interruption> + use<>> {
    // With a handler, a file that grows past its limit gives an error, as a full disk does.
    drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
    let mut causes = vec![
        (Signal::INT, Interruption::CTRL_C),
        (Signal::TERM, Interruption("SIGTERM")),
        (Signal::QUIT, Interruption("SIGQUIT")),
    ];
    if !is_under_nohup() {
        causes.push((Signal::HUP, Interruption("SIGHUP")));
    }
    let listen = |(number, cause): (Signal, Interruption)| {
        let mut signals = signal(SignalKind::from_raw(number.as_raw()))?;
        Ok(async move { signals.recv().map(|_| cause).await }.boxed())
    };
    let waits = causes.into_iter().map(listen).collect::<io::Result<Vec<_>>>()?;
    Ok(select_all(waits).map(|(cause, ..)| cause))
}

/// Linux lists the ignored signals. Elsewhere, the sign is that `nohup` takes standard error off the terminal.
fn is_under_nohup() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.map_or_else(|| !io::stderr().is_terminal(), |signals| signals >> (Signal::HUP.as_raw() - 1) & 1 == 1)
}

/// Each request in flight holds a socket, and the usual soft limit is 256 or 1,024. Gives the new limit.
pub fn raise_open_file_limit() -> u64 {
    // macOS reports no hard limit, and refuses more than 10,240 unless it is set up for that.
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(10_240).min(65_536);
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}
