//! Compiles a workflow, prints its phases, and runs it on a back end that needs no model.

use serde_json::{Value, json};
use ultra::{Backend, Failure, Run, Step};

const SPEC: &str = r#"{
  "phases": [
    {"id": "sort", "kind": "fanout", "over": "{args.tickets}", "step": {
      "prompt": "Does this report a bug? {item}",
      "schema": {"properties": {"bug": {"type": "boolean"}}, "required": ["bug"]}}}
  ],
  "return": "{sort.results[].bug}"
}"#;

struct Keywords;

impl Backend for Keywords {
    async fn run(&self, step: Step<'_>) -> Result<Value, Failure> {
        Ok(json!({"bug": step.prompt().contains("crash")}))
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let plan = ultra::compile("tickets", SPEC).map_err(|diagnostics| diagnostics[0].to_string())?;
    for phase in plan.phases() {
        println!("{}: {}", phase.id(), if phase.is_fanout() { "a step for each item" } else { "one step" });
    }

    let runs = tempfile::tempdir()?;
    let run = Run::create(&runs, &plan, &json!({"tickets": ["The app crashes.", "Thank you!"]}))?;
    let aggregate = run.drive(Keywords).await?;
    println!("{}: {}", aggregate["executionStatus"], aggregate["return"]);
    assert_eq!(aggregate["return"], json!([true, false]));
    Ok(())
}
