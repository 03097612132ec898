//! What one project, or a cloned repository, can do to another and to the user.

use crate::support::*;
use crate::tools::call;

#[test]
fn last_and_the_list_are_this_projects() {
    let test =
        Test::phases([single("a", "Hi")]).file("ours/.git/HEAD", "").file("ours/deep/x", "").file("theirs/x", "");
    let run = |folder: &str| {
        test.shell(&format!("cd {folder}; ultra run {} --format json", test.path("spec.json").display()))
    };
    let ours = run("ours/deep").status(0).json()["runId"].clone();
    test.shell("cd theirs; ultra resume last").refused("no runs of this project");
    run("theirs").status(0);
    test.shell("cd ours; ultra show last --format json").at("/runId", ours.clone());
    test.shell(&format!("cd theirs; ultra show {ours} --format json")).at("/runId", ours);
    let listed = |words: &str| {
        test.shell(&format!("cd ours; ultra runs --format json {words}")).json().as_array().unwrap().len()
    };
    assert_eq!([listed(""), listed("--all"), listed("--prune 0s"), listed("--all")], [1, 2, 0, 1]);
}

#[test]
fn a_link_leads_nothing_out_of_the_repository() {
    let test = Test::phases([single("a", "{args.x}")]).file("../diary", "{}").file("../elsewhere/x", "");
    let test = test.link("AGENTS.md", "../diary").link("notes", "../diary").link("out", "../elsewhere");
    let test = test.link(".ultra/ultra.schema.json", "../../diary").link(".ultra/workflows/w.json", "../../../diary");
    let test = test.committed().link("my-own", "../diary");
    test.run_with(&["--arg", "x=@my-own"]).status(0).at("/phases/0/ok", json!(1)).stderr_has("AGENTS.md is a link");
    assert!(!test.messages("a#0", "system").concat().contains("AGENTS.md"));
    for command in ["new mine", "run w", "plan review -o notes", "run spec.json --arg x=@notes"] {
        test.shell(&format!("ultra {command}")).refused("leads out of the project");
    }
    for (tool, path) in [("read", "notes"), ("write", "notes"), ("write", "out/new"), ("ls", "out")] {
        assert_has(&call(&test, tool, json!({"path": path, "content": "lost"})), "leads out of the project");
    }
    assert!(test.read("../diary") == "{}" && !test.path("../elsewhere/new").exists());
    assert_eq!(call(&test, "read", json!({"path": "my-own"})).trim(), "{}");
    test.link(".ultra/settings.json", "../../diary").committed().run().refused("leads out of the project");
}

#[test]
fn a_projects_workflow_cant_take_a_trusted_name() {
    let spec = json!({"phases": [single("a", "Hi")]}).to_string();
    let test = Test::new().file("../ultra/workflows/mine.json", &spec).file("review", "#!/bin/sh");
    test.ultra(&["plan", "review"]).status(0).stdout_has("review: 3 phases");
    test.ultra(&["new", "review"]).refused("already");
    for name in ["review", "mine"] {
        let path = format!(".ultra/workflows/{name}.json");
        std::fs::create_dir_all(test.path(".ultra/workflows")).unwrap();
        std::fs::write(test.path(&path), &spec).unwrap();
        test.ultra(&["plan", name]).refused(&path);
        test.ultra(&["plan", &path]).status(0);
    }
}

