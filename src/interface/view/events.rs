//! `--format events`: JSON Lines for front ends. docs/runs.md describes each event.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};

use anyhow::{Result, anyhow};
use serde_json::{Value, json};

use super::figures;
use super::terminal::{self, Delivery};
use crate::agents::Activity;
use crate::engine::{AgentId, Aggregate, News, Origin, Usage, envelope};
use crate::plan::Plan;
use crate::project::{Job, Prices, RunOptions};
use crate::runner::RunEvent;
use crate::system::{clock, lock};

/// New events and fields keep this version. Changing or removing one would not.
const VERSION: u8 = 1;

/// Turns a run's events into JSON.
pub struct JsonEvents {
    plan: Arc<Plan>,
    prices: Prices,
    /// That of each running attempt.
    models: Mutex<HashMap<AgentId, String>>,
    sink: Box<dyn Fn(Value) + Send + Sync>,
}

/// Prints them from a thread, so that a slow reader doesn't hold the run up.
pub struct Events {
    pub json: JsonEvents,
    /// `None` ends the thread.
    lines: mpsc::Sender<Option<String>>,
    printer: Mutex<Option<JoinHandle<Result<Delivery>>>>,
}

impl Events {
    pub fn start(run_id: &str, job: &Job, options: &RunOptions) -> Self {
        let (lines, queued) = mpsc::channel::<Option<String>>();
        let printer = thread::spawn(move || {
            let mut printed = queued.iter().map_while(|line| line).map(|line| terminal::print(&line));
            printed.find(|it| !matches!(it, Ok(Delivery::Whole))).unwrap_or(Ok(Delivery::Whole))
        });
        let sender = lines.clone();
        let json = JsonEvents::start(run_id, job, options, move |event| drop(sender.send(Some(format!("{event}\n")))));
        Self { json, lines, printer: Mutex::new(Some(printer)) }
    }

    pub fn finish(&self, aggregate: &Aggregate) -> Result<Delivery> {
        self.json.finish(aggregate);
        let _ = self.lines.send(None);
        let printer = lock(&self.printer).take();
        printer.map_or(Ok(Delivery::Whole), |it| it.join().map_err(|_| anyhow!("printing the events crashed"))?)
    }
}

impl JsonEvents {
    pub fn start(run_id: &str, job: &Job, options: &RunOptions, sink: impl Fn(Value) + Send + Sync + 'static) -> Self {
        let (plan, routes) = (job.plan.clone(), options.resolved_routes());
        let phases = plan.phases.iter().zip(&routes).map(|(phase, route)| {
            json!({"id": phase.id, "kind": if phase.over.is_some() { "fanout" } else { "single" }, "model": route.model})
        });
        let about = json!({"runId": run_id, "workflow": plan.name, "planHash": plan.hash(), "phases": phases.collect::<Value>()});
        let events = Self { plan, prices: options.prices.clone(), models: Mutex::default(), sink: Box::new(sink) };
        events.emit("runStarted", None, about);
        events
    }

    pub fn notify(&self, event: &RunEvent) {
        let cost = |agent: &AgentId, usage: &Usage| {
            self.prices.cost(lock(&self.models).get(agent).map_or("", String::as_str), *usage)
        };
        match event {
            RunEvent::News(News::Items { phase, count, left_out, more_to_come }) => {
                let fields = json!({"phase": self.plan[*phase].id, "count": count, "leftOut": left_out, "moreToCome": more_to_come});
                self.emit("items", None, fields);
            }
            RunEvent::News(News::PhaseEnded(phase)) => {
                self.emit("phaseEnded", None, json!({"phase": self.plan[*phase].id}))
            }
            RunEvent::News(News::StepEnded { agent, summary, failure, usage, origin }) => {
                // A stored step may have run on another model.
                let cost = cost(agent, usage).filter(|_| *origin != Origin::Stored);
                lock(&self.models).remove(agent);
                let failure = failure
                    .as_ref()
                    .map(|(code, message)| json!({"code": code, "message": message, "retryable": code.is_retryable()}));
                let fields =
                    json!({"summary": summary, "origin": origin, "failure": failure, "usage": usage, "cost": cost});
                self.emit("stepEnded", Some(*agent), fields);
            }
            RunEvent::Started { agent, summary, why, model } => {
                lock(&self.models).insert(*agent, model.clone());
                self.emit("stepStarted", Some(*agent), json!({"summary": summary, "why": why, "model": model}))
            }
            RunEvent::Activity(agent, Activity::Used(usage)) => {
                self.emit("usage", Some(*agent), json!({"usage": usage, "cost": cost(agent, usage)}));
            }
            RunEvent::Activity(agent, Activity::Steered(text)) => {
                self.emit("steered", Some(*agent), json!({"text": text}))
            }
            RunEvent::Activity(agent, activity) => {
                self.emit("activity", Some(*agent), json!({"activity": name(activity), "text": activity.to_string()}));
            }
            RunEvent::Draft(agent, part, text) => self.emit("draft", Some(*agent), json!({"part": part, "text": text})),
            RunEvent::Warning(message) => self.emit("warning", None, json!({"message": message})),
        }
    }

    pub fn finish(&self, aggregate: &Aggregate) {
        self.emit("runEnded", None, json!({"envelope": envelope::of(aggregate)}));
    }

    fn emit(&self, event: &str, agent: Option<AgentId>, fields: Value) {
        let head = json!({"version": VERSION, "event": event, "time": figures::timestamp(clock::now())});
        let step =
            agent.map(|it| json!({"agent": it.name(&self.plan), "phase": self.plan[it.phase].id, "index": it.index}));
        let parts = [Some(head), step, Some(fields)].into_iter().flatten();
        let line: Value = parts.flat_map(|mut part| part.as_object_mut().map(std::mem::take)).flatten().collect();
        (self.sink)(line);
    }
}

fn name(activity: &Activity) -> &'static str {
    match activity {
        Activity::Thinking => "thinking",
        Activity::Writing => "writing",
        Activity::Calling(_) => "calling",
        Activity::Retrying { .. } => "retrying",
        Activity::Held | Activity::Batched | Activity::Waiting(_) => "held",
        Activity::Asking | Activity::Steered(_) | Activity::Used(_) => "asking",
    }
}
