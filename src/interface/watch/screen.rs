//! Shows the view in the terminal, and reads its keys.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event};
use ratatui::crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode};
use ratatui::crossterm::{cursor, execute};
use rustix::termios::tcgetattr;

use super::draw;
use super::view::View;
use crate::journal::Journal;

pub(super) const REFRESH: Duration = Duration::from_millis(150);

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

/// crossterm reports no error once the terminal has hung up, and sees no key in a wait of no time.
pub(super) fn next_event(deadline: Instant) -> Result<Option<Event>> {
    tcgetattr(io::stdin()).context("the terminal is gone")?;
    let wait = deadline.saturating_duration_since(Instant::now()).max(Duration::from_millis(2));
    Ok(event::poll(wait)?.then(event::read).transpose()?)
}

/// Restores the terminal when it is dropped, also after an error or a panic.
pub(super) struct Screen<W: Write>(Terminal<CrosstermBackend<W>>);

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
