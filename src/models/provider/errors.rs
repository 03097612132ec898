//! What a failed request means: whether to send it again, and when.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use regex::Regex;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::models::model::{ErrorKind, RequestError};
use crate::system::keys;
use crate::text::words::clip;

/// Words in an error's body, in lower case, that mean the account and not the request is at fault.
const ACCOUNT_MARKS: [&str; 12] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "enforced_spend_limit_reached",
    "credit balance is too low",
    "specified api usage limits",
    "billing_error",
    "api_key_invalid",
    "invalid_api_key",
    "authentication_error",
    "anthropic-workspace-id",
];

/// The same for a request that is too long, whatever its status.
const CONTEXT_MARKS: [&str; 22] = [
    "exceed context limit",
    "maximum prompt length",
    "reduce the length of the messages",
    "maximum model length",
    "longer than the model's context",
    "greater than the context length",
    "`max_new_tokens` must be <=",
    "max_prompt_tokens_exceeded",
    "context window exceeds limit",
    "range of input length",
    "context_length_exceeded",
    "exceed_context_size_error",
    "maximum context length",
    "prompt is too long",
    "input is too long",
    "exceeds the context length",
    "exceeds the context window",
    "exceeds the available context",
    "exceeds the maximum number of tokens",
    "fit in context length",
    "request too large",
    "request_too_large",
];

/// The same for a request that is refused for its content.
const FINAL_MARKS: [&str; 10] = [
    "flagged",
    "moderation",
    "contentpolicy",
    "content_policy",
    "content policy",
    "content_filter",
    "content filter",
    "content management policy",
    "data_inspection_failed",
    "guardrail",
];

/// The same for a call of the model's that the server couldn't parse.
const MALFORMED_MARKS: [&str; 4] =
    ["tool_use_failed", "output_parse_failed", "error parsing tool call", "failed to parse tool call"];

/// A response that isn't a success, or an error inside one.
#[derive(Debug, Default)]
pub struct Refusal {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

/// A part of a request that Ultra can do without.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extra {
    StrictSchema,
    Thinking,
    Flex,
    Images,
}

/// For another program's words on a failed request. With no status, it may have been the connection.
pub fn classify(program: &str, status: Option<u64>, message: String) -> RequestError {
    let status = status.and_then(|it| it.try_into().ok()).unwrap_or(500);
    let kind = Refusal { status, body: message.clone(), ..Refusal::default() }.classify(program).kind;
    RequestError::new(kind, format!("{program} says: {message}"))
}

impl Refusal {
    pub fn in_stream(body: String) -> Self {
        Self { status: 200, body, ..Self::default() }
    }

    pub fn blames(&self, extra: Extra) -> bool {
        let body = self.body.to_lowercase();
        let has = |marks: &[&str]| marks.iter().any(|mark| body.contains(mark));
        let is_invalid = matches!(self.status, 400 | 422) && !has(&CONTEXT_MARKS);
        match extra {
            Extra::StrictSchema => is_invalid && has(&["schema", "strict", "grammar", "validated"]),
            Extra::Thinking => {
                is_invalid
                    && has(&["think", "reasoning", "effort", "encrypted content"])
                    && has(&["support", "unknown", "unrecognized"])
            }
            Extra::Flex => is_invalid && has(&["service_tier", "servicetier"]),
            // llama.cpp answers 500, and OpenRouter 404.
            Extra::Images => (is_invalid || matches!(self.status, 404 | 500)) && has(&["image", "multimodal", "mime"]),
        }
    }

