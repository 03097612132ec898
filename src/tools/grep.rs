//! `grep`: lines that match a pattern.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::Result;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Encoding, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use schemars::JsonSchema;
use serde::Deserialize;

use super::listing::Listing;
use super::output::ToolOutput;
use super::tool::{Arguments, Tool};
use crate::system::walk::{Glob, Walk, shown};
use crate::system::{boundary_of, keys, links};
use crate::text::words::clip;
use crate::workspace::Workspace;

pub(super) fn tool() -> Tool {
    Tool::new::<Grep>(
        "grep",
        "Search the contents of files, skipping what git ignores. Gives PATH:LINE: TEXT for at most 100 matches or 50 KB.",
    )
}

const MAX_LINE_CHARACTERS: usize = 500;
/// What a line that is cut keeps before its match.
const LEAD_CHARACTERS: usize = 100;
const MAX_LINE_BYTES: usize = 16 << 20;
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
        let (root, working) = (workspace.resolve(self.path.as_deref().unwrap_or(""))?, workspace.folder.clone());
        tokio::task::spawn_blocking(move || self.search(&root, &working)).await?
    }
}

impl Grep {
    fn search(&self, root: &Path, working: &Path) -> Result<ToolOutput> {
        let matcher = RegexMatcherBuilder::new()
            .case_insensitive(self.ignore_case == Some(true))
            .fixed_strings(self.literal == Some(true))
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .build(&self.pattern)?;
        let context = self.context.unwrap_or(0).min(MAX_CONTEXT_LINES);
        // Bytes of another encoding become U+FFFD, which `.` matches.
        let mut searcher = SearcherBuilder::new()
            .encoding(Some(Encoding::new("utf-8")?))
            .before_context(context)
            .after_context(context)
            .heap_limit(Some(MAX_LINE_BYTES))
            .build();
        let mut listing = Listing::new(self.limit.unwrap_or(100));
        let glob = self.glob.as_deref().map(Glob::new).transpose()?;
        for entry in Walk::new(root)? {
            let (path, metadata) = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    listing.pass_over(error.to_string());
                    continue;
                }
            };
            let file = shown(&path, working);
            if metadata.is_symlink() && path.is_dir() {
                listing.pass_over(format!("what is in {file}: it is a linked folder"));
            } else if metadata.is_dir() || glob.as_ref().is_some_and(|glob| !glob.admits(&path, root, working)) {
                continue;
            } else if metadata.is_symlink() && links::check(boundary_of(working), &path).is_err() {
                listing.pass_over(format!("{file}: it is a link that leads out of the project"));
            } else if !path.is_file() {
                listing.pass_over(format!("{file}: it is no regular file"));
            } else if is_unmarked_utf16(&path) {
                listing.pass_over(format!("{file}: it looks like UTF-16 with no byte-order mark"));
            } else {
                let matches = Matches { file: &file, matcher: &matcher, listing: &mut listing };
                match searcher.search_path(&matcher, &path, matches) {
                    Ok(()) => {}
                    Err(error) if error.raw_os_error().is_some() => listing.pass_over(format!("{file}: {error}")),
                    Err(_) => listing.pass_over(format!("the rest of {file}: a line is over the limit of 16 MiB")),
                }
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
    matcher: &'a RegexMatcher,
    listing: &'a mut Listing,
}

impl Matches<'_> {
    /// A line that is too long is cut around the offset of its match.
    fn line(&self, mark: char, number: Option<u64>, text: &str, offset: usize) -> String {
        let text = text.trim_end();
        let offset = text.floor_char_boundary(offset);
        let is_long = text.chars().nth(MAX_LINE_CHARACTERS).is_some();
        let start = text[..offset].char_indices().nth_back(LEAD_CHARACTERS).filter(|_| is_long).map_or(0, |it| it.0);
        let lead = if start > 0 { format!("[column {}] …", start + 1) } else { String::new() };
        let kept = clip(&text[start..], MAX_LINE_CHARACTERS).replace('\0', "\\0");
        format!("{}{mark}{}{mark} {lead}{kept}", self.file, number.unwrap_or(0))
    }
}

/// Keys are hidden first, so that none is cut in half and then missed.
fn text_of(line: &[u8]) -> String {
    keys::redact(String::from_utf8_lossy(line).into_owned())
}

fn is_binary(line: &[u8]) -> bool {
    line.contains(&0) && String::from_utf8_lossy(line).contains(char::REPLACEMENT_CHARACTER)
}

/// Every other byte of it is NUL, so no pattern would match.
fn is_unmarked_utf16(path: &Path) -> bool {
    let mut start = [0; 16];
    let is_read = File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    let is_text = |byte: u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
    is_read && [0, 1].iter().any(|&side| start.chunks(2).all(|pair| pair[side] == 0 && is_text(pair[1 - side])))
}

impl Sink for Matches<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        if is_binary(found.bytes()) {
            self.listing.add(&format!("{}: this binary file matches", self.file));
            return Ok(false);
        }
        let text = text_of(found.bytes());
        let offset = match self.matcher.find(text.as_bytes()) {
            Ok(Some(place)) => place.start(),
            // To report a match inside a key would let a search spell the key out.
            _ if text.contains(keys::MASK) => return Ok(true),
            _ => 0,
        };
        Ok(self.listing.add(&self.line(':', found.line_number(), &text, offset)))
    }

    fn context(&mut self, _: &Searcher, near: &SinkContext) -> io::Result<bool> {
        Ok(self.listing.add_uncounted(&self.line('-', near.line_number(), &text_of(near.bytes()), 0)))
    }
}
