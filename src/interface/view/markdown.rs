//! CommonMark, rendered on a terminal and left as it is in a pipe.

use console::{Style, measure_text_width};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{table, terminal};

/// Longer lines are hard to read.
const WIDEST: usize = 120;
const NARROWEST: usize = 20;

/// Ends with a line break.
pub fn render(markdown: &str) -> String {
    let markdown = terminal::clean(markdown);
    match terminal::width() {
        Some(width) => for_terminal(&markdown, width.min(WIDEST)),
        None => format!("{}\n", markdown.trim_end()),
    }
}

/// Text on one line, in a form that Markdown shows as it is.
pub fn escape(text: &str) -> String {
    let escape = |letter: char| match letter {
        '\n' => "<br>".to_owned(),
        _ if r"\`*_[]<>|&#~$!@".contains(letter) => format!("\\{letter}"),
        _ => letter.to_string(),
    };
    terminal::clean(text).chars().map(escape).collect()
}

fn for_terminal(markdown: &str, width: usize) -> String {
    let mut page = Page { width, ..Page::default() };
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Start(tag) => page.open(tag),
            Event::End(tag) => page.close(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => page.write(&text, page.style()),
            Event::Code(text) => page.write(&text, page.style().cyan()),
            Event::SoftBreak | Event::HardBreak => page.block.push('\n'),
            Event::Rule => page.add_lines(["─".repeat(NARROWEST), String::new()]),
            _ => {}
        }
    }
    format!("{}\n", page.lines.join("\n").trim_end())
}

#[derive(Default)]
struct Page {
    width: usize,
    lines: Vec<String>,
    /// The text of the paragraph, cell or code block that is open.
    block: String,
    styles: Vec<Style>,
    /// What each open quote or list item puts before its next line.
    margins: Vec<String>,
    /// The next number of each open list that has numbers.
    lists: Vec<Option<u64>>,
    link_targets: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Page {
    fn open(&mut self, tag: Tag) {
        match tag {
            Tag::Heading { .. } => self.styles.push(self.style().bold().underlined()),
            Tag::Strong => self.styles.push(self.style().bold()),
            Tag::Emphasis => self.styles.push(self.style().italic()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => self.link_targets.push(dest_url.into_string()),
            Tag::TableHead | Tag::TableRow => self.rows.push(Vec::new()),
            Tag::TableCell => {}
            // A tight list's items have no paragraphs, so their text is still open when a block inside them starts.
            block => {
                self.end_text();
                self.open_container(&block);
            }
        }
    }

    fn open_container(&mut self, tag: &Tag) {
        match tag {
            Tag::List(first) => self.lists.push(*first),
            Tag::BlockQuote(_) => self.margins.push("│ ".to_owned()),
            Tag::Item => self.margins.push(match self.lists.last_mut() {
                Some(Some(next)) => format!("{}. ", std::mem::replace(next, *next + 1)),
                _ => "• ".to_owned(),
            }),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        if matches!(tag, TagEnd::Heading(_) | TagEnd::Strong | TagEnd::Emphasis) {
            self.styles.pop();
        }
        match tag {
            TagEnd::Strong | TagEnd::Emphasis | TagEnd::TableHead | TagEnd::TableRow => return,
            TagEnd::Link | TagEnd::Image => {
                let target = self.link_targets.pop().filter(|target| !self.block.contains(target));
                return target.into_iter().for_each(|target| self.write(&format!(" ({target})"), Style::new().dim()));
            }
            TagEnd::TableCell => {
                return self.rows.last_mut().into_iter().for_each(|row| row.push(std::mem::take(&mut self.block)));
            }
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.end_text();
                return drop(self.margins.pop());
            }
            TagEnd::List(_) if self.lists.pop().is_some() && !self.lists.is_empty() => return,
            TagEnd::CodeBlock => {
                let code = std::mem::take(&mut self.block);
                self.add_lines(code.lines().map(|line| format!("    {line}")));
            }
            TagEnd::Table => {
                let rows = std::mem::take(&mut self.rows);
                self.add_lines(table::aligned(rows));
            }
            _ => self.end_text(),
        }
        if self.lines.last().is_some_and(|line| !line.is_empty()) {
            self.lines.push(String::new());
        }
    }

    fn style(&self) -> Style {
        self.styles.last().cloned().unwrap_or_default()
    }

    /// An entity such as `&#27;` can stand for a control character, so the text is cleaned again.
    fn write(&mut self, text: &str, style: Style) {
        self.block += &style.apply_to(terminal::clean(text)).to_string();
    }

    fn end_text(&mut self) {
        let text = std::mem::take(&mut self.block);
        let margin: usize = self.margins.iter().map(|margin| measure_text_width(margin)).sum();
        let options = textwrap::Options::new(self.width.saturating_sub(margin).max(NARROWEST)).break_words(false);
        self.add_lines(text.lines().flat_map(|line| textwrap::wrap(line, &options)).map(Into::into));
    }

    fn add_lines(&mut self, lines: impl IntoIterator<Item = String>) {
        for line in lines {
            self.lines.push(format!("{}{line}", self.margins.concat()).trim_end().to_owned());
            let bullets = self.margins.iter_mut().filter(|margin| !margin.starts_with('│'));
            bullets.for_each(|bullet| *bullet = " ".repeat(measure_text_width(bullet)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(markdown: &str) -> String {
        console::strip_ansi_codes(&for_terminal(markdown, 24)).into_owned()
    }

    #[test]
    fn what_is_no_markup_stays() {
        assert_eq!(shown("src/**/*.ts 2 * 3 * 4\nVec<T> a_b_c &#27;"), "src/**/*.ts 2 * 3 * 4\nVec<T> a_b_c\n");
        assert_eq!(shown(&escape("*a* [b](c) <i> `d`")), "*a* [b](c) <i> `d`\n");
    }

    #[test]
    fn blocks() {
        let markdown = "# Title\n\n1. **one** two three four five six\n   - [x](y)\n2. b\n\n> q\n\n```\n*c*\n```\n\na|b\n-|-\n1|22";
        let expected =
            "Title\n\n1. one two three four\n   five six\n   • x (y)\n2. b\n\n│ q\n\n    *c*\n\na  b\n─  ──\n1  22\n";
        assert_eq!(shown(markdown), expected);
    }
}
