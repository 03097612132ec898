//! The model graph, as the union of a TriG file's graphs. Each fact remembers where it is written.

mod facts;
mod names;
mod read;

pub use facts::{Edge, Graph, Node, TYPE};
pub use names::{BASE, is_ours};
pub use read::read;
