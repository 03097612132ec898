//! The `ultra` command.

fn main() -> std::process::ExitCode {
    ultra::main()
}