    pub fn classify(&self, server: &str) -> RequestError {
        let json: Value = serde_json::from_str(&self.body).unwrap_or_default();
        let detail = [&json["error"], &json["response"]["error"], &json[0]["error"], &json];
        let detail = detail.into_iter().find(|detail| !detail.is_null()).unwrap_or(&Value::Null);
        let status = Some(self.status).filter(|status| !(200..300).contains(status)).or_else(|| status_in_body(detail));

        let body = self.body.to_lowercase();
        let has = |marks: &[&str]| marks.iter().any(|mark| body.contains(mark));
        let wait = wait_in_headers(&self.headers).or_else(|| wait_in_body(detail));
        let kind = match status {
            _ if has(&MALFORMED_MARKS) => ErrorKind::Malformed,
            _ if status == Some(413) || has(&CONTEXT_MARKS) || exceeds_whole_limit(&body) => ErrorKind::ContextFull,
            _ if has(&FINAL_MARKS) && status != Some(429) => ErrorKind::Final,
            // OpenRouter sets money aside for each request on its way.
            Some(402) if has(&["in_flight_budget"]) => ErrorKind::RateLimit(wait),
            _ if has(&ACCOUNT_MARKS) => ErrorKind::Account,
            Some(401..=403) => ErrorKind::Account,
            // Gemini names the quota that ran out.
            Some(429) if has(&["perday"]) => ErrorKind::Account,
            Some(429) => ErrorKind::RateLimit(wait),
            Some(502..=504 | 520..) => ErrorKind::Unavailable(wait),
            Some(408 | 500..) | None => ErrorKind::Transient(wait),
            Some(_) => ErrorKind::Final,
        };
        let said = detail["message"].as_str().or(detail.as_str()).unwrap_or(&self.body);
        // OpenRouter's own message says only that its provider failed.
        let upstream = match &detail["metadata"]["raw"] {
            Value::Null => String::new(),
            raw => format!(": {}", raw.as_str().map_or_else(|| raw.to_string(), str::to_owned)),
        };
        let hint = match status {
            Some(404) => " (check the model's name, and the endpoint's path, such as `/v1`)",
            _ if has(&["anthropic-workspace-id"]) => " (set ANTHROPIC_WORKSPACE_ID)",
            _ => "",
        };
        let status = status.map_or_else(|| "an error".to_owned(), |status| status.to_string());
        let message = format!("{server} answered {status}: {}", brief(format!("{said}{upstream}")));
        RequestError::new(kind, message.trim_end_matches([':', ' ']).to_owned() + hint)
    }
}

/// As in "Limit 20000, Requested 64000". No wait makes room for that.
fn exceeds_whole_limit(body: &str) -> bool {
    static FIGURES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"limit:? (\d+).{0,40}?requested:? ~?(\d+)").expect("it is valid"));
    let figures = FIGURES.captures(body).map(|found| found.extract().1.map(|it: &str| it.parse().unwrap_or(u64::MAX)));
    figures.is_some_and(|[limit, requested]| limit > 0 && requested > limit)
}

/// An error inside a 200 stream has its status, if any, in its body.
fn status_in_body(detail: &Value) -> Option<u16> {
    let number = detail["code"].as_u64().or_else(|| detail["code"].as_str()?.parse().ok());
    let named = [&detail["code"], &detail["type"]].into_iter().find_map(|name| match name.as_str()? {
        "rate_limit_error" | "rate_limit_exceeded" => Some(429),
        "permission_error" => Some(403),
        "overloaded_error" | "server_is_overloaded" => Some(529),
        "invalid_request_error" | "invalid_prompt" | "not_found_error" | "request_too_large" => Some(400),
        _ => None,
    });
    number.and_then(|code| u16::try_from(code).ok()).filter(|code| (400..600).contains(code)).or(named)
}

fn wait_in_headers(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let until = |date: SystemTime| date.duration_since(SystemTime::now()).unwrap_or_default();
    (header("retry-after-ms").and_then(seconds).map(|wait| wait / 1000))
        .or_else(|| seconds(header("retry-after")?))
        .or_else(|| httpdate::parse_http_date(header("retry-after")?).ok().map(until))
}

/// Gemini's `RetryInfo`, such as `"retryDelay": "12.5s"`.
fn wait_in_body(detail: &Value) -> Option<Duration> {
    detail["details"].as_array()?.iter().find_map(|info| seconds(info["retryDelay"].as_str()?.strip_suffix('s')?))
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}

