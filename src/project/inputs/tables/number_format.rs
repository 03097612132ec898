//! How a cell's format writes a number, as far as that loses nothing.

/// No real format has more, and each cell would get them all.
const MAX_CHARACTERS: usize = 64;

#[derive(Clone, Default)]
pub(super) struct NumberFormat {
    whole: usize,
    decimals: usize,
    /// A percent sign that is only text leaves the number as it is.
    has_percent_sign: bool,
    is_scaled: bool,
    /// Of an id such as `000-00-0000`, with `None` for each digit.
    mask: Option<Vec<Option<char>>>,
}

impl NumberFormat {
    /// From Excel's code, such as `00000` or `0.00%`.
    pub fn from_code(code: &str) -> Self {
        let parts = parts_of(code);
        let symbols: String = parts.iter().filter(|(_, is_text)| !is_text).map(|(symbol, _)| symbol).collect();
        let whole: String = parts.iter().map(|(symbol, _)| symbol).collect();
        let is_id = symbols.len() > 1 && symbols.bytes().all(|it| it == b'0') && !whole.contains('%');
        Self {
            mask: is_id.then(|| parts.iter().map(|&(symbol, is_text)| is_text.then_some(symbol)).collect()),
            ..Self::from_example(whole.trim(), symbols.contains('%'))
        }
    }

    /// From a number that was written in it.
    pub fn from_example(shown: &str, is_scaled: bool) -> Self {
        let digits = shown.trim_start_matches('-').trim_end_matches('%').trim_end();
        let (whole, decimals) = digits.split_once('.').unwrap_or((digits, ""));
        let is_plain = whole.bytes().chain(decimals.bytes()).all(|byte| byte.is_ascii_digit()) && digits.len() < 30;
        let (whole, decimals) = if is_plain { (whole.len(), decimals.len()) } else { (0, 0) };
        let has_percent_sign = is_scaled || shown.ends_with('%');
        Self {
            whole: if digits.starts_with('0') { whole } else { 0 },
            decimals,
            has_percent_sign,
            is_scaled,
            mask: None,
        }
    }

    pub fn write(&self, number: f64) -> String {
        if let Some(mask) = self.mask.as_ref().filter(|_| number >= 0.0 && number.fract() == 0.0) {
            return fill(mask, number);
        }
        let number = if self.is_scaled { number * 100.0 } else { number };
        // Spreadsheets show 15 digits, which hides the errors of binary fractions.
        let rounded = if number.fract() == 0.0 { number } else { format!("{number:.14e}").parse().unwrap_or(number) };
        let text = rounded.abs().to_string();
        let (whole, decimals) = text.split_once('.').unwrap_or((&text, ""));
        let point = if self.decimals + decimals.len() > 0 { "." } else { "" };
        let (sign, percent) = (if rounded < 0.0 { "-" } else { "" }, if self.has_percent_sign { "%" } else { "" });
        format!("{sign}{whole:0>0$}{point}{decimals:0<1$}{percent}", self.whole, self.decimals)
    }
}

/// Whether a number is shown as an id: all its digits, with zeros in front or hyphens between.
pub(super) fn is_shown_as_id(number: f64, shown: &str) -> bool {
    let digits: String = shown.chars().filter(char::is_ascii_digit).collect();
    let is_padded = digits.len() > 1 && digits.starts_with('0') && !shown.contains(['.', ',']);
    digits.parse() == Ok(number) && (is_padded || shown.trim_start_matches('-').contains('-'))
}

/// What a code writes for a positive number, each character with whether it is mere text. Colours and padding are left out.
fn parts_of(code: &str) -> Vec<(char, bool)> {
    let (mut parts, mut rest) = (Vec::new(), code.chars().take(MAX_CHARACTERS));
    while let Some(symbol) = rest.next().filter(|&it| it != ';') {
        match symbol {
            '"' => parts.extend(rest.by_ref().take_while(|&it| it != '"').map(|it| (it, true))),
            '\\' => parts.extend(rest.next().map(|it| (it, true))),
            '[' => drop(rest.find(|&it| it == ']')),
            '_' | '*' => drop(rest.next()),
            _ => parts.push((symbol, "-() ".contains(symbol))),
        }
    }
    parts
}

/// The first place takes the digits that the mask has no room for.
fn fill(mask: &[Option<char>], number: f64) -> String {
    let places = mask.iter().filter(|it| it.is_none()).count();
    let digits = format!("{number:0>places$}");
    let (mut next, mut digits) = (digits.len() - places + 1, digits.chars());
    let mut text = String::new();
    for part in mask {
        match part {
            Some(letter) => text.push(*letter),
            None => text.extend(digits.by_ref().take(std::mem::replace(&mut next, 1))),
        }
    }
    text
}
