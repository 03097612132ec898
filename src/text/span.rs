//! Byte ranges in a source text.

use std::ops::{Deref, Range};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start, end }
    }

    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }

    /// Whether a cursor at `offset` is inside the span or at one of its ends.
    pub fn touches(self, offset: usize) -> bool {
        (self.start..=self.end).contains(&offset)
    }

    /// The text between the quotes, if this is the span of a string.
    pub fn inner(self) -> Self {
        Self::new(self.start + 1, (self.end - 1).max(self.start + 1))
    }

    /// The opening bracket or quote, for pointing at a value that may run for pages.
    pub fn head(self) -> Self {
        Self::new(self.start, self.end.min(self.start + 1))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Spanned<T> {
    pub value: T,
    pub span: Span,
}

impl<T> Spanned<T> {
    pub fn new(value: T, span: Span) -> Self {
        Self { value, span }
    }
}

impl<T> Deref for Spanned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}
