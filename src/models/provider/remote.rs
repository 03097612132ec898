//! A model behind HTTP, set up for one phase. What its server turns down and Ultra can do without, is left out.

use std::sync::Mutex;
use std::time::Duration;

use futures::future::BoxFuture;
use tracing::debug;
use url::Url;

use super::dialect::Dialect;
use super::errors::{Extra, Refusal};
use super::http::{Endpoint, Failure};
use super::output_tool::OutputTool;
use super::stream;
use super::thinking::{self, Thinking};
use super::wire::{self, BINDING_BETA, Declaration, Request};
use crate::models::catalog::{self, Listed};
use crate::models::model::{ErrorKind, History, Listener, Model, ModelSetup, Reply, RequestError};
use crate::plan::Route;
use crate::plan::tools::OUTPUT;
use crate::project::{BackendName, ServiceTier, Settings};
use crate::system::{hash, lock};

/// A flex tier may be silent for this long.
const FLEX_IDLE: Duration = Duration::from_secs(900);

/// The least that a provider allows for a tool's name.
const MAX_NAME_BYTES: usize = 64;

/// Whether requests ask for the flex tier. Only Ultra's own clients can.
pub fn is_flex(route: &Route, settings: &Settings) -> bool {
    let has_flex = match route.provider() {
        "openai" | "google" => catalog::find(&route.model).is_none_or(|it| it.has_flex),
        other => other == "openrouter",
    };
    has_flex
        && settings.service_tier == ServiceTier::Flex
        && settings.backend != BackendName::Pi
        && route.agent().is_none()
}

pub struct Remote {
    pub(super) endpoint: Endpoint,
    pub(super) dialect: Dialect,
    url: Url,
    name: String,
    listed: Option<Listed>,
    setup: ModelSetup,
    system: String,
    /// The name that each of its tools has in a request.
    tool_names: Vec<String>,
    output: OutputTool,
    thinking: Option<Thinking>,
    pub(super) first_extras: Vec<Extra>,
    /// Those that the server hasn't turned down.
    extras: Mutex<Vec<Extra>>,
}

impl Model for Remote {
    fn reply<'a>(
        &'a self,
        history: &'a History,
        listener: &'a dyn Listener,
    ) -> BoxFuture<'a, Result<Reply, RequestError>> {
        Box::pin(async move {
            let mut extras = self.extras();
            loop {
                match self.send(history, &extras, listener).await {
                    Ok(reply) => return Ok(self.tidy(reply, &extras)),
                    Err(Failure::Refused(refusal)) if self.gives_way(&refusal, history, &mut extras) => {}
                    Err(failure) => {
                        let mut error = self.endpoint.classify(failure);
                        if matches!(error.kind, ErrorKind::RateLimit(_)) && extras.contains(&Extra::Flex) {
                            error.message += " (the flex tier, which `serviceTier` chose, may be full)";
                        }
                        return Err(error);
                    }
                }
            }
        })
    }
}

impl Remote {
    pub(in crate::models) fn new(
        mut endpoint: Endpoint,
        dialect: Dialect,
        route: &Route,
        setup: ModelSetup,
        settings: &Settings,
    ) -> Self {
        let (name, listed) =
            (route.name().to_owned(), (dialect != Dialect::Compat).then(|| catalog::find(&route.model)).flatten());
        let output = OutputTool::new(dialect, setup.schema.clone());
        let is_flex = is_flex(route, settings);
        endpoint.idle = endpoint.idle.max(if is_flex { FLEX_IDLE } else { Duration::ZERO });
        let extras = [
            (Extra::Images, listed.as_ref().is_none_or(|it| !it.is_text_only)),
            (Extra::Flex, is_flex),
            (Extra::Thinking, true),
            (Extra::StrictSchema, output.can_be_strict()),
        ];
        let first_extras: Vec<_> = extras.into_iter().filter_map(|(extra, is_on)| is_on.then_some(extra)).collect();
        let url = match dialect {
            Dialect::Anthropic => endpoint.url("v1/messages", &[]),
            Dialect::OpenAi => endpoint.url("responses", &[]),
            Dialect::Google => endpoint.url(&format!("v1beta/models/{name}:streamGenerateContent"), &[("alt", "sse")]),
            Dialect::OpenRouter | Dialect::Compat => endpoint.url("chat/completions", &[]),
            Dialect::Ollama => endpoint.url("api/chat", &[]),
        };
        Self {
            thinking: route.thinking_level.and_then(|level| thinking::nearest(level, dialect, listed.as_ref())),
            extras: Mutex::new(first_extras.clone()),
            first_extras,
            system: setup.system_prompt(),
            tool_names: setup.tools.iter().map(|tool| short_name(&tool.name)).collect(),
            endpoint,
            dialect,
            url,
            name,
            listed,
            setup,
            output,
        }
    }

