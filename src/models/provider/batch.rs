//! The batch APIs of Anthropic and OpenAI. Neither has a way to make a create safe to send twice.

use std::collections::HashMap;

use futures::TryStreamExt;
use reqwest::RequestBuilder;
use reqwest::multipart::{Form, Part};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::dialect::Dialect;
use super::errors::Refusal;
use super::http::Failure;
use super::remote::Remote;
use super::stream;
use super::wire::{self, Request};
use crate::models::model::{ErrorKind, History, Reply, RequestError};
use crate::plan::{Effect, Phase, Route};
use crate::project::RunOptions;

pub const PROVIDERS: [&str; 2] = ["anthropic", "openai"];

/// Whether a phase's requests on this route go in batches.
pub fn takes(options: &RunOptions, phase: &Phase, route: &Route) -> bool {
    options.is_batch() && phase.effect == Effect::Pure && PROVIDERS.contains(&route.provider())
}
/// The lower of each limit of the two, less some room.
pub const MAX_ROWS: usize = 50_000;
pub const MAX_BYTES: usize = 190_000_000;
const MAX_RESULT_BYTES: usize = 4 << 30;

/// A batch as its provider shows it.
#[derive(Clone, Debug)]
pub struct Status {
    pub id: String,
    /// In seconds since 1970.
    pub created: i64,
    /// What `create` was given. Anthropic keeps none.
    pub label: Option<String>,
    pub rows: usize,
    pub finished_rows: usize,
    pub has_ended: bool,
    /// Why it was turned down as a whole.
    pub error: Option<RequestError>,
    /// Where its results are.
    paths: Vec<String>,
}

/// One line of a batch's results.
#[derive(Debug)]
pub struct Row(String);

