//! One request, before it is put into a provider's words.

use serde_json::Value;

use crate::models::catalog::Listed;
use crate::models::model::{Attachment, History, Turn};
use crate::models::provider::dialect::Dialect;
use crate::models::provider::thinking::Thinking;
use crate::tools::{Image, ToolOutput};

/// With more in one request, Anthropic takes only small ones.
const MAX_IMAGES: usize = 20;
/// A request may have 32 MB.
const MAX_IMAGE_BYTES: usize = 24 << 20;

pub struct Request<'a> {
    pub dialect: Dialect,
    pub model: &'a str,
    pub listed: Option<&'a Listed>,
    pub system: &'a str,
    /// The last is `structured_output`.
    pub tools: Vec<Declaration<'a>>,
    pub history: &'a History,
    pub cache_key: &'a str,
    /// Whether it may say anything about thinking, and what level is wanted.
    pub may_think: bool,
    pub thinking: Option<Thinking>,
    pub shows_images: bool,
    pub is_flex: bool,
    pub is_batched: bool,
}

pub struct Declaration<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub parameters: &'a Value,
    pub is_strict: bool,
}

pub enum Message<'a> {
    /// The part that the phase's steps share, which is empty but in the first, the rest, and its images.
    User(&'a str, &'a str, &'a [Attachment]),
    /// A reply as its provider wants it back, and the answer to each of its calls.
    Agent(&'a Value, Vec<Answer<'a>>),
}

pub struct Answer<'a> {
    pub text: std::borrow::Cow<'a, str>,
    pub image: Option<&'a Image>,
    pub is_error: bool,
}

impl<'a> Request<'a> {
    pub fn messages(&self) -> Vec<Message<'a>> {
        let mut hidden = self.hidden_images();
        let mut answer = |output: &'a ToolOutput| {
            let is_hidden = output.image.is_some() && hidden > 0;
            hidden -= usize::from(is_hidden);
            let why =
                if self.shows_images { "since there are too many newer ones" } else { "since the model can't take it" };
            let text = if is_hidden {
                format!("{}\n[The image isn't shown, {why}.]", output.text).into()
            } else {
                output.text.as_str().into()
            };
            Answer { text, image: output.image.as_ref().filter(|_| !is_hidden), is_error: output.is_error }
        };
        let message = |(index, turn): (usize, &'a Turn)| match turn {
            Turn::User(text) => {
                let (shared, own) =
                    text.split_at_checked(if index == 0 { self.history.shared } else { 0 }).unwrap_or(("", text));
                Message::User(shared, own, if index == 0 { &self.history.attachments } else { &[] })
            }
            Turn::Agent(reply, outputs) => Message::Agent(&reply.verbatim, outputs.iter().map(&mut answer).collect()),
        };
        self.history.turns.iter().enumerate().map(message).collect()
    }

    /// Writing a conversation to the cache costs extra, and pays only if there is a second turn.
    pub fn caches_history(&self) -> bool {
        self.tools.len() > 1
    }

    /// Whether the model has seen another start of this conversation.
    pub fn is_edited(&self) -> bool {
        self.history.is_edited || self.hidden_images() > 0
    }

    pub fn images(&self) -> impl DoubleEndedIterator<Item = &'a Image> + use<'a> {
        let outputs =
            self.history.turns.iter().filter_map(|turn| if let Turn::Agent(_, all) = turn { Some(all) } else { None });
        outputs.flatten().filter_map(|output| output.image.as_ref())
    }

    /// How many are left out, from the oldest on.
    fn hidden_images(&self) -> usize {
        let mut bytes: usize = self.history.attachments.iter().map(|it| it.image.base64.len()).sum();
        let fits = |image: &&Image| {
            bytes += image.base64.len();
            self.shows_images && bytes <= MAX_IMAGE_BYTES
        };
        self.images().count() - self.images().rev().take(MAX_IMAGES).take_while(fits).count()
    }
}

/// Each image after its label, so that the model knows which is which.
pub fn attached(all: &[Attachment], text: impl Fn(&str) -> Value, image: impl Fn(&Image) -> Value) -> Vec<Value> {
    all.iter().flat_map(|attachment| [text(&attachment.label), image(&attachment.image)]).collect()
}
