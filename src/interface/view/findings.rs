//! Records with a file, a line and a title, where code hosts show them: as SARIF, or as GitHub's annotations.

use std::path::Path;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::diagnostics::sarif;
use super::terminal::one_line;
use crate::engine::Status;

pub struct Finding {
    file: Option<String>,
    line: Option<u64>,
    /// As SARIF names it.
    level: &'static str,
    title: String,
    /// The title if there is nothing else.
    message: String,
}

/// A step that was dropped has left a null, which is no finding. Code hosts want paths from the `root` of the repository.
pub fn read(records: &[Value], root: &Path) -> Result<Vec<Finding>> {
    records
        .iter()
        .enumerate()
        .filter(|(_, record)| !record.is_null())
        .map(|(index, record)| Finding::of(index, record, root))
        .collect()
}

impl Finding {
    fn of(index: usize, record: &Value, root: &Path) -> Result<Self> {
        let text = |key: &str| record[key].as_str().map(str::trim).filter(|text| !text.is_empty());
        let Some(title) = text("title").or(text("message")) else {
            bail!(
                "element {index} of the selection has no `title` or `message`; select records such as '{{review.results[].findings[]}}'"
            );
        };
        let level = match text("severity").unwrap_or_default().to_lowercase().as_str() {
            "critical" | "blocker" | "fatal" | "high" | "major" | "error" => "error",
            "low" | "minor" | "nit" | "info" | "note" | "notice" => "note",
            _ => "warning",
        };
        Ok(Self {
            file: text("file")
                .map(|file| Path::new(file.trim_start_matches("./")))
                .map(|file| file.strip_prefix(root).unwrap_or(file).display().to_string()),
            line: record["line"].as_u64().or_else(|| text("line")?.parse().ok()).filter(|&line| line > 0),
            title: title.to_owned(),
            message: text("message").unwrap_or(title).to_owned(),
            level,
        })
    }
}

/// A run that isn't `finished` mustn't look like a clean scan.
pub fn as_sarif(findings: &[Finding], workflow: &str, status: Status) -> Value {
    let result = |Finding { file, line, level, title, message }: &Finding| {
        let text = if title == message { title.clone() } else { format!("{title}\n\n{message}") };
        let mut result = json!({"ruleId": workflow, "level": level, "message": sarif::message(&text)});
        if let Some(file) = file {
            let place = json!({"artifactLocation": sarif::artifact(file), "region": {"startLine": line.unwrap_or(1)}});
            result["locations"] = json!([{"physicalLocation": place}]);
        }
        result
    };
    let mut log = sarif::log(vec![json!({"id": workflow})], findings.iter().map(result).collect());
    log["runs"][0]["invocations"] = json!([{"executionSuccessful": status == Status::Finished}]);
    log
}

/// Each is one line, whatever its text holds.
pub fn as_annotations(findings: &[Finding]) -> String {
    let data = |text: &str| one_line(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A"));
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let annotation = |Finding { file, line, level, title, message }: &Finding| {
        let line = line.filter(|_| file.is_some()).map(|line| line.to_string());
        let properties = [
            ("file", file.as_ref()),
            ("line", line.as_ref()),
            ("title", Some(title).filter(|title| *title != message)),
        ];
        let properties: Vec<_> =
            properties.into_iter().filter_map(|(name, value)| Some(format!("{name}={}", property(value?)))).collect();
        format!("::{} {}::{}\n", if *level == "note" { "notice" } else { level }, properties.join(","), data(message))
    };
    findings.iter().map(annotation).collect()
}
