//! A closed subset of FEEL, for the cells of decision tables and the conditions of gateways.

mod parse;
mod value;

pub use parse::{Mistake, cell, condition, entry, input};
pub use value::{Comparator, Context, Kind, Value};

use self::value::decided_by;

#[derive(Clone, Debug)]
pub enum Condition {
    Literal(Value),
    Name(String),
    Compare(Box<Self>, Comparator, Box<Self>),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

/// What an input must be. With no tests, it may be anything.
#[derive(Clone, Debug, Default)]
pub struct Cell {
    pub is_negated: bool,
    /// One of them must hold. Each is one comparison, or the two of a range.
    pub tests: Vec<Vec<(Comparator, Value)>>,
}

impl Condition {
    pub fn evaluate(&self, variables: &Context) -> Value {
        let truth = |condition: &Self| condition.evaluate(variables).truth();
        let found = match self {
            Self::Literal(value) => return value.clone(),
            Self::Name(name) => return variables.get(name).cloned().unwrap_or_default(),
            Self::Compare(left, comparator, right) => {
                comparator.apply(&left.evaluate(variables), &right.evaluate(variables))
            }
            Self::Not(inner) => truth(inner).map(|it| !it),
            Self::All(parts) => decided_by(false, parts.iter().map(truth)),
            Self::Any(parts) => decided_by(true, parts.iter().map(truth)),
        };
        found.map_or(Value::Null, Value::Boolean)
    }
}

impl Cell {
    pub fn admits(&self, value: &Value) -> bool {
        self.tests.is_empty() || decided_by(true, self.truths(value)) == Some(!self.is_negated)
    }

    /// The place of the first test that holds, which is a value's priority.
    pub fn rank(&self, value: &Value) -> Option<usize> {
        self.truths(value).position(|truth| truth == Some(true))
    }

    fn truths(&self, value: &Value) -> impl Iterator<Item = Option<bool>> {
        let holds = |test: &Vec<(Comparator, Value)>| decided_by(false, test.iter().map(|it| it.0.apply(value, &it.1)));
        self.tests.iter().map(holds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_have_exact_numbers_and_three_valued_logic() {
        let variables =
            serde_json::from_str(r#"{"n": 9007199254740993, "tenth": 0.10, "s": "é\"", "yes": true}"#).unwrap();
        let cases = [
            ("n = 9007199254740992", "false"),
            ("n > 9007199254740992 and tenth == .1", "true"),
            (r#"s = "\u00e9\"""#, "true"),
            ("yes = 1", "null"),
            (r#"n != "a""#, "null"),
            ("missing = null", "true"),
            ("n = null", "false"),
            ("missing < 1", "null"),
            ("not(missing)", "null"),
            ("missing and false", "false"),
            ("missing or true", "true"),
            ("missing or false", "null"),
            ("true or false and false", "true"),
            ("(true or false) and false", "false"),
            ("true < false", "null"),
            ("android or nullable", "null"),
        ];
        for (text, expected) in cases {
            assert_eq!(condition(text).unwrap().evaluate(&variables).to_string(), expected, "{text}");
        }
    }

    #[test]
    fn a_cell_matches_only_what_is_true() {
        let cases = [
            ("[1..5)", "1 4.999", r#"0 5 null "3""#),
            ("]1..5]", "5", "1"),
            (r#""a", "b""#, r#""b""#, r#""c" null 1"#),
            (r#"not("a", "b")"#, r#""c" null"#, r#""a" 1"#),
            ("not(< 5)", "5", "4 null"),
            ("< -1, >= 10", "-2 10", "-1 9"),
            ("null", "null", "0 false"),
            (" - ", "null 1 false", ""),
            ("-1", "-1", "1"),
        ];
        for (text, matching, others) in cases {
            let admits = |value: &str| cell(text).unwrap().admits(&serde_json::from_str(value).unwrap());
            assert!(matching.split_whitespace().all(admits) && !others.split_whitespace().any(admits), "{text}");
        }
    }

    #[test]
    fn all_else_is_refused() {
        let deep = format!("{}a{}", "(".repeat(10_000), ")".repeat(10_000));
        for text in ["a + 1 > 2", "${a}", "= a", "len(a) > 1", "my name = 1", "a = 'b'", "1 < a < 3", "a.b", "", &deep]
        {
            assert!(condition(text).is_err(), "{text}");
        }
        assert!(cell("high").is_err() && cell("> limit").is_err() && entry("1 + 1").is_err());
    }
}
