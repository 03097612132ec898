//! A run while it goes on: a live board on a terminal, and plain lines in a pipe.

mod board;
mod pace;
mod preparation;
mod quiet;

use std::fmt::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use console::Term;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};

pub use preparation::{announcement, preparation};

use self::board::Board;
use super::terminal;
use crate::engine::News;
use crate::plan::Plan;
use crate::project::RunOptions;
use crate::runner::RunEvent;
use crate::system::lock;

pub struct Progress {
    board: Arc<Mutex<Board>>,
    /// Redraws the board, on a terminal.
    live: Option<ProgressBar>,
    /// While something else has the screen: the lines to print afterwards.
    held: Mutex<Option<Vec<String>>>,
}

impl Progress {
    pub fn new(plan: Arc<Plan>, options: &RunOptions, may_be_live: bool) -> Self {
        let board = Arc::new(Mutex::new(Board::new(plan, options)));
        let drawn = board.clone();
        let draw = move |_: &ProgressState, out: &mut dyn Write| {
            let (rows, columns) = Term::stderr().size();
            let _ = out.write_str(&lock(&drawn).draw(usize::from(rows), usize::from(columns)));
        };
        let style = ProgressStyle::with_template("{board}").expect("the template is valid").with_key("board", draw);
        let live = Some(ProgressBar::new_spinner().with_style(style)).filter(|live| may_be_live && !live.is_hidden());
        Self { board, live, held: Mutex::default() }
    }

    pub fn is_live(&self) -> bool {
        self.live.is_some()
    }

    /// The board's lock is let go before printing, since that redraws it.
    pub fn notify(&self, event: &RunEvent) {
        let Some(line) = lock(&self.board).notify(event) else { return };
        let Some(live) = &self.live else { return print(&line) };
        // The board shows single steps while they run, and only whole phases and warnings stay on the screen.
        if matches!(event, RunEvent::News(News::PhaseEnded(_)) | RunEvent::Warning(_)) {
            match &mut *lock(&self.held) {
                Some(held) => held.push(line),
                None => live.suspend(|| print(&line)),
            }
        }
    }

    /// Nothing else may print between this and [`Self::finish`].
    pub fn start(&self) {
        if let Some(live) = &self.live {
            live.enable_steady_tick(Duration::from_millis(100));
        }
    }

    pub fn hidden_during<T>(&self, work: impl FnOnce() -> T) -> T {
        let Some(live) = &self.live else { return work() };
        *lock(&self.held) = Some(Vec::new());
        lock(&self.board).is_hidden = true;
        live.force_draw();
        live.set_draw_target(ProgressDrawTarget::hidden());
        let done = work();
        lock(&self.board).is_hidden = false;
        live.set_draw_target(ProgressDrawTarget::stderr());
        for line in lock(&self.held).take().into_iter().flatten() {
            live.suspend(|| print(&line));
        }
        done
    }

    pub fn finish(&self) {
        if let Some(live) = &self.live {
            live.finish_and_clear();
        }
        let lines = lock(&self.board).closing_lines();
        for line in &lines {
            print(line);
        }
    }
}

fn print(line: &str) {
    terminal::tell_styled(&format!("{line}\n"));
}
