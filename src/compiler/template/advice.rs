//! What to write in place of a bad token.

use super::syntax::is_token;
use crate::plan::is_name;
use crate::text::words;

pub(super) struct Repair {
    pub token: String,
    pub certain: bool,
}

/// The token that was most likely meant, if a usual slip explains this one.
pub(super) fn repair(bad: &str) -> Option<Repair> {
    let inner = bad.strip_prefix('{')?.strip_suffix('}')?.trim();
    let (head, filters) = inner.split_at(inner.find([' ', '|']).unwrap_or(inner.len()));
    let with_head = |head: String| format!("{{{head}{filters}}}");
    let replaced = |from: &str, to: &str| bad.replacen(from, to, 1);
    let certain = [
        inner.to_owned(),
        replaced("groupby ", "groupBy "),
        replaced("group_by ", "groupBy "),
        replaced("===", "=="),
        replaced("=", "=="),
        bad.replace(['\'', '“', '”'], "\""),
        replaced(".results[*]", ".results[]"),
    ];
    let likely = [
        replaced(".results.", ".results[]."),
        replaced(".results[]", ".results"),
        replaced(" == true", ""),
        replaced(" where ", " | where "),
        with_head(respell_keywords(head)),
        bad.split_once("== ")
            .map(|(left, value)| format!("{left}== \"{}\"}}", value.trim_end_matches(['}', ' '])))
            .filter(|_| !bad.contains("== false") && !bad.contains("== null"))
            .unwrap_or_default(),
    ];
    let candidates = certain.map(|token| (token, true)).into_iter().chain(likely.map(|token| (token, false)));
    candidates.map(|(token, certain)| Repair { token, certain }).find(|repair| is_token(&repair.token))
}

/// `arg.x` to `args.x`, `items` to `item`, `a.result` to `a.results`.
fn respell_keywords(head: &str) -> String {
    let respell =
        |word: &str, keywords: &[&'static str]| words::closest(word, keywords.iter().copied()).map(|it| it.name);
    let Some((first, rest)) = head.split_once('.') else { return respell(head, &["item"]).unwrap_or(head).to_owned() };
    let (second, tail) = rest.split_at(rest.find(['[', '.']).unwrap_or(rest.len()));
    match (respell(second, &["results", "failures"]), respell(first, &["args"])) {
        (Some(keyword), _) => format!("{first}.{keyword}{tail}"),
        (None, Some(keyword)) => format!("{keyword}.{rest}"),
        (None, None) => head.to_owned(),
    }
}

pub(super) fn explain(bad: &str, after_dollar: bool) -> String {
    let inner = bad.trim_matches(['{', '}']).trim();
    let (head, filters) = inner.split_once('|').unwrap_or((inner, ""));
    let (first, rest) = head.trim().split_once('.').unwrap_or((head.trim(), ""));
    let named = is_name(first) && first.len() <= 60;
    let advice = if bad == "{" {
        "close the token with `}`; braces can't be escaped, so pass other text that has them as an argument"
    } else if rest.starts_with("results") && !head.is_ascii() {
        "a token can name only fields of ASCII letters, digits, `_` and `-`; rename the field in the schema"
    } else if bad.len() == 1 {
        "braces are only for tokens such as `{args.NAME}`, and can't be escaped; pass text that has braces as an argument"
    } else if inner.starts_with(['"', '\'']) || inner.is_empty() {
        "a prompt can't show JSON; describe the shape in words, and give the step a `schema`"
    } else if bad.starts_with("{{") {
        "a token has single braces, as in `{args.NAME}`, and `{{` is no escape; pass text that has braces as an argument"
    } else if after_dollar && named && rest.is_empty() {
        return format!("braces are only for tokens; write the variable as `${first}`");
    } else if named && rest.starts_with("failures") && rest != "failures" {
        return format!(
            "failures can't be projected; write `{{{first}.failures}}`, and filter it with `| where FIELD`"
        );
    } else if named && rest.starts_with("results[") && !rest.starts_with("results[]") {
        return format!("there are no indices; write `{{{first}.results}}` or `{{{first}.results[].FIELD}}`");
    } else if named && rest.starts_with("results[].") && rest.matches('.').count() > 1 {
        "a selector takes one field, as in `{PHASE.results[].FIELD}`; pass that whole, or flatten the schema"
    } else if first == "item" && !rest.is_empty() || first.starts_with("item[") {
        "write `{item}`, which gives the agent the whole item, and name the field in words"
    } else if first == "args" && !is_name(rest) {
        "write `{args.NAME}`, which gives one whole argument"
    } else if !filters.is_empty() {
        "the filters are `where FIELD`, `where FIELD == \"VALUE\"` and `groupBy FIELD`, joined by `|`"
    } else if named && rest.is_empty() {
        return format!("write `{{args.{first}}}` for an argument, or `{{{first}.results}}` for a phase");
    } else if named && is_name(rest) {
        return format!("write `{{{first}.results}}`, or `{{{first}.results[].FIELD}}` for one field of each result");
    } else {
        "the tokens are `{args.NAME}`, `{item}`, `{PHASE.results}` and `{PHASE.failures}`; say anything else without \
         braces, and put a result's shape in `schema`"
    };
    advice.to_owned()
}
