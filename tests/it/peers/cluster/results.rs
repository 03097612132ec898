//! A cluster gives what a local run gives, and Temporal sees none of it.

use std::net::TcpStream;

use super::*;
use crate::dry_run::with_examples;

fn comparable(ran: &Ran) -> (Option<i32>, Value) {
    let mut aggregate = ran.json();
    (aggregate["runId"], aggregate["fullOutputPath"]) = Default::default();
    (ran.status, aggregate)
}

#[test]
#[ignore = "needs Temporal"]
fn the_gallery_gives_the_same_aggregates_as_local_runs() {
    let cluster = Cluster::new(with_examples());
    let _workers = [cluster.worker(&[]), cluster.worker(&[])];
    let cases: Value = serde_json::from_slice(&fs::read(repository("tests/samples/gallery.json")).unwrap()).unwrap();
    let needs_more = |spec: &str| spec.starts_with("dynamic-extensions/") || spec == "pipelines/research.json";
    for (spec, case) in cases.as_object().unwrap().iter().filter(|(spec, _)| !needs_more(spec)) {
        cluster.forget_script();
        for (agent, answer) in case["answers"].as_object().unwrap() {
            cluster.script(agent, [if answer.is_null() { Reply::status(400) } else { Reply::submit(answer.clone()) }]);
        }
        let text = cluster.read(&format!("examples/{spec}")).replace("\"anthropic/", "\"compat/");
        fs::write(cluster.path("spec.json"), text).unwrap();
        fs::write(cluster.path("answers.json"), case["answers"].to_string()).unwrap();
        let mut words = vec!["spec.json"];
        words.extend(case["words"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()));
        let local = Ran::from(cluster.start_run(&[&["--format", "json"], &words[..]].concat()));
        let local = local.status(case["status"].as_i64().unwrap() as i32).at("/return", case["return"].clone());
        let remote = Ran::from(cluster.submit(&[&["--shared-folder"], &words[..]].concat()));
        assert_eq!(comparable(&remote), comparable(&local), "{spec}");
    }
}

#[test]
#[ignore = "needs Temporal"]
fn both_limits_on_concurrency_hold_across_workers() {
    let phase = || fanout("a", json!(Vec::from_iter(0..9)), "{item}");
    let test = Test::phases([phase()])
        .file("own.json", json!({"phases": [phase().with("concurrency", json!(2))]}).to_string());
    let cluster = Cluster::new(test.agent("a", [done().slowly()]));
    let _workers = [cluster.worker(&[]), cluster.worker(&[])];
    Ran::from(cluster.submit(&["own.json"])).status(0);
    assert!(cluster.server.log().peak <= 2);
    cluster.run(&["--concurrency", "3"]).status(0);
    assert!(cluster.server.log().peak <= 3);
}

