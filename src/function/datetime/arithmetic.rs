//! Adding to dates and times, and the distances between them.

use super::unit::{Field, Interval, Unit};
use super::{clamp_time, fraction_digits, into_micros, real_date};
use crate::error::{Result, bail};
use crate::expr::{Expr, Row};
use crate::function::{Call, Function, Param, function};
use crate::types::temporal::{self, DAY, MAX_TIME, SECOND};
use crate::types::{Type, Value};

pub const FUNCTIONS: &[Function] = &[
    function(
        &["date_add", "adddate"],
        2..=3,
        "(date, INTERVAL n unit): later by that, or by n days",
        |call| shift(call, 1, false),
    ),
    function(
        &["date_sub", "subdate"],
        2..=3,
        "(date, INTERVAL n unit): earlier by that, or by n days",
        |call| shift(call, -1, false),
    ),
    function(
        &["timestampadd"],
        3..=3,
        "(unit, n, datetime): later by n units",
        |mut call| {
            call.args.reverse();
            let call = call.changing(1, |n| n.cast(Type::BIGINT));
            shift(
                call.changing(0, |start| with_time(spelled(start, Moment::parse_date))),
                1,
                true,
            )
        },
    ),
    function(
        &["addtime"],
        2..=2,
        "(datetime or time, time): later by that time",
        |call| add_time(call, 1),
    ),
    function(
        &["subtime"],
        2..=2,
        "(datetime or time, time): earlier by that time",
        |call| add_time(call, -1),
    ),
    function(
        &["timestamp"],
        1..=2,
        "(date[, time]): a datetime, later by the time",
        |call| {
            let ty = Type::DateTime(
                call.args
                    .iter()
                    .map(|arg| fraction_digits(arg.ty))
                    .fold(0, u8::max),
            );
            call.taking(&[Param::DateTime, Param::Time])
                .returning(ty, |row| match row.count() {
                    1 => Some(row.int(0)),
                    _ => Interval::Micros(row.int(1)).after(row.int(0)),
                })
        },
    ),
    function(
        &["datediff"],
        2..=2,
        "(a, b): the days from b's date to a's",
        |call| {
            call.taking(&[Param::Date]).returning(Type::BIGINT, |row| {
                Some(real_date(row.int(0))? - real_date(row.int(1))?)
            })
        },
    ),
    function(
        &["timediff"],
        2..=2,
        "(a, b): the time from b to a, both datetimes or both times",
        timediff,
    ),
    function(
        &["timestampdiff"],
        3..=3,
        "(unit, a, b): the whole units from a to b",
        |call| {
            let unit = Unit::named(&call.args[0])?;
            if !unit.is_single() {
                bail!(Syntax, "TIMESTAMPDIFF takes a simple unit, such as DAY");
            }
            let call = call.taking(&[Param::Any, Param::DateTime]);
            call.returning(Type::BIGINT, move |row| {
                unit.last.length().count(row.int(1), row.int(2))
            })
        },
    ),
    function(
        &["period_add"],
        2..=2,
        "(YYYYMM, n): n months later",
        |call| {
            call.taking(&[Param::Int]).returning(Type::BIGINT, |row| {
                match period_months(row.int(0))? {
                    0 => Some(0),
                    months => {
                        let months = months
                            .checked_add(row.int(1))
                            .filter(|&months| months >= 0)?;
                        full_year(months / 12)
                            .checked_mul(100)?
                            .checked_add(months % 12 + 1)
                    }
                }
            })
        },
    ),
    function(
        &["period_diff"],
        2..=2,
        "(a, b): the months from b to a, both YYYYMM",
        |call| {
            let call = call.taking(&[Param::Int]);
            call.returning(Type::BIGINT, |row| {
                Some(period_months(row.int(0))? - period_months(row.int(1))?)
            })
        },
    ),
];

fn full_year(year: i64) -> i64 {
    if year < 100 {
        temporal::four_digit_year(year)
    } else {
        year
    }
}

