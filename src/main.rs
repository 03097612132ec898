//! The `ultra` command.

/// Most of a step's CPU time goes into small JSON values, which this allocator makes and frees faster.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    ultra::main()
}
