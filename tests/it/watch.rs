//! What a terminal shows.

use rustix::process::{Pid, Signal, kill_process};

use crate::support::terminal::{Terminal, spawn};
use crate::support::*;

fn two_agents() -> Test {
    let phase = fanout("a", json!(["first", "\u{1b}[2Jsecond"]), "Work on {item}").step("summary", json!("Do {item}"));
    Test::spec(json!({"phases": [phase], "report": "{a.results[].text}"}))
        .agent(
            "a#0",
            [
                Reply::say("Let me think.").until("go"),
                Reply::submit(json!({"text": "# Title\n\n**2 * 3**"})).until("end"),
            ],
        )
        .agent("a#1", [Reply::say("Hm").until("never")])
        .env("ULTRA_MODEL", "compat/m")
        .env("ULTRA_BASE_URL", "URL")
}

#[test]
fn another_terminal_watches_steers_and_aborts() {
    let test = two_agents();
    let run = test.run_until("a#1", &["--format", "json"]);
    let mut terminal = Terminal::open(&test, &["watch", "last"], 30, 100);
    terminal.press("", "0/2 done, 2 running");
    terminal.press("", "Work on first");
    terminal.press("sBe briefx\u{7f}", "Steer a#0: Be brief");
    terminal.press("\r", "Sent");
    test.release("go");
    terminal.press("", "Let me think.");
    terminal.press("", "── steering from the operator");
    terminal.press("j", "Work on [2Jsecond");
    terminal.press("x", "Abort a#1? y/n");
    terminal.press("y", "the operator aborted it");
    test.release("end");
    terminal.press("", "incomplete spec");
    terminal.press("q", "");
    terminal.ends(0);
    Ran::from(run).status(3);
    assert_has(&test.requests("a#0")[1].body.to_string(), "this run]\\nBe brief\"");
}

#[test]
fn one_key_opens_the_view_during_a_run_and_the_end_closes_it() {
    let test = two_agents();
    let mut terminal = Terminal::open(&test, &["run", "spec.json"], 30, 100);
    terminal.press("", "#1 Do [2Jsecond");
    terminal.press("w", "Work on first");
    terminal.press("q", "press w to watch");
    terminal.press("w", "Work on first");
    terminal.press("jxy", "1 dropped");
    test.release("go");
    test.release("end");
    terminal.ends(3);
    assert_has(&terminal.text(), "1/2 done, 1 dropped");
    assert_has(&terminal.text(), "\nTitle\n\n2 * 3\n");
}

#[test]
fn the_terminal_is_restored_after_ctrl_c_and_after_a_signal() {
    let test = two_agents();
    let mut terminal = Terminal::open(&test, &["run", "spec.json"], 30, 100);
    terminal.press("", "#1 Do");
    terminal.press("\u{3}", "To go on");
    terminal.ends(130);
    for (words, keys, status) in [(["watch", "last"], "", 0), (["resume", "last"], "w", 130)] {
        let mut terminal = Terminal::open(&test, &words, 30, 100);
        terminal.press("", "#1 Do");
        terminal.press(keys, "q leave");
        kill_process(Pid::from_raw(terminal.child.process_id().unwrap() as i32).unwrap(), Signal::TERM).unwrap();
        terminal.ends(status);
    }
    test.ultra(&["watch", "last"]).refused("needs a terminal");
}

#[test]
fn a_hundred_thousand_rows_fit_a_small_window() {
    let test = Test::phases([fanout("a", json!([0]), "Work on {item}")]);
    test.run().status(0);
    let journal = rusqlite::Connection::open(test.run_folders()[0].join("journal.sqlite")).unwrap();
    let copies = "WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 99999)
        INSERT INTO attempts (id, sitting, definition, position, key, summary, is_reused, original, started, ended)
        SELECT n.id, sitting, definition, n.id, key, summary, 0, 0, started, ended FROM n, attempts;
        UPDATE phases SET items = 100000";
    journal.execute_batch(copies).unwrap();

    let mut terminal = Terminal::open(&test, &["watch"], 6, 30);
    terminal.press("", "100000/100000 done");
    terminal.press("G", "›  ✓ #99999");
    terminal.press("\rg", "── assignment");
    terminal.resize(2, 2);
    terminal.press("G", "");
    terminal.resize(20, 60);
    terminal.press("", "Work on 0");
    terminal.press("\u{3}", "");
    terminal.ends(0);
}

#[test]
fn a_terminal_that_hangs_up_ends_the_run_and_the_watcher() {
    let test = two_agents();
    for (words, keys) in [(["run", "spec.json"], ""), (["resume", "last"], "w"), (["watch", "last"], "")] {
        let (pair, mut child) = spawn(&test, env!("CARGO_BIN_EXE_ultra"), &words, 30, 100);
        let (mut output, mut seen) = (pair.try_clone_reader().unwrap(), Vec::new());
        let mut read_until = |text: &str| {
            while !String::from_utf8_lossy(&seen).contains(text) {
                let mut byte = [0];
                output.read_exact(&mut byte).map(|()| seen.extend(byte)).unwrap();
            }
        };
        read_until("#1");
        let mut keyboard = pair.take_writer().unwrap();
        keyboard.write_all(keys.as_bytes()).unwrap();
        read_until(if keys.is_empty() { "#1" } else { "leave" });
        drop((keyboard, output, pair));
        wait_for("Ultra to end", || child.try_wait().unwrap().is_some());
        test.ultra(&["runs"]).stdout_has("aborted");
    }
}
