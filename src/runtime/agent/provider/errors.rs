//! What a failed request means: whether to send it again, and when.

use std::error::Error;
use std::time::{Duration, SystemTime};

use rig_core::http_client::{Error as HttpError, HeaderMap};
use rig_core::{ProviderError, ProviderResponseError};
use rig_reqwest::reqwest;
use serde_json::Value;

use crate::runtime::agent::model::{ErrorKind, RequestError};
use crate::runtime::keys;
use crate::text::words::clip;

/// Words in an error's body, in lower case, that mean the account and not the request is at fault.
const ACCOUNT_MARKS: [&str; 8] = [
    "insufficient_quota",
    "enforced_spend_limit_reached",
    "credit balance is too low",
    "specified api usage limits",
    "billing_error",
    "api_key_invalid",
    "invalid_api_key",
    "authentication_error",
];

/// The same for a request that can never succeed, whatever its status.
const FINAL_MARKS: [&str; 6] = [
    "context_length_exceeded",
    "exceed_context_size_error",
    "maximum context length",
    "prompt is too long",
    "exceeds the context length",
    "flagged_input",
];

pub(super) fn classify(error: &ProviderError, server: &str) -> RequestError {
    let transient = |message: String| RequestError::new(ErrorKind::Transient(None), message);
    if let Some(response) = error.provider_response() {
        return of_response(response, server);
    }
    match error {
        ProviderError::Truncated => transient(format!("{server} cut its reply off")),
        ProviderError::Http(cause) => match &**cause {
            HttpError::Instance(cause) => transient(of_connection(&**cause, server)),
            HttpError::InvalidContentType(kind) => {
                let message = format!("{server} answered with {kind:?} and no event stream; check the endpoint's URL");
                RequestError::new(ErrorKind::Final, message)
            }
            cause => transient(format!("{server} failed: {cause}")),
        },
        ProviderError::Request(_) | ProviderError::Url(_) | ProviderError::UnsupportedOption(_) => {
            RequestError::new(ErrorKind::Final, format!("the request can't be written: {error}"))
        }
        _ => transient(format!("{server} sent a reply that can't be read: {}", brief(error.to_string()))),
    }
}

/// Whether the provider turned the request down for its strict schema.
pub fn blames_schema(response: &ProviderResponseError) -> bool {
    let body = response.body.to_lowercase();
    response.status.is_some_and(|status| matches!(status.as_u16(), 400 | 422))
        && ["schema", "strict", "grammar", "validated"].iter().any(|mark| body.contains(mark))
}

pub fn of_response(response: &ProviderResponseError, server: &str) -> RequestError {
    let json: Value = serde_json::from_str(&response.body).unwrap_or_default();
    let detail = [&json["error"], &json["response"]["error"], &json[0]["error"], &json];
    let detail = detail.into_iter().find(|detail| !detail.is_null()).unwrap_or(&Value::Null);
    let sent_status = response.status.filter(|status| !status.is_success()).map(|status| status.as_u16());
    let status = sent_status.or_else(|| status_in_body(detail));

    let body = response.body.to_lowercase();
    let has = |marks: &[&str]| marks.iter().any(|mark| body.contains(mark));
    let wait = response.headers.as_ref().and_then(wait_in_headers).or_else(|| wait_in_body(detail));
    let kind = match status {
        _ if response.refusal || has(&FINAL_MARKS) => ErrorKind::Final,
        _ if has(&ACCOUNT_MARKS) => ErrorKind::Account,
        Some(401..=403) => ErrorKind::Account,
        // Gemini names the quota that ran out.
        Some(429) if body.contains("perday") => ErrorKind::Account,
        Some(429) => ErrorKind::RateLimit(wait),
        Some(408 | 500..) | None => ErrorKind::Transient(wait),
        Some(_) => ErrorKind::Final,
    };
    let said = detail["message"].as_str().or(detail.as_str()).unwrap_or(&response.body);
    let hint =
        if status == Some(404) { " (check the model's name, and the endpoint's path, such as `/v1`)" } else { "" };
    let status = status.map_or_else(|| "an error".to_owned(), |status| status.to_string());
    let message = format!("{server} answered {status}: {}", brief(said.to_owned()));
    RequestError::new(kind, message.trim_end_matches([':', ' ']).to_owned() + hint)
}

/// An error inside a 200 stream has its status, if any, in its body.
fn status_in_body(detail: &Value) -> Option<u16> {
    let number = detail["code"].as_u64().or_else(|| detail["code"].as_str()?.parse().ok());
    let named = [&detail["code"], &detail["type"]].into_iter().find_map(|name| match name.as_str()? {
        "rate_limit_error" | "rate_limit_exceeded" => Some(429),
        "permission_error" => Some(403),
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

/// reqwest's own message has the URL, and Gemini's URL has the key. The innermost cause says more anyway.
fn of_connection(error: &(dyn Error + 'static), server: &str) -> String {
    let causes = || std::iter::successors(Some(error), |&error| error.source());
    let root = causes().last().unwrap_or(error);
    match causes().find_map(|cause| cause.downcast_ref::<reqwest::Error>()) {
        Some(error) if error.is_connect() => format!("can't connect to {server}: {root}"),
        Some(error) if error.is_timeout() => format!("{server} was silent for longer than `idleSeconds`"),
        _ => format!("the connection to {server} broke: {root}"),
    }
}

/// Keys are hidden first, so that none is cut in half and then missed.
fn brief(text: String) -> String {
    clip(&keys::redact(text).split_whitespace().collect::<Vec<_>>().join(" "), 500).into_owned()
}

#[cfg(test)]
mod tests {
    use rig_core::http_client::StatusCode;

    use super::*;

    fn kind(status: u16, body: &str, headers: &[(&'static str, &str)]) -> ErrorKind {
        let mut response = ProviderResponseError::new(StatusCode::from_u16(status).unwrap(), body);
        response.headers =
            Some(headers.iter().map(|(name, it)| (name.parse().unwrap(), it.parse().unwrap())).collect());
        of_response(&response, "server").kind
    }

    #[test]
    fn an_empty_account_is_told_from_a_rate_limit() {
        let per_day = r#"{"error": {"details": [{"violations": [{"quotaId": "RequestsPerDayPerModel"}]}]}}"#;
        assert_eq!(kind(429, r#"{"error": {"code": "insufficient_quota"}}"#, &[]), ErrorKind::Account);
        assert_eq!(kind(429, per_day, &[]), ErrorKind::Account);
        assert_eq!(kind(400, r#"{"error": {"details": [{"reason": "API_KEY_INVALID"}]}}"#, &[]), ErrorKind::Account);
        assert_eq!(kind(400, r#"{"error": {"message": "Your credit balance is too low"}}"#, &[]), ErrorKind::Account);
        assert_eq!(kind(402, "", &[]), ErrorKind::Account);
        assert_eq!(kind(429, "slow down", &[]), ErrorKind::RateLimit(None));
    }

    #[test]
    fn moderation_and_overflow_are_final() {
        assert_eq!(kind(403, r#"{"error": {"metadata": {"flagged_input": "x"}}}"#, &[]), ErrorKind::Final);
        assert_eq!(kind(500, r#"{"error": {"type": "exceed_context_size_error"}}"#, &[]), ErrorKind::Final);
        assert_eq!(kind(413, "", &[]), ErrorKind::Final);
    }

    #[test]
    fn an_error_inside_a_200_is_classed_by_its_body() {
        assert_eq!(kind(200, r#"{"error": {"type": "overloaded_error"}}"#, &[]), ErrorKind::Transient(None));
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
