//! Writes the replies to several prompts together, on a thread of its own. A start that they share is read once.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, mpsc};

use anyhow::{Context, Result, anyhow, ensure};
use llguidance::ParserFactory;
use llguidance::toktrie::{TokEnv, TokenizerEnv};
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;

use super::decoding::Decoding;
use super::gguf::Gguf;
use super::memory::{Memory, Sequence};
use super::transformer::{Reading, Transformer};
use super::vocabulary::{Message, Vocabulary};
use crate::engine::Usage;

/// A small model that has started to repeat itself never stops.
const MAX_OUTPUT_TOKENS: usize = 2048;
/// Of one pass. It bounds memory, and the time that a cancel takes.
const BATCH_TOKENS: usize = 128;
const MAX_REPLIES: usize = 16;
/// Of the replies under way, without their shared starts. A longer prompt runs alone.
const MAX_REMEMBERED: usize = 4096;
/// Enough for phases that take turns.
const MAX_STARTS: usize = 3;

#[derive(Debug, thiserror::Error)]
#[error(
    "the prompt has {input} tokens, with any AGENTS.md or CLAUDE.md, and this model reads at most {context}; shorten it, or resume with another `--model`"
)]
pub(super) struct TooLong {
    input: usize,
    context: usize,
}

pub(super) struct Request {
    /// The system's comes first.
    pub messages: Vec<Message>,
    /// How much of the second message other requests start with too.
    pub shared_bytes: usize,
    pub schema: Arc<Value>,
    /// Dropping its receiver cancels the request.
    pub events: UnboundedSender<Event>,
}

pub(super) enum Event {
    /// The first comes once the prompt has been read.
    Text {
        text: String,
        is_alone: bool,
    },
    Ended(Result<Generated>),
}

pub(super) struct Generated {
    pub text: String,
    /// Whether the JSON is whole, and not cut off by the output limit.
    pub complete: bool,
    pub usage: Usage,
}

pub(super) struct Generator {
    model: Transformer,
    vocabulary: Arc<Vocabulary>,
    grammars: ParserFactory,
    /// Starts that prompts share, each with the memory of it. The last was used last.
    starts: Vec<(Vec<u32>, Arc<Memory>)>,
    replies: Vec<Reply>,
}

struct Reply {
    events: UnboundedSender<Event>,
    sequence: Sequence,
    unread: Vec<u32>,
    decoding: Decoding,
    usage: Usage,
}

impl Generator {
    pub fn load(path: &Path) -> Result<Self> {
        let load = || {
            let (file, mut again) = (Gguf::open(path)?, Gguf::open(path)?);
            let (vocabulary, model) = std::thread::scope(|scope| {
                let vocabulary = scope.spawn(|| Vocabulary::of(&file));
                let model = Transformer::load(&mut again);
                (vocabulary.join(), model)
            });
            let (model, vocabulary) = (model?, Arc::new(vocabulary.map_err(|_| anyhow!("its tokenizer is damaged"))??));
            let mut grammars = ParserFactory::new_simple(&(vocabulary.clone() as TokEnv))?;
            grammars.quiet();
            anyhow::Ok(Self { model, vocabulary, grammars, starts: Vec::new(), replies: Vec::new() })
        };
        load().with_context(|| format!("can't load {} as a model in GGUF", path.display()))
    }

    /// Takes requests in their order, until nobody can send one.
    pub fn serve(mut self, requests: &mpsc::Receiver<Request>) {
        let mut waiting = VecDeque::new();
        loop {
            if waiting.is_empty() && self.replies.is_empty() {
                let Ok(request) = requests.recv() else { return };
                waiting.push_back(request);
            }
            waiting.extend(requests.try_iter());
            while let Some(request) = waiting.pop_front_if(|_| self.has_room()) {
                match self.admit(&request) {
                    Ok(reply) => self.replies.push(reply),
                    Err(error) => drop(request.events.send(Event::Ended(Err(error)))),
                }
            }
            self.replies.retain(|reply| !reply.events.is_closed());
            if let Err(error) = self.pass() {
                self.replies
                    .drain(..)
                    .for_each(|reply| drop(reply.events.send(Event::Ended(Err(anyhow!("{error:#}"))))));
            }
        }
    }

    fn has_room(&self) -> bool {
        let remembered: usize = self.replies.iter().map(|it| it.sequence.own.tokens + it.unread.len()).sum();
        self.replies.len() < MAX_REPLIES && remembered < MAX_REMEMBERED
    }

