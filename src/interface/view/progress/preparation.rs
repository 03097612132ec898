//! The work before a run, such as a model's download: its size in one line, and a bar on a terminal.

use std::sync::{Arc, Mutex};

use indicatif::{DecimalBytes, ProgressBar, ProgressStyle};

use crate::interface::view::terminal;
use crate::runtime::agent::{OnPreparation, Preparation};
use crate::runtime::lock;

const BAR: &str = "{bar:30.cyan/dim} {decimal_bytes} of {decimal_total_bytes}, {eta} left";

pub fn preparation() -> OnPreparation {
    let bar = Mutex::new(ProgressBar::hidden());
    Arc::new(move |event| {
        let mut bar = lock(&bar);
        match event {
            Preparation::Started { what, total_bytes: None } => terminal::tell(&what),
            Preparation::Started { what, total_bytes: Some(bytes) } => {
                terminal::tell(&format!("{what} ({})", DecimalBytes(bytes)));
                *bar = ProgressBar::new(bytes).with_style(ProgressStyle::with_template(BAR).expect("it is valid"));
            }
            Preparation::Advanced { bytes } => bar.set_position(bytes),
            Preparation::Ended => bar.finish_and_clear(),
        }
    })
}
