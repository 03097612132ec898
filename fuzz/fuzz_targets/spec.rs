//! Spec text to a plan.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| ultra::properties::spec_compiles_safely(text));
