//! FEEL's dates, times and durations: their text, and their order.

use std::cmp::Ordering;
use std::fmt;
use std::sync::LazyLock;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};

/// No time zone is further from UTC.
const WIDEST_OFFSET: SignedDuration = SignedDuration::from_hours(14);

#[derive(Clone, Debug, PartialEq)]
pub enum Temporal {
    Date(Date),
    Time(Time, Zone),
    DateTime(DateTime, Zone),
    Duration(SignedDuration),
    Months(i64),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Zone {
    Local,
    Offset(Offset),
    Named(TimeZone),
}

#[derive(Debug, thiserror::Error)]
#[error("{local} has no time zone, so it may be before or after {zoned}")]
pub struct NoZone {
    local: String,
    zoned: String,
}

impl Temporal {
    /// XML Schema's forms, and FEEL's `@Europe/Paris`. Seconds may be left out, as a browser does.
    pub fn parse(text: &str) -> Option<Self> {
        if text.trim_start_matches('-').starts_with('P') {
            return duration(text);
        }
        if let Some((day, clock)) = text.split_once('T').filter(|(day, _)| !day.contains(':')) {
            let (since_midnight, zone) = time_of_day(clock)?;
            return Some(Self::DateTime(DateTime::from(date(day)?).checked_add(since_midnight).ok()?, zone));
        }
        let time = || time_of_day(text).map(|(since, zone)| Self::Time(Time::midnight().wrapping_add(since), zone));
        date(text).map(Self::Date).or_else(time)
    }

    pub fn zone(&self) -> Option<&Zone> {
        if let Self::Time(_, zone) | Self::DateTime(_, zone) = self { Some(zone) } else { None }
    }

    /// One with no zone is taken as UTC, and a time as one of 1970's first day.
    pub fn instant(&self) -> Option<Timestamp> {
        let (moment, zone) = match self {
            Self::Date(date) => (DateTime::from(*date), &Zone::Local),
            Self::Time(time, zone) => (time.on(1970, 1, 1), zone),
            Self::DateTime(moment, zone) => (*moment, zone),
            Self::Duration(_) | Self::Months(_) => return None,
        };
        zone.rules().to_timestamp(moment).ok()
    }

    /// To the millisecond. Where only one has a zone, the order must be the same wherever the other is.
    pub fn order(&self, other: &Self) -> Result<Option<Ordering>, NoZone> {
        match (self, other) {
            (Self::Duration(left), Self::Duration(right)) => return Ok(Some(left.cmp(right))),
            (Self::Months(left), Self::Months(right)) => return Ok(Some(left.cmp(right))),
            (Self::Date(left), Self::Date(right)) => return Ok(Some(left.cmp(right))),
            _ if std::mem::discriminant(self) != std::mem::discriminant(other) => return Ok(None),
            _ => {}
        }
        let Some((left, right)) = self.instant().zip(other.instant()) else { return Ok(None) };
        if self.is_local() != other.is_local() && left.duration_since(right).abs() <= WIDEST_OFFSET {
            let (local, zoned) = if self.is_local() { (self, other) } else { (other, self) };
            return Err(NoZone { local: local.to_string(), zoned: zoned.to_string() });
        }
        Ok(Some(left.as_millisecond().cmp(&right.as_millisecond())))
    }

    pub fn is_local(&self) -> bool {
        self.zone() == Some(&Zone::Local)
    }
}

impl Zone {
    pub fn rules(&self) -> TimeZone {
        match self {
            Self::Local => TimeZone::UTC,
            Self::Offset(offset) => offset.to_time_zone(),
            Self::Named(zone) => zone.clone(),
        }
    }

