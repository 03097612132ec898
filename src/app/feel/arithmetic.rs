//! `+`, `-`, `*` and `/`, on numbers, dates, times and durations. `None` is FEEL's null.

use bigdecimal::{BigDecimal, Context, RoundingMode, ToPrimitive, Zero};
use jiff::civil::DateTime;
use jiff::{SignedDuration, Span};

use super::temporal::{Temporal, Zone};
use super::value::Value;

/// FEEL's numbers are IEEE 754's decimal128.
const DIGITS: u64 = 34;
const MAX_EXPONENT: u64 = 6176;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl Operator {
    pub fn apply(self, left: &Value, right: &Value) -> Option<Value> {
        match (self, &*left.typed(), &*right.typed()) {
            (_, Value::Number(left), Value::Number(right)) => self.on_numbers(left, right).map(Value::Number),
            (Self::Add, Value::Temporal(left), Value::Temporal(right)) => {
                add(left, right).or_else(|| add(right, left)).map(Value::Temporal)
            }
            (Self::Subtract, Value::Temporal(left), Value::Temporal(right)) => {
                subtract(left, right).map(Value::Temporal)
            }
            (Self::Multiply | Self::Divide, Value::Temporal(length), Value::Number(factor))
            | (Self::Multiply, Value::Number(factor), Value::Temporal(length)) => {
                with_count(length, &self.on_numbers(&count(length)?, factor)?).map(Value::Temporal)
            }
            (Self::Divide, one @ Value::Temporal(left), other @ Value::Temporal(right))
                if one.kind() == other.kind() =>
            {
                self.on_numbers(&count(left)?, &count(right)?).map(Value::Number)
            }
            _ => match (self, left, right) {
                (Self::Add, Value::String(left), Value::String(right)) => Some(Value::String(format!("{left}{right}"))),
                _ => None,
            },
        }
    }

    fn on_numbers(self, left: &BigDecimal, right: &BigDecimal) -> Option<BigDecimal> {
        let (left, right) = (within_range(left)?, within_range(right)?);
        let exact = match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide if right.is_zero() => return None,
            Self::Divide => left / right,
        };
        let context = Context::default().with_prec(DIGITS)?.with_rounding_mode(RoundingMode::HalfEven);
        Some(if exact.digits() > DIGITS { context.round_decimal(exact) } else { exact })
    }
}

/// Adding 1 to `1e999999999` would write all of its digits out.
pub fn within_range(number: &BigDecimal) -> Option<&BigDecimal> {
    (number.fractional_digit_count().unsigned_abs() <= MAX_EXPONENT).then_some(number)
}

pub fn negate(value: &Value) -> Option<Value> {
    Operator::Multiply.apply(value, &Value::Number((-1).into()))
}

/// A duration's nanoseconds or months.
fn count(length: &Temporal) -> Option<BigDecimal> {
    match length {
        Temporal::Duration(length) => Some(length.as_nanos().into()),
        Temporal::Months(months) => Some(months.into()),
        _ => None,
    }
}

fn with_count(like: &Temporal, count: &BigDecimal) -> Option<Temporal> {
    let count = count.to_i128().filter(|count| count.unsigned_abs() < 1 << 90)?;
    match like {
        Temporal::Months(_) => count.try_into().ok().map(Temporal::Months),
        _ => Some(Temporal::Duration(SignedDuration::from_nanos_i128(count))),
    }
}

fn add(start: &Temporal, length: &Temporal) -> Option<Temporal> {
    let months = |count: i64| Span::new().try_months(count).ok();
    Some(match (start, length) {
        (Temporal::Duration(_), Temporal::Duration(_)) | (Temporal::Months(_), Temporal::Months(_)) => {
            with_count(start, &(count(start)? + count(length)?))?
        }
        (Temporal::Date(date), Temporal::Duration(length)) => {
            Temporal::Date(DateTime::from(*date).checked_add(*length).ok()?.date())
        }
        (Temporal::Date(date), Temporal::Months(count)) => Temporal::Date(date.checked_add(months(*count)?).ok()?),
        (Temporal::Time(time, zone), Temporal::Duration(length)) => {
            Temporal::Time(time.wrapping_add(*length), zone.clone())
        }
        (Temporal::DateTime(_, zone), Temporal::Duration(length)) => {
            Temporal::DateTime(zone.rules().to_datetime(start.instant()?.checked_add(*length).ok()?), zone.clone())
        }
        (Temporal::DateTime(moment, zone), Temporal::Months(count)) => {
            Temporal::DateTime(moment.checked_add(months(*count)?).ok()?, zone.clone())
        }
        _ => return None,
    })
}

/// A date counts as its midnight in UTC.
fn subtract(left: &Temporal, right: &Temporal) -> Option<Temporal> {
    if let Some(count) = count(right) {
        return add(left, &with_count(right, &-count)?);
    }
    let form = |it: &Temporal| (matches!(it, Temporal::Time(..)), it.zone() == Some(&Zone::Local));
    (form(left) == form(right)).then_some(Temporal::Duration(left.instant()?.duration_since(right.instant()?)))
}
