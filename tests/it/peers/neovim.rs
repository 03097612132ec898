//! The editor server in a real client, set up as docs/editors.md says.

use crate::docs::blocks;
use crate::lsp::SPEC;
use crate::support::*;

#[test]
#[ignore = "needs Neovim; see tests/peers/run"]
fn a_slip_is_marked_and_fixed_and_a_phase_renamed() {
    let test = Test::new()
        .with_ultra_on_path()
        .file("init.lua", &blocks(&repository("docs/editors.md"), "lua")[0])
        .file("a.json", SPEC.replace("HERE", "{scna.results}"));
    let mut editor = test.program("nvim");
    editor.args(["--headless", "-u", "init.lua", "a.json", "-l"]).arg(repository("tests/peers/neovim.lua"));
    let seen = (Ran::from(editor.spawn().unwrap()).status(0))
        .at("/marked", json!("scna"))
        .at("/offers", json!(["id", "level"]))
        .at("/defined", json!(1))
        .json();
    assert_has(seen["hover"].as_str().unwrap(), "key: string");
    assert_eq!(test.read("a.json").trim(), SPEC.replace("HERE", "{scan.results}").replace("scan", "look"));
}