fn period_months(period: i64) -> Option<i64> {
    (period >= 0).then(|| {
        if period == 0 {
            0
        } else {
            full_year(period / 100) * 12 + period % 100 - 1
        }
    })
}

/// A value whose kind a text decides by how it is spelled. All are in microseconds.
#[derive(Clone, Copy)]
enum Moment {
    Date(i64),
    DateTime(i64),
    Time(i64),
}

impl Moment {
    fn parse_date(text: &[u8]) -> Option<Self> {
        temporal::parse_datetime(text).map(|(at, timed)| {
            if timed {
                Self::DateTime(at)
            } else {
                Self::Date(at)
            }
        })
    }

    /// A datetime if it has both halves, and otherwise a time.
    fn parse_time(text: &[u8]) -> Option<Self> {
        // `10:11:12.5` also reads as a date and an hour, as any punctuation may part those.
        let text = text.trim_ascii();
        match Self::parse_date(text) {
            Some(datetime @ Self::DateTime(_))
                if text.contains(&b' ')
                    || text.iter().find(|c| !c.is_ascii_digit()) != Some(&b':') =>
            {
                Some(datetime)
            }
            _ => temporal::parse_time(text).map(|time| Self::Time(clamp_time(time))),
        }
    }

    /// Reads an argument of the type `ty`.
    #[inline]
    fn read(row: Row, at: usize, ty: Type, parse: fn(&[u8]) -> Option<Self>) -> Option<Self> {
        match ty {
            Type::Date => Some(Self::Date(row.int(at) * DAY)),
            Type::DateTime(_) | Type::Timestamp(_) => Some(Self::DateTime(row.int(at))),
            Type::Time(_) => Some(Self::Time(row.int(at))),
            _ => parse(row.bytes(at)),
        }
    }

    /// Its stored form, in the type that shows a fraction only if there is one.
    #[inline]
    fn typed(self) -> (i64, Type) {
        let digits = |micros: i64| if micros % SECOND == 0 { 0 } else { 6 };
        match self {
            Self::Date(at) => (at / DAY, Type::Date),
            Self::DateTime(at) => (at, Type::DateTime(digits(at))),
            Self::Time(time) => (time, Type::Time(digits(time))),
        }
    }

    /// A date stays one unless the interval is `timed`.
    #[inline]
    fn plus(self, interval: Interval, timed: bool) -> Option<Self> {
        match (self, interval) {
            (Self::Date(at), _) if !timed => interval.after(at).map(Self::Date),
            (Self::Date(at) | Self::DateTime(at), _) => interval.after(at).map(Self::DateTime),
            (Self::Time(time), Interval::Micros(micros)) => {
                time.checked_add(micros).map(Self::Time)
            }
            (Self::Time(_), Interval::Months(_)) => None,
        }
    }
}

/// An argument that [`Moment::read`] can read. A constant gets the type that it spells, so that
/// the result is a date or a time, and not text.
fn spelled(arg: Expr, parse: fn(&[u8]) -> Option<Moment>) -> Expr {
    if arg.ty.is_temporal() {
        return arg;
    }
    let text = arg.into_text();
    let moment = text.constant().and_then(|value| parse(value.as_bytes()?));
    moment
        .map(Moment::typed)
        .map_or(text, |(value, ty)| Expr::literal(Value::int(value), ty))
}

fn with_time(start: Expr) -> Expr {
    match start.ty {
        Type::Date | Type::Time(_) => {
            let ty = Type::DateTime(start.ty.scale());
            start.cast(ty)
        }
        _ => start,
    }
}

/// Finishes a function that moves its first argument, adding up to `digits` fractional digits.
fn moving(
    call: Call,
    timed: bool,
    digits: u8,
    each: impl Fn(Row) -> Option<Moment> + Send + Sync + 'static,
) -> Result<Expr> {
    let from = call.args[0].ty;
    let ty = match from {
        Type::Date if !timed => Type::Date,
        Type::Time(own) => Type::Time(own.max(digits)),
        _ if from.has_date() => Type::DateTime(from.scale().max(digits)),
        _ => {
            return call.writing(Type::TEXT, move |row, out| {
                let (value, ty) = each(row)?.typed();
                crate::types::write_exact(value.into(), ty, out);
                Some(())
            });
        }
    };
    call.returning(ty, move |row| Some(each(row)?.typed().0))
}

