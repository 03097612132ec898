//! Who wrote which file, and what the sandbox stops.

use crate::support::terminal::Terminal;
use crate::support::*;

fn write(path: &str) -> Reply {
    Reply::call("write", json!({"path": path, "content": "x"}))
}

fn done() -> Reply {
    Reply::submit(json!({}))
}

#[test]
fn two_items_that_write_one_file_are_named_also_across_a_resume() {
    let phase = fanout("a", json!([0, 1, 2]), "{item}")
        .with("writeIsolation", json!("Own files."))
        .with("concurrency", json!(1));
    let test = Test::phases([
        phase.step("tools", json!(["write", "edit"])),
        single("b", "Go").step("tools", json!(["write"])),
    ])
    .agent("a#0", [write("d/both"), write("d/both"), done()])
    .agent("a#1", [write("own"), Reply::status(400), write("own"), done()])
    .agent(
        "a#2",
        [
            Reply::status(400),
            Reply::call("edit", json!({"path": "d/../d/both", "edits": [{"oldText": "x", "newText": "y"}]})),
            done(),
        ],
    )
    .agent("b", [write("d/both"), done()]);
    assert!(!test.run().status(3).stderr.contains("both wrote"));
    let resumed = test.resume(&["--retry-dropped"]).status(0).stderr_has("warning: `a#0` and `a#2` both wrote d/both");
    assert_eq!(resumed.stderr.matches("both wrote").count(), 1);
    test.ultra(&["show", "last"]).stderr_has("warning: `a#0` and `a#2` both wrote d/both");
    Terminal::open(&test, &["watch"], 30, 100).press("", "warning: `a#0` and `a#2` both wrote");
    test.ultra(&["show", "last", "a#1", "--format", "json"]).at("/wrote", json!(["own"]));
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs a kernel with Landlock; tests/peers/run runs it"]
fn the_sandbox_lets_a_reader_write_only_its_scratch_and_a_writer_also_the_project() {
    let tries = "for try in 'echo x > $TMPDIR/f' 'echo x > /dev/null' 'echo -n > /dev/stderr' 'cat kept > /dev/null' \
                 'echo x > new' 'truncate -s 0 kept' 'mv kept moved' 'echo x > ../outside' 'echo x > link' 'rm ../outside'; \
                 do bash -c \"$try\" 2>/dev/null && echo -n y || echo -n n; done; echo; echo $TMPDIR";
    let bash = || Reply::call("bash", json!({"command": tries}));
    let test = Test::phases([
        fanout("reader", json!([0]), "{item}").step("tools", json!(["bash"])),
        single("writer", "{reader.results}").step("tools", json!(["bash", "write"])),
    ]);
    let test = test.file("kept", "kept").file("../outside", "kept").agent("reader", [bash(), done()]);
    let test = test.agent("writer", [bash(), write("link"), write("../other/file"), write("inside/file"), done()]);
    std::os::unix::fs::symlink("../outside", test.path("link")).unwrap();
    test.run_with(&["--sandbox"]).status(0);

    let (reader, writer) = (test.messages("reader#0", "tool"), test.messages("writer#0", "tool"));
    let [reader_lines, writer_lines] = [&reader[0], &writer[0]].map(|output| output.lines().collect::<Vec<_>>());
    assert_eq!([reader_lines[0], writer_lines[0]], ["yyyynnnnnn", "yyyyyyynnn"]);
    assert!(reader_lines[1] != writer_lines[1] && !std::path::Path::new(reader_lines[1]).exists());
    assert_has(&writer[1], "leads out of the project");
    assert_has(&writer[2], "Permission denied");
    assert_eq!([test.read("../outside"), test.read("inside/file")], ["kept", "x"]);
}

#[cfg(not(target_os = "linux"))]
#[test]
fn the_sandbox_refuses_to_start_where_it_cant_be_enforced() {
    Test::phases([single("a", "Hi")]).run_with(&["--sandbox"]).refused("can't be enforced");
}
