//! The fonts Symbol and Wingdings, which show other signs than their codes say.

/// What Symbol has in the places of A to Z, and then a to z.
const GREEK: &str = "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖαβχδεφγηιϕκλμνοπθρστυϖωξψζ";
const SYMBOL: [(u8, &str); 14] = [
    (0xa2, "′"),
    (0xa3, "≤"),
    (0xa5, "∞"),
    (0xac, "←"),
    (0xae, "→"),
    (0xb0, "°"),
    (0xb1, "±"),
    (0xb3, "≥"),
    (0xb4, "×"),
    (0xb7, "•"),
    (0xb8, "÷"),
    (0xb9, "≠"),
    (0xbb, "≈"),
    (0xd6, "√"),
];
const WINGDINGS: [(u8, &str); 7] =
    [(0x6f, "☐"), (0xa8, "☐"), (0x78, "☒"), (0xfd, "☒"), (0xfe, "☑"), (0xfb, "✗"), (0xfc, "✓")];
/// Word may move a code to this part of Unicode's private area.
const PRIVATE: u32 = 0xf000;

pub(super) fn is_symbolic(font: &str) -> bool {
    font == "Symbol" || font.starts_with("Wingdings")
}

pub(super) fn shown(font: &str, letter: char) -> String {
    let code = u32::from(letter);
    let Ok(code) = u8::try_from(code.checked_sub(PRIVATE).unwrap_or(code)) else { return letter.into() };
    let known = match (font, code) {
        (_, b' ') | ("Symbol", b'0'..=b'9') => return char::from(code).into(),
        ("Symbol", _) if b"!#%&()+,-./:;<=>?[]_{|}".contains(&code) => return char::from(code).into(),
        ("Symbol", b'A'..=b'Z') => return GREEK.chars().skip(usize::from(code - b'A')).take(1).collect(),
        ("Symbol", b'a'..=b'z') => return GREEK.chars().skip(usize::from(code - b'a') + 26).take(1).collect(),
        ("Symbol", _) => &SYMBOL[..],
        ("Wingdings", _) => &WINGDINGS[..],
        _ => &[],
    };
    known.iter().find(|(other, _)| *other == code).map_or("[symbol]", |(_, sign)| sign).to_owned()
}
