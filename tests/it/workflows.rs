//! The bundled workflows, with scripted agents.

use crate::support::*;

fn review_of(dimension: &str, ids: &[&str]) -> Reply {
    let finding = |id| {
        json!({"id": id, "file": "a.rs", "line": 1, "severity": "high", "title": "Off by one", "scenario": "s",
               "evidence": "e", "fix": "f"})
    };
    let findings: Vec<Value> = ids.iter().map(finding).collect();
    Reply::submit(json!({"dimension": dimension, "complete": true, "coverage": "All.", "findings": findings}))
}

#[test]
fn review_reads_the_diff_verifies_each_finding_and_reports() {
    let report = json!({"confirmed": ["correctness:1"], "unresolved": ["correctness:2"], "refuted": [], "complete": true,
                        "markdown": "1 confirmed, 1 unresolved."});
    let diff = Reply::call("bash", json!({"command": "git diff HEAD"}));
    let test = Test::new()
        .agent(
            "review#0",
            [diff, review_of("correctness", &["1"]), review_of("correctness", &["correctness:1", "correctness:2"])],
        )
        .agent("review#1", [review_of("security", &[]).until("verify#1")])
        .agent("review#2", [review_of("tests", &[])])
        .agent("verify#0", [Reply::submit(json!({"id": "correctness:1", "reason": "r", "verdict": "confirmed"}))])
        .agent("verify#1", [Reply::status(400)])
        .agent("report", [Reply::submit(report)])
        .file("a.rs", "old\n");
    let commit = "git init -q && git add . && git -c user.name=t -c user.email=t@t commit -qm one && echo new > a.rs";
    assert!(test.program("sh").args(["-c", commit]).status().unwrap().success());

    assert_eq!(Ran::from(test.start_run(&["review", "HEAD"])).status(3).stdout, "1 confirmed, 1 unresolved.\n");
    assert_has(&test.prompt("review#0"), "\"HEAD\"");
    assert_has(&test.messages("review#0", "tool")[0], "-old\n+new");
    assert_has(
        &test.prompt("verify#1"),
        r#"<agent-output from="review#0" task="Review correctness">{"id":"correctness:2""#,
    );
    assert_has(&test.prompt("report#0"), r#""verdict":"confirmed"}</agent-output>,null]"#);
}

#[test]
fn read_package_license_recovers_only_after_a_failure() {
    let found = || Reply::submit(json!({"status": "found", "license": "MIT", "evidence": "\"license\": \"MIT\""}));
    for (first, status, recoveries) in [(found(), 0, 0), (Reply::say("Hm"), 3, 1)] {
        let test = Test::new().agent("read", [first]).agent("recover", [found()]).agent("outcome", [found()]);
        (Ran::from(test.start_run(&["read-package-license", "Be", "quick.", "--format", "json"])).status(status))
            .at("/phases/1/ran", json!(recoveries))
            .at("/return/0/license", json!("MIT"));
        assert!(recoveries == 0 || test.prompt("recover#0").starts_with(&test.prompt("read#0")));
    }
}
