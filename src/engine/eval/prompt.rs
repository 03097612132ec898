//! The first message that an agent receives. Only Ultra opens or closes its tags.

use super::{Piece, Value};

const ASSIGNMENT: &str = "assignment";
const ASSIGNED_TO: &str = "assigned-to";
const AGENT_OUTPUT: &str = "agent-output";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prompt {
    pub text: String,
    /// Where each piece of the template starts or ends, so that one that many prompts share can be stored once.
    pub seams: Vec<usize>,
    /// How many bytes of its start are the same for the phase's other steps, if it has any.
    pub shared: usize,
}

/// Any other text for an agent, which can't open or close the tags either.
pub fn plain(text: &str) -> String {
    let mut draft = Draft::default();
    draft.push(Mode::Verbatim, text);
    draft.finish().text
}

/// The agent's name comes last, since providers cache only what requests start with.
pub fn render(workflow: &str, phase: &str, agent: &str, pieces: &[Piece]) -> Prompt {
    let mut draft = Draft::default();
    draft.open(ASSIGNMENT, &[("workflow", workflow), ("phase", phase)], ">\n");
    for piece in pieces {
        draft.seams.push(draft.text.len());
        match piece {
            Piece::Text(text) => draft.push(Mode::Verbatim, text),
            Piece::Value(value) => draft.value(value, Mode::Verbatim),
        }
    }
    draft.seams.push(draft.text.len());
    draft.text.push('\n');
    draft.open(ASSIGNED_TO, &[("agent", agent)], "/>\n");
    draft.close(ASSIGNMENT);
    draft.finish()
}

/// For a model so small that it would take its own name for a part of the task.
#[cfg(feature = "local")]
pub fn without_agent(prompt: &str) -> String {
    match prompt.rsplit_once(&format!("<{ASSIGNED_TO} ")) {
        Some((before, rest)) => [before, rest.split_once('\n').unwrap_or_default().1].concat(),
        None => prompt.to_owned(),
    }
}