    pub fn at(seconds: i64) -> Option<Self> {
        let is_possible = seconds.abs() <= WIDEST_OFFSET.as_secs();
        is_possible.then(|| Offset::from_seconds(seconds as i32).ok().map(Self::Offset))?
    }
}

fn pattern(text: &str) -> Regex {
    Regex::new(&text.replace(r"\d", "[0-9]")).expect("it is valid")
}

/// A part that is left out is 0.
fn number(found: &Captures, group: usize) -> Option<i64> {
    found.get(group).map_or(Some(0), |digits| digits.as_str().parse().ok())
}

fn seconds(found: &Captures, whole: usize) -> Option<SignedDuration> {
    let fraction = found.get(whole + 1).map_or("", |digits| digits.as_str());
    Some(SignedDuration::new(number(found, whole)?, format!("{fraction:0<9.9}").parse().ok()?))
}

fn date(text: &str) -> Option<Date> {
    static DATE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(-?\d{4})-(\d\d)-(\d\d)$"));
    let found = DATE.captures(text)?;
    Date::new(found[1].parse().ok()?, found[2].parse().ok()?, found[3].parse().ok()?).ok()
}

/// As the time since midnight, since `24:00:00` is the start of the next day.
fn time_of_day(text: &str) -> Option<(SignedDuration, Zone)> {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(\d\d):([0-5]\d)(?::([0-5]\d)(?:\.(\d+))?)?(?:(Z)|([+-])(\d\d):([0-5]\d)(?::([0-5]\d))?|@(.+))?$")
    });
    let found = TIME.captures(text)?;
    let since = SignedDuration::from_mins(number(&found, 1)? * 60 + number(&found, 2)?) + seconds(&found, 3)?;
    let offset = number(&found, 7)? * 3600 + number(&found, 8)? * 60 + number(&found, 9)?;
    let zone = match (found.get(5).or(found.get(6)).map(|sign| sign.as_str()), found.get(10)) {
        (Some(sign), _) => Zone::at(if sign == "-" { -offset } else { offset })?,
        (_, Some(name)) => Zone::Named(TimeZone::get(name.as_str()).ok()?),
        _ => Zone::Local,
    };
    (since <= SignedDuration::from_hours(24)).then_some((since, zone))
}

fn duration(text: &str) -> Option<Temporal> {
    static MONTHS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^-?P(?:(\d{1,12})Y)?(?:(\d{1,12})M)?$"));
    static DAYS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^-?P(?:(\d{1,12})D)?(?:T(?:(\d{1,12})H)?(?:(\d{1,12})M)?(?:(\d{1,12})(?:\.(\d*))?S)?)?$")
    });
    let sign = if text.starts_with('-') { -1 } else { 1 };
    if text.ends_with(['P', 'T']) {
        None
    } else if let Some(found) = MONTHS.captures(text) {
        Some(Temporal::Months(i64::from(sign) * (number(&found, 1)? * 12 + number(&found, 2)?)))
    } else {
        let found = DAYS.captures(text)?;
        let minutes = (number(&found, 1)? * 24 + number(&found, 2)?) * 60 + number(&found, 3)?;
        Some(Temporal::Duration((SignedDuration::from_mins(minutes) + seconds(&found, 4)?) * sign))
    }
}

impl fmt::Display for Temporal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let sign = |is_negative: bool| if is_negative { "-" } else { "" };
        let part = |count: u64, unit: char| if count > 0 { format!("{count}{unit}") } else { String::new() };
        match self {
            Self::Date(it) => {
                write!(out, "{}{:04}-{:02}-{:02}", sign(it.year() < 0), it.year().abs(), it.month(), it.day())
            }
            Self::Time(time, zone) => write!(out, "{time}{zone}"),
            Self::DateTime(moment, zone) => write!(out, "{}T{}{zone}", Self::Date(moment.date()), moment.time()),
            Self::Months(0) => out.write_str("P0M"),
            Self::Months(count) => {
                let all = count.unsigned_abs();
                write!(out, "{}P{}{}", sign(*count < 0), part(all / 12, 'Y'), part(all % 12, 'M'))
            }
            Self::Duration(length) if length.is_zero() => out.write_str("PT0S"),
            Self::Duration(length) => {
                let days = length.abs().as_hours() / 24;
                let rest = length.abs() - SignedDuration::from_hours(days * 24);
                let clock = if rest.is_zero() { String::new() } else { rest.to_string().split_off(1) };
                write!(out, "{}P{}{clock}", sign(length.is_negative()), part(days.unsigned_abs(), 'D'))
            }
        }
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Local => Ok(()),
            Self::Offset(Offset::UTC) => out.write_str("Z"),
            Self::Offset(offset) if offset.seconds() % 3600 == 0 => write!(out, "{offset}:00"),
            Self::Offset(offset) => offset.fmt(out),
            Self::Named(zone) => write!(out, "@{}", zone.iana_name().unwrap_or_default()),
        }
    }
}
