//! The real Pi, as a back end and as a front end. tests/peers/run also runs the built-in agent's tests on it.

mod backend;
mod builders;
mod parent;

use crate::support::*;

const PI: &str = "../.pi/agent";

/// Gives Pi a provider `mock`, which is the scripted server, and makes its first model the default.
fn with_mock_provider(test: Test) -> Test {
    let model = |id: &str| json!({"id": id, "reasoning": true, "cost": {"input": 1, "output": 2, "cacheRead": 0, "cacheWrite": 0}});
    let provider = json!({"baseUrl": test.server.url, "api": "openai-completions", "apiKey": "none",
                          "models": [model("one"), model("two")], "compat": {"supportsDeveloperRole": false}});
    test.file(&format!("{PI}/models.json"), json!({"providers": {"mock": provider}}).to_string())
        .file(&format!("{PI}/settings.json"), json!({"defaultProvider": "mock", "defaultModel": "one"}).to_string())
}

/// An extension whose body has `pi`, and `tool(NAME, ANSWER, MORE_FIELDS)`.
fn extension(body: &str) -> String {
    format!(
        "import {{ appendFileSync }} from 'node:fs';
         export default function (pi) {{
           const tool = (name, answer, more) => pi.registerTool({{name, label: name, description: name,
             parameters: {{type: 'object', properties: {{}}}}, ...more,
             execute: async () => ({{content: [{{type: 'text', text: String(answer())}}]}})}});
           {body}
         }}"
    )
}

/// Its tool `shout` is off without `--loud`, and answers with the value of `--word`.
fn with_flagged_extension(test: Test) -> Test {
    let body = "pi.registerFlag('loud', {type: 'boolean', description: 'Turns shout on'});
        pi.registerFlag('word', {type: 'string'});
        pi.registerFlag('lit', {type: 'boolean', default: true});
        tool('shout', () => pi.getFlag('word'), {defaultActive: false});
        pi.on('session_start', () => { if (pi.getFlag('loud')) pi.setActiveTools([...pi.getActiveTools(), 'shout']); });";
    test.file(&format!("{PI}/extensions/shouter.ts"), extension(body))
}

fn offered_tools(test: &Test, agent: &str) -> Vec<String> {
    let tools = test.requests(agent)[0].body["tools"].as_array().unwrap().clone();
    let mut names: Vec<String> = tools.iter().map(|tool| tool["function"]["name"].as_str().unwrap().into()).collect();
    names.sort();
    names
}

fn done() -> Reply {
    Reply::submit(json!({}))
}
