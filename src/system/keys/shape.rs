//! Tells a key from the words that people set where a server takes any. Hiding those would garble ordinary text.

pub(super) const SHORTEST_KEY: usize = 8;
const LONGEST_WORD: usize = 15;
/// Hardly a name or a word has this many letters and digits in a row.
pub(super) const RANDOM_RUN: usize = 16;

/// Such as `none`, `not-needed`, `sk-no-key-required`, `createdAt` or `12345678`.
pub(super) fn is_placeholder(value: &str) -> bool {
    let is_number = value.len() < RANDOM_RUN && value.bytes().all(|byte| byte.is_ascii_digit());
    let is_words = value.split(['-', '_', '.', ' ']).all(is_word);
    let says_secret = value.to_lowercase().contains("secret");
    value.len() < SHORTEST_KEY || is_number || is_words && !says_secret
}

/// In one case, or capitalised words of two letters or more after a first one.
fn is_word(text: &str) -> bool {
    let is_upper = text.bytes().all(|byte| byte.is_ascii_uppercase());
    let mut parts = text.split(|letter: char| letter.is_ascii_uppercase());
    // Random letters change their case about every second one.
    let has_few_parts = 3 * (parts.clone().count() - 1) < text.len();
    let is_short = |part: &str| part.len() <= LONGEST_WORD;
    text.bytes().all(|byte| byte.is_ascii_alphabetic())
        && if is_upper {
            is_short(text)
        } else {
            parts.next().is_some_and(is_short) && parts.all(|it| !it.is_empty()) && has_few_parts
        }
}

/// Whether it is surely no ordinary text, whatever it is called.
pub fn looks_random(value: &str) -> bool {
    let mut runs = value.split(|letter: char| !letter.is_ascii_alphanumeric());
    runs.any(|run| run.len() >= RANDOM_RUN && !is_word(run))
}

/// Of a header or a variable.
pub fn names_credential(name: &str) -> bool {
    ["key", "token", "secret", "password", "authorization"].iter().any(|end| name.trim().to_lowercase().ends_with(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_no_keys() {
        for word in ["none", "not-needed", "sk-no-key-required", "PLACEHOLDER", "createdAt", "Priority", "12345678"] {
            assert!(is_placeholder(word), "{word}");
        }
        for key in ["key-31337", "Summer2024!", "qwhdkzuvbnxmtrpl", "aBcDeFgHiJ", "sk-4fJ9xQ2mV7bN1cZ8hL5t"] {
            assert!(!is_placeholder(key), "{key}");
        }
    }

    #[test]
    fn only_a_long_run_looks_random() {
        assert!(looks_random("ghp_4fJ9xQ2mV7bN1cZ8hL5t"));
        assert!(!looks_random("build-2026-v2") && !looks_random("defaultSortOrderName"));
    }
}
