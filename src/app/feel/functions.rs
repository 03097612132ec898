//! FEEL's functions and properties, as far as Ultra has them. `None` is FEEL's null.

use bigdecimal::{BigDecimal, Signed, ToPrimitive};
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp, Unit};

use super::arithmetic::{Operator, within_range};
use super::temporal::{Temporal, Zone};
use super::value::{Comparator, Kind, Value, decided_by};

const UTC: Zone = Zone::Offset(Offset::UTC);

#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    /// The names of the parameters, for each way to call it.
    pub forms: &'static [&'static [&'static str]],
    /// `None` if that depends on the arguments.
    pub gives: Option<Kind>,
    pub apply: fn(&[Value], Timestamp) -> Option<Value>,
}

const fn function(
    name: &'static str,
    forms: &'static [&'static [&'static str]],
    gives: Option<Kind>,
    apply: fn(&[Value], Timestamp) -> Option<Value>,
) -> Function {
    Function { name, forms, gives, apply }
}

const TIME: &[&[&str]] = &[&["from"], &["hour", "minute", "second"], &["hour", "minute", "second", "offset"]];

pub static FUNCTIONS: [Function; 13] = [
    function("date", &[&["from"], &["year", "month", "day"]], Some(Kind::Date), |it, _| {
        date(it).map(Temporal::Date).map(Value::Temporal)
    }),
    function("time", TIME, Some(Kind::Time), |it, _| time(it).map(Value::Temporal)),
    function("date and time", &[&["from"], &["date", "time"]], Some(Kind::DateTime), |it, _| {
        date_and_time(it).map(Value::Temporal)
    }),
    function("duration", &[&["from"]], None, |it, _| it[0].temporal().filter(is_duration).map(Value::Temporal)),
    function("years and months duration", &[&["from", "to"]], Some(Kind::Months), |it, _| months_between(it)),
    function("now", &[&[]], Some(Kind::DateTime), |_, now| {
        Some(Value::Temporal(Temporal::DateTime(Offset::UTC.to_datetime(now), UTC)))
    }),
    function("today", &[&[]], Some(Kind::Date), |_, now| {
        Some(Value::Temporal(Temporal::Date(Offset::UTC.to_datetime(now).date())))
    }),
    function("day of week", &[&["date"]], Some(Kind::String), |it, _| {
        Some(Value::String(date(it)?.strftime("%A").to_string()))
    }),
    function("string", &[&["from"]], Some(Kind::String), |it, _| string(&it[0]).map(Value::String)),
    function("not", &[&["negand"]], Some(Kind::Boolean), |it, _| Some(Value::Boolean(!it[0].truth()?))),
    function("count", &[&["list"]], Some(Kind::Number), |it, _| {
        Some(Value::Number((items(&it[0])?.len() as u64).into()))
    }),
    function("sum", &[&["list"]], Some(Kind::Number), |it, _| sum(items(&it[0])?)),
    function("list contains", &[&["list", "element"]], Some(Kind::Boolean), |it, _| contains(items(&it[0])?, &it[1])),
];

/// Anything but null counts as a list of one.
pub fn items(value: &Value) -> Option<&[Value]> {
    match value {
        Value::Null => None,
        Value::List(items) => Some(items),
        one => Some(std::slice::from_ref(one)),
    }
}

/// The first is at 1, and the last at -1.
pub fn at<'a>(items: &'a [Value], index: &BigDecimal) -> Option<&'a Value> {
    let place = index.abs().to_usize().filter(|_| index.is_integer())?;
    items.get(if index.is_negative() { items.len().checked_sub(place)? } else { place.checked_sub(1)? })
}

pub fn property(value: &Value, name: &str) -> Option<Value> {
    if let Value::Context(fields) = value {
        return fields.get(name).cloned();
    }
    let number: i64 = match (value.temporal()?, name) {
        (Temporal::Date(date), _) => of_date(date, name)?,
        (Temporal::Time(_, Zone::Named(zone)) | Temporal::DateTime(_, Zone::Named(zone)), "timezone") => {
            return Some(Value::String(zone.iana_name()?.to_owned()));
        }
        (zoned, "time offset") if !zoned.is_local() => {
            let offset = zoned.zone()?.rules().to_offset(zoned.instant()?);
            return Some(Value::Temporal(Temporal::Duration(SignedDuration::from_secs(offset.seconds().into()))));
        }
        (Temporal::Time(time, _), _) => of_time(time, name)?,
        (Temporal::DateTime(moment, _), _) => of_date(moment.date(), name).or(of_time(moment.time(), name))?,
        (Temporal::Months(months), "years") => months / 12,
        (Temporal::Months(months), "months") => months % 12,
        (Temporal::Duration(length), "days") => length.as_hours() / 24,
        (Temporal::Duration(length), "hours") => length.as_hours() % 24,
        (Temporal::Duration(length), "minutes") => length.as_mins() % 60,
        (Temporal::Duration(length), "seconds") => length.as_secs() % 60,
        _ => return None,
    };
    Some(Value::Number(number.into()))
}

