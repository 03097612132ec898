//! A closed subset of FEEL, for decisions, conditions and timers.

mod arithmetic;
mod expression;
mod functions;
mod parse;
mod temporal;
mod value;

pub use arithmetic::Operator;
pub use expression::{Cell, Environment, Expression};
pub use functions::property;
pub use parse::{Mistake, cell, expression, unchecked};
pub use temporal::Temporal;
pub use value::{Comparator, Context, Kind, Value};

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_values(variables: &str, cases: &[(&str, &str)]) {
        let variables = serde_json::from_str(variables).unwrap();
        let given = Environment::new(&variables, "2031-03-29T12:00:00Z".parse().unwrap());
        for (text, expected) in cases {
            let found = unchecked(text).unwrap().evaluate(&given);
            assert_eq!(
                found.map_or_else(|it| it.to_string(), |it| it.to_string().replace('"', "")),
                *expected,
                "{text}"
            );
        }
    }

    #[test]
    fn conditions_have_exact_numbers_and_three_valued_logic() {
        let variables = r#"{"n": 9007199254740993, "tenth": 0.10, "s": "é\"", "yes": true, "my votes": [1, 2], "vast": 1e999999999}"#;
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
            ("android or nullable or index or iffy", "null"),
            ("= tenth * 3 - -0.7 / 7 = 0.4", "true"),
            ("1 / 0", "null"),
            ("vast + 1", "null"),
            ("if missing then 1 else count(my votes) + sum(my votes)", "5"),
            ("some vote in my votes satisfies vote > 1", "true"),
            ("every vote in my votes satisfies vote > 1", "false"),
            ("count([1, 2, 3][item > 1])", "2"),
            ("[1, 2, 3][1] + [1, 2, 3][-1]", "4"),
            ("[1, 2, 3][0]", "null"),
            ("[][1]", "null"),
            ("list contains(my votes, 2) and 2 in my votes and not(3 in (1, > 4))", "true"),
            ("tenth between 0 and 1 and tenth in (0..0.1]", "true"),
        ];
        assert_values(variables, &cases);
    }

    #[test]
    fn moments_are_compared_across_time_zones_also_as_text() {
        let variables =
            r#"{"paris": "2031-01-01T10:00:00+01:00", "utc": "2031-01-01T09:30:00Z", "local": "2031-01-01T09:00"}"#;
        let cases = [
            ("paris < utc", "true"),
            (r#"paris = "2031-01-01T09:00:00Z""#, "true"),
            (r#"paris = @"2031-01-01T18:00:00@Asia/Tokyo""#, "true"),
            (r#"utc - paris > duration("PT29M")"#, "true"),
            ("local < utc", "2031-01-01T09:00:00 has no time zone, so it may be before or after 2031-01-01T09:30:00Z"),
            ("local < utc or true", "true"),
            ("local < now()", "true"),
            ("local - utc", "null"),
            (r#"date(paris) = date(2031, 1, 1) and paris.hour = 10"#, "true"),
            (r#"paris > date("2030-01-01")"#, "null"),
            (r#""P1D" = "PT24H""#, "false"),
            (r#"@"P1D" = "PT24H""#, "true"),
            (r#"@"P1M" < @"P40D""#, "null"),
        ];
        assert_values(variables, &cases);
    }

    #[test]
    fn dates_times_and_durations_are_built_added_and_taken_apart() {
        let cases = [
            (r#"date("2032-01-31") + duration("P1M")"#, "2032-02-29"),
            (r#"today() - @"PT1S""#, "2031-03-28"),
            (r#"@"2031-03-29T12:00:00@Europe/Berlin" + @"P1D""#, "2031-03-30T13:00:00@Europe/Berlin"),
            (r#"@"2031-12-31T24:00:00-03:30""#, "2032-01-01T00:00:00-03:30"),
            (r#"time(23, 30, 1.5, @"-PT5H") + @"PT45M""#, "00:15:01.5-05:00"),
            (r#"date and time(time: @"08:00:00Z", date: today())"#, "2031-03-29T08:00:00Z"),
            (r#"years and months duration(today(), @"2029-03-30")"#, "-P1Y11M"),
            (r#"[@"PT90M" * 17, -@"P14M", @"P1D" / @"PT8H", duration("PT0M")]"#, "[P1DT1H30M,-P1Y2M,3,PT0S]"),
            (r#"[day of week(today()), now().weekday, @"P3DT4H".hours, now().time offset]"#, "[Saturday,6,4,PT0S]"),
            (r#"[date("2031-02-29"), time("9:00:00"), duration("P1Y1D"), date(10000, 1, 1)]"#, "[null,null,null,null]"),
            (r#"[@"9999-12-30" + @"P9Y", @"P999999999999D" * 999999999999]"#, "[null,null]"),
            ("today() instance of date and time", "false"),
        ];
        assert_values("{}", &cases);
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
            (r#"[date("2031-01-01")..@"2031-02-01")"#, r#""2031-01-31""#, r#""2031-02-01" "soon" 1"#),
            (r#"> @"PT1H""#, r#""PT61M""#, r#""PT1H" "P1M""#),
        ];
        for (text, matching, others) in cases {
            let admits = |value: &str| cell(text).unwrap().has(&serde_json::from_str(value).unwrap());
            assert!(matching.split_whitespace().all(admits) && !others.split_whitespace().any(admits), "{text}");
        }
    }

    #[test]
    fn all_else_is_refused() {
        let deep = ["(", "[1,", "if ", "a in ("].map(|opening| opening.repeat(10_000));
        let wrong =
            ["${a}", "len(a) > 1", "a = 'b'", "1 < a < 3", "", "date(1, 2)", r#"a > date("2031-02-30")"#, r#"@"x""#];
        for text in wrong.into_iter().chain(deep.iter().map(String::as_str)) {
            assert!(expression(text).is_err(), "{text}");
        }
        assert!(expression(&format!("{}a{}", "(".repeat(32), ")".repeat(32))).is_ok());
        assert!(expression(&"a + ".repeat(10_000)).is_err() && cell("> 1 and < 2").is_err());
    }
}
