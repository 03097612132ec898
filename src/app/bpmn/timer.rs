//! When a timer is due. Its text is ISO 8601, or for a cycle also Spring's form of cron.

use anyhow::{Context, Result, bail, ensure};
use croner::parser::{CronParser, Seconds, Year};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use crate::app::feel::Temporal;
use crate::text::words::ticked;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TimerKind {
    Date,
    Duration,
    Cycle,
}

#[derive(Debug, Serialize)]
pub struct Tick {
    /// In milliseconds since 1970.
    pub due: i64,
    /// The text to ask with for the next tick, which has the cycle's start.
    pub cycle: Option<String>,
}

/// A date may be past. A cycle gives its first tick after `now`, so those that were missed don't pile up.
pub fn next_tick(kind: TimerKind, text: &str, now: Timestamp) -> Result<Option<Tick>> {
    let now = now.to_zoned_datetime(TimeZone::UTC);
    let (due, cycle) = match kind {
        TimerKind::Date => (Some(moment(text)?), None),
        TimerKind::Duration => (Some(now.checked_add(duration(text)?)?), None),
        TimerKind::Cycle if text.starts_with('R') => repeating(text, &now).map(|(due, text)| (due, Some(text)))?,
        TimerKind::Cycle => {
            let parser = CronParser::builder().seconds(Seconds::Required).year(Year::Disallowed);
            let cron = parser.dom_and_dow(true).sloppy_ranges(true).build().parse(text).ok();
            let due = cron.with_context(|| no_cycle(text))?.find_next_occurrence(&now, false).ok();
            (due, Some(text.to_owned()))
        }
    };
    Ok(due.map(|due| Tick { due: due.timestamp().as_millisecond(), cycle }))
}

fn no_cycle(text: &str) -> String {
    format!("{} is no cycle, such as `R3/PT1H`, `R/2030-01-31T09:00:00Z/P1D` or `0 0 9 * * MON-FRI`", ticked(text))
}

fn duration(text: &str) -> Result<Span> {
    let span = text.parse().ok().filter(|_| text.trim_start_matches('-').starts_with('P'));
    span.with_context(|| format!("{} is no duration, such as `PT2H` or `P3D`", ticked(text)))
}

/// A day starts at its midnight in UTC. Camunda puts a zone's name in brackets.
fn moment(text: &str) -> Result<ZonedDateTime> {
    let (plain, name) =
        text.strip_suffix(']').and_then(|it| it.split_once('[')).map_or((text, None), |it| (it.0, Some(it.1)));
    let found = Temporal::parse(plain).filter(|it| matches!(it, Temporal::Date(_) | Temporal::DateTime(..)));
    let found = found.with_context(|| format!("{} is no date, such as `2030-01-31T09:00:00Z`", ticked(text)))?;
    ensure!(!found.is_local(), "{} has no time zone; add `Z`, or an offset such as `+01:00`", ticked(text));
    let zone = name.map(TimeZone::get).transpose()?.or(found.zone().map(|it| it.rules())).unwrap_or(TimeZone::UTC);
    Ok(found.instant().context("the date is out of range")?.to_zoned_datetime(zone))
}

fn repeating(text: &str, now: &ZonedDateTime) -> Result<(Option<ZonedDateTime>, String)> {
    let Some((times, rest)) = text[1..].split_once('/') else { bail!(no_cycle(text)) };
    let (start, every) = rest.rsplit_once('/').map_or((None, rest), |(start, every)| (Some(start), every));
    let (count, step) = (if times.is_empty() { Ok(u32::MAX) } else { times.parse() }, duration(every)?);
    let (count, later) = (count.ok().with_context(|| no_cycle(text))?, now.checked_add(step)?);
    ensure!(later.duration_since(now) >= SignedDuration::from_secs(1), "a cycle ticks at most once a second");
    let start = start.map_or_else(|| later.timestamp().to_string(), str::to_owned);
    let first = moment(&start)?;
    let tick = |index: u32| first.checked_add(step.checked_mul(index.into()).ok()?).ok();
    // Days and months differ in length, so the count of past ticks is searched for.
    let (mut low, mut high) = (0_u32, count);
    while low < high {
        let middle = low.midpoint(high);
        if tick(middle).is_some_and(|it| it <= *now) { low = middle + 1 } else { high = middle }
    }
    Ok((tick(low).filter(|_| low < count), format!("R{times}/{start}/{every}")))
}

#[cfg(test)]
mod tests {
    use super::TimerKind::{Cycle, Date, Duration};
    use super::*;

    fn due(kind: TimerKind, text: &str, now: &str) -> String {
        match next_tick(kind, text, now.parse().unwrap()) {
            Ok(tick) => tick.map_or("never".to_owned(), |it| Timestamp::from_millisecond(it.due).unwrap().to_string()),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn each_kind_of_timer_has_its_next_tick() {
        let cases = [
            (Duration, "P1WT2H", "2031-04-05T14:00:00Z"),
            (Duration, "2h", "is no duration"),
            (Date, "2020-01-01T09:00:00+01:00[Europe/Paris]", "2020-01-01T08:00:00Z"),
            (Date, "2031-05-01", "2031-05-01T00:00:00Z"),
            (Date, "2031-05-01T09:00:00", "has no time zone"),
            (Cycle, "R2/PT1H", "2031-03-29T13:00:00Z"),
            (Cycle, "R0/PT1H", "never"),
            (Cycle, "R/2031-01-01T09:00:00+01:00[Europe/Paris]/P1D", "2031-03-30T07:00:00Z"),
            (Cycle, "R/2030-01-31T00:00:00Z/P1M", "2031-03-31T00:00:00Z"),
            (Cycle, "R3/2031-03-29T10:00:00Z/PT1H", "never"),
            (Cycle, "R/PT0S", "at most once a second"),
            (Cycle, "0 0/30 9 * * 1-5", "2031-03-31T09:00:00Z"),
            (Cycle, "0 9 * * *", "is no cycle"),
            (Cycle, "R", "is no cycle"),
        ];
        for (kind, text, expected) in cases {
            let found = due(kind, text, "2031-03-29T12:00:00Z");
            assert!(found.contains(expected), "{text}: {found}");
        }
    }

    #[test]
    fn a_cycle_keeps_its_start_and_skips_what_was_missed() {
        let cycle =
            next_tick(Cycle, "R4/PT1H", "2031-01-01T00:00:00Z".parse().unwrap()).unwrap().unwrap().cycle.unwrap();
        assert_eq!(due(Cycle, &cycle, "2031-01-01T03:20:00Z"), "2031-01-01T04:00:00Z");
        assert_eq!(due(Cycle, &cycle, "2031-01-01T04:00:00Z"), "never");
    }
}
