//! The part of a session that differs between back ends.

use std::path::Path;

use super::handle::AttemptHandle;
use crate::engine::Fault;
use crate::models::{Call, Reply, RequestError};
use crate::tools::ToolOutput;
use crate::workspace::Workspace;

/// The history of one attempt, wherever it is kept, and the way to its model and its tools.
pub trait Conversation: Send {
    /// Where its tools work, if it has any.
    fn working(&self) -> Option<&Path>;

    fn workspace(&mut self) -> &mut Workspace;

    /// A call's output comes from the log, and the call isn't run.
    fn recall(&mut self, _call: &Call, _output: &ToolOutput) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// Adds a user's message, for the next request.
    fn say(&mut self, text: String);

    /// About how long the next request is.
    fn bytes(&self) -> usize;

    /// Ends when the next request may be sent, as far as the conversation goes.
    fn prepare(&mut self) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// Sends one request. Dropping the future cancels it.
    fn request(&mut self, handle: &AttemptHandle) -> impl Future<Output = Result<Reply, RequestError>> + Send;

    /// Adds the last reply to the history. Each of its calls then needs an `answer`, in order.
    fn keep(&mut self, reply: Reply);

    /// Runs the next call.
    fn call(&mut self, call: &Call, handle: &AttemptHandle) -> impl Future<Output = Result<ToolOutput, Fault>> + Send;

    /// Gives the next call its result, whether it ran or not.
    fn answer(&mut self, output: ToolOutput) -> impl Future<Output = Result<(), Fault>> + Send;

    /// Puts a note in the place of an earlier `answer`. They count from 0.
    fn replace_answer(&mut self, index: usize, note: String);
}