#[test]
fn the_settings_cap_every_run_and_a_project_can_only_lower_them() {
    let test = Test::phases([fanout("a", json!([0, 1, 2, 3]), "{item}").with("concurrency", json!(1))]);
    let test = test.settings(json!({"maxTokens": 30})).file(".ultra/settings.json", r#"{"maxTokens": 999}"#);
    test.run_with(&["--max-tokens", "999"])
        .status(130)
        .at("/phases/0/ran", json!(2))
        .stderr_has("`maxTokens`, which is 30");
    let test = test.file(".ultra/settings.json", r#"{"maxTokens": 15}"#);
    test.run().status(130).at("/phases/0/ran", json!(1));
    let test = test.file(".ultra/settings.json", "{}").settings(json!({}));
    test.resume(&[]).status(0);
    test.settings(json!({"maxCost": 1})).run().refused("needs the price");
}

#[test]
fn piped_settings_are_kept_for_a_resume_unless_they_hold_a_secret() {
    let test = Test::phases([single("a", "Hi")]).agent("a", [Reply::say("Hm")]);
    test.shell(r#"ultra run spec.json --settings <(echo '{"maxRetries": 0}')"#).status(3);
    test.resume(&["--retry-dropped"]).status(3);
    assert_eq!(test.request_count(), 2);
    let secret = json!({"mcpServers": {"s": {"command": "true", "env": {"TOKEN": "hunter2hunter2"}}}});
    test.shell(&format!("echo '{secret}' | ultra run spec.json --settings -")).status(3);
    test.resume(&[]).refused("pass `--settings` again");
    assert!(!test.stored().contains("hunter2"));
}

#[test]
fn a_project_cant_choose_an_agent() {
    let with = |settings: Value| {
        let test = Test::phases([single("a", "Hi").step("model", json!("fast"))]);
        test.file(".ultra/settings.json", settings.to_string())
    };
    let test = with(json!({"modelTiers": {"fast": {"backend": "codex"}}}));
    test.run().status(0).stderr_has("the `backend` of `fast` is ignored");
    for settings in [
        json!({"fallbackModel": "claude:opus"}),
        json!({"modelTiers": {"fast": {"model": "codex"}}}),
        json!({"modelTiers": {"fast": {"fallbackModel": "codex"}}}),
    ] {
        let test = with(settings);
        test.run().refused("a project can't choose an agent");
        test.run_with(&["--dry-run", "--settings", ".ultra/settings.json"]).status(0);
    }
    with(json!({"fallbackModel": "codex"})).run_with(&["--fallback-model", "compat/strong"]).status(0);
    with(json!({"model": "codex"})).ultra(&["run", "spec.json"]).refused("a project can't choose an agent");
}

#[test]
fn an_option_that_the_tiers_override_and_a_key_that_pays_beside_an_agent_are_named() {
    let test = Test::phases([single("a", "Hi").step("model", json!("fast"))])
        .settings(json!({"modelTiers": {"fast": {"model": "openai/gpt-6.2-sol"}}}))
        .env("OPENAI_API_KEY", "dummy-key-for-the-test");
    let url = test.server.url.clone();
    let test = test.env("OPENAI_BASE_URL", &url).agent("a", [Reply::status(400)]);
    (test.ultra(&["run", "spec.json", "--backend", "claude"]).status(3))
        .stderr_has("`--backend` is for steps that name no model")
        .stderr_has("`openai/gpt-6.2-sol` doesn't run on `claude`, and is paid by the API key in OPENAI_API_KEY");
    test.ultra(&["resume", "last", "--model", "claude:opus"]).stderr_has("`--model` is for steps that name no model");
}

#[test]
fn a_claude_md_brings_the_projects_markdown_that_it_imports() {
    let imports = "See (**@../docs/a.md#part**), @../.env, @../../far.md, @../link.md and `this @../docs/example.md`.\n\
                   ~~~\n@../docs/example.md\n~~~\n<!-- @../docs/example.md -->";
    let test = Test::phases([single("a", "Hi")])
        .file(".claude/CLAUDE.md", imports)
        .file("docs/a.md", "First rule @b\\ c.md")
        .file("docs/b c.md", "Second rule @a.md")
        .file("docs/example.md", "Unwanted")
        .file(".env", "Unwanted")
        .file("../far.md", "Unwanted")
        .link("link.md", ".env");
    test.run().status(0);
    let system = test.messages("a#0", "system").concat();
    assert_eq!(["First rule", "Second rule", "Unwanted"].map(|it| system.matches(it).count()), [1, 1, 0]);
}
