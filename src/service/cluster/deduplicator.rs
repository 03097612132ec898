//! A driver that takes over tells again what has happened. This passes each thing on once.

use std::collections::{HashMap, HashSet};

use crate::agents::Activity;
use crate::engine::{AgentId, News, Origin};
use crate::plan::PhaseId;
use crate::runner::RunEvent;
use crate::service::events::{Event, Reporter};

pub(super) struct Deduplicator {
    reporter: Reporter,
    running: HashMap<AgentId, Replies>,
    steps: HashSet<AgentId>,
    phases: HashSet<PhaseId>,
    warnings: HashSet<String>,
}

struct Replies {
    /// That of the attempt. Another means that the step has come to its fallback.
    model: String,
    from_this_driver: usize,
    passed_on: usize,
}

impl Deduplicator {
    pub fn new(reporter: Reporter) -> Self {
        let (running, steps, phases, warnings) = Default::default();
        Self { reporter, running, steps, phases, warnings }
    }

    pub fn tell(&mut self, mut event: RunEvent) {
        let is_new = match &mut event {
            RunEvent::Started { agent, model, .. } => {
                let passed_on = self.running.get(agent).filter(|it| it.model == *model).map(|it| it.passed_on);
                let replies = Replies { model: model.clone(), from_this_driver: 0, passed_on: passed_on.unwrap_or(0) };
                self.running.insert(*agent, replies);
                passed_on.is_none()
            }
            RunEvent::Activity(agent, activity) => self.running.get_mut(agent).is_none_or(|replies| {
                let is_new = replies.from_this_driver == replies.passed_on;
                replies.from_this_driver += usize::from(matches!(activity, Activity::Used(_)));
                replies.passed_on = replies.passed_on.max(replies.from_this_driver);
                is_new
            }),
            RunEvent::Draft(agent, ..) => self.running.get(agent).is_none_or(|it| it.from_this_driver == it.passed_on),
            RunEvent::News(News::StepEnded { agent, origin, .. }) => {
                if self.running.remove(agent).is_some() {
                    *origin = Origin::Ran;
                }
                self.steps.insert(*agent)
            }
            RunEvent::News(News::PhaseEnded(phase)) => self.phases.insert(*phase),
            RunEvent::News(News::Items { phase, .. }) => !self.phases.contains(phase),
            RunEvent::Warning(message) => self.warnings.insert(message.clone()),
        };
        if is_new {
            (self.reporter)(Event::Run(&event));
        }
    }
}
