//! The embedded model. It runs in this process, and its decoding is held to the step's schema.

mod chat;
mod convert;
mod generator;
mod vocabulary;
mod weights;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use futures::future::BoxFuture;
use tokio::sync::{Mutex, mpsc};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use self::chat::Chat;
use self::generator::Generator;
use super::model::{Brief, ErrorKind, Model, Reply, RequestError, Turn};
use super::{Activity, Control, Draft, OnPreparation};

/// The models that a run has loaded.
pub struct Library {
    cache: PathBuf,
    on_preparation: OnPreparation,
    loaded: HashMap<String, Arc<Mutex<Generator>>>,
}

impl Library {
    pub fn new(cache: PathBuf, on_preparation: OnPreparation) -> Self {
        Self { cache, on_preparation, loaded: HashMap::new() }
    }

    /// `name` is what follows `local/`.
    pub async fn open(&mut self, name: &str, brief: Brief) -> Result<Box<dyn Model>> {
        if !self.loaded.contains_key(name) {
            let file = weights::gguf_file(name, &self.cache, &self.on_preparation).await?;
            self.loaded.insert(name.to_owned(), Arc::new(Mutex::new(Generator::load(&file)?)));
        }
        Ok(Box::new(Embedded { generator: self.loaded[name].clone(), chat: Arc::new(Chat::new(&brief)) }))
    }
}

struct Embedded {
    /// One reply at a time uses every core, and the lock is fair, so steps take turns in order.
    generator: Arc<Mutex<Generator>>,
    chat: Arc<Chat>,
}

impl Model for Embedded {
    fn reply<'a>(&'a self, turns: &'a [Turn], control: &'a Control) -> BoxFuture<'a, Result<Reply, RequestError>> {
        Box::pin(async move {
            control.report(Activity::Held);
            let mut generator = self.generator.clone().lock_owned().await;
            control.report(Activity::Writing);
            let (chat, messages) = (self.chat.clone(), self.chat.messages(turns));
            let cancel = CancellationToken::new();
            let _cancel_when_dropped = cancel.clone().drop_guard();
            let (sender, mut written) = mpsc::unbounded_channel();
            let generating = spawn_blocking(move || {
                let on_text = |text: &str| drop(sender.send(text.to_owned()));
                Ok(chat.read(generator.generate(&chat.system, &messages, &chat.schema, &cancel, on_text)?))
            });
            while let Some(text) = written.recv().await {
                control.draft(Draft::Arguments, &text);
            }
            let generated: Result<Reply> = generating.await.unwrap_or_else(|crash| Err(crash.into()));
            generated.map_err(|error| RequestError::new(ErrorKind::Final, format!("{error:#}")))
        })
    }
}
