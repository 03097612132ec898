//! Stops a stream whose line never ends, before its reader has used up the memory.

use std::io;

/// Four times the largest result, which JSON inside JSON can double.
const MAX_LINE_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct LineLimit {
    open_line: usize,
}

impl LineLimit {
    pub fn count(&mut self, chunk: &[u8]) -> io::Result<()> {
        let rest = chunk.iter().rev().position(|&byte| byte == b'\n');
        self.open_line = rest.unwrap_or(self.open_line + chunk.len());
        if self.open_line > MAX_LINE_BYTES {
            return Err(io::Error::other(format!("a line is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20)));
        }
        Ok(())
    }
}
