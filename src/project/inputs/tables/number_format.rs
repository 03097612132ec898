//! How a cell's format writes a number, as far as that loses nothing.

use std::cmp::Ordering;

/// Excel's own limit.
const MAX_CHARACTERS: usize = 255;

#[derive(Clone, Default)]
pub(super) struct NumberFormat {
    whole: usize,
    decimals: usize,
    /// A percent sign that is only text leaves the number as it is.
    has_percent_sign: bool,
    is_scaled: bool,
    /// Of an id such as `000-00-0000`.
    mask: Option<Vec<Part>>,
}

/// Excel's code for a cell's format, such as `0.00%`. It has a section for each range of numbers.
#[derive(Default)]
pub(super) struct FormatCode(Vec<(Option<Condition>, NumberFormat)>);

/// How a number must compare with a limit.
type Condition = (Vec<Ordering>, f64);
/// A character of a code, with whether it is mere text.
type Part = (char, bool);

impl FormatCode {
    pub fn parse(code: &str) -> Self {
        let (mut sections, mut rest) = (vec![(None, Vec::new())], code.chars().take(MAX_CHARACTERS));
        while let Some(symbol) = rest.next() {
            let (condition, parts) = sections.last_mut().expect("it has one");
            match symbol {
                ';' => sections.push((None, Vec::new())),
                '"' => parts.extend(rest.by_ref().take_while(|&it| it != '"').map(|it| (it, true))),
                '\\' => parts.extend(rest.next().map(|it| (it, true))),
                '[' => {
                    let inside: String = rest.by_ref().take_while(|&it| it != ']').collect();
                    *condition = condition_in(&inside).or(condition.take());
                }
                // Padding.
                '_' | '*' => drop(rest.next()),
                _ => parts.push((symbol, "-() ".contains(symbol))),
            }
        }
        Self(sections.into_iter().map(|(condition, parts)| (condition, NumberFormat::of(parts))).collect())
    }

    /// Without conditions, the section for positive numbers serves all.
    pub fn write(&self, number: f64) -> String {
        let holds = |(orders, limit): &Condition| number.partial_cmp(limit).is_some_and(|it| orders.contains(&it));
        let section = self.0.iter().find(|(condition, _)| condition.as_ref().is_none_or(holds));
        section.map_or(&NumberFormat::default(), |(_, format)| format).write(number)
    }
}

/// A colour or a currency in brackets is none.
fn condition_in(text: &str) -> Option<Condition> {
    let limit = text.trim_start_matches(['<', '=', '>']);
    let signs = [('<', Ordering::Less), ('=', Ordering::Equal), ('>', Ordering::Greater)];
    Some((signs.into_iter().filter(|(sign, _)| text.contains(*sign)).map(|it| it.1).collect(), limit.parse().ok()?))
}

impl NumberFormat {
    fn of(parts: Vec<Part>) -> Self {
        let symbols: String = parts.iter().filter(|(_, is_text)| !is_text).map(|(symbol, _)| symbol).collect();
        let has = |signs: &str| parts.iter().any(|(symbol, _)| signs.contains(*symbol));
        // Text after the digits is a unit.
        let is_id = symbols.len() > 1 && symbols.chars().all(|it| "0#".contains(it)) && !has("%$€£¥");
        let is_id = is_id && parts.last().is_some_and(|(_, is_text)| !is_text);
        let plain = Self { has_percent_sign: has("%"), ..Self::from_example(&symbols, symbols.contains('%')) };
        Self { mask: is_id.then_some(parts), ..plain }
    }

    /// From a number that was written in it.
    pub fn from_example(shown: &str, is_scaled: bool) -> Self {
        let shown = shown.trim();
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
    let has_hyphen = shown.split('-').skip(1).any(|after| after.starts_with(|it: char| it.is_ascii_digit()));
    digits.parse() == Ok(number) && (is_padded || has_hyphen)
}

/// From the right. The first place takes the digits that the mask has no room for, and a `#` may stay empty.
fn fill(mask: &[Part], number: f64) -> String {
    let (mut digits, mut text) = (number.to_string(), Vec::new());
    let first = mask.iter().position(|(_, is_text)| !is_text);
    for (index, &(symbol, is_text)) in mask.iter().enumerate().rev() {
        text.extend(if is_text { Some(symbol) } else { digits.pop().or((symbol == '0').then_some('0')) });
        if Some(index) == first {
            text.extend(digits.chars().rev());
        }
    }
    text.into_iter().rev().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_keeps_its_value_and_an_id_its_pattern() {
        let phone = r"[<=9999999]###\-####;\(###\)\ ###\-####";
        let cases = [
            ("[<1]0%;0.0", 3.0, "3.0"),
            ("[<1]0%;0.0", 0.5, "50%"),
            (phone, 2_125_551_234.0, "(212) 555-1234"),
            (phone, 5_551_234.0, "555-1234"),
            ("0# ## ##", 61_234.0, "06 12 34"),
            (r#""$"00"#, 5.0, "05"),
            (r#"0"000""#, 5.0, "5"),
            ("#,##0.00_);[Red](#,##0.00)", -1234.5, "-1234.5"),
            ("General", 0.1 + 0.2, "0.3"),
        ];
        for (code, number, expected) in cases {
            assert_eq!(FormatCode::parse(code).write(number), expected, "{code}");
        }
        assert!(is_shown_as_id(123_456.0, "123-456") && !is_shown_as_id(1250.0, "1.250,- €"));
    }
}
