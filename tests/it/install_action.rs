//! The script of the GitHub action that installs a release, with a folder in place of GitHub.

use sha2::{Digest, Sha256};

use crate::support::*;

const RELEASE: &str = "owner/repo/releases/download/v1.2.3";
const ARCHIVE: &str = "ultra-1.2.3-x86_64-unknown-linux-gnu.tar.gz";

/// A release for each target that the workflow builds, laid out as by .ci/package. Each binary prints its target.
fn released() -> Test {
    let workflow = std::fs::read_to_string(repository(".github/workflows/release.yml")).unwrap();
    let mut test = Test::new().file(&format!("{RELEASE}/SHA256SUMS"), "").file("path", "");
    let mut sums = String::new();
    for row in workflow.split("- {target: ").skip(1) {
        let target = row.split_once(',').unwrap().0;
        let name = format!("ultra-1.2.3-{target}");
        let archive = format!("{RELEASE}/{name}.tar.gz");
        test = test.file(&format!("{name}/ultra"), format!("#!/bin/sh\necho {target}\n"));
        test.shell(&format!("chmod +x {name}/ultra && tar -czf {archive} {name} && rm -r {name}")).status(0);
        let sum = hex::encode(Sha256::digest(std::fs::read(test.path(&archive)).unwrap()));
        sums += &format!("{sum}  {name}.tar.gz\n");
    }
    test.file(&format!("{RELEASE}/SHA256SUMS"), sums)
}

fn install(test: &Test, variables: &[(&str, &str)]) -> Ran {
    let mut script = test.program("bash");
    script.arg(repository(".github/actions/install/install.sh"));
    script.env("GITHUB_SERVER_URL", format!("file://{}", test.path("").display()));
    script.env("GITHUB_PATH", test.path("path")).env("RUNNER_TEMP", test.path(""));
    script.env("RUNNER_OS", "Linux").env("RUNNER_ARCH", "X64");
    script.env("INPUT_REPOSITORY", "owner/repo").env("INPUT_VERSION", "v1.2.3").env("INPUT_SHA256", "");
    Ran::from(script.envs(variables.iter().copied()).spawn().unwrap())
}

/// It failed with this message, before it ran the binary or added to the `PATH`.
#[track_caller]
fn assert_refused(test: &Test, variables: &[(&str, &str)], message: &str) {
    let ran = install(test, variables).status(1).stderr_has(message);
    assert_eq!([ran.stdout, test.read("path")], ["", ""]);
}

#[test]
fn each_runner_gets_its_binary_on_the_path() {
    let test = released();
    for (os, arch, target) in [
        ("Linux", "X64", "x86_64-unknown-linux-gnu"),
        ("Linux", "ARM64", "aarch64-unknown-linux-gnu"),
        ("macOS", "X64", "x86_64-apple-darwin"),
        ("macOS", "ARM64", "aarch64-apple-darwin"),
    ] {
        install(&test, &[("RUNNER_OS", os), ("RUNNER_ARCH", arch)]).status(0);
        test.shell("PATH=$(tail -n 1 path) ultra").status(0).stdout_has(target);
    }
    install(&test, &[("INPUT_VERSION", "1.2.3")]).status(0);
}

#[test]
fn a_pinned_sum_must_match() {
    let test = released();
    assert_refused(&test, &[("INPUT_SHA256", "0".repeat(64).as_str())], "the input 'sha256' says 000");
    assert_refused(&test, &[("INPUT_SHA256", "abc")], "must be 64 hex digits");
    let sums = test.read(&format!("{RELEASE}/SHA256SUMS"));
    let line = sums.lines().find(|line| line.ends_with(ARCHIVE)).unwrap();
    install(&test, &[("INPUT_SHA256", &line[..64])]).status(0);
}

#[test]
fn an_archive_needs_its_sum_in_the_release() {
    let test = released().file(&format!("{RELEASE}/{ARCHIVE}"), "damaged");
    assert_refused(&test, &[], "the release's SHA256SUMS says");
    let test = test.file(&format!("{RELEASE}/SHA256SUMS"), "");
    assert_refused(&test, &[], &format!("doesn't list {ARCHIVE}"));
}

#[test]
fn what_is_missing_is_named() {
    let test = released();
    assert_refused(&test, &[("INPUT_VERSION", "2.0.0-rc.1")], "Does the release v2.0.0-rc.1 of owner/repo exist");
    assert_refused(&test, &[("INPUT_VERSION", "main")], "Set the input 'version'");
    assert_refused(&test, &[("INPUT_REPOSITORY", "")], "Set the input 'repository'");
    assert_refused(&test, &[("RUNNER_OS", "Windows")], "no binary for Windows on X64");
}
