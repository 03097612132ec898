//! Mends the messages that rmcp would skip, which would leave their call waiting.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use regex::{Captures, Regex};
use reqwest::Client;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sse_stream::Sse;
use tokio::io::AsyncBufReadExt;
use tokio_util::io::StreamReader;

use crate::workspace::Output;

type Headers = HashMap<HeaderName, HeaderValue>;
type Answer<T> = Result<T, StreamableHttpError<reqwest::Error>>;
type Events = BoxStream<'static, Result<Sse, SseError>>;

/// JavaScript writes half a surrogate pair where it cuts a text. A response that is unreadable even so becomes an error.
fn message(text: String) -> String {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})").expect("it is valid")
    });
    if serde_json::from_str::<Value>(&text).is_ok() {
        return text;
    }
    let text =
        ESCAPES.replace_all(
            &text,
            |found: &Captures| if found.get(1).is_some() { "\\ufffd".to_owned() } else { found[0].to_owned() },
        );
    // Python writes these, and JSON has no such numbers. Here only the id matters.
    let standard = text.replace("-Infinity", "0").replace("Infinity", "0").replace("NaN", "0");
    let fields: HashMap<&str, &RawValue> = serde_json::from_str(&standard).unwrap_or_default();
    match (serde_json::from_str::<Value>(&text), fields.get("id").filter(|_| !fields.contains_key("method"))) {
        (Err(error), Some(id)) => {
            let error = json!({"code": -32700, "message": format!("its answer can't be read: {error}")});
            format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#)
        }
        _ => text.into_owned(),
    }
}

pub(super) fn lines(output: Output) -> Output {
    let lines = stream::try_unfold(output.split(b'\n'), async |mut lines| {
        io::Result::Ok(lines.next_segment().await?.map(|line| (line, lines)))
    });
    StreamReader::new(
        lines.map_ok(|line| Bytes::from(message(String::from_utf8_lossy(&line).into_owned()) + "\n")).boxed(),
    )
}

fn events(events: Events) -> Events {
    events.map_ok(|event| Sse { data: event.data.map(message), ..event }).boxed()
}

#[derive(Clone)]
pub(super) struct Http(pub Client);

impl StreamableHttpClient for Http {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        auth: Option<String>,
        headers: Headers,
    ) -> Answer<StreamableHttpPostResponse> {
        Ok(match self.0.post_message(uri, message, session, auth, headers).await? {
            StreamableHttpPostResponse::Sse(stream, session) => {
                StreamableHttpPostResponse::Sse(events(stream), session)
            }
            other => other,
        })
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        auth: Option<String>,
        headers: Headers,
    ) -> Answer<()> {
        self.0.delete_session(uri, session, auth, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        auth: Option<String>,
        headers: Headers,
    ) -> Answer<Events> {
        self.0.get_stream(uri, session, last_event, auth, headers).await.map(events)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_pair_is_replaced_and_any_other_unreadable_answer_is_an_error() {
        let read = |result: &str| {
            serde_json::from_str::<Value>(&message(format!(r#"{{"result": {result}, "id": 7}}"#))).unwrap()
        };
        assert_eq!(read(r#""\ud83d\ude00 \\ud83d \ud83d""#)["result"], "😀 \\ud83d \u{fffd}");
        assert_eq!(read("NaN")["error"]["code"], -32700);
        let deep = read(&format!("{}{}", "[".repeat(200), "]".repeat(200)));
        assert_eq!((&deep["id"], &deep["error"]["code"]), (&json!(7), &json!(-32700)));
    }
}
