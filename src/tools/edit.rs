//! `edit`: exact replacements in one file, all of them or none.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::output::ToolOutput;
use super::text_file::TextFile;
use super::tool::{Arguments, Tool};
use crate::system::keys::MASK;
use crate::text::words::count;
use crate::workspace::Workspace;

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
        let path = workspace.resolve(&self.path)?;
        let edited = self.apply(&TextFile::read(&path)?, workspace).context("nothing was changed")?;
        workspace.write(&path, &edited)?;
        Ok(format!("Made {} in {}.", count(self.edits.len(), "edit"), self.path).into())
    }
}

impl Edit {
    fn apply(&self, file: &TextFile, workspace: &Workspace) -> Result<Vec<u8>> {
        ensure!(!self.edits.is_empty(), "`edits` is empty");
        let mut places = Vec::new();
        for (index, Replacement { old_text, new_text }) in self.edits.iter().enumerate() {
            let place = find(file, old_text).map_err(|why| why.context(format!("edits[{index}].oldText")))?;
            ensure!(
                old_text == new_text
                    || file.normalise(old_text) != file.normalise(new_text)
                    || !old_text.contains('\r'),
                "`edit` keeps a file's line ends; to change them, use a command, or delete the file and write it anew"
            );
            workspace.check_stand_ins(old_text, new_text)?;
            places.push((place, new_text.as_str()));
        }
        places.sort_by_key(|(place, _)| place.start);
        ensure!(places.windows(2).all(|it| it[0].0.end <= it[1].0.start), "two edits overlap; merge them into one");
        file.edited(&places)
    }
}

fn find(file: &TextFile, old: &str) -> Result<Range<usize>> {
    let old = file.normalise(old);
    let first_character = old.chars().next().context("it is empty")?;
    ensure!(file.is_unicode() || old.is_ascii(), "the file isn't UTF-8, so only ASCII can be found in it");
    match file.text.find(&old) {
        None if old.contains(MASK) => bail!("`{MASK}` stands for a key; replace only the text before or after it"),
        None => bail!("it isn't in the file"),
        Some(start) if file.text[start + first_character.len_utf8()..].contains(&old) => {
            bail!("it occurs more than once; include more of the text around it")
        }
        // Shift-JIS, GBK and Big5 end many characters in such a byte.
        Some(start)
            if !file.is_unicode()
                && first_character >= '@'
                && file.text[..start].ends_with(|byte: char| !byte.is_ascii()) =>
        {
            bail!("the file isn't UTF-8, and the match may start inside a character; start it at another place")
        }
        Some(start) => Ok(start..start + old.len()),
    }
}
