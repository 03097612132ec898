//! What stands between a valid result and the step's end: the verify commands, and the landing of its changes.

use serde_json::Value;

use super::events::Activity;
use super::handle::AttemptHandle;
use super::operation::{Landing, Operation};
use super::verify;
use crate::engine::Fault;
use crate::project::Verification;
use crate::system::keys;
use crate::workspace::Workspace;

const MERGED: &str =
    "Other changes had reached the project meanwhile. Your folder now has them, merged with yours, and there";

/// Gives why the result is rejected, if it is.
pub(super) async fn rejection(
    result: &Value,
    verification: &Verification,
    workspace: &mut Workspace,
    handle: &AttemptHandle,
) -> Result<Option<String>, Fault> {
    let mut is_merged = false;
    loop {
        if !verification.commands.is_empty() {
            handle.report(Activity::Calling("verify".to_owned()));
            handle.begin(Operation::Check).await?;
            let checked = verify::rejection(verification, result, workspace).await;
            handle.end(workspace.processes.are_running()).await?;
            if let Some(why) = checked.map_err(|error| handle.abort_run(keys::redact(format!("{error:#}"))))? {
                return Ok(Some(if is_merged { format!("{MERGED} {why}") } else { why }));
            }
        }
        match handle.land(result).await? {
            Landing::Done => return Ok(None),
            Landing::Merged => is_merged = true,
            Landing::Conflict(why) => return Ok(Some(why)),
        }
    }
}