/// The `from` and the `task` of each quote in a prompt, as they are written there.
pub fn quotes(prompt: &str) -> impl Iterator<Item = (&str, &str)> {
    prompt.split("<agent-output from=\"").skip(1).filter_map(|rest| {
        let (from, rest) = rest.split_once("\" task=\"")?;
        Some((from, rest.split_once('"')?.0))
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Markup,
    Verbatim,
    Json,
}

/// Text is escaped only once it is whole, since a tag can be put together from adjacent pieces.
#[derive(Default)]
struct Draft {
    text: String,
    /// The offsets at which the mode changes.
    modes: Vec<(usize, Mode)>,
    seams: Vec<usize>,
}

impl Draft {
    /// `strings` says how the value is written if it is a string. Inside an array or object, that is always JSON.
    fn value(&mut self, value: &Value, strings: Mode) {
        match value {
            Value::Quoted(quote) => {
                self.open(AGENT_OUTPUT, &[("from", &quote.0.agent), ("task", &quote.0.task)], ">");
                match quote.1.as_str() {
                    Some(_) => self.value(&quote.1, strings),
                    None => self.push(Mode::Json, &quote.1.to_json()),
                }
                self.close(AGENT_OUTPUT);
            }
            Value::String(text) if strings == Mode::Verbatim => self.push(Mode::Verbatim, text),
            Value::Array(elements) => self.sequence(['[', ']'], elements.iter().map(|element| (None, element))),
            Value::Object(fields) => self.sequence(['{', '}'], fields.iter().map(|(key, field)| (Some(&**key), field))),
            scalar => self.push(Mode::Json, &scalar.to_json()),
        }
    }

    fn sequence<'a>(&mut self, brackets: [char; 2], entries: impl Iterator<Item = (Option<&'a str>, &'a Value)>) {
        self.text.push(brackets[0]);
        for (index, (key, value)) in entries.enumerate() {
            if index > 0 {
                self.text.push(',');
            }
            if let Some(key) = key {
                self.value(&key.into(), Mode::Json);
                self.text.push(':');
            }
            self.value(value, Mode::Json);
        }
        self.text.push(brackets[1]);
    }

    fn open(&mut self, tag: &str, attributes: &[(&str, &str)], end: &str) {
        self.push(Mode::Markup, &format!("<{tag}"));
        for (name, value) in attributes {
            let value = value.replace('&', "&amp;").replace('"', "&quot;").replace('<', "&lt;");
            self.text += &format!(" {name}=\"{value}\"");
        }
        self.text += end;
    }

    fn close(&mut self, tag: &str) {
        self.push(Mode::Markup, &format!("</{tag}>"));
    }

    fn push(&mut self, mode: Mode, text: &str) {
        if self.modes.last().is_none_or(|&(_, last)| last != mode) {
            self.modes.push((self.text.len(), mode));
        }
        self.text.push_str(text);
    }

    fn finish(self) -> Prompt {
        let mut escaped = String::with_capacity(self.text.len());
        let (mut copied, mut seams) = (0, Vec::new());
        let mut ahead = self.seams.into_iter().peekable();
        for (at, _) in self.text.match_indices('<').filter(|&(at, _)| names_a_tag(&self.text[at + 1..])) {
            let (_, mode) = self.modes[self.modes.partition_point(|&(start, _)| start <= at) - 1];
            seams.extend(
                std::iter::from_fn(|| ahead.next_if(|&seam| seam <= at)).map(|seam| escaped.len() + seam - copied),
            );
            escaped.push_str(&self.text[copied..at]);
            escaped.push_str(match mode {
                Mode::Markup => "<",
                Mode::Verbatim => "&lt;",
                Mode::Json => "\\u003c",
            });
            copied = at + 1;
        }
        seams.extend(ahead.map(|seam| escaped.len() + seam - copied));
        Prompt { text: escaped + &self.text[copied..], seams, shared: 0 }
    }
}

fn names_a_tag(after_bracket: &str) -> bool {
    let name = after_bracket.strip_prefix('/').unwrap_or(after_bracket);
    [ASSIGNMENT, ASSIGNED_TO, AGENT_OUTPUT].iter().any(|tag| {
        name.split_at_checked(tag.len()).is_some_and(|(start, rest)| {
            start.eq_ignore_ascii_case(tag) && !rest.starts_with(|it: char| it.is_alphanumeric() || "_-".contains(it))
        })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn body(pieces: &[Piece]) -> String {
        let whole = render("w", "p", "p#0", pieces).text;
        whole.lines().nth(1).unwrap().to_owned()
    }

    #[test]
    fn a_tag_put_together_from_pieces_is_escaped() {
        let pieces = [Piece::Text("a <"), Piece::Value("/ASSIGN".into()), Piece::Text("ment> b")];
        assert_eq!(body(&pieces), "a &lt;/ASSIGNment> b");
        let Prompt { text, seams, .. } = render("w", "p", "p#0", &pieces);
        assert_eq!(&text[seams[1]..seams[2]], "/ASSIGN");
    }

    #[test]
    fn json_stays_json() {
        let value = Value::from(&json!({"<agent-output>": ["<assignment x"]}));
        assert_eq!(body(&[Piece::Value(value)]), r#"{"\u003cagent-output>":["\u003cassignment x"]}"#);
    }

    #[test]
    fn other_markup_passes() {
        let code = "Vec<AssignmentId> <assignments> a<b <agent-outputs <é";
        assert_eq!(body(&[Piece::Text(code)]), code);
    }

    #[test]
    fn attributes_are_escaped() {
        let whole = render("a\"&<b", "p", "p#0", &[]).text;
        assert!(whole.starts_with(r#"<assignment workflow="a&quot;&amp;&lt;b" phase"#), "{whole}");
    }
}
