//! The processes that one step has started. All of them end with it, or with Ultra if that is killed.

use std::ffi::OsStr;
use std::io::{self, PipeWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fs, thread};

use process_wrap::tokio::{ChildWrapper, CommandWrap, ProcessSession};
use rustix::process::{Pid, Signal, getpid, kill_process, kill_process_group, test_kill_process_group};
use tokio::process::Command;

/// Children inherit this variable, which finds those that left their process group.
const MARK: &str = "ULTRA_STEP";
/// And this one, which finds those that a killed Ultra left behind.
pub const RUN_MARK: &str = "ULTRA_RUN";

/// Reads the groups, all on one line after each change. Its input closes when Ultra ends, however that ends.
/// A command may be at work before its group is told, so it also looks for the mark, which is its argument.
const WATCHDOG: &str = r#"
while read -r line; do groups=$line; done
[ "$groups" = ended ] && exit
for it in $groups; do kill -s KILL -- "-$it"; done
for it in $(grep -lsxzF "$1" /proc/[0-9]*/environ); do it=${it#/proc/} && kill -s KILL -- "-${it%/*}" "${it%/*}"; done
"#;

#[derive(Debug, Default)]
pub struct Processes {
    groups: Vec<Pid>,
    mark: Option<String>,
    watchdog: Option<PipeWriter>,
}

impl Processes {
    /// Starts a command in a session of its own, so that it can neither read the terminal nor hear its Ctrl-C.
    pub fn spawn(&mut self, mut command: Command) -> io::Result<Box<dyn ChildWrapper>> {
        let mark = self.mark.get_or_insert_with(|| format!("{:032x}", fastrand::u128(..)));
        command.env(MARK, &mark);
        if self.watchdog.is_none() {
            self.watchdog = Some(start_watchdog(mark)?);
        }
        let child = CommandWrap::from(command).wrap(ProcessSession).spawn()?;
        self.groups.extend(child.id().and_then(|id| Pid::from_raw(id.cast_signed())));
        self.tell_watchdog();
        Ok(child)
    }

    /// The number of an empty group may go to someone else's process.
    pub fn forget_ended(&mut self) {
        self.groups.retain(|&group| test_kill_process_group(group).is_ok());
        self.tell_watchdog();
    }

    /// Whether a command has left something running.
    pub fn are_running(&self) -> bool {
        !self.groups.is_empty()
    }

    fn tell_watchdog(&mut self) {
        if let Some(watchdog) = &mut self.watchdog {
            let groups: Vec<String> = self.groups.iter().map(Pid::to_string).collect();
            let _ = watchdog.write_all(format!("{}\n", groups.join(" ")).as_bytes());
        }
    }
}

fn start_watchdog(mark: &str) -> io::Result<PipeWriter> {
    let (reader, writer) = io::pipe()?;
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", WATCHDOG, "sh", &format!("{MARK}={mark}")]).env_clear().current_dir("/");
    shell.stdin(reader).stdout(Stdio::null()).stderr(Stdio::null());
    CommandWrap::from(shell).wrap(ProcessSession).spawn().map(|_| writer)
}

impl Drop for Processes {
    fn drop(&mut self) {
        for group in self.groups.drain(..) {
            let _ = kill_process_group(group, Signal::KILL);
        }
        self.tell_watchdog();
        if let Some(mark) = &self.mark {
            end_marked(MARK, mark);
        }
        if let Some(watchdog) = &mut self.watchdog {
            let _ = watchdog.write_all(b"ended\n");
        }
    }
}

/// Ends what a killed invocation left running, which would otherwise work beside the steps that take their place.
pub fn end_orphans_of(run_id: &str) {
    end_marked(RUN_MARK, run_id);
}

/// Gives them some time to end by themselves.
pub(super) fn wait_for_marked(variable: &str, value: &OsStr, patience: Duration) {
    let began = Instant::now();
    while began.elapsed() < patience && marked(variable, value).next().is_some() {
        thread::sleep(Duration::from_millis(20));
    }
    end_marked(variable, value);
}

fn end_marked(variable: &str, value: impl AsRef<OsStr>) {
    for process in marked(variable, value.as_ref()) {
        let _ = kill_process(process, Signal::KILL);
    }
}

/// The other processes with this in their environment. Without `/proc`, as on macOS, there are none.
fn marked(variable: &str, value: &OsStr) -> impl Iterator<Item = Pid> {
    let entry = [variable.as_bytes(), b"=", value.as_bytes()].concat();
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |process| {
        let id = Pid::from_raw(process.file_name().to_str()?.parse().ok()?).filter(|&id| id != getpid())?;
        let environment = fs::read(process.path().join("environ")).ok()?;
        environment.split(|&byte| byte == 0).any(|other| other == entry).then_some(id)
    })
}
