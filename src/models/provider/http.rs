//! A provider's server. It bounds what that can send, and how long it can be silent.

use std::error::Error;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder, Response};
use serde_json::Value;
use url::Url;

use super::errors::Refusal;
use crate::models::model::{ErrorKind, RequestError};
use crate::system::clock;
use crate::system::http::client_for;

const LONGEST_CONNECT: Duration = Duration::from_secs(30);
const MAX_ERROR_BYTES: usize = 64 << 10;
const MAX_JSON_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub struct Endpoint {
    client: Client,
    base: Url,
    /// The scheme, host and port, for messages.
    pub server: String,
    /// The limit is for each read and not for a whole reply, so a slow stream isn't taken for a silent one.
    pub idle: Duration,
}

/// Why a request came to nothing.
pub enum Failure {
    Refused(Box<Refusal>),
    Other(RequestError),
}

impl Endpoint {
    pub fn new(base: Url, headers: HeaderMap, idle: Duration) -> anyhow::Result<Self> {
        let client = client_for(&base).default_headers(headers).connect_timeout(idle.min(LONGEST_CONNECT)).build();
        Ok(Self {
            client: client.context("can't set up HTTP")?,
            server: base.origin().ascii_serialization(),
            base,
            idle,
        })
    }

    /// The base URL's own query stays, as Azure needs it.
    pub fn url(&self, path: &str, query: &[(&str, &str)]) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{path}", self.base.path().trim_end_matches('/')));
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        url
    }

    pub fn get(&self, path: &str, query: &[(&str, &str)]) -> RequestBuilder {
        self.client.get(self.url(path, query))
    }

    pub fn post(&self, url: Url) -> RequestBuilder {
        self.client.post(url)
    }

    pub fn post_json(&self, url: Url, body: impl Into<reqwest::Body>) -> RequestBuilder {
        self.post(url).header("content-type", "application/json").body(body)
    }

    /// Gives only a success.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let response = self.within_idle(request.send()).await?;
        if response.status().is_success() { Ok(response) } else { Err(self.refusal(response).await) }
    }

    pub async fn json(&self, request: RequestBuilder) -> Result<Value, RequestError> {
        let mut response = self.send(request).await.map_err(|failure| self.classify(failure))?;
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk(&mut response).await? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_JSON_BYTES {
                return Err(self.error(ErrorKind::Final, &format!("sent more than {} MiB", MAX_JSON_BYTES >> 20)));
            }
        }
        serde_json::from_slice(&body).map_err(|error| self.unreadable(&error))
    }

    pub async fn chunk(&self, response: &mut Response) -> Result<Option<Bytes>, RequestError> {
        self.within_idle(response.chunk()).await
    }

    pub async fn refusal(&self, mut response: Response) -> Failure {
        let mut body = Vec::new();
        while body.len() < MAX_ERROR_BYTES
            && let Ok(Some(chunk)) = self.chunk(&mut response).await
        {
            body.extend_from_slice(&chunk);
        }
        let (status, headers) = (response.status().as_u16(), std::mem::take(response.headers_mut()));
        Failure::Refused(Box::new(Refusal { status, headers, body: String::from_utf8_lossy(&body).into_owned() }))
    }

    pub fn classify(&self, failure: Failure) -> RequestError {
        match failure {
            Failure::Refused(refusal) => refusal.classify(&self.server),
            Failure::Other(error) => error,
        }
    }

    /// `what` is what the server did.
    pub fn error(&self, kind: ErrorKind, what: &str) -> RequestError {
        RequestError::new(kind, format!("{} {what}", self.server))
    }

    pub fn unreadable(&self, cause: &dyn Error) -> RequestError {
        self.error(ErrorKind::Transient(None), &format!("sent a reply that can't be read: {cause}"))
    }

    async fn within_idle<T>(&self, read: impl Future<Output = reqwest::Result<T>>) -> Result<T, RequestError> {
        let silent = || self.error(ErrorKind::Transient(None), "was silent for longer than `idleSeconds`");
        clock::timeout(self.idle, read).await.ok_or_else(silent)?.map_err(|error| {
            // reqwest's own message has the URL, whose query may hold a key. The innermost cause says more anyway.
            let error = error.without_url();
            let root = std::iter::successors(Some(&error as &dyn Error), |&it| it.source()).last().unwrap_or(&error);
            match error.is_connect() {
                true => {
                    RequestError::new(ErrorKind::Unavailable(None), format!("can't connect to {}: {root}", self.server))
                }
                false => RequestError::new(
                    ErrorKind::Transient(None),
                    format!("the connection to {} broke: {root}", self.server),
                ),
            }
        })
    }
}

impl From<RequestError> for Failure {
    fn from(error: RequestError) -> Self {
        Self::Other(error)
    }
}
