//! JSON with spans. Comments and trailing commas are allowed; a repeated key is an error.

mod node;
mod parse;
mod salvage;
mod string_map;

pub use node::{Json, Member, Node};
pub use parse::{MAX_DEPTH, parse, parse_exactly, parse_or_first_error, rounding};
pub use salvage::salvage;
pub use string_map::StringMap;
