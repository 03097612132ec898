//! Opens the live view when `w` is pressed during a run.

use std::io::{self, BufWriter};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use ratatui::crossterm::event::KeyCode;
use rustix::process::getpgrp;
use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr};

use super::screen::{next_event, show};
use crate::interface::view::progress::Progress;
use crate::interface::view::terminal;
use crate::journal::{Journal, RunFolder};

const POLL: Duration = Duration::from_millis(50);
const PAUSE: Duration = Duration::from_secs(1);

/// Dropping it closes the view, and restores the terminal.
pub struct Hotkey {
    must_stop: Arc<AtomicBool>,
    listener: JoinHandle<()>,
    original: Termios,
}

impl Hotkey {
    /// Gives `None` unless the keyboard is this run's alone: in a pipeline, a pager may want it.
    pub fn listen(folder: RunFolder, progress: Arc<Progress>) -> Option<Self> {
        let is_piped =
            rustix::fs::fstat(io::stdout()).is_ok_and(|it| rustix::fs::FileType::from_raw_mode(it.st_mode).is_fifo());
        let original = tcgetattr(io::stdin()).ok().filter(|_| is_in_foreground() && !is_piped)?;
        // Keys come at once and aren't echoed. Ctrl-C and line breaks work as ever.
        let mut eager = original.clone();
        eager.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
        let must_stop = Arc::new(AtomicBool::new(false));
        let told = must_stop.clone();
        let listener = thread::spawn(move || {
            if let Err(error) = serve(&folder, &progress, &eager, &told) {
                terminal::warn(&format!("the live view has stopped: {error:#}"));
            }
        });
        Some(Self { must_stop, listener, original })
    }
}

fn serve(folder: &RunFolder, progress: &Progress, eager: &Termios, must_stop: &AtomicBool) -> Result<()> {
    let mut last_letter: Option<Instant> = None;
    while !must_stop.load(Ordering::Relaxed) {
        // After Ctrl-Z and `bg`, touching the terminal would stop the run. After `fg`, the shell has reset it.
        if !is_in_foreground() {
            thread::sleep(POLL);
            continue;
        }
        tcsetattr(io::stdin(), OptionalActions::Now, eager)?;
        let Some(key) = next_event(Instant::now() + POLL)?.and_then(|it| it.as_key_press_event()) else {
            continue;
        };
        // Amid other letters, a `w` is part of the next command, typed ahead.
        let is_alone = last_letter.replace(Instant::now()).is_none_or(|last| last.elapsed() > PAUSE);
        if key.code == KeyCode::Char('w') && is_alone {
            last_letter = None;
            progress.hidden_during(|| show(Journal::open(folder.clone())?, BufWriter::new(io::stderr()), must_stop))?;
        }
    }
    Ok(())
}

fn is_in_foreground() -> bool {
    tcgetpgrp(io::stdin()).is_ok_and(|group| group == getpgrp())
}

impl Drop for Hotkey {
    fn drop(&mut self) {
        self.must_stop.store(true, Ordering::Relaxed);
        // A terminal that is stuck mustn't keep the run from ending.
        let start = Instant::now();
        while !self.listener.is_finished() && start.elapsed() < 5 * PAUSE {
            thread::sleep(Duration::from_millis(5));
        }
        if is_in_foreground() {
            let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.original);
        }
    }
}
