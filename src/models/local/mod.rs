//! The embedded model. It runs in this process, and its decoding is held to the step's schema.

mod architecture;
mod attention;
mod chat;
mod convert;
mod decoding;
mod download;
mod generator;
mod gguf;
mod maths;
mod memory;
mod template;
mod tokenizer;
mod transformer;
mod vocabulary;
mod weights;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::thread;

use anyhow::Result;
use futures::future::BoxFuture;
use tokio::sync::mpsc::unbounded_channel;

use self::chat::Chat;
use self::generator::{Event, Generator, Request, TooLong};
pub use self::weights::{check, context_tokens};
use super::model::{Draft, ErrorKind, History, Listener, Model, ModelSetup, Reply, RequestError};
use super::preparation::OnPreparation;

/// The models that a run has loaded.
pub struct LoadedModels {
    cache: PathBuf,
    on_preparation: OnPreparation,
    loaded: HashMap<String, Sender<Request>>,
}

impl LoadedModels {
    pub fn new(cache: PathBuf, on_preparation: OnPreparation) -> Self {
        Self { cache, on_preparation, loaded: HashMap::new() }
    }

    /// `name` is what follows `local/`.
    pub async fn open(&mut self, name: &str, setup: ModelSetup) -> Result<Box<dyn Model>> {
        if !self.loaded.contains_key(name) {
            let file = weights::gguf_file(name, &self.cache, &self.on_preparation).await?;
            let (generator, (sender, requests)) = (Generator::load(&file)?, mpsc::channel());
            thread::Builder::new().name("embedded model".to_owned()).spawn(move || generator.serve(&requests))?;
            self.loaded.insert(name.to_owned(), sender);
        }
        Ok(Box::new(Embedded { generator: self.loaded[name].clone(), chat: Chat::new(&setup) }))
    }
}

struct Embedded {
    generator: Sender<Request>,
    chat: Chat,
}

impl Model for Embedded {
    fn reply<'a>(
        &'a self,
        history: &'a History,
        listener: &'a dyn Listener,
    ) -> BoxFuture<'a, Result<Reply, RequestError>> {
        Box::pin(async move {
            let (events, mut received) = unbounded_channel();
            let (messages, schema) = (self.chat.messages(&history.turns), self.chat.schema.clone());
            drop(self.generator.send(Request { messages, shared_bytes: history.shared, schema, events }));
            // Until its first token, a request mostly waits for the prompts of others to be read.
            listener.queued();
            while let Some(event) = received.recv().await {
                match event {
                    Event::Text { text, is_alone } => {
                        listener.draft(Draft::Arguments, &text);
                        listener.set_shared(!is_alone);
                    }
                    Event::Ended(Ok(generated)) => return Ok(self.chat.read(generated)),
                    Event::Ended(Err(error)) => {
                        let kind = if error.is::<TooLong>() { ErrorKind::ContextFull } else { ErrorKind::Final };
                        return Err(RequestError::new(kind, format!("{error:#}")));
                    }
                }
            }
            Err(RequestError::new(ErrorKind::Final, "the embedded model has crashed".to_owned()))
        })
    }
}