/// With `timed`, a date becomes a datetime whatever the unit.
fn shift(call: Call, sign: i64, timed: bool) -> Result<Expr> {
    let unit = call
        .args
        .get(2)
        .map_or(Ok(Unit::single(Field::Day)), Unit::named)?;
    let (amount, timed) = (call.args[1].ty, timed || unit.has_time());
    let fractional = unit == Unit::single(Field::Second) && !amount.is_integer();
    let (step, digits) = match unit.last {
        _ if fractional => (Interval::Micros(sign), fraction_digits(amount)),
        last => (
            last.length().times(sign).unwrap_or(last.length()),
            if last == Field::Microsecond { 6 } else { 0 },
        ),
    };
    let call = call.changing(1, |n| match n.ty {
        _ if fractional => into_micros(n),
        _ if !unit.is_single() => n.into_text(),
        ty if ty.is_integer() => n,
        // OceanBase reads the amount as text, and so drops any fraction.
        _ => n.into_text().cast(Type::BIGINT),
    });
    // Text shows a fraction only where the result has one, which no type does.
    let call = call.changing(0, |start| match digits {
        1.. if !start.ty.is_temporal() => start.into_text(),
        _ => spelled(start, Moment::parse_date),
    });
    let from = call.args[0].ty;
    // Several days may meet at a month's end, and then their times of day decide the order.
    let ordered = from == Type::Date || (from.has_date() && matches!(step, Interval::Micros(_)));
    let fixed = call.constant(1).is_some();
    moving(
        call.monotonic_if(ordered && fixed),
        timed,
        digits,
        move |row| {
            let amount = if unit.is_single() {
                row.int(1)
            } else {
                unit.parse(row.bytes(1))?
            };
            match Moment::read(row, 0, from, Moment::parse_date)?
                .plus(step.times(amount)?, timed)?
            {
                Moment::Time(time) if !(-MAX_TIME..=MAX_TIME).contains(&time) => None,
                moved => Some(moved),
            }
        },
    )
}

fn add_time(call: Call, sign: i64) -> Result<Expr> {
    let call = call.changing(0, |start| {
        if start.ty.is_temporal() {
            start
        } else {
            start.into_text()
        }
    });
    let from = call.args[0].ty;
    let call = call.changing(1, |time| match time.constant() {
        _ if !time.ty.is_string() => time,
        Some(_) => spelled(time, Moment::parse_time),
        None => time.cast(Type::Time(fraction_digits(from))),
    });
    let digits = fraction_digits(call.args[1].ty);
    moving(
        call.taking(&[Param::Any, Param::Time]),
        true,
        digits,
        move |row| match Moment::read(row, 0, from, Moment::parse_time)?
            .plus(Interval::Micros(sign * row.int(1)), true)?
        {
            Moment::Time(time) => Some(Moment::Time(clamp_time(time))),
            moved => Some(moved),
        },
    )
}

fn timediff(mut call: Call) -> Result<Expr> {
    let digits = |arg: &Expr| match arg.ty.is_string() {
        true => fraction_digits(spelled(arg.clone(), Moment::parse_time).ty),
        false => fraction_digits(arg.ty),
    };
    let ty = Type::Time(call.args.iter().map(digits).fold(0, u8::max));
    call.args = call
        .args
        .into_iter()
        .map(|arg| spelled(arg, Moment::parse_time))
        .collect();
    let types = [call.args[0].ty, call.args[1].ty];
    call.returning(ty, move |row| {
        use Moment::{Date, DateTime, Time};
        let read = |at: usize| Moment::read(row, at, types[at], Moment::parse_time);
        match (read(0)?, read(1)?) {
            (Time(a), Time(b)) | (Date(a) | DateTime(a), Date(b) | DateTime(b)) => {
                Some(clamp_time(a - b))
            }
            _ => None,
        }
    })
}
