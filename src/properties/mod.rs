//! What must hold for every input. Each function panics if it doesn't.
//!
//! The tests below try them on seeded inputs, and the targets in fuzz/ on whatever the fuzzer finds. Nothing here is
//! part of a normal build.

mod generate;
#[cfg(test)]
mod kills;
mod reference;
mod runs;
mod simulate;
mod texts;

pub use reference::selectors_agree_with_reference;
pub use runs::{any_order_gives_the_sequential_result, types_are_sound};
pub use texts::{plan_loader_is_safe, spec_compiles_safely, tokens_parse_safely};

#[cfg(test)]
mod tests {
    use arbitrary::Unstructured;
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use proptest::test_runner::RngSeed;

    use super::*;

    const TOKENS: [&str; 5] = ["{item}", "{item | groupBy a}", "{args.a | where a}", "{p4.failures}", "{nope.results}"];

    fn dice() -> impl Strategy<Value = Vec<u8>> {
        prop::collection::vec(any::<u8>(), 1500)
    }

    /// Pieces of both grammars, since random characters seldom get past the first brace.
    fn scraps() -> impl Strategy<Value = String> {
        const SCRAPS: [&str; 28] = [
            "{",
            "}",
            "[",
            "]",
            "[]",
            ".",
            "|",
            " ",
            "\"",
            "\\\"",
            "\\",
            "==",
            ",",
            ":",
            "a",
            "item",
            "args",
            "results",
            "failures",
            "where ",
            "groupBy ",
            "é😀",
            "\\u00e9",
            "\\ud83d",
            "//",
            "\n",
            "{a.results",
            "\"phases\"",
        ];
        prop::collection::vec(select(&SCRAPS[..]), 0..16).prop_map(|scraps| scraps.concat())
    }

    fn spliced(mut text: String, at: Index, cut: usize, scrap: &str) -> String {
        let start = text.floor_char_boundary(at.index(text.len()));
        text.replace_range(start..text.floor_char_boundary(start + cut), scrap);
        text
    }

    fn spec(dice: &[u8]) -> String {
        generate::spec(&mut Unstructured::new(dice)).to_string()
    }

    /// The fuzzer starts from these too, so an input that once failed belongs there.
    #[test]
    fn samples() {
        let entries = ignore::Walk::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples")).map(Result::unwrap);
        for entry in entries.filter(|entry| entry.path().is_file()) {
            let text = String::from_utf8_lossy(&std::fs::read(entry.path()).unwrap()).into_owned();
            tokens_parse_safely(&text);
            spec_compiles_safely(&text);
            plan_loader_is_safe(&text);
        }
    }

    /// The properties of runs pass over a spec that has no plan, so they would hold if none had one.
    #[test]
    fn many_generated_specs_have_a_plan() {
        let has_plan = |seed: &u64| {
            let mut dice = [0; 1500];
            fastrand::Rng::with_seed(*seed).fill(&mut dice);
            simulate::plan_despite_types(&spec(&dice)).is_some()
        };
        let count = (0..100).filter(has_plan).count();
        assert!(count > 33, "only {count} of 100 have a plan");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn selectors(dice in dice()) {
            selectors_agree_with_reference(&dice);
        }

        #[test]
        fn finishing_orders(dice in dice()) {
            any_order_gives_the_sequential_result(&dice);
        }

        #[test]
        fn types(dice in dice()) {
            types_are_sound(&dice);
        }

        #[test]
        fn any_text(text in prop_oneof![scraps(), ".*"]) {
            tokens_parse_safely(&text);
            spec_compiles_safely(&text);
            plan_loader_is_safe(&text);
        }

        #[test]
        fn plans_survive_a_round_trip(dice in dice()) {
            spec_compiles_safely(&spec(&dice));
        }

        #[test]
        fn damaged_specs(dice in dice(), at: Index, cut in 0..8usize, scrap in scraps()) {
            spec_compiles_safely(&spliced(spec(&dice), at, cut, &scrap));
        }

        #[test]
        fn any_token_at_any_site(dice in dice(), at: Index, token in select(&TOKENS[..])) {
            let spec = spec(&dice);
            let sites: Vec<usize> = spec.match_indices("{p").map(|(at, _)| at).collect();
            let start = *at.get(&sites);
            let end = start + spec[start..].find('}').unwrap();
            spec_compiles_safely(&format!("{}{token}{}", &spec[..start], &spec[end + 1..]));
        }

        #[test]
        fn forged_plans(dice in dice(), at: Index, digit in 0..6u8) {
            if let Some(plan) = simulate::plan_despite_types(&spec(&dice)) {
                let file = plan.to_file();
                let digits: Vec<usize> = file.match_indices(|it: char| it.is_ascii_digit()).map(|(at, _)| at).collect();
                let at = *at.get(&digits);
                plan_loader_is_safe(&format!("{}{digit}{}", &file[..at], &file[at + 1..]));
            }
        }
    }
}
