//! A real pseudo-terminal, and what it shows.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::Test;
use super::server::PATIENCE;

pub struct Terminal {
    pub child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    pub screen: Arc<Mutex<vt100::Parser>>,
    reader: Option<thread::JoinHandle<()>>,
    /// The terminal's settings before Ultra started.
    settings: String,
}

pub fn spawn(
    test: &Test,
    program: &str,
    words: &[&str],
    rows: u16,
    cols: u16,
) -> (Box<dyn MasterPty + Send>, Box<dyn Child + Send + Sync>) {
    let pair = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
    let mut command = CommandBuilder::new(program);
    command.env_clear();
    test.program("").get_envs().for_each(|(name, value)| command.env(name, value.unwrap()));
    command.env("TERM", "xterm-256color");
    command.args(words);
    command.cwd(test.path(""));
    (pair.master, pair.slave.spawn_command(command).unwrap())
}

impl Terminal {
    pub fn open(test: &Test, words: &[&str], rows: u16, cols: u16) -> Self {
        Self::of_program(test, env!("CARGO_BIN_EXE_ultra"), words, rows, cols)
    }

    pub fn of_program(test: &Test, program: &str, words: &[&str], rows: u16, cols: u16) -> Self {
        let settings = format!("{:?}", native_pty_system().openpty(PtySize::default()).unwrap().master.get_termios());
        let (master, child) = spawn(test, program, words, rows, cols);
        let screen = Arc::new(Mutex::new(vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0)));
        let (fed, mut output) = (screen.clone(), master.try_clone_reader().unwrap());
        let reader = thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                fed.lock().unwrap().process(&buffer[..length]);
            }
        });
        Self { child, keyboard: master.take_writer().unwrap(), master, screen, reader: Some(reader), settings }
    }

    pub fn text(&self) -> String {
        self.screen.lock().unwrap().screen().contents()
    }

    /// Presses keys, and waits until the screen has this text.
    #[track_caller]
    pub fn press(&mut self, keys: &str, shown: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        let start = Instant::now();
        while !self.text().contains(shown) {
            assert!(start.elapsed() < PATIENCE, "{shown:?} never came:\n{}", self.text());
            thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn resize(&self, rows: u16, cols: u16) {
        self.screen.lock().unwrap().screen_mut().set_size(rows.try_into().unwrap(), cols.try_into().unwrap());
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
    }

    /// It ends with this status, and the terminal is as it was.
    #[track_caller]
    pub fn ends(&mut self, status: u32) {
        assert_eq!(self.child.wait().unwrap().exit_code(), status, "{}", self.text());
        self.reader.take().unwrap().join().unwrap();
        assert_eq!(format!("{:?}", self.master.get_termios()), self.settings);
        let parser = self.screen.lock().unwrap();
        assert!(
            !parser.screen().alternate_screen() && !parser.screen().hide_cursor() && !parser.screen().bracketed_paste()
        );
    }
}
