//! What each key does.

use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

use super::view::{Dialog, View};
use crate::engine::Status;
use crate::journal::{Order, StepState};

impl View {
    pub fn handle(&mut self, event: Event) {
        match (event, self.dialog.take()) {
            (Event::Key(key), dialog) if is_ctrl_c(key) => self.has_left = dialog.is_none(),
            (Event::Key(key), None) => self.press(key.code),
            (Event::Key(key), Some(dialog)) => self.answer(dialog, key),
            (Event::Paste(pasted), Some(Dialog::Steer { agent, text })) => {
                self.dialog = Some(Dialog::Steer { agent, text: text + &pasted.replace('\r', "\n") });
            }
            (_, dialog) => self.dialog = dialog,
        }
    }

    fn press(&mut self, key: KeyCode) {
        self.message = None;
        self.is_following = key == KeyCode::Char('f');
        let page = self.page.max(1).cast_signed();
        let next = self.selected + 1;
        match key {
            KeyCode::Up | KeyCode::Char('k') => self.shift(-1),
            KeyCode::Down | KeyCode::Char('j') => self.shift(1),
            KeyCode::PageUp => self.shift(-page),
            KeyCode::PageDown | KeyCode::Char(' ') => self.shift(page),
            KeyCode::Home | KeyCode::Char('g') => self.shift(isize::MIN),
            KeyCode::End | KeyCode::Char('G') => self.shift(isize::MAX),
            KeyCode::Tab => {
                self.selected = (next..self.rows.len()).find(|&at| self.rows[at].attempt.is_none()).unwrap_or(0)
            }
            KeyCode::Char('n') => {
                self.selected = self.find(next, |it| it.state == StepState::Running).unwrap_or(self.selected)
            }
            KeyCode::Char('d') => {
                self.selected =
                    self.find(next, |it| matches!(it.state, StepState::Dropped(_))).unwrap_or(self.selected);
            }
            KeyCode::Enter => self.is_zoomed = !self.is_zoomed && self.attempt().is_some(),
            KeyCode::Esc | KeyCode::Char('q') if self.is_zoomed => self.is_zoomed = false,
            KeyCode::Esc | KeyCode::Char('q') => self.has_left = true,
            KeyCode::Char('s') => self.ask_about_agent(|agent| Dialog::Steer { agent, text: String::new() }),
            KeyCode::Char('x') => self.ask_about_agent(|agent| Dialog::Abort(Some(agent))),
            KeyCode::Char('X') if self.overview.status == Status::Running => self.dialog = Some(Dialog::Abort(None)),
            _ => {}
        }
    }

    fn shift(&mut self, by: isize) {
        if self.is_zoomed {
            self.pane.scroll(by);
        } else {
            self.selected = self.selected.saturating_add_signed(by).min(self.rows.len().saturating_sub(1));
        }
    }

    fn ask_about_agent(&mut self, dialog: impl FnOnce(String) -> Dialog) {
        match self.attempt().filter(|attempt| attempt.state == StepState::Running) {
            Some(attempt) => self.dialog = Some(dialog(self.overview.name(attempt))),
            None => self.message = Some("Select a running agent first; n finds the next.".to_owned()),
        }
    }

    fn answer(&mut self, dialog: Dialog, key: KeyEvent) {
        match (dialog, key.code) {
            (Dialog::Abort(agent), KeyCode::Char('y')) => {
                self.send(&agent.map_or(Order::AbortRun, Order::AbortAgent), "Aborted.")
            }
            (Dialog::Abort(_), _) | (_, KeyCode::Esc) => {}
            (Dialog::Steer { agent, text }, KeyCode::Enter) if !text.trim().is_empty() => {
                self.send(&Order::Steer { agent, text }, "Sent, for the agent's next request if it makes one.");
            }
            (Dialog::Steer { agent, mut text }, code) => {
                match code {
                    KeyCode::Backspace => drop(text.pop()),
                    KeyCode::Char('u') if key.modifiers == KeyModifiers::CONTROL => text.clear(),
                    KeyCode::Char(letter) if key.modifiers != KeyModifiers::CONTROL => text.push(letter),
                    _ => {}
                }
                self.dialog = Some(Dialog::Steer { agent, text });
            }
        }
    }

    fn send(&mut self, order: &Order, done: &str) {
        self.message = Some(self.journal.send(order).map_or_else(|error| format!("{error:#}"), |()| done.to_owned()));
    }
}

fn is_ctrl_c(key: KeyEvent) -> bool {
    key.code == KeyCode::Char('c') && key.modifiers == KeyModifiers::CONTROL
}
