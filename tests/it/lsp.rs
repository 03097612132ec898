//! `ultra lsp`, over its real standard input and output. `$0` in a text is the cursor.

use std::io::BufReader;
use std::process::{Child, ChildStdout};

use lsp_server::{Message, Notification, Request as Call};

use crate::support::*;

pub const SPEC: &str = r#"{"args": {"params": ["topic"]}, "phases": [
{"id": "scan", "kind": "single", "step": {"prompt": "{args.topic}", "schema": {"properties": {"bugs": {"type": "array", "items": {
  "properties": {"id": {"type": "string"}, "level": {"enum": ["low", "high"]}}, "required": ["id"], "type": "object"}}}}}},
{"id": "fix", "kind": "fanout", "over": "{scan.results[].bugs[] | groupBy id}", "step": {"prompt": "é😀 {item} HERE"}}]}"#;

struct Editor {
    server: Child,
    replies: BufReader<ChildStdout>,
    text: String,
    cursor: Value,
    diagnostics: Value,
    uri: String,
    _test: Test,
}

impl Editor {
    fn open(marked: &str) -> Self {
        let test = Test::new().file(".ultra/settings.json", r#"{"modelTiers": {"mine": {}}}"#);
        let mut server = test.program(env!("CARGO_BIN_EXE_ultra")).arg("lsp").current_dir("/").spawn().unwrap();
        let before = marked.split("$0").next().unwrap();
        let cursor = json!({"line": before.matches('\n').count(), "character": before.rsplit('\n').next().unwrap().encode_utf16().count()});
        let (replies, uri) =
            (BufReader::new(server.stdout.take().unwrap()), format!("file://{}", test.path("a.json").display()));
        let mut editor = Self {
            server,
            replies,
            text: marked.replace("$0", ""),
            cursor,
            diagnostics: json!(null),
            uri,
            _test: test,
        };
        editor.call("initialize", json!({"capabilities": {}})).unwrap();
        editor.send(Notification::new("initialized".into(), json!({})));
        let document = json!({"uri": editor.uri, "languageId": "json", "version": 1, "text": editor.text});
        editor.notify("didOpen", json!({"textDocument": document}));
        editor
    }

    fn send(&mut self, message: impl Into<Message>) {
        message.into().write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    fn notify(&mut self, method: &str, params: Value) {
        self.send(Notification::new(format!("textDocument/{method}"), params));
        let Some(Message::Notification(published)) = Message::read(&mut self.replies).unwrap() else { panic!() };
        self.diagnostics = published.params["diagnostics"].clone();
    }

    fn call(&mut self, method: &str, params: Value) -> Result<Value, String> {
        self.send(Call::new(1.into(), method.into(), params));
        let Some(Message::Response(response)) = Message::read(&mut self.replies).unwrap() else { panic!() };
        response.response_result.map_err(|error| error.message)
    }

    fn ask(&mut self, method: &str, mut params: Value) -> Result<Value, String> {
        params["textDocument"] = json!({"uri": self.uri});
        self.call(&format!("textDocument/{method}"), params.with("position", self.cursor.clone()))
    }

    fn bytes(&self, range: &Value) -> std::ops::Range<usize> {
        let offset = |at: &Value| {
            let above: usize =
                self.text.split_inclusive('\n').take(at["line"].as_u64().unwrap() as usize).map(str::len).sum();
            let units: Vec<u16> =
                self.text[above..].encode_utf16().take(at["character"].as_u64().unwrap() as usize).collect();
            above + String::from_utf16(&units).unwrap().len()
        };
        offset(&range["start"])..offset(&range["end"])
    }

    fn edited(&self, edits: &Value) -> String {
        let mut text = self.text.clone();
        for edit in edits.as_array().unwrap().iter().rev() {
            text.replace_range(self.bytes(&edit["range"]), edit["newText"].as_str().unwrap());
        }
        text
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        self.server.wait().unwrap();
    }
}

fn typing(text: &str) -> Editor {
    Editor::open(&SPEC.replace("HERE", text))
}

#[test]
fn diagnostics_follow_the_text_and_come_with_fixes() {
    let mut editor = typing("{sc$0na.results}");
    assert_eq!(editor.diagnostics[0]["code"], "unknown-phase");
    assert_eq!(&editor.text[editor.bytes(&editor.diagnostics[0]["range"])], "scna");

    let range = json!({"start": editor.cursor, "end": editor.cursor});
    let actions = editor.ask("codeAction", json!({"range": range, "context": {"diagnostics": []}})).unwrap();
    let fixed = editor.edited(&actions[0]["edit"]["changes"][&editor.uri]);
    assert_eq!(fixed, SPEC.replace("HERE", "{scan.results}"));
    editor.notify(
        "didChange",
        json!({"textDocument": {"uri": editor.uri, "version": 2}, "contentChanges": [{"text": fixed}]}),
    );
    assert_eq!(editor.diagnostics, json!([]));

    assert_eq!(editor.call("shutdown", Value::Null), Ok(Value::Null));
    editor.send(Notification::new("exit".into(), Value::Null));
    assert!(editor.server.wait().unwrap().success());
}

#[test]
fn other_json_is_left_alone() {
    assert_eq!(Editor::open(r#"{"name": "a package"}"#).diagnostics, json!([]));
}

#[test]
fn completion_offers_what_exists_there_also_in_a_half_typed_file() {
    let cases = [
        ("{", "item scan args"),
        ("{args.", "topic"),
        ("{scan.re", "results failures"),
        ("{scan.results[].", "bugs"),
        ("{scan.results[].bugs[] | ", "where groupBy"),
        ("{scan.results[].bugs[] | where l", "id level"),
        ("{scan.results[].bugs[] | groupBy id | where ", "key items"),
        ("{scan.results[].bugs[] | where level == \\\"", "high low"),
        ("{scan.results[].bugs[] | where id == \\\"{\\\" | where ", "id level"),
        ("{scan.results} and ", ""),
        ("\", \"model\": \"", "balanced deep fast mine"),
        ("\", \"tools\": [\"re", "read grep find ls bash edit write"),
    ];
    for (typed, expected) in cases {
        let cut_off = format!("{}{typed}$0", SPEC.split("HERE").next().unwrap());
        for mut editor in [typing(&format!("{typed}$0")), Editor::open(&cut_off)] {
            let items = editor.ask("completion", json!({})).unwrap();
            let labels: Vec<&str> = items.as_array().unwrap().iter().map(|it| it["label"].as_str().unwrap()).collect();
            assert_eq!(labels.join(" "), expected, "{typed}");
        }
    }
}

#[test]
fn a_completed_value_gets_its_quotes() {
    for typed in ["$0}", "\\\"h$0}", "\\\"tr$0ès haut\\\"}"] {
        let mut editor = typing(&format!("{{scan.results[].bugs[] | where level == {typed}"));
        let items = editor.ask("completion", json!({})).unwrap();
        assert_has(&editor.edited(&json!([items[0]["textEdit"]])), "level == \\\"high\\\"}\"");
    }
}

#[test]
fn hover_shows_the_inferred_type() {
    let cases = [
        ("{scan.results[].bugs[] | groupBy le$0vel}", "level?: \"high\" | \"low\""),
        ("{scan.res$0ults[].bugs[]}", "{ id: string, level?: \"high\" | \"low\" }[]"),
        ("{it$0em}", "{ key: string, items: { id"),
    ];
    for (token, shown) in cases {
        assert_has(typing(token).ask("hover", json!({})).unwrap()["contents"]["value"].as_str().unwrap(), shown);
    }
}

#[test]
fn definitions() {
    let cases =
        [("{sc$0an.results}", 1, "scan"), ("{scan.results[].bu$0gs}", 1, "\"bugs\""), ("{args.to$0pic}", 0, "topic")];
    for (token, line, text) in cases {
        let mut editor = typing(token);
        let range = editor.ask("definition", json!({})).unwrap()["range"].clone();
        assert_eq!((&range["start"]["line"], &editor.text[editor.bytes(&range)]), (&json!(line), text), "{token}");
    }
}

#[test]
fn renaming_a_phase_leaves_other_words_alone() {
    let mut editor = typing("scan {sc$0an.failures}");
    let edit = editor.ask("rename", json!({"newName": "look"})).unwrap();
    let renamed = editor.text.replace("\"scan\"", "\"look\"").replace("{scan.", "{look.");
    assert_eq!(editor.edited(&edit["changes"][&editor.uri]), renamed);
    for name in ["fix", "args", "a b"] {
        assert_has(&editor.ask("rename", json!({"newName": name})).unwrap_err(), name);
    }
}

#[test]
fn renaming_reaches_tokens_that_a_missing_brace_has_displaced() {
    let marked = SPEC.replace("\"scan\"", "\"sc$0an\"").replace("HERE\"}}]", "\"}], \"return\": \"{scan.results}\"");
    let mut editor = Editor::open(&marked.replace("}}}}}},", "}}}}},"));
    let edit = editor.ask("rename", json!({"newName": "look"})).unwrap();
    assert_eq!(editor.edited(&edit["changes"][&editor.uri]), editor.text.replace("scan", "look"));
}
