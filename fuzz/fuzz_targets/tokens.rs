//! The token grammar.
#![no_main]

libfuzzer_sys::fuzz_target!(|prompt: &str| ultra::properties::tokens_parse_safely(prompt));