#[test]
#[ignore = "needs Temporal"]
fn a_result_of_8_mib_passes_and_neither_data_nor_keys_reach_temporal() {
    let text = "confidential".to_owned() + &".".repeat((8 << 20) - r#"{"text":"confidential"}"#.len());
    let test = Test::phases([single("a", "A confidential prompt"), single("b", "{a.results}")]);
    let test = test.env("ULTRA_API_KEY", "the-workers-key").agent("a", [Reply::submit(json!({"text": text}))]);
    let cluster = Cluster::new(test);
    let _worker = cluster.worker(&[]);
    let aggregate = cluster.run(&[]).status(0).json();
    assert!(aggregate["phaseResults"]["a"][0]["text"] == text && cluster.prompt("b#0").contains(&text));
    assert_has(&cluster.requests("a#0")[0].head, "the-workers-key");

    let in_temporal = cluster.temporal.stored();
    assert!(in_temporal.contains(aggregate["runId"].as_str().unwrap()) && !in_temporal.contains("confidential"));
    let in_store = text_under(cluster.store.as_ref());
    assert!(in_store.contains("confidential") && !(in_store + &in_temporal).contains("the-workers-key"));
}

#[test]
#[ignore = "needs Temporal and SeaweedFS"]
fn s3_serves_as_the_store_and_its_keys_reach_no_tool() {
    let port = free_port();
    let identities = json!({"identities": [{"name": "tests", "actions": ["Admin", "Read", "Write", "List"],
                                            "credentials": [{"accessKey": "dummy-id", "secretKey": "dummy-secret"}]}]});
    let test =
        Test::phases([single("a", "Look").step("tools", json!(["bash"])), fanout("b", json!([1, 2, 3]), "{item}")])
            .agent("a", [Reply::call("bash", json!({"command": "env"})), done()])
            .file("../s3/identities.json", identities.to_string())
            .env("AWS_ENDPOINT_URL", &format!("http://127.0.0.1:{port}"))
            .env("AWS_ALLOW_HTTP", "true")
            .env("AWS_ACCESS_KEY_ID", "dummy-id")
            .env("AWS_SECRET_ACCESS_KEY", "dummy-secret");
    let mut weed = test.program("weed");
    weed.args(["server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=.", "-s3", "-s3.config=identities.json"]);
    weed.args(["-master.volumeSizeLimitMB=16", "-volume.max=20", "-s3.port.iceberg=0", &format!("-s3.port={port}")]);
    let (master, filer) = (free_port(), free_port());
    for (name, port) in [("master", master), ("volume", free_port()), ("filer", filer)] {
        weed.arg(format!("-{name}.port={port}"));
    }
    weed.args(["master", "volume", "filer", "s3"].map(|name| format!("-{name}.port.grpc={}", free_port())));
    let _weed =
        Stopped(weed.current_dir(test.path("../s3")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    let cluster = Cluster { store: "s3://runs/some/prefix".to_owned(), ..Cluster::new(test) };
    wait_for("S3", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    cluster.run(&["--shared-folder"]).refused("can't use the store s3://runs/some/prefix");
    let mut make_bucket = cluster.program("curl");
    make_bucket.args(["-fsS", "-X", "PUT", "--aws-sigv4", "aws:amz:us-east-1:s3", "-u", "dummy-id:dummy-secret"]);
    Ran::from(make_bucket.arg(format!("http://127.0.0.1:{port}/runs")).spawn().unwrap()).status(0);

    let _workers = [cluster.worker(&[]), cluster.worker(&[])];
    cluster.run(&["--shared-folder"]).status(0).at("/return", json!([{}, {}, {}]));
    let transcript = cluster.elsewhere(&["show", "last", "a"]).stdout_has("AWS_ALLOW_HTTP").stdout;
    assert!(!transcript.contains("AWS_SECRET_ACCESS_KEY"));
}

fn with_sample(name: &str) -> (Cluster, Value) {
    let sample: Value = serde_json::from_slice(&fs::read(repository("tests/samples").join(name)).unwrap()).unwrap();
    let objects = sample.as_object().unwrap().iter();
    let test = objects.fold(Test::new(), |test, (path, it)| test.file(&format!("../store/{path}"), it.to_string()));
    (Cluster::new(test), sample)
}

/// In the sample, one step has landed, and the other was dropped.
#[test]
#[ignore = "needs Temporal"]
fn a_run_of_store_version_2_opens_with_its_changes() {
    let (cluster, _) = with_sample("cluster-run-2.json");
    cluster.wait_for_status("incomplete").at("/changes/0/path", json!("a"));
    cluster.elsewhere(&["diff", "last"]).stdout_has("-a\n+A\n");
    cluster.elsewhere(&["diff", "last", "fix#1"]).stdout_has("-b\n+B\n");
}

/// In the sample, one step is in the journal, and the other has ended with no driver to hear of it.
#[test]
#[ignore = "needs Temporal"]
fn a_run_of_store_version_1_opens_whole() {
    let (cluster, sample) = with_sample("cluster-run-1.json");
    cluster.wait_for_status("dead").at("/phaseResults/a", json!([{"n": 1}]));
    cluster.elsewhere(&["show", "last", "a"]).stdout_has("First");
    let _worker = cluster.worker(&[]);
    cluster.elsewhere(&["resume", "last", "--format", "json"]).status(0).at("/return", json!([{"n": 2}]));
    assert_eq!(cluster.request_count(), 0);

    let manifest =
        cluster.path("../store").join(sample.as_object().unwrap().keys().find(|it| it.ends_with("run.json")).unwrap());
    fs::write(manifest, json!({"version": 3}).to_string()).unwrap();
    cluster.ultra(&[&["show", "last"], &cluster.address()[..]].concat()).refused("stored by a newer Ultra");
}

#[test]
#[ignore = "needs Temporal"]
fn a_new_verify_command_is_refused_for_finished_steps_unless_they_are_redone() {
    let cluster = Cluster::new(Test::phases([single("a", "Say it.")]).committed());
    let _worker = cluster.worker(&[]);
    cluster.run(&[]).status(0);
    cluster.elsewhere(&["resume", "last", "--verify", "a=false"]).refused("add `--redo a`");
    assert_eq!(cluster.request_count(), 1);
    cluster.elsewhere(&["resume", "last", "--verify", "a=false", "--redo", "a"]).status(3);
    assert_eq!(cluster.request_count(), 6);
}

#[test]
#[ignore = "needs Temporal"]
fn a_step_falls_back_and_is_redone_as_it_is_here() {
    let test = Test::phases([fanout("a", json!([0, 1]), "{item}")]).agent("a#1", [Reply::status(400), done()]);
    let cluster = Cluster::new(test);
    let _worker = cluster.worker(&[]);
    cluster.run(&["--fallback-model", "compat/strong"]).status(0).at("/spending/1/model", json!("compat/strong"));
    cluster.elsewhere(&["resume", "last", "--redo", "a#0", "--hint", "Be brief.", "--model", "compat/other"]).status(0);
    let last = cluster.requests("a#0").pop().unwrap().body;
    assert!(last["model"] == "other" && last.to_string().contains("Be brief.") && cluster.request_count() == 4);
    let steps = cluster.elsewhere(&["show", "last", "--steps", "--format", "json"]);
    steps.at("/0/attempts", json!(2)).at("/1/attempts", json!(2)).at("/1/model", json!("compat/strong"));
}

#[test]
#[ignore = "needs Temporal"]
fn images_reach_the_workers_and_rows_come_back() {
    let test = Test::phases([fanout("a", json!("{args.x}"), "{item}")]).file("a.png", office::png(3, 2));
    let cluster = Cluster::new(test.agent("a", [Reply::submit(json!({"n": 1}))]));
    let _worker = cluster.worker(&[]);
    cluster.run(&["--files", "x=*.png", "--columns", "x=text", "-o", "out.csv"]).status(0);
    assert_eq!(crate::documents::images(&cluster.requests("a#0")[0]), [(3, 2)]);
    assert!(cluster.read("out.csv").contains("a.png,") && !cluster.prompt("a#0").contains("a.png"));
    cluster.ultra(&["show", "last", "--format", "html"]).status(0).stdout_has("a.png");
}
