//! What a run asks of its process: signals, and room for open files.

use std::io::{self, IsTerminal};
use std::time::Duration;
use std::{env, fs};

use futures::future::{FutureExt, select_all};
use rustix::process::{Pid, Resource, Rlimit, Signal, getppid, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

/// A front end sets this to its process id, for a run that must end with it.
pub const CALLER: &str = "ULTRA_CALLER";

#[cfg(feature = "temporal")]
pub const BY_CTRL_C: &str = "stopped by Ctrl-C";

/// Takes over the signals that end a process from now on, and ends when one of them comes.
pub fn interruption() -> io::Result<impl Future<Output = String> + use<>> {
    // With a handler, a file that grows past its limit gives an error, as a full disk does.
    drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
    let caller = getppid().filter(|parent| env::var(CALLER).is_ok_and(|it| it == parent.to_string()));
    let terminator = if caller.is_some() { "its caller" } else { "SIGTERM" };
    let mut causes = vec![(Signal::INT, "Ctrl-C"), (Signal::TERM, terminator), (Signal::QUIT, "SIGQUIT")];
    causes.extend((!is_under_nohup()).then_some((Signal::HUP, "SIGHUP")));
    let listen = |(number, cause): (Signal, &'static str)| {
        let mut signals = signal(SignalKind::from_raw(number.as_raw()))?;
        Ok(async move { signals.recv().map(|_| format!("stopped by {cause}")).await }.boxed())
    };
    let mut waits = causes.into_iter().map(listen).collect::<io::Result<Vec<_>>>()?;
    waits.extend(caller.map(|caller| end_of(caller).boxed()));
    Ok(select_all(waits).map(|(reason, ..)| reason))
}

async fn end_of(parent: Pid) -> String {
    while getppid() == Some(parent) {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    "its caller has ended".to_owned()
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
