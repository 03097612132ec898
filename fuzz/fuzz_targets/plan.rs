//! The plan loader.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| ultra::properties::plan_loader_is_safe(text));