    fn admit(&mut self, request: &Request) -> Result<Reply> {
        let prompt = self.vocabulary.prompt(&request.messages)?;
        let (input, context) = (prompt.len(), self.model.architecture.context);
        ensure!(input < context, TooLong { input, context });
        let mut decoding = Decoding::new(&self.grammars, &request.schema, MAX_OUTPUT_TOKENS.min(context - input))?;

        let mut shortened = request.messages[..2].to_vec();
        let end = shortened[1].text.floor_char_boundary(request.shared_bytes);
        shortened[1].text.truncate(end);
        // The last token of the shared text may merge with what follows it, and differently for each prompt.
        let start = self.vocabulary.prompt(&shortened)?;
        shortened[1].text.push('\u{1}');
        let shared = alike(&start, &self.vocabulary.prompt(&shortened)?)
            .saturating_sub(1)
            .min(alike(&start, &prompt))
            .min(input - 1);
        let (memory, cached) = self.remember(&prompt[..shared], &request.events)?;
        Ok(Reply {
            events: request.events.clone(),
            sequence: Sequence { shared: memory, own: Memory::default() },
            unread: [&prompt[shared..], &decoding.advance(None)?].concat(),
            decoding,
            usage: Usage { input_tokens: input as u64, cache_read_tokens: cached as u64, ..Usage::default() },
        })
    }

    /// The memory of a start, and how many of its tokens didn't have to be read.
    fn remember(&mut self, start: &[u32], events: &UnboundedSender<Event>) -> Result<(Arc<Memory>, usize)> {
        let (memory, cached) = match self.starts.iter().position(|(tokens, _)| tokens == start) {
            Some(place) => (self.starts.remove(place).1, start.len()),
            None => {
                let nearest =
                    self.starts.iter().map(|(tokens, memory)| (alike(tokens, start), memory)).max_by_key(|it| it.0);
                let own = nearest.map(|(count, memory)| memory.start(count)).unwrap_or_default();
                let (cached, mut sequence) = (own.tokens, Sequence { own, ..Sequence::default() });
                for tokens in start[cached..].chunks(BATCH_TOKENS) {
                    ensure!(!events.is_closed(), "cancelled");
                    self.model.read(&mut [Reading { sequence: &mut sequence, tokens, predicts: false }])?;
                }
                (Arc::new(sequence.own), cached)
            }
        };
        self.starts.push((start.to_vec(), memory.clone()));
        self.starts.drain(..self.starts.len().saturating_sub(MAX_STARTS));
        Ok((memory, cached))
    }

    /// The oldest replies get their tokens read first.
    fn pass(&mut self) -> Result<()> {
        let (mut room, is_alone) = (BATCH_TOKENS, self.replies.len() == 1);
        let mut chosen: Vec<(usize, &mut Reply)> = Vec::new();
        for reply in &mut self.replies {
            let count = reply.unread.len().min(room);
            room -= count;
            chosen.extend((count > 0).then_some((count, reply)));
        }
        if chosen.is_empty() {
            return Ok(());
        }
        chosen.sort_by_key(|(_, reply)| Arc::as_ptr(&reply.sequence.shared));
        let mut batch: Vec<Reading> = Vec::new();
        for (count, Reply { sequence, unread, .. }) in &mut chosen {
            batch.push(Reading { sequence, tokens: &unread[..*count], predicts: *count == unread.len() });
        }
        let mut scores = self.model.read(&mut batch)?.into_iter();
        for (count, reply) in chosen {
            reply.unread.drain(..count);
            if let Some(scores) = reply.unread.is_empty().then(|| scores.next()).flatten()
                && let Some(ending) = reply.write(&scores, &self.vocabulary, is_alone).transpose()
            {
                reply.unread.clear();
                drop(reply.events.send(Event::Ended(ending)));
            }
        }
        self.replies.retain(|reply| !reply.unread.is_empty());
        Ok(())
    }
}

impl Reply {
    fn write(&mut self, scores: &[f32], vocabulary: &Vocabulary, is_alone: bool) -> Result<Option<Generated>> {
        if self.decoding.ending()?.is_none() {
            self.unread = self.decoding.advance(Some(scores))?;
        }
        drop(self.events.send(Event::Text { text: self.decoding.new_text(vocabulary.tok_trie()), is_alone }));
        Ok(self.decoding.ending()?.map(|complete| Generated {
            text: vocabulary.tok_trie().decode_str(&self.decoding.output),
            complete,
            usage: Usage { output_tokens: self.decoding.output.len() as u64, ..self.usage },
        }))
    }
}

fn alike(one: &[u32], other: &[u32]) -> usize {
    one.iter().zip(other).take_while(|(one, other)| one == other).count()
}
