//! Reads a reply as it comes in, within limits on its size and its silence.

use std::io;
use std::pin::pin;
use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use regex::Regex;
use reqwest::Response;
use serde_json::Value;
use sse_stream::SseStream;
use tokio::io::AsyncBufReadExt;
use tokio_util::io::StreamReader;

use super::dialect::Dialect;
use super::errors::Refusal;
use super::http::{Endpoint, Failure};
use super::wire::{self, Decoder, Unfinished};
use crate::models::metering::Gauge;
use crate::models::model::{Draft, ErrorKind, Listener, Reply, RequestError};
use crate::system::{LineLimit, clock};
use crate::text::json;

/// No model writes this much, so a longer reply is a broken server's.
const MAX_REPLY_BYTES: usize = 32 << 20;
/// The longest replies take a quarter of this, with an event for each token.
const MAX_STREAM_BYTES: usize = 256 << 20;
/// Keep-alive comments and pings say that a server is at work, and are believed for this many times `idleSeconds`.
const KEEP_ALIVE_ROUNDS: u32 = 10;
/// A connection serves again only if its response was read to the end, which is waited for this long.
const LINGER: Duration = Duration::from_millis(200);

pub(super) async fn read(
    endpoint: &Endpoint,
    dialect: Dialect,
    response: Response,
    listener: &dyn Listener,
) -> Result<Reply, Failure> {
    let kind = response.headers().get("content-type").and_then(|kind| kind.to_str().ok()).unwrap_or("event-stream");
    if dialect != Dialect::Ollama && !kind.contains("event-stream") {
        let what = format!("answered with {kind:?} and no event stream; check the endpoint's URL");
        return Err(match endpoint.refusal(response).await {
            Failure::Refused(refusal) if serde_json::from_str(&refusal.body).is_ok_and(|it| is_error(&it)) => {
                Failure::Refused(refusal)
            }
            _ => endpoint.error(ErrorKind::Final, &what).into(),
        });
    }
    let (gauges, mut decoder) = (Gauge::read_all(response.headers()), wire::decoder(dialect));
    let mut events = match dialect {
        Dialect::Ollama => lines(endpoint, response, MAX_STREAM_BYTES),
        _ => events(endpoint, response),
    };
    let stalled = || clock::sleep(endpoint.idle * KEEP_ALIVE_ROUNDS);
    let (mut stall, mut bytes) = (pin!(stalled()), 0);
    loop {
        let event = tokio::select! {
            biased;
            event = events.try_next() => event?,
            () = &mut stall => {
                let what = format!("sent only keep-alives for {KEEP_ALIVE_ROUNDS} times `idleSeconds`");
                return Err(endpoint.error(ErrorKind::Transient(None), &what).into());
            }
        };
        let Some(event) = event else { break };
        let before = bytes;
        let mut draft = |part: Draft, text: &str| {
            if !text.is_empty() {
                bytes += text.len();
                listener.draft(part, text);
            }
        };
        let is_last = match event.trim() {
            "" => false,
            "[DONE]" => {
                decoder.end();
                true
            }
            event => {
                let event = parse(endpoint, event)?;
                // OpenAI sends these before its model has read anything.
                if !matches!(
                    event["type"].as_str(),
                    Some("response.created" | "response.in_progress" | "response.queued" | "ping")
                ) {
                    listener.began();
                }
                decoder.read(event, &mut draft)
            }
        };
        if is_last {
            clock::timeout(LINGER, async { while let Some(Ok(_)) = events.next().await {} }).await;
            break;
        }
        if bytes > MAX_REPLY_BYTES {
            let message = format!("the reply is larger than the limit of {} MiB", MAX_REPLY_BYTES >> 20);
            return Err(RequestError::new(ErrorKind::Final, message).into());
        }
        if bytes > before {
            stall.set(stalled());
        }
    }
    Ok(Reply { gauges, ..finish(endpoint, decoder)? })
}

pub(super) fn finish(endpoint: &Endpoint, decoder: Box<dyn Decoder>) -> Result<Reply, RequestError> {
    decoder.finish().map_err(|why: Unfinished| endpoint.error(ErrorKind::Transient(None), &why.to_string()))
}

/// Fails for an error, and for arguments that come as an object and that parsing would change.
pub(super) fn parse(endpoint: &Endpoint, text: &str) -> Result<Value, Failure> {
    static OBJECT_ARGUMENTS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(args|arguments|input)"\s*:\s*\{\s*""#).expect("it is valid"));
    let event: Value = serde_json::from_str(text).map_err(|error| endpoint.unreadable(&error))?;
    if is_error(&event) {
        return Err(Failure::Refused(Box::new(Refusal::in_stream(text.to_owned()))));
    }
    if let Some(Err(mistake)) = OBJECT_ARGUMENTS.is_match(text).then(|| json::parse_exactly(text)) {
        return Err(RequestError::new(ErrorKind::Malformed, mistake.value).into());
    }
    Ok(event)
}

fn is_error(event: &Value) -> bool {
    !event["error"].is_null()
        || matches!(event["type"].as_str(), Some("error" | "response.failed"))
        || event["object"] == "error"
}

/// The data of each server-sent event.
fn events(endpoint: &Endpoint, response: Response) -> BoxStream<'_, Result<String, RequestError>> {
    // Some servers leave out the blank line after their last event.
    let chunks = chunks(endpoint, response, MAX_STREAM_BYTES).chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]));
    let events = SseStream::from_bytes_stream(chunks).map_err(|error| match error {
        sse_stream::Error::Body(cause) => {
            cause.downcast().map_or_else(|other| endpoint.unreadable(&*other), |own| *own)
        }
        other => endpoint.unreadable(&other),
    });
    events.map_ok(|event| event.data.unwrap_or_default()).boxed()
}

pub(super) fn lines(
    endpoint: &Endpoint,
    response: Response,
    most_bytes: usize,
) -> BoxStream<'_, Result<String, RequestError>> {
    let reader = StreamReader::new(Box::pin(chunks(endpoint, response, most_bytes).map_err(io::Error::other)));
    let lines =
        stream::try_unfold(reader.lines(), async |mut lines| Ok(lines.next_line().await?.map(|line| (line, lines))));
    lines.map_err(|error: io::Error| error.downcast().unwrap_or_else(|other| endpoint.unreadable(&other))).boxed()
}

fn chunks(
    endpoint: &Endpoint,
    response: Response,
    most_bytes: usize,
) -> impl Stream<Item = Result<Bytes, RequestError>> + Send {
    stream::try_unfold((response, LineLimit::default(), 0), move |(mut response, mut line, total)| async move {
        let Some(chunk) = endpoint.chunk(&mut response).await? else { return Ok(None) };
        let total = total + chunk.len();
        let too_long = || io::Error::other(format!("a reply is over the limit of {} MiB", most_bytes >> 20));
        let fits = if total > most_bytes { Err(too_long()) } else { line.count(&chunk) };
        fits.map_err(|error| endpoint.error(ErrorKind::Final, &format!("sent too much: {error}")))?;
        Ok(Some((chunk, (response, line, total))))
    })
}
