//! The live view of a run. It reads only the journal, so it is the same inside `ultra run` and from another terminal.

mod draw;
mod hotkey;
mod keys;
mod pane;
mod relay;
mod rows;
mod view;

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event};
use ratatui::crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode};
use ratatui::crossterm::{cursor, execute};
use rustix::termios::tcgetattr;

pub use hotkey::Hotkey;
pub use relay::{digest, relay};
pub use rows::standing;

use self::view::View;
use crate::runtime::store::Journal;

const REFRESH: Duration = Duration::from_millis(150);

/// Takes the terminal over until the user leaves or `must_leave` is set, and then gives it back.
pub fn show(journal: Journal, out: impl Write, must_leave: &AtomicBool) -> Result<()> {
    let mut view = View::new(journal)?;
    let mut screen = Screen::enter(out)?;
    while !must_leave.load(Ordering::Relaxed) && !view.has_left {
        view.refresh()?;
        screen.0.draw(|frame| draw::draw(frame, &mut view))?;
        // Keys that have piled up are all handled before the next frame.
        let mut deadline = Instant::now() + REFRESH;
        while !view.has_left
            && let Some(event) = next_event(deadline)?
        {
            view.handle(event);
            deadline = Instant::now();
        }
    }
    Ok(())
}

/// crossterm spins for ever if the terminal hangs up while it waits, so the waiting is done here.
fn next_event(deadline: Instant) -> Result<Option<Event>> {
    loop {
        tcgetattr(io::stdin()).context("the terminal is gone")?;
        if event::poll(Duration::ZERO)? {
            return Ok(Some(event::read()?));
        }
        if Instant::now() >= deadline {
            return Ok(None);
        }
        thread::sleep(Duration::from_millis(15));
    }
}

/// Restores the terminal when it is dropped, also after an error or a panic.
struct Screen<W: Write>(Terminal<CrosstermBackend<W>>);

impl<W: Write> Screen<W> {
    fn enter(out: W) -> io::Result<Self> {
        let mut screen = Self(Terminal::new(CrosstermBackend::new(out))?);
        enable_raw_mode()?;
        execute!(screen.0.backend_mut(), EnterAlternateScreen, EnableBracketedPaste)?;
        Ok(screen)
    }
}

impl<W: Write> Drop for Screen<W> {
    fn drop(&mut self) {
        let _ = execute!(self.0.backend_mut(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
        let _ = disable_raw_mode();
    }
}
