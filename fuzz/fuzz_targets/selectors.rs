//! Selector evaluation, against a naive reference.
#![no_main]

libfuzzer_sys::fuzz_target!(|dice: &[u8]| ultra::properties::selectors_agree_with_reference(dice));