    pub(super) fn extras(&self) -> Vec<Extra> {
        lock(&self.extras).clone()
    }

    pub(super) fn request<'a>(&'a self, history: &'a History, extras: &[Extra]) -> Request<'a> {
        let (is_strict, may_think) = (extras.contains(&Extra::StrictSchema), extras.contains(&Extra::Thinking));
        let (description, parameters) = self.output.declaration(is_strict);
        let tools = self.setup.tools.iter().zip(&self.tool_names).map(|(it, name)| Declaration {
            name,
            description: &it.description,
            parameters: &it.parameters,
            is_strict: false,
        });
        Request {
            dialect: self.dialect,
            model: &self.name,
            listed: self.listed.as_ref(),
            system: &self.system,
            tools: tools.chain([Declaration { name: OUTPUT, description, parameters, is_strict }]).collect(),
            history,
            cache_key: &self.setup.cache_key,
            may_think,
            thinking: self.thinking.filter(|_| may_think),
            shows_images: extras.contains(&Extra::Images),
            is_flex: extras.contains(&Extra::Flex),
            is_batched: false,
        }
    }

    /// Takes what the refusal blames out of `extras`, and gives whether the request is then another one.
    pub(super) fn gives_way(&self, refusal: &Refusal, history: &History, extras: &mut Vec<Extra>) -> bool {
        let body = |extras: &[Extra]| wire::body(&self.request(history, extras));
        let without = |blamed: &Extra| extras.iter().copied().filter(|it| it != blamed).collect::<Vec<_>>();
        let mut blamed = extras.iter().copied().filter(|&extra| refusal.blames(extra));
        let Some(blamed) = blamed.find(|it| body(&without(it)) != body(extras)) else { return false };
        debug!(?blamed, "the request is sent again without it");
        *extras = without(&blamed);
        // One image may be at fault, and the other steps have others.
        lock(&self.extras).retain(|&extra| extra != blamed || extra == Extra::Images);
        true
    }

    pub(super) fn tidy(&self, mut reply: Reply, extras: &[Extra]) -> Reply {
        for call in reply.calls.iter_mut().filter(|call| call.tool == OUTPUT && extras.contains(&Extra::StrictSchema)) {
            call.arguments = self.output.without_added_nulls(std::mem::take(&mut call.arguments));
        }
        for call in &mut reply.calls {
            if let Some(index) = self.tool_names.iter().position(|name| *name == call.tool) {
                call.tool.clone_from(&self.setup.tools[index].name);
            }
        }
        reply
    }

    async fn send(&self, history: &History, extras: &[Extra], listener: &dyn Listener) -> Result<Reply, Failure> {
        let body = wire::body(&self.request(history, extras));
        let mut request = self.endpoint.post_json(self.url.clone(), serde_json::to_vec(&body).expect("it is JSON"));
        if body["thinking"]["block_binding"].is_object() {
            request = request.header("anthropic-beta", BINDING_BETA);
        }
        drop(body);
        stream::read(&self.endpoint, self.dialect, self.endpoint.send(request).await?, listener).await
    }
}

fn short_name(name: &str) -> String {
    if name.len() <= MAX_NAME_BYTES {
        name.to_owned()
    } else {
        format!("{}_{}", &name[..name.floor_char_boundary(MAX_NAME_BYTES - 9)], &hash(name)[..8])
    }
}
