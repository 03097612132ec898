//! `--format events`: JSON Lines for front ends. docs/runs.md describes each event.

use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};

use anyhow::{Result, anyhow};
use serde_json::{Value, json};

use super::figures;
use super::terminal::{self, Delivery};
use crate::engine::{AgentId, Aggregate, News, Origin, Usage, envelope};
use crate::plan::{Plan, Route};
use crate::runtime::lock;
use crate::runtime::prices::Prices;
use crate::runtime::runner::{Activity, Notice};
use crate::runtime::store::{self, Job, RunOptions};

/// New events and fields keep this version. Changing or removing one would not.
const VERSION: u8 = 1;

pub struct Events {
    plan: Arc<Plan>,
    routes: Vec<Route>,
    prices: Prices,
    /// A thread prints the lines, so that a slow reader doesn't hold the run up. `None` ends it.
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
        let (plan, routes) = (job.plan.clone(), options.resolved_routes());
        let phases = plan.phases.iter().zip(&routes).map(|(phase, route)| {
            json!({"id": phase.id, "kind": if phase.over.is_some() { "fanout" } else { "single" }, "model": route.model})
        });
        let about = json!({"runId": run_id, "workflow": plan.name, "planHash": plan.hash(), "phases": phases.collect::<Value>()});
        let events = Self { plan, routes, prices: options.prices.clone(), lines, printer: Mutex::new(Some(printer)) };
        events.emit("runStarted", None, about);
        events
    }

    pub fn notice(&self, notice: &Notice) {
        let cost = |agent: &AgentId, usage: &Usage| self.prices.cost(&self.routes[agent.phase.0].model, *usage);
        match notice {
            Notice::News(News::Items { phase, count, left_out, more_to_come }) => {
                let fields = json!({"phase": self.plan[*phase].id, "count": count, "leftOut": left_out, "moreToCome": more_to_come});
                self.emit("items", None, fields);
            }
            Notice::News(News::PhaseEnded(phase)) => {
                self.emit("phaseEnded", None, json!({"phase": self.plan[*phase].id}))
            }
            Notice::News(News::StepEnded { agent, summary, failure, usage, origin }) => {
                // A stored step may have run on another model.
                let cost = cost(agent, usage).filter(|_| *origin != Origin::Stored);
                let failure = failure
                    .as_ref()
                    .map(|(code, message)| json!({"code": code, "message": message, "retryable": code.is_retryable()}));
                let fields =
                    json!({"summary": summary, "origin": origin, "failure": failure, "usage": usage, "cost": cost});
                self.emit("stepEnded", Some(*agent), fields);
            }
            Notice::Started { agent, summary, why } => {
                self.emit("stepStarted", Some(*agent), json!({"summary": summary, "why": why}))
            }
            Notice::Activity(agent, Activity::Used(usage)) => {
                self.emit("usage", Some(*agent), json!({"usage": usage, "cost": cost(agent, usage)}));
            }
            Notice::Activity(agent, Activity::Steered(text)) => {
                self.emit("steered", Some(*agent), json!({"text": text}))
            }
            Notice::Activity(agent, activity) => {
                self.emit("activity", Some(*agent), json!({"activity": name(activity), "text": activity.to_string()}));
            }
            Notice::Draft(agent, part, text) => self.emit("draft", Some(*agent), json!({"part": part, "text": text})),
            Notice::Warning(message) => self.emit("warning", None, json!({"message": message})),
        }
    }

    pub fn finish(&self, aggregate: &Aggregate) -> Result<Delivery> {
        self.emit("runEnded", None, json!({"envelope": envelope::of(aggregate)}));
        let _ = self.lines.send(None);
        let printer = lock(&self.printer).take();
        printer.map_or(Ok(Delivery::Whole), |it| it.join().map_err(|_| anyhow!("printing the events crashed"))?)
    }

    fn emit(&self, event: &str, agent: Option<AgentId>, fields: Value) {
        let head = json!({"version": VERSION, "event": event, "time": figures::timestamp(store::now())});
        let step =
            agent.map(|it| json!({"agent": it.name(&self.plan), "phase": self.plan[it.phase].id, "index": it.index}));
        let parts = [Some(head), step, Some(fields)].into_iter().flatten();
        let line: Value = parts.flat_map(|mut part| part.as_object_mut().map(std::mem::take)).flatten().collect();
        let _ = self.lines.send(Some(format!("{line}\n")));
    }
}

fn name(activity: &Activity) -> &'static str {
    match activity {
        Activity::Thinking => "thinking",
        Activity::Writing => "writing",
        Activity::Calling(_) => "calling",
        Activity::Retrying { .. } => "retrying",
        Activity::Held => "held",
        Activity::Asking | Activity::Steered(_) | Activity::Used(_) => "asking",
    }
}