impl Remote {
    /// One line for `create`. An id has at most 64 letters, digits and dashes.
    pub fn batch_line(&self, id: &str, history: &History) -> String {
        let body = wire::body(&Request { is_batched: true, is_flex: false, ..self.request(history, &self.extras()) });
        match self.dialect {
            Dialect::Anthropic => format!(r#"{{"custom_id":"{id}","params":{body}}}"#),
            _ => format!(r#"{{"custom_id":"{id}","method":"POST","url":"/v1/responses","body":{body}}}"#),
        }
    }

    /// Does all that buys nothing, and gives the request for `create_batch`.
    pub async fn prepare_batch(&self, label: &str, lines: Vec<String>) -> Result<RequestBuilder, RequestError> {
        let endpoint = &self.endpoint;
        let joined = |start: &str, separator: char, end: &str| {
            let mut text = lines
                .into_iter()
                .fold(start.to_owned(), |text, line| text + &line + separator.encode_utf8(&mut [0; 4]));
            text.pop();
            text + end
        };
        if self.dialect == Dialect::Anthropic {
            return Ok(endpoint.post_json(endpoint.url(self.batches(), &[]), joined(r#"{"requests":["#, ',', "]}")));
        }
        let file = Part::bytes(joined("", '\n', "\n").into_bytes()).file_name(format!("ultra-{label}.jsonl"));
        let upload = endpoint
            .post(endpoint.url("files", &[]))
            .multipart(Form::new().text("purpose", "batch").part("file", file));
        let file = endpoint.json(upload).await?;
        let body = json!({"input_file_id": file["id"], "endpoint": "/v1/responses", "completion_window": "24h", "metadata": {"ultra": label}});
        Ok(endpoint.post_json(endpoint.url(self.batches(), &[]), body.to_string()))
    }

    pub async fn create_batch(&self, prepared: RequestBuilder) -> Result<Status, RequestError> {
        self.status_in(&self.endpoint.json(prepared).await?)
    }

    pub async fn batch_status(&self, id: &str) -> Result<Status, RequestError> {
        self.status_in(&self.endpoint.json(self.endpoint.get(&format!("{}/{id}", self.batches()), &[])).await?)
    }

    /// The rows that have finished stay.
    pub async fn cancel_batch(&self, id: &str) -> Result<(), RequestError> {
        let url = self.endpoint.url(&format!("{}/{id}/cancel", self.batches()), &[]);
        self.endpoint.json(self.endpoint.post_json(url, "")).await.map(drop)
    }

    /// The account's batches, back to a time in seconds since 1970.
    pub async fn batches_since(&self, time: i64) -> Result<Vec<Status>, RequestError> {
        let cursor = if self.dialect == Dialect::Anthropic { "after_id" } else { "after" };
        let mut all: Vec<Status> = Vec::new();
        loop {
            let query: Vec<_> =
                [("limit", "100")].into_iter().chain(all.last().map(|last| (cursor, &*last.id))).collect();
            let page = self.endpoint.json(self.endpoint.get(self.batches(), &query)).await?;
            let listed = page["data"]
                .as_array()
                .ok_or_else(|| self.endpoint.error(ErrorKind::Transient(None), "listed no batches"))?;
            all.extend(listed.iter().map(|batch| self.status_in(batch)).collect::<Result<Vec<_>, _>>()?);
            // The newest come first.
            if page["has_more"] != true || listed.is_empty() || all.last().is_some_and(|last| last.created < time) {
                all.retain(|batch| batch.created >= time);
                return Ok(all);
            }
        }
    }

    /// By their ids, for a batch that has ended.
    pub async fn batch_rows(&self, batch: &Status) -> Result<HashMap<String, Row>, RequestError> {
        #[derive(Deserialize)]
        struct Head {
            custom_id: String,
        }
        let (endpoint, mut rows) = (&self.endpoint, HashMap::new());
        for path in &batch.paths {
            let response =
                endpoint.send(endpoint.get(path, &[])).await.map_err(|failure| endpoint.classify(failure))?;
            let mut lines = stream::lines(endpoint, response, MAX_RESULT_BYTES);
            while let Some(line) = lines.try_next().await? {
                if !line.trim().is_empty() {
                    let Head { custom_id } =
                        serde_json::from_str(&line).map_err(|error| endpoint.unreadable(&error))?;
                    rows.insert(custom_id, Row(line));
                }
            }
        }
        if rows.len() < batch.finished_rows {
            return Err(endpoint.error(ErrorKind::Transient(None), "sent only a part of a batch's results"));
        }
        Ok(rows)
    }

    /// `history` is what the row was made from. Without a row, it never ran.
    pub fn read_row(&self, row: Option<Row>, history: &History) -> Result<Reply, RequestError> {
        let unsent = || self.endpoint.error(ErrorKind::Transient(None), "ended a batch before this request ran");
        let Row(line) = row.ok_or_else(unsent)?;
        let field = |pointer: &str| {
            pointer.split('/').try_fold(line.as_str(), |json, key| {
                Some(serde_json::from_str::<HashMap<&str, &RawValue>>(json).ok()?.get(key)?.get())
            })
        };
        let status = field("response/status_code").and_then(|status| status.parse().ok());
        let (event, key, body) = match (field("result/message"), field("result/error"), field("response/body"), status)
        {
            (Some(message), ..) => ("message_start", "message", message),
            (.., Some(response), Some(200)) => ("response.completed", "response", response),
            (_, Some(error), ..) => {
                return Err(self.row_error(
                    if error.contains("invalid_request_error") { 400 } else { 200 },
                    error,
                    history,
                ));
            }
            (.., Some(error), Some(status)) => return Err(self.row_error(status, error, history)),
            _ => return Err(unsent()),
        };
        let body = stream::parse(&self.endpoint, body).map_err(|failure| self.endpoint.classify(failure))?;
        let mut decoder = wire::decoder(self.dialect);
        decoder.read(Value::from_iter([("type", event.into()), (key, body)]), &mut |_, _| {});
        let mut reply = self.tidy(stream::finish(&self.endpoint, decoder)?, &self.extras());
        reply.billing.is_half_price = true;
        Ok(reply)
    }

    fn row_error(&self, status: u16, body: &str, history: &History) -> RequestError {
        let refusal = Refusal { status, body: body.to_owned(), ..Refusal::default() };
        // Another row of the same batch may have had the blamed part taken out already.
        let is_mended = self.gives_way(&refusal, history, &mut self.first_extras.clone());
        let error = self.endpoint.classify(Failure::Refused(Box::new(refusal)));
        if is_mended { RequestError { kind: ErrorKind::Transient(None), ..error } } else { error }
    }

    fn batches(&self) -> &'static str {
        if self.dialect == Dialect::Anthropic { "v1/messages/batches" } else { "batches" }
    }

    fn status_in(&self, batch: &Value) -> Result<Status, RequestError> {
        let id = batch["id"]
            .as_str()
            .ok_or_else(|| self.endpoint.error(ErrorKind::Transient(None), "sent a batch with no id"))?
            .to_owned();
        let sum = |keys: &[&str]| {
            keys.iter().filter_map(|key| batch["request_counts"][*key].as_u64()).fold(0, u64::saturating_add) as usize
        };
        if self.dialect == Dialect::Anthropic {
            let finished_rows = sum(&["succeeded", "errored", "canceled", "expired"]);
            return Ok(Status {
                created: batch["created_at"]
                    .as_str()
                    .and_then(|it| it.parse().ok())
                    .map_or(i64::MAX, jiff::Timestamp::as_second),
                label: None,
                rows: finished_rows.saturating_add(sum(&["processing"])),
                finished_rows,
                has_ended: batch["processing_status"] == "ended",
                error: None,
                paths: vec![format!("{}/{id}/results", self.batches())],
                id,
            });
        }
        let (state, error) = (batch["status"].as_str().unwrap_or_default(), &batch["errors"]["data"][0]);
        let kind = if error["code"] == "token_limit_exceeded" { ErrorKind::RateLimit(None) } else { ErrorKind::Final };
        let files = ["output_file_id", "error_file_id"].into_iter().filter_map(|key| batch[key].as_str());
        Ok(Status {
            created: batch["created_at"].as_i64().unwrap_or(i64::MAX),
            label: Some(batch["metadata"]["ultra"].as_str().unwrap_or_default().to_owned()),
            rows: sum(&["total"]),
            finished_rows: sum(&["completed"]),
            has_ended: ["completed", "failed", "expired", "cancelled"].contains(&state),
            error: (state == "failed").then(|| {
                self.endpoint.error(
                    kind,
                    &format!("refused the batch: {}", error["message"].as_str().unwrap_or("it gave no reason")),
                )
            }),
            paths: files.map(|file| format!("files/{file}/content")).collect(),
            id,
        })
    }
}