/// Keys are hidden first, so that none is cut in half and then missed.
fn brief(text: String) -> String {
    clip(&keys::redact_error(text).split_whitespace().collect::<Vec<_>>().join(" "), 500).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(status: u16, body: &str, headers: &[(&'static str, &str)]) -> ErrorKind {
        let headers = headers.iter().map(|(name, it)| (name.parse().unwrap(), it.parse().unwrap())).collect();
        Refusal { status, headers, body: body.to_owned() }.classify("server").kind
    }

    #[test]
    fn an_empty_account_is_told_from_a_rate_limit() {
        let per_day = r#"{"error": {"details": [{"violations": [{"quotaId": "RequestsPerDayPerModel"}]}]}}"#;
        assert_eq!(kind(429, r#"{"error": {"code": "insufficient_quota"}}"#, &[]), ErrorKind::Account);
        assert_eq!(kind(429, per_day, &[]), ErrorKind::Account);
        assert_eq!(kind(400, r#"{"error": {"details": [{"reason": "API_KEY_INVALID"}]}}"#, &[]), ErrorKind::Account);
        assert_eq!(kind(400, r#"{"error": {"message": "Your credit balance is too low"}}"#, &[]), ErrorKind::Account);
        assert_eq!(kind(402, "", &[]), ErrorKind::Account);
        assert_eq!(kind(429, r#"{"error": {"code": "project_spend_limit_exceeded"}}"#, &[]), ErrorKind::Account);
        assert_eq!(kind(402, r#"{"limit_source": "openrouter_in_flight_budget"}"#, &[]), ErrorKind::RateLimit(None));
        assert_eq!(kind(429, "Rate limit reached in project moderation", &[]), ErrorKind::RateLimit(None));
        assert_eq!(kind(429, "slow down", &[]), ErrorKind::RateLimit(None));
    }

    #[test]
    fn neither_moderation_nor_overflow_is_sent_again() {
        assert_eq!(kind(403, r#"{"error": {"metadata": {"flagged_input": "x"}}}"#, &[]), ErrorKind::Final);
        assert_eq!(kind(500, r#"{"error": {"type": "exceed_context_size_error"}}"#, &[]), ErrorKind::ContextFull);
        assert_eq!(kind(413, "", &[]), ErrorKind::ContextFull);
        assert_eq!(kind(429, "TPM: Limit 200, Requested 640.", &[]), ErrorKind::ContextFull);
        assert_eq!(kind(429, "TPM: Limit 200, Used 190, Requested 64.", &[]), ErrorKind::RateLimit(None));
    }

    #[test]
    fn an_error_inside_a_200_is_classed_by_its_body() {
        assert_eq!(kind(200, r#"{"error": {"type": "overloaded_error"}}"#, &[]), ErrorKind::Unavailable(None));
        assert_eq!(kind(200, r#"{"error": "The prompt does not fit in context length"}"#, &[]), ErrorKind::ContextFull);
        assert_eq!(kind(200, r#"{"error": {"type": "rate_limit_error"}}"#, &[]), ErrorKind::RateLimit(None));
        assert_eq!(kind(200, r#"{"error": {"code": 401}}"#, &[]), ErrorKind::Account);
        assert_eq!(kind(200, r#"{"error": {"code": 400}}"#, &[]), ErrorKind::Final);
    }

    #[test]
    fn every_way_to_ask_for_a_wait_is_read() {
        let wait = |millis| ErrorKind::RateLimit(Some(Duration::from_millis(millis)));
        assert_eq!(kind(429, "", &[("retry-after", "2")]), wait(2000));
        assert_eq!(kind(429, "", &[("retry-after", "2"), ("retry-after-ms", "1500")]), wait(1500));
        assert_eq!(kind(429, "", &[("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT")]), wait(0));
        assert_eq!(kind(429, r#"{"error": {"details": [{"retryDelay": "12.5s"}]}}"#, &[]), wait(12_500));
        assert_eq!(kind(429, "", &[("retry-after", "-1")]), ErrorKind::RateLimit(None));
    }
}
