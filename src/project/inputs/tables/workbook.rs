//! A workbook as a table: the one sheet that is meant.

use anyhow::{Context, Result, anyhow, bail};

use super::sheet::Sheet;
use super::table::{self, Remark};
use super::{ods, xlsx};
use crate::engine::Value;
use crate::project::inputs::archive;
use crate::text::words::{self, ticked};

pub fn read(file: &str, bytes: &[u8], chosen: Option<&str>, notes: &mut Vec<String>) -> Result<Value> {
    let is_wanted = |name: &str| chosen.is_none_or(|chosen| chosen.trim().to_lowercase() == name.trim().to_lowercase());
    let sheets = || match archive::open(bytes)? {
        archive if archive.index_for_name(ods::CONTENT).is_some() => ods::sheets(archive, is_wanted),
        archive => xlsx::sheets(archive, is_wanted),
    };
    let mut sheets = sheets().with_context(|| format!("can't read {file}"))?;
    let names = |sheets: &[Sheet]| words::series(&sheets.iter().map(|it| ticked(&it.name)).collect::<Vec<_>>(), "and");
    if let Some(chosen) = chosen.filter(|_| !sheets.iter().any(|sheet| is_wanted(&sheet.name))) {
        bail!("{file} has no sheet {}, only {}", ticked(chosen), names(&sheets));
    }
    sheets.retain(|sheet| !sheet.is_empty() && (chosen.is_some() || !sheet.is_hidden));
    if let [first, _, ..] = &sheets[..] {
        bail!("{file} has the filled sheets {}; choose one, as in `@{file}#{}`", names(&sheets), first.name);
    }
    let sheet = sheets.pop().with_context(|| format!("{file} has no cells there; a table needs at least a header"))?;
    let name = sheet.name.clone();
    let place = |(row, cause): Remark| format!("{file}#{name}, row {row}: {cause}");
    let (records, remarks) = table::records(sheet.into_rows()).map_err(|remark| anyhow!(place(remark)))?;
    notes.extend(remarks.into_iter().map(place));
    Ok(records)
}
