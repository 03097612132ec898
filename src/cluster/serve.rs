//! Takes tickets from Temporal, and hands each to a driver or a step.

use std::sync::Arc;

use anyhow::Result;
use futures::future::{BoxFuture, try_join_all};
use temporalio_sdk::Runtime;

use super::context::WorkerContexts;
use super::temporal::{Polling, Role, StepTicket, Ticket, TicketHandler};
use super::worker::Worker;
use super::{driver, step};

struct Handler {
    worker: Arc<Worker>,
    contexts: WorkerContexts,
}

impl Worker {
    /// Ends once the worker has drained.
    pub async fn serve(self: &Arc<Self>, roles: &[Role]) -> Result<()> {
        let runtime = Runtime::from_current_tokio(Default::default())?;
        let handler = Arc::new(Handler { worker: self.clone(), contexts: WorkerContexts::default() });
        let poll = |&role: &Role| {
            let polling = Polling { role, queue: &self.queue, step_slots: self.concurrency, until: &self.draining };
            self.cluster.server.serve(&runtime, handler.clone(), polling)
        };
        let served = tokio::select! {
            served = try_join_all(roles.iter().map(poll)) => served.map(drop),
            () = handler.contexts.maintain(self) => Ok(()),
        };
        handler.contexts.close(self, |_| true).await;
        served
    }
}

impl TicketHandler for Handler {
    fn drive(&self, ticket: Ticket) -> BoxFuture<'_, Result<()>> {
        Box::pin(driver::drive(self.worker.clone(), ticket))
    }

    fn take_step(&self, ticket: StepTicket) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let _running = self.worker.steps.subscribe();
            let context = self.contexts.of(&self.worker, &ticket.of).await;
            let context = context.inspect_err(|error| self.worker.log.warn(&format!("{error:#}")))?;
            step::take(&self.worker, context, ticket).await
        })
    }
}
