//! Links the command at a fixed address on Linux, as Go does.
//!
//! Relocating its 130,000 pointers at each start took a third of the time of `ultra check`. Libraries, heap and stack are
//! still placed at random.

fn main() {
    println!("cargo::rerun-if-changed=src/build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
