//! A model's chat template. It never sees the messages' text, so that can't pass for the model's own markers.

use anyhow::{Context, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind, context};
use regex::Regex;
use serde_json::{Value, json};

pub(super) const CHAT_ML: &str = "{% for it in messages %}<|im_start|>{{ it.role }}\n{{ it.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n";
/// A private-use character, on both sides of a message's number.
const MARK: char = '\u{f8ff}';

pub(super) struct Template(Environment<'static>);

#[derive(Debug, PartialEq)]
pub(super) enum Piece {
    Frame(String),
    /// The text of the message with this index.
    Message(usize),
}

impl Template {
    pub fn new(source: &str, start: &str, end: &str) -> Result<Self> {
        let mut environment = Environment::new();
        environment.set_syntax(
            SyntaxConfig::builder()
                .trim_blocks(true)
                .lstrip_blocks(true)
                .keep_trailing_newline(source == CHAT_ML)
                .build()?,
        );
        environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment
            .add_function("raise_exception", |why: String| Err::<(), _>(Error::new(ErrorKind::InvalidOperation, why)));
        environment.add_function("strftime_now", |form: &str| {
            jiff::fmt::strtime::format(form, jiff::Timestamp::now()).unwrap_or_default()
        });
        environment.add_global("bos_token", start);
        environment.add_global("eos_token", end);
        // Hugging Face's own tag, which only marks text for training.
        let source = Regex::new(r"(\{%-?\s*)generation(\s*-?%\})")?
            .replace_all(source, "${1}if true$2")
            .replace("endgeneration", "endif");
        environment.add_template_owned("chat", source).context("its chat template can't be read")?;
        Ok(Self(environment))
    }

    /// The first role is `system`. Where the template has no place for that, it goes before the user's first message.
    pub fn render(&self, roles: &[&str]) -> Result<Vec<Piece>> {
        let without_system = || self.try_roles(&[&["user"], &roles[1..]].concat());
        self.try_roles(roles).or_else(|_| without_system()).context("the model's chat template fails")
    }

    fn try_roles(&self, roles: &[&str]) -> Result<Vec<Piece>> {
        let numbered: Vec<(usize, &str)> = roles.iter().copied().enumerate().collect();
        // Some templates demand that the roles take turns.
        let message = |run: &[(usize, &str)]| {
            let marks: Vec<String> = run.iter().map(|(index, _)| format!("{MARK}{index}{MARK}")).collect();
            json!({"role": run[0].1, "content": marks.join("\n\n")})
        };
        let messages: Value = numbered.chunk_by(|one, other| one.1 == other.1).map(message).collect();
        let text = self
            .0
            .get_template("chat")?
            .render(context!(messages => Serde(messages), add_generation_prompt => true, enable_thinking => false))?;
        let piece = |(place, part): (usize, &str)| match part
            .parse()
            .ok()
            .filter(|&index| place % 2 == 1 && index < roles.len())
        {
            Some(index) => Piece::Message(index),
            None => Piece::Frame(part.to_owned()),
        };
        let pieces: Vec<Piece> = text.split(MARK).enumerate().map(piece).collect();
        (0..roles.len())
            .all(|index| pieces.contains(&Piece::Message(index)))
            .then_some(pieces)
            .context("it leaves a message out")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rendered(source: &str, roles: &[&str]) -> String {
        let show = |piece: Piece| match piece {
            Piece::Frame(text) => text,
            Piece::Message(index) => index.to_string(),
        };
        Template::new(source, "<s>", "</s>").unwrap().render(roles).unwrap().into_iter().map(show).collect()
    }

    #[test]
    fn a_template_has_pythons_methods_and_is_told_not_to_think() {
        let source = "{{ bos_token }}{% for m in messages %}{% generation %}{{ m.role.upper() }}:{{ m['content'].strip() }}\
                      {% endgeneration %};{% endfor %}{{ 'think' if enable_thinking else 'go' }}";
        assert_eq!(rendered(source, &["system", "user", "user"]), "<s>SYSTEM:0;USER:1\n\n2;go");
    }

    #[test]
    fn a_system_message_that_is_refused_or_dropped_goes_to_the_user() {
        let refusing =
            "{% for m in messages %}{{ raise_exception('no') if m.role == 'system' }}[{{ m.content }}]{% endfor %}";
        let dropping = "{% for m in messages if m.role != 'system' %}[{{ m.content }}]{% endfor %}";
        assert!([refusing, dropping].iter().all(|source| rendered(source, &["system", "user"]) == "[0\n\n1]"));
    }
}
