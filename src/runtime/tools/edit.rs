//! `edit`: exact replacements in one file, all of them or none.

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Arguments, Tool, ToolOutput, Workspace, ensure_regular_file};
use crate::runtime::files;
use crate::text::words::count;

pub(super) fn tool() -> Tool {
    Tool::new::<Edit>(
        "edit",
        "Replace text in a file. Each oldText must occur exactly once in the file as it is now, and none may overlap another.",
    )
}

#[derive(Deserialize, JsonSchema)]
struct Edit {
    /// The file, relative to the working folder or absolute.
    path: String,
    /// The replacements.
    edits: Vec<Replacement>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Replacement {
    /// The exact text to replace.
    old_text: String,
    /// What takes its place.
    new_text: String,
}

impl Arguments for Edit {
    /// It never yields, so two steps can't interleave their edits of one file.
    async fn run(self, workspace: &mut Workspace) -> Result<ToolOutput> {
        let path = workspace.resolve(&self.path);
        ensure_regular_file(&path)?;
        let original = String::from_utf8(files::read_bytes(&path)?).ok().context("only UTF-8 files can be edited")?;
        let edited = apply(&original, &self.edits).context("nothing was changed")?;
        workspace.write(&path, &edited)?;
        Ok(format!("Made {} in {}.", count(self.edits.len(), "edit"), self.path).into())
    }
}

fn apply(original: &str, edits: &[Replacement]) -> Result<String> {
    ensure!(!edits.is_empty(), "`edits` is empty");
    // Models write LF, whatever the file has.
    let is_crlf = original.lines().next().is_some_and(|first| original[first.len()..].starts_with("\r\n"));
    let as_crlf = |text: &str| text.replace("\r\n", "\n").replace('\n', "\r\n");
    let mut places = Vec::new();
    for (index, Replacement { old_text, new_text }) in edits.iter().enumerate() {
        let first_character = old_text.chars().next().with_context(|| format!("edits[{index}].oldText is empty"))?;
        let old = Some(as_crlf(old_text)).filter(|it| is_crlf && original.contains(it)).unwrap_or(old_text.clone());
        let start = original.find(&old).with_context(|| format!("edits[{index}].oldText isn't in the file"))?;
        let repeats = original[start + first_character.len_utf8()..].contains(&old);
        ensure!(!repeats, "edits[{index}].oldText occurs more than once; include more of the text around it");
        places.push((start, start + old.len(), if is_crlf { as_crlf(new_text) } else { new_text.clone() }));
    }
    places.sort();
    let (mut edited, mut copied) = (String::new(), 0);
    for (start, end, new) in places {
        ensure!(start >= copied, "two edits overlap; merge them into one");
        edited.extend([&original[copied..start], &new]);
        copied = end;
    }
    Ok(edited + &original[copied..])
}
