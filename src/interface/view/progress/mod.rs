//! A run while it goes on: a live board on a terminal, and plain lines in a pipe.

mod board;
mod preparation;

use std::fmt::Write;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use console::Term;
use indicatif::{ProgressBar, ProgressState, ProgressStyle};

pub use preparation::preparation;

use self::board::Board;
use super::terminal;
use crate::engine::{AgentId, News};
use crate::plan::Plan;
use crate::runtime::agent::Activity;
use crate::runtime::runner::Observer;

pub struct Progress {
    board: Arc<Mutex<Board>>,
    /// Redraws the board. In a pipe it is hidden.
    live: ProgressBar,
}

impl Progress {
    pub fn new(plan: Arc<Plan>) -> Self {
        let board = Arc::new(Mutex::new(Board::new(plan)));
        let drawn = board.clone();
        let draw = move |_: &ProgressState, out: &mut dyn Write| {
            let (rows, columns) = Term::stderr().size();
            let _ = out.write_str(&lock(&drawn).draw(usize::from(rows), usize::from(columns)));
        };
        let style = ProgressStyle::with_template("{board}").expect("the template is valid").with_key("board", draw);
        let live = ProgressBar::new_spinner().with_style(style);
        if !live.is_hidden() {
            live.enable_steady_tick(Duration::from_millis(100));
        }
        Self { board, live }
    }

    pub fn finish(&self) {
        self.live.finish_and_clear();
        let lines = lock(&self.board).unfinished();
        lines.iter().for_each(|line| terminal::tell_styled(&format!("{line}\n")));
    }

    /// The board's lock must be free, since printing redraws it.
    fn print(&self, line: Option<String>) {
        match line {
            Some(line) if self.live.is_hidden() => terminal::tell_styled(&(line + "\n")),
            Some(line) => self.live.println(line),
            None => {}
        }
    }
}

impl Observer for Progress {
    fn news(&self, news: News) {
        // The board shows single steps while they run, and only whole phases stay on the screen.
        let is_kept = self.live.is_hidden() || matches!(news, News::PhaseEnded(_));
        let line = lock(&self.board).news(news);
        self.print(line.filter(|_| is_kept));
    }

    fn activity(&self, agent: AgentId, activity: Activity) {
        let line = lock(&self.board).activity(agent, activity);
        self.print(line.filter(|_| self.live.is_hidden()));
    }
}

fn lock(board: &Mutex<Board>) -> MutexGuard<'_, Board> {
    board.lock().expect("nothing panics with the lock")
}
