//! `ULTRA_LOG`: what runs do, line by line on standard error.

use std::env;
use std::io::{self, Write};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::interface::view::terminal;
use crate::system::keys;

/// Gets each line whole, so it can hide keys.
struct StandardError;

pub(super) fn start() {
    let Some(level) = env::var("ULTRA_LOG").ok().filter(|level| !level.is_empty()) else { return };
    let Ok(level) = level.parse::<LevelFilter>() else {
        return terminal::warn("ULTRA_LOG names no level, and is ignored; set it to `debug`");
    };
    // Libraries would log headers and URLs, where keys are.
    let own = Targets::new().with_target("ultra", level);
    let lines = tracing_subscriber::fmt::layer().with_writer(|| StandardError).with_ansi(false).with_target(false);
    tracing_subscriber::registry().with(lines).with(own).init();
}

impl Write for StandardError {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        terminal::tell(keys::redact(String::from_utf8_lossy(line).into_owned()).trim_end());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
