//! Values, and what a plan's selectors and templates make of them.

pub mod prompt;
pub mod select;
pub mod summary;
mod value;

pub use value::{Producer, Value};

/// A part of a template, with its token evaluated.
#[derive(Clone, Debug)]
pub enum Piece<'a> {
    Text(&'a str),
    Value(Value),
}
