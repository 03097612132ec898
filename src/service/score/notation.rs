//! How a column writes its numbers and lists: `1,234.50`, `1.234,50 €`, `15%` or `a; b`.

const SEPARATORS: [char; 3] = [';', '|', ','];

#[derive(Clone, Copy, Default)]
pub(super) struct Notation {
    pub has_decimal_comma: bool,
    /// Whether `15%` is 0.15, and not 15.
    pub is_percent_a_fraction: bool,
    /// Whether a comma is part of an element, as in `Doe, Jane; Li`.
    pub has_other_separator: bool,
}

impl Notation {
    /// `1,234` alone could be either, and is then read as English has it.
    pub fn of<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> Self {
        let has_other_separator = cells.clone().any(|cell| cell.contains(&SEPARATORS[..2]));
        let (point, comma) = (Self::default(), Self { has_decimal_comma: true, ..Self::default() });
        let leaning = |cell: &str| i64::from(comma.read(cell).is_some()) - i64::from(point.read(cell).is_some());
        Self { has_other_separator, ..if cells.map(leaning).sum::<i64>() > 0 { comma } else { point } }
    }

    pub fn separators(self) -> &'static [char] {
        if self.has_other_separator { &SEPARATORS[..2] } else { &SEPARATORS }
    }

    /// Gives the same text for each way to write a number, and `None` for what is no number.
    pub fn read(self, cell: &str) -> Option<String> {
        let (point, group) = if self.has_decimal_comma { (',', '.') } else { ('.', ',') };
        // Accountants put a loss in brackets.
        let bare = cell.replace(['$', '€', '£', '¥', '₹', '%', ')'], "").replace(['−', '('], "-").replace("- ", "-");
        let (whole, decimals) = bare.trim().split_once(point).unwrap_or((bare.trim(), "0"));
        let groups: Vec<&str> = whole.split(|it: char| it == group || it == '\'' || it.is_whitespace()).collect();
        // India groups all but the last three digits in twos.
        let is_grouped = |rest: &[&str]| {
            rest.last().is_none_or(|last| last.len() == 3 && groups[0].trim_start_matches('-') != "0")
                && rest.iter().all(|it| matches!(it.len(), 2 | 3))
        };
        let whole = is_grouped(&groups[1..]).then(|| groups.concat())?;
        let is_scaled = self.is_percent_a_fraction && cell.contains('%');
        match whole.parse::<i128>() {
            Ok(integer) if !is_scaled && decimals.bytes().all(|it| it == b'0') => Some(integer.to_string()),
            _ => {
                let plain = if bare.contains(point) { format!("{whole}.{decimals}") } else { whole };
                (plain + if is_scaled { "e-2" } else { "" }).parse::<f64>().ok().map(|it| it.to_string())
            }
        }
    }
}
