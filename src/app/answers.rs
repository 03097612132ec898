//! Answers the host, which leaves all reading of BPMN, DMN and FEEL to Ultra: one JSON line in, and one out.

use std::collections::HashMap;
use std::io::{BufRead, Write};

use anyhow::{Result, anyhow, bail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

use super::bpmn::{self, TimerKind};
use super::dmn::Table;
use super::feel::{self, Context, Environment, Value};
use super::{decide, xml};
use crate::text::words::ticked;
use crate::text::{Report, Source};

/// One about a file has its text, since an instance keeps the files that it started with.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Question {
    Expression { text: String, inputs: Context },
    Timer { kind: TimerKind, text: String, inputs: Context },
    Decision { dmn: String, id: String, inputs: Context },
    Diagrams(String),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Answer {
    Value(Box<RawValue>),
    Error(String),
}

pub fn serve(questions: impl BufRead, mut out: impl Write) -> Result<()> {
    let mut tables: HashMap<(String, String), Table> = HashMap::new();
    for line in questions.lines() {
        let answer =
            answer(&line?, &mut tables).map_or_else(|error| Answer::Error(format!("{error:#}")), Answer::Value);
        writeln!(out, "{}", serde_json::to_string(&answer)?)?;
        out.flush()?;
    }
    Ok(())
}

fn answer(line: &str, tables: &mut HashMap<(String, String), Table>) -> Result<Box<RawValue>> {
    let now = Timestamp::now();
    let evaluate =
        |text: &str, inputs: &Context| anyhow::Ok(feel::expression(text)?.evaluate(&Environment::new(inputs, now))?);
    Ok(match serde_json::from_str(line)? {
        Question::Expression { text, inputs } => to_raw_value(&evaluate(&text, &inputs)?)?,
        Question::Timer { kind, text, inputs } => {
            let text = match text.starts_with('=').then(|| evaluate(&text, &inputs)).transpose()? {
                None => text,
                Some(Value::String(given)) => given,
                Some(Value::Temporal(given)) => given.to_string(),
                Some(other) => bail!("the timer {} gives {other}", ticked(&text)),
            };
            to_raw_value(&bpmn::next_tick(kind, &text, now)?)?
        }
        Question::Decision { dmn, id, inputs } => {
            let key = (dmn, id);
            if !tables.contains_key(&key) {
                let mut report = Report::default();
                let read = decide::table(&Source::new("the DMN file", &key.0), &key.1, &mut report)?;
                tables.insert(key.clone(), read.ok_or_else(|| first_error(report))?);
            }
            to_raw_value(&tables[&key].evaluate(&inputs, now, true)?)?
        }
        Question::Diagrams(text) => {
            let (source, mut report) = (Source::new("the BPMN file", text), Report::default());
            let Some(document) = xml::parse(&source, "BPMN", &mut report) else { return Err(first_error(report)) };
            // Its mistakes were reported when it was new. What is one only to a later version mustn't stop its instances.
            let diagrams = bpmn::read(&document, &mut report).into_iter();
            let drawn =
                diagrams.map(|(diagram, _)| json!({"planes": bpmn::planes(&document, &diagram), "process": diagram}));
            to_raw_value(&drawn.collect::<Vec<_>>())?
        }
    })
}

fn first_error(report: Report) -> anyhow::Error {
    anyhow!(report.into_sorted().iter().find(|it| it.is_error()).map(|it| it.in_one_line()).unwrap_or_default())
}
