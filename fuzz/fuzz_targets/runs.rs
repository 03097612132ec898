//! Generated specs: their types, and any finishing order.
#![no_main]

libfuzzer_sys::fuzz_target!(|dice: &[u8]| {
    ultra::properties::types_are_sound(dice);
    ultra::properties::any_order_gives_the_sequential_result(dice);
});
