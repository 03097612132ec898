//! A driver that takes over tells again what has happened. This passes each thing on once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::engine::{AgentId, News, Origin};
use crate::interface::cli::audience::Audience;
use crate::plan::PhaseId;
use crate::runtime::runner::{Activity, Notice, Observer};

pub(super) struct Echo {
    audience: Arc<Audience>,
    running: HashMap<AgentId, Replies>,
    steps: HashSet<AgentId>,
    phases: HashSet<PhaseId>,
    warnings: HashSet<String>,
}

#[derive(Default)]
struct Replies {
    from_this_driver: usize,
    passed_on: usize,
}

impl Echo {
    pub fn new(audience: Arc<Audience>) -> Self {
        let (running, steps, phases, warnings) = Default::default();
        Self { audience, running, steps, phases, warnings }
    }

    pub fn tell(&mut self, mut notice: Notice) {
        let is_new = match &mut notice {
            Notice::Started { agent, .. } => {
                let is_new = !self.running.contains_key(agent);
                self.running.entry(*agent).or_default().from_this_driver = 0;
                is_new
            }
            Notice::Activity(agent, activity) => self.running.get_mut(agent).is_none_or(|replies| {
                let is_new = replies.from_this_driver == replies.passed_on;
                replies.from_this_driver += usize::from(matches!(activity, Activity::Used(_)));
                replies.passed_on = replies.passed_on.max(replies.from_this_driver);
                is_new
            }),
            Notice::Draft(agent, ..) => self.running.get(agent).is_none_or(|it| it.from_this_driver == it.passed_on),
            Notice::News(News::StepEnded { agent, origin, .. }) => {
                if self.running.remove(agent).is_some() {
                    *origin = Origin::Ran;
                }
                self.steps.insert(*agent)
            }
            Notice::News(News::PhaseEnded(phase)) => self.phases.insert(*phase),
            Notice::News(News::Items { phase, .. }) => !self.phases.contains(phase),
            Notice::Warning(message) => self.warnings.insert(message.clone()),
        };
        if is_new {
            self.audience.notice(&notice);
        }
    }
}
