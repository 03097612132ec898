//! `grep`: lines that match a pattern.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use schemars::JsonSchema;
use serde::Deserialize;

use super::listing::{Listing, walk};
use super::{Arguments, Tool, ToolOutput, Workspace};
use crate::text::words::clip;

pub(super) fn tool() -> Tool {
    Tool::new::<Grep>(
        "grep",
        "Search the contents of files, skipping those in .gitignore. Gives PATH:LINE: TEXT for at most 100 matches or 50 KB.",
    )
}

const MAX_LINE_CHARACTERS: usize = 500;
const MAX_CONTEXT_LINES: usize = 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Grep {
    /// A regular expression.
    pattern: String,
    /// The folder or file to search. Default: the working folder.
    path: Option<String>,
    /// Search only files that match this, such as *.rs or src/**/*.ts.
    glob: Option<String>,
    /// Match upper and lower case alike.
    ignore_case: Option<bool>,
    /// Take the pattern as plain text.
    literal: Option<bool>,
    /// Lines to show before and after each match.
    context: Option<usize>,
    /// The most matches. Default: 100.
    limit: Option<usize>,
}

impl Arguments for Grep {
    async fn run(self, workspace: &mut Workspace) -> Result<ToolOutput> {
        let (root, working) = (workspace.resolve(self.path.as_deref().unwrap_or("")), workspace.folder.clone());
        tokio::task::spawn_blocking(move || self.search(root, &working)).await?
    }
}

impl Grep {
    fn search(&self, root: PathBuf, working: &Path) -> Result<ToolOutput> {
        let matcher = RegexMatcherBuilder::new()
            .case_insensitive(self.ignore_case == Some(true))
            .fixed_strings(self.literal == Some(true))
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .build(&self.pattern)?;
        let context = self.context.unwrap_or(0).min(MAX_CONTEXT_LINES);
        let mut searcher = SearcherBuilder::new()
            .before_context(context)
            .after_context(context)
            .binary_detection(BinaryDetection::quit(0))
            .build();
        let mut listing = Listing::new(self.limit.unwrap_or(100));
        for (entry, file) in walk(root, self.glob.as_deref(), working)? {
            if entry.file_type().is_some_and(|kind| kind.is_file()) {
                // One unreadable file doesn't spoil the search.
                let _ = searcher.search_path(&matcher, entry.path(), Matches { file: &file, listing: &mut listing });
            }
            if listing.is_full() {
                break;
            }
        }
        Ok(listing.finish("No matches."))
    }
}

struct Matches<'a> {
    file: &'a str,
    listing: &'a mut Listing,
}

impl Matches<'_> {
    fn line(&self, mark: char, number: Option<u64>, bytes: &[u8]) -> String {
        let text = String::from_utf8_lossy(bytes);
        format!("{}{mark}{}{mark} {}", self.file, number.unwrap_or(0), clip(text.trim_end(), MAX_LINE_CHARACTERS))
    }
}

impl Sink for Matches<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        Ok(self.listing.add(&self.line(':', found.line_number(), found.bytes())))
    }

    fn context(&mut self, _: &Searcher, near: &SinkContext) -> io::Result<bool> {
        Ok(self.listing.add_uncounted(&self.line('-', near.line_number(), near.bytes())))
    }
}
