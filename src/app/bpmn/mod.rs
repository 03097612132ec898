//! The BPMN that the host can run. `check` and the host both get their diagrams from here.

mod branches;
mod diagram;
mod extensions;
mod joins;
mod layout;
mod read;
mod structure;
mod timer;

pub use branches::forks;
pub use diagram::{Diagram, Element, Formula, Kind, Trigger};
pub use layout::planes;
pub use read::read;
pub use timer::{TimerKind, next_tick};
