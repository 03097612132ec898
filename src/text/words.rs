//! Small helpers for wording messages.

use std::borrow::Cow;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Suggestion<'a> {
    pub name: &'a str,
    /// The only close name, and it differs by case, separators or one slip of the finger.
    pub certain: bool,
}

impl Suggestion<'_> {
    pub fn question(self) -> String {
        format!("did you mean {}?", ticked(self.name))
    }
}

/// The known name that `typed` was most likely meant to be.
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<Suggestion<'a>> {
    let closest = closest_keyword(typed, known)?;
    Some(Suggestion { certain: closest.certain && is_slip(typed, closest.name), ..closest })
}

/// The same among the format's own words. No two of them are alike, so one edit of any kind is a slip.
pub fn closest_keyword<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<Suggestion<'a>> {
    const LONGEST_NAME: usize = 64;
    if typed.len() > LONGEST_NAME {
        return None;
    }
    let typed = fold(typed);
    let reach = (typed.len() + 1) / 3;
    let mut near: Vec<(usize, &str)> = known
        .into_iter()
        .filter(|name| name.len() <= LONGEST_NAME)
        .map(|name| (fold(name), name))
        .filter(|(folded, _)| folded.len().abs_diff(typed.len()) <= reach)
        .map(|(folded, name)| (strsim::osa_distance(&typed, &folded), name))
        .filter(|&(distance, _)| distance <= reach && distance < typed.len().max(1))
        .collect();
    near.sort_by_key(|&(distance, _)| distance);
    let &(distance, name) = near.first()?;
    let alone = near.get(1).is_none_or(|&(next, _)| next > distance * 2);
    // `step1` and `step2`, or `mode` and `model`, are one edit apart and still different words.
    let numbered = typed.chars().chain(name.chars()).any(|letter| letter.is_ascii_digit());
    let slip = distance == 1 && typed.len() >= 5 && !numbered;
    Some(Suggestion { name, certain: alone && (distance == 0 || slip) })
}

/// Other case or separators, two letters swapped, or one too many or too few inside a word. Other edits may give
/// another name, as `atypical`, `reviewB`, `isAsync` and `-1` are.
fn is_slip(typed: &str, name: &str) -> bool {
    let [typed_letters, letters]: [Vec<char>; 2] = [typed, name].map(|word| word.chars().collect());
    let (short, long) =
        if typed_letters.len() < letters.len() { (typed_letters, letters) } else { (letters, typed_letters) };
    let at = short.iter().zip(&long).take_while(|(a, b)| a == b).count();
    let is_lower = |at: usize| long.get(at).is_some_and(|letter| letter.is_lowercase());
    let is_inside = at > 0 && long[at - 1].is_alphabetic() && is_lower(at) && is_lower(at + 1);
    let is_swap = short.len() == long.len() && short.get(at) == long.get(at + 1) && short.get(at + 1) == long.get(at);
    let has_no_sign = |word: &str| !word.starts_with('-') && !word.ends_with('-');
    let numbers = |word: &str| word.split(|it: char| !it.is_ascii_digit()).filter(|it| !it.is_empty()).count();
    if fold(typed) == fold(name) {
        has_no_sign(typed) && has_no_sign(name) && numbers(typed) == numbers(name)
    } else {
        is_swap || is_inside && long[at + 1..] == short[at..]
    }
}

/// How many edits lie between two names, apart from case and separators.
pub fn distance(one: &str, other: &str) -> usize {
    strsim::osa_distance(&fold(one), &fold(other))
}

fn fold(name: &str) -> String {
    name.chars().filter(|letter| !matches!(letter, '-' | '_' | ' ')).flat_map(char::to_lowercase).collect()
}

/// A name in backticks, cut short if it is long.
pub fn ticked(name: &str) -> String {
    format!("`{}`", clip(name, 60))
}

/// "`a`, `b` or `c`", cut short if there are many.
pub fn list<'a>(names: impl IntoIterator<Item = &'a str>, conjunction: &str) -> String {
    const SHOWN: usize = 12;
    let mut names = names.into_iter();
    let mut shown: Vec<String> = names.by_ref().take(SHOWN).map(ticked).collect();
    match names.count() {
        0 => {}
        rest => shown.push(format!("{rest} more")),
    }
    series(&shown, conjunction)
}

/// "a, b or c".
pub fn series(parts: &[String], conjunction: &str) -> String {
    match parts {
        [] => String::new(),
        [only] => only.clone(),
        [most @ .., last] => format!("{} {conjunction} {last}", most.join(", ")),
    }
}

/// "1 error", "2 errors".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// At most `limit` characters, the last of them `…` if any were cut.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    let mut starts = text.char_indices().map(|(at, _)| at).skip(limit.saturating_sub(1));
    match (starts.next(), starts.next()) {
        (Some(end), Some(_)) => format!("{}…", &text[..end]).into(),
        _ => text.into(),
    }
}

/// The text as it is written between the quotes of a JSON string.
pub fn json_escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// A [`list`] of files.
pub fn paths<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
    let names: Vec<String> = paths.into_iter().map(|path| path.display().to_string()).collect();
    list(names.iter().map(String::as_str), "and")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggestions() {
        let check = |typed, known: &[&'static str]| closest(typed, known.iter().copied()).map(|s| (s.name, s.certain));
        assert_eq!(check("thinking_level", &["thinkingLevel", "tools"]), Some(("thinkingLevel", true)));
        assert_eq!(check("reveiw", &["review", "verify"]), Some(("review", true)));
        assert_eq!(check("mode", &["model"]), Some(("model", false)));
        assert_eq!(check("stage2", &["stage1"]), Some(("stage1", false)));
        assert_eq!(check("scans_", &["scan", "scant"]), Some(("scan", false)));
        assert_eq!(check("reviw", &["reviews", "x"]), Some(("reviews", false)));
        assert_eq!(check("findngs", &["findings"]), Some(("findings", true)));
        for (typed, name) in [
            ("atypical", "typical"),
            ("-1", "1"),
            ("35", "3-5"),
            ("B-", "B"),
            ("isAsync", "isSync"),
            ("reviewB", "reviewA"),
            ("black", "block"),
        ] {
            assert_eq!(check(typed, &[name]), Some((name, false)));
        }
        assert_eq!(check("c", &["a", "b"]), None);
        assert_eq!(check("teleport", &["read", "grep"]), None);
    }

    #[test]
    fn clipping_counts_characters() {
        assert_eq!(clip("äöü", 3), "äöü");
        assert_eq!(clip("äöüß", 3), "äö…");
    }
}
