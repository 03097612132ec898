//! A page's transcripts and its diff.

use anyhow::Result;
use serde_json::{Value, json};

use crate::interface::view::terminal::clean;
use crate::interface::view::transcript;
use crate::journal::{Attempt, StepState};
use crate::runner::StoredOutcomes;
use crate::service::{Changes, Results};
use crate::system::keys;
use crate::text::words::{clip, count, paths};

const MAX_TRANSCRIPTS: usize = 200;
const MAX_TRANSCRIPT_BYTES: usize = 2 << 20;
const MAX_ENTRY_CHARACTERS: usize = 4000;
const MAX_DIFF_LINES: usize = 5000;

/// Those of dropped steps and of each phase's first steps get their room first.
pub(super) fn transcripts(stored: &StoredOutcomes, left_out: &mut Vec<String>) -> Result<Vec<Value>> {
    let overview = &stored.overview;
    let mut steps: Vec<&Attempt> = overview.all_steps().collect();
    steps.sort_by_key(|step| (step.state == StepState::Done && step.agent.index >= 3, step.agent.index));
    let (mut shown, mut bytes, mut is_clipped) = (Vec::new(), 0, false);
    for step in steps.iter().take(MAX_TRANSCRIPTS) {
        if bytes > MAX_TRANSCRIPT_BYTES {
            break;
        }
        let mut entries = Vec::new();
        for entry in stored.journal.transcript(step, 0)? {
            let text = without_middle(&entry.text);
            (bytes, is_clipped) = (bytes + text.len(), is_clipped || text != entry.text);
            entries.push([transcript::title(&entry), clean(&text)]);
        }
        let heading = transcript::heading(overview, step);
        shown.push((step.agent, json!({"agent": overview.name(step), "heading": heading, "entries": entries})));
    }
    let missing = steps.len() - shown.len();
    left_out.extend(
        (missing > 0)
            .then(|| format!("The transcripts of {}. `ultra show RUN AGENT` has each.", count(missing, "step"))),
    );
    left_out.extend(is_clipped.then(|| format!("The middle of messages of over {MAX_ENTRY_CHARACTERS} characters.")));
    shown.sort_by_key(|(agent, _)| *agent);
    Ok(shown.into_iter().map(|(_, transcript)| transcript).collect())
}

/// A prompt ends with its item.
fn without_middle(text: &str) -> String {
    let Some(more) = text.chars().count().checked_sub(MAX_ENTRY_CHARACTERS).filter(|more| *more > 0) else {
        return text.into();
    };
    let half = MAX_ENTRY_CHARACTERS / 2;
    format!(
        "{}\n[…]\n{}",
        String::from_iter(text.chars().take(half)),
        String::from_iter(text.chars().skip(half + more))
    )
}

/// For each file, its name and its lines. A page is passed on, and a file that git ignores often holds secrets.
pub(super) fn diff(results: &Results, left_out: &mut Vec<String>) -> Vec<Value> {
    let mut patch = || {
        let changes = Changes::open(results.stored.journal.folder.clone(), |_| {})?;
        let Some(mut diff) = changes.map(|it| it.diff(&[])).transpose()?.filter(|it| !it.edits.is_empty()) else {
            return Ok(Vec::new());
        };
        let ignored = diff.store.ignored_among(&diff.edits);
        let hidden: Vec<_> = diff.edits.extract_if(.., |edit| ignored.contains(&edit.path)).map(|it| it.path).collect();
        left_out.extend((!hidden.is_empty()).then(|| format!("The changes to {}, which git ignores.", paths(&hidden))));
        diff.store.patch(&diff.edits)
    };
    let patch = patch().unwrap_or_else(|error| {
        left_out.push(format!("The changes to files: {error:#}."));
        Vec::new()
    });
    let patch = keys::redact(String::from_utf8_lossy(&patch).into_owned());
    let (mut files, mut is_binary) = (Vec::<(&str, Vec<String>)>::new(), false);
    let mut lines = patch.lines().filter(|line| {
        is_binary = *line == "GIT binary patch" || is_binary && !line.starts_with("diff --git ");
        !is_binary
    });
    for line in lines.by_ref().take(MAX_DIFF_LINES) {
        match (line.strip_prefix("diff --git "), files.last_mut()) {
            (None, Some((_, lines))) => lines.push(clean(&clip(line, 500))),
            (names, _) => files.push((names.and_then(|it| it.rsplit(" b/").next()).unwrap_or(line), Vec::new())),
        }
    }
    left_out.extend(lines.next().map(|_| format!("The diff past {MAX_DIFF_LINES} lines. `ultra diff RUN` has all.")));
    files.into_iter().map(|(name, lines)| json!({"name": name, "lines": lines})).collect()
}
