//! `/ultra run` and `/ultra resume`. Pi hands a command's words over unsplit.

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{CommandFactory, Parser};

use crate::interface::clients::session::{Session, refuse_streams};
use crate::project::RunOptions;
use crate::service::{NewRun, Reruns, Work, Workflow};

const USAGE: &str = "use `/ultra run NAME TOKENS… [OPTIONS]` or `/ultra resume [RUN] [OPTIONS]`";
/// Pi shows the run itself, from its journal on this machine.
const UNFIT: [&str; 8] = ["format", "output", "rows", "drafts", "dry-run", "answers", "temporal", "detach"];

#[derive(Parser)]
#[command(name = "/ultra", no_binary_name = true, disable_help_flag = true, color = clap::ColorChoice::Never)]
enum Typed {
    Run {
        #[command(flatten)]
        new: NewRun,
        #[command(flatten)]
        options: RunOptions,
    },
    Resume {
        #[arg(default_value = "last")]
        run: String,
        #[command(flatten)]
        reruns: Reruns,
        #[command(flatten)]
        options: RunOptions,
    },
}

pub(super) fn parse(text: &str, session: &Session) -> Result<(Work, RunOptions)> {
    let ((verb, rest), commands) = (first_token(text), Typed::command());
    let (options, words) = take_options(rest, commands.find_subcommand(verb).context(USAGE)?)?;
    let values = match (verb, first_token(&words)) {
        ("run", (name, rest)) if !name.is_empty() => {
            refuse_streams([name.as_ref()])?;
            let (folders, settings) = session.settings()?;
            let params =
                Workflow::Named(name.into()).load(&folders, &settings).ok().and_then(|it| it.plan.params.clone());
            [vec![name.to_owned()], tokens(rest, params.map_or(1, |params| params.len()))].concat()
        }
        ("resume", (id, "")) => tokens(id, 1),
        _ => bail!(USAGE),
    };
    let typed = Typed::try_parse_from([vec![verb.to_owned()], options, vec!["--".to_owned()], values].concat());
    Ok(match typed.map_err(|error| anyhow!("{}", error.to_string().split("\n\n").next().unwrap_or_default()))? {
        Typed::Run { new, options } => (Work::New(new), options),
        Typed::Resume { run, reruns, options } => (Work::Resume { run, reruns }, options),
    })
}

/// Gives the options, each as one word, and the rest as it was typed. After `--` or inside quotes, nothing is an option.
fn take_options(mut text: &str, command: &clap::Command) -> Result<(Vec<String>, String)> {
    let (mut options, mut words) = (Vec::new(), String::new());
    while !text.is_empty() {
        let is_object = text.starts_with('{') && words.split_whitespace().count() == 1;
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>();
        let (token, rest) = match values.next() {
            Some(Ok(_)) if is_object => (&text[..values.byte_offset()], text[values.byte_offset()..].trim_start()),
            _ => first_token(text),
        };
        let Some(option) = text.strip_prefix("--").filter(|it| it.starts_with(|it: char| it.is_alphabetic())) else {
            if token == "--" && text.starts_with("--") {
                return Ok((options, words + rest));
            }
            ensure!(!text.starts_with("-o "), "`-o` works only on the command line; put `--` before text that has it");
            words += &text[..text.len() - rest.len()];
            text = rest;
            continue;
        };
        let (name, after) =
            option.split_at(option.find(|it: char| it == '=' || it.is_whitespace()).unwrap_or(option.len()));
        ensure!(!UNFIT.contains(&name), "`--{name}` works only on the command line");
        let known = command.get_arguments().find(|it| it.get_long() == Some(name));
        let known = known
            .with_context(|| format!("there is no option `--{name}`; put `--` before text that has such a word"))?;
        if known.get_action().takes_values() && (!known.is_require_equals_set() || after.starts_with('=')) {
            let (value, rest) = first_token(after.strip_prefix('=').unwrap_or(after));
            options.push(format!("--{name}={value}"));
            text = rest;
        } else {
            options.push(token.to_owned());
            text = rest;
        }
    }
    Ok((options, words))
}

/// The last of `count` tokens is the rest as it was typed, with its quotes, apostrophes and line breaks.
fn tokens(mut text: &str, count: usize) -> Vec<String> {
    let mut tokens = Vec::new();
    while !text.is_empty() {
        let (token, rest) = first_token(text);
        let is_last = tokens.len() + 1 >= count && !rest.is_empty();
        tokens.push(if is_last { text } else { token }.to_owned());
        text = if is_last { "" } else { rest };
    }
    tokens
}

/// Quotes count only around a whole token.
fn first_token(text: &str) -> (&str, &str) {
    let text = text.trim();
    let quoted = |quote: char| {
        let (token, rest) = text.strip_prefix(quote)?.split_once(quote)?;
        rest.chars().next().is_none_or(char::is_whitespace).then_some((token, rest))
    };
    let (token, rest) = quoted('"').or(quoted('\'')).or(text.split_once(char::is_whitespace)).unwrap_or((text, ""));
    (token, rest.trim_start())
}

#[cfg(test)]
mod tests {
    use super::tokens;

    #[test]
    fn the_last_parameter_takes_free_text() {
        assert_eq!(tokens("src don't  say \"hi\"\nthere", 2), ["src", "don't  say \"hi\"\nthere"]);
        assert_eq!(tokens("'my folder' \"two words\"", 2), ["my folder", "two words"]);
        assert_eq!(tokens("\"a\" and \"b\"", 1), ["\"a\" and \"b\""]);
        assert_eq!(tokens("{\"k\": \"v w\"}", 1), ["{\"k\": \"v w\"}"]);
        assert_eq!(tokens("\"\" --x", 3), ["", "--x"]);
    }
}