fn of_date(date: Date, name: &str) -> Option<i64> {
    let parts = [date.year(), date.month().into(), date.day().into(), date.weekday().to_monday_one_offset().into()];
    Some(parts[["year", "month", "day", "weekday"].iter().position(|it| *it == name)?].into())
}

fn of_time(time: Time, name: &str) -> Option<i64> {
    Some(
        [time.hour(), time.minute(), time.second()][["hour", "minute", "second"].iter().position(|it| *it == name)?]
            .into(),
    )
}

fn is_duration(temporal: &Temporal) -> bool {
    matches!(temporal, Temporal::Duration(_) | Temporal::Months(_))
}

fn number(value: &Value) -> Option<&BigDecimal> {
    if let Value::Number(number) = value { within_range(number) } else { None }
}

fn whole<T: TryFrom<i64>>(value: &Value) -> Option<T> {
    number(value).filter(|it| it.is_integer())?.to_i64()?.try_into().ok()
}

fn date(arguments: &[Value]) -> Option<Date> {
    match (arguments, arguments[0].temporal()) {
        ([year, month, day], _) => Date::new(whole(year)?, whole(month)?, whole(day)?).ok(),
        (_, Some(Temporal::Date(date))) => Some(date),
        (_, Some(Temporal::DateTime(moment, _))) => Some(moment.date()),
        _ => None,
    }
}

fn time(arguments: &[Value]) -> Option<Temporal> {
    let [hour, minute, second, offset @ ..] = arguments else {
        return match arguments[0].temporal()? {
            Temporal::Date(_) => Some(Temporal::Time(Time::midnight(), UTC)),
            Temporal::DateTime(moment, zone) => Some(Temporal::Time(moment.time(), zone)),
            other => Some(other).filter(|it| !is_duration(it)),
        };
    };
    let zone = match offset {
        [] | [Value::Null] => Zone::Local,
        [offset, ..] => {
            if let Temporal::Duration(length) = offset.temporal()? {
                Zone::at(length.as_secs())?
            } else {
                None?
            }
        }
    };
    let nanoseconds = (number(second)? * BigDecimal::from(1_000_000_000)).to_i64()?;
    let (second, fraction) = ((nanoseconds / 1_000_000_000).try_into().ok()?, (nanoseconds % 1_000_000_000) as i32);
    Some(Temporal::Time(Time::new(whole(hour)?, whole(minute)?, second, fraction).ok()?, zone))
}

fn date_and_time(arguments: &[Value]) -> Option<Temporal> {
    match (arguments.len(), arguments.last()?.temporal()?) {
        (1, Temporal::Date(date)) => Some(Temporal::DateTime(DateTime::from(date), Zone::Local)),
        (1, whole @ Temporal::DateTime(..)) => Some(whole),
        (2, Temporal::Time(time, zone)) => Some(Temporal::DateTime(date(&arguments[..1])?.to_datetime(time), zone)),
        _ => None,
    }
}

fn months_between(arguments: &[Value]) -> Option<Value> {
    let span = date(&arguments[..1])?.until((Unit::Month, date(&arguments[1..])?)).ok()?;
    Some(Value::Temporal(Temporal::Months(span.get_months().into())))
}

fn string(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        Value::Temporal(temporal) => Some(temporal.to_string()),
        other => Some(other.to_string()),
    }
}

fn sum(items: &[Value]) -> Option<Value> {
    items.first()?;
    items.iter().try_fold(Value::Number(0.into()), |sum, item| Operator::Add.apply(&sum, item))
}

fn contains(items: &[Value], element: &Value) -> Option<Value> {
    let found = decided_by(true, items.iter().map(|item| Comparator::Equal.apply(item, element))).ok()?;
    Some(Value::Boolean(found == Some(true)))
}
