//! The live view inside another program's window: keys come as JSON lines, and each frame goes as one.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::{io, thread};

use anyhow::Result;
use console::measure_text_width;
use ratatui::Terminal;
use ratatui::backend::{IntoCrossterm, TestBackend};
use ratatui::buffer::Cell;
use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::crossterm::style::ContentStyle;
use ratatui::style::Style;
use ratatui::text::Line;
use serde::Deserialize;
use serde_json::json;

use super::screen::REFRESH;
use super::view::View;
use super::{draw, rows};
use crate::interface::view::terminal;
use crate::journal::{Journal, Overview};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Input {
    Size(u16, u16),
    /// By Pi's name for it.
    Key(String),
    Text(String),
    Paste(String),
}

/// Ends when the user leaves, or the input is closed.
pub fn relay(journal: Journal) -> Result<()> {
    let (sender, inputs) = mpsc::channel::<Input>();
    let read = || io::stdin().lines().map_while(Result::ok).flat_map(|line| serde_json::from_str(&line));
    thread::spawn(move || read().try_for_each(|input| sender.send(input)));
    let (mut view, mut screen, mut shown) = (View::new(journal)?, Terminal::new(TestBackend::new(0, 0))?, Vec::new());
    view.refresh()?;
    while !view.has_left {
        let first = match inputs.recv_timeout(REFRESH) {
            Err(RecvTimeoutError::Disconnected) => break,
            first => first.ok(),
        };
        for input in first.into_iter().chain(inputs.try_iter()) {
            match input {
                Input::Size(columns, lines) => screen.backend_mut().resize(columns, lines),
                Input::Key(name) => key(&name).into_iter().for_each(|key| view.handle(Event::Key(key))),
                Input::Text(text) => text.chars().for_each(|it| view.handle(Event::Key(KeyCode::Char(it).into()))),
                Input::Paste(text) => view.handle(Event::Paste(text)),
            }
        }
        view.refresh()?;
        let buffer = screen.draw(|frame| draw::draw(frame, &mut view))?.buffer;
        let frame: Vec<String> = buffer.content.chunks(buffer.area.width.max(1).into()).map(cells_as_text).collect();
        if frame != shown {
            terminal::print(&format!("{}\n", json!(frame)))?;
            shown = frame;
        }
    }
    Ok(())
}

/// The run's agent rows, with their colours.
pub fn digest(overview: &Overview, run_id: &str) -> Vec<String> {
    let text = |line: &Line| line.iter().map(|span| paint(span.style, &span.content)).collect();
    rows::digest(overview, run_id).iter().map(text).collect()
}

fn key(name: &str) -> Option<KeyEvent> {
    let code = match name {
        "up" => KeyCode::Up,
        "down" => KeyCode::Down,
        "pageUp" => KeyCode::PageUp,
        "pageDown" => KeyCode::PageDown,
        "home" => KeyCode::Home,
        "end" => KeyCode::End,
        "tab" => KeyCode::Tab,
        "enter" => KeyCode::Enter,
        "escape" => KeyCode::Esc,
        "backspace" => KeyCode::Backspace,
        "space" => KeyCode::Char(' '),
        _ => {
            return Some(KeyEvent::new(
                KeyCode::Char(name.strip_prefix("ctrl+")?.parse().ok()?),
                KeyModifiers::CONTROL,
            ));
        }
    };
    Some(code.into())
}

fn cells_as_text(cells: &[Cell]) -> String {
    // A wide character covers the cell after it.
    let next = |&at: &usize| Some(at + measure_text_width(cells[at].symbol()).max(1)).filter(|&it| it < cells.len());
    let visible: Vec<&Cell> = std::iter::successors(Some(0), next).map(|at| &cells[at]).collect();
    let stretches = visible.chunk_by(|a, b| a.style() == b.style());
    stretches.map(|it| paint(it[0].style(), &it.iter().map(|cell| cell.symbol()).collect::<String>())).collect()
}

fn paint(style: Style, text: &str) -> String {
    let style: ContentStyle = style.into_crossterm();
    style.apply(text).to_string()
}
