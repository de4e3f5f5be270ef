//! Functions that add to dates and times, or find the difference between two.

use super::by_day;
use super::moment::{Moment, Promotion, infer_temporal, temporal_or_text};
use super::unit::{Field, Interval, Unit};
use super::{
    MAX_FRACTION_DIGITS, clamp_time, fraction_digits, full_year, seconds_to_micros,
    valid_day_number,
};
use crate::error::{Result, bail};
use crate::expr::{Expr, Kernel, KernelRow};
use crate::function::{Call, Function, Param};
use crate::types::temporal::{self, DAY, MAX_TIME};
use crate::types::{Family, Type, write_exact};

/// The name of the kernel that [`on_calendar`] makes.
const ON_CALENDAR: &str = "on_calendar";

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["date_add", "adddate"],
        arity: 2..=3,
        help: "(date, INTERVAL n unit): the date plus the interval; `ADDDATE(date, n)` adds n days",
        bind: |call| add_interval(call, Direction::Later, Promotion::KeepDate),
    },
    Function {
        names: &["date_sub", "subdate"],
        arity: 2..=3,
        help: "(date, INTERVAL n unit): the date minus the interval; `SUBDATE(date, n)` subtracts n days",
        bind: |call| add_interval(call, Direction::Earlier, Promotion::KeepDate),
    },
    Function {
        names: &["timestampadd"],
        arity: 3..=3,
        help: "(unit, n, datetime): the datetime plus n units",
        bind: timestampadd,
    },
    Function {
        names: &["addtime"],
        arity: 2..=2,
        help: "(a, time): a, which is a datetime or a time, plus the time",
        bind: |call| add_time(call, Direction::Later),
    },
    Function {
        names: &["subtime"],
        arity: 2..=2,
        help: "(a, time): a, which is a datetime or a time, minus the time",
        bind: |call| add_time(call, Direction::Earlier),
    },
    Function {
        names: &["timestamp"],
        arity: 1..=2,
        help: "(date[, time]): the date as a datetime, plus the time if one is given",
        bind: timestamp,
    },
    Function {
        names: &["datediff"],
        arity: 2..=2,
        help: "(a, b): a minus b, in days; times of day are ignored",
        bind: datediff,
    },
    Function {
        names: &["timediff"],
        arity: 2..=2,
        help: "(a, b): a minus b, as a time; both must be datetimes, or both times",
        bind: timediff,
    },
    Function {
        names: &["timestampdiff"],
        arity: 3..=3,
        help: "(unit, a, b): b minus a, in whole units",
        bind: timestampdiff,
    },
    Function {
        names: &["period_add"],
        arity: 2..=2,
        help: "(period, n): the period n months later; a period is a number of the form YYYYMM",
        bind: period_add,
    },
    Function {
        names: &["period_diff"],
        arity: 2..=2,
        help: "(a, b): a minus b, in months; both are periods of the form YYYYMM",
        bind: period_diff,
    },
];

/// Whether a function adds its second argument or subtracts it.
#[derive(Clone, Copy)]
enum Direction {
    Later,
    Earlier,
}

impl Direction {
    fn sign(self) -> i64 {
        match self {
            Self::Later => 1,
            Self::Earlier => -1,
        }
    }
}

/// Finishes a function whose kernel, `shift`, moves its first argument in time.
///
/// A temporal argument gives a temporal result, with at least `digits` fractional digits. A string
/// gives a string, since each row may hold a different kind of [`Moment`].
fn returning_moment(
    call: Call,
    promotion: Promotion,
    digits: u8,
    shift: impl Fn(KernelRow) -> Option<Moment> + Send + Sync + 'static,
) -> Result<Expr> {
    let start_type = call.args[0].ty;
    if !start_type.is_temporal() {
        return call.writing(Type::TEXT, move |row, out| {
            let moment = shift(row)?;
            write_exact(moment.stored().into(), moment.sql_type(), out);
            Some(())
        });
    }

    let digits = digits.max(start_type.scale());
    let ty = match start_type {
        Type::Date if promotion == Promotion::KeepDate => Type::Date,
        Type::Time(_) => Type::Time(digits),
        _ => Type::DateTime(digits),
    };
    call.returning(ty, move |row| shift(row).map(Moment::stored))
}

/// How to read the `n` of `INTERVAL n unit`.
struct Amount {
    /// The argument, cast to an integer for a single unit, and to a string for a compound one.
    expr: Expr,
    /// The interval that an amount of 1 stands for.
    step: Interval,
    /// The fractional digits that adding the amount may bring to the result.
    digits: u8,
}

impl Amount {
    fn new(amount: Expr, unit: Unit) -> Self {
        // Only SECOND takes a fraction, as in `INTERVAL 1.5 SECOND`. It is read as microseconds.
        if unit == Unit::single(Field::Second) && !amount.ty.is_integer() {
            return Self {
                digits: fraction_digits(amount.ty),
                expr: seconds_to_micros(amount),
                step: Interval::Micros(1),
            };
        }

        let expr = if !unit.is_single() {
            amount.into_text()
        } else if amount.ty.is_integer() {
            amount
        } else {
            // OceanBase reads the amount as text, and so drops any fraction.
            amount.into_text().cast(Type::BIGINT)
        };
        let digits = if unit.last == Field::Microsecond {
            MAX_FRACTION_DIGITS
        } else {
            0
        };
        Self {
            expr,
            step: unit.last.length(),
            digits,
        }
    }
}

/// Binds DATE_ADD or DATE_SUB, whose arguments arrive as `(start, amount[, unit])`. A unit that is
/// shorter than a day makes a date a datetime, whatever `promotion` says.
fn add_interval(mut call: Call, direction: Direction, promotion: Promotion) -> Result<Expr> {
    let unit = match call.args.get(2) {
        Some(name) => Unit::from_arg(name)?,
        None => Unit::single(Field::Day),
    };
    let promotion = if unit.has_time() {
        Promotion::ToDateTime
    } else {
        promotion
    };

    // Cast the amount, and give the step the direction's sign.
    let Amount { expr, step, digits } = Amount::new(call.args.remove(1), unit);
    call.args.insert(1, expr);
    let step = step
        .times(direction.sign())
        .expect("negating one unit of time cannot overflow");

    // If the amount may have a fraction, even a constant string stays a string. The result must
    // then show a fraction only where it has one, and no temporal type prints that way.
    let call = if digits > 0 {
        call.map_arg(0, temporal_or_text)
    } else {
        call.map_arg(0, |start| infer_temporal(start, Moment::parse_date))
    };
    let start_type = call.args[0].ty;

    // Adding months does not keep datetimes in order. January 30 at 23:00 and January 31 at 01:00
    // both land on the last day of February, where their times of day reverse them.
    let has_fixed_length = matches!(step, Interval::Micros(_));
    let keeps_order = start_type == Type::Date || (start_type.has_date() && has_fixed_length);
    let has_constant_amount = call.constant(1).is_some();
    let mut call = call.monotonic_if(keeps_order && has_constant_amount);
    if unit.is_single() && matches!(start_type, Type::DateTime(_) | Type::Timestamp(_)) {
        call = call.vectorised(move |arguments| {
            let interval = step.times(arguments.constant_int_or(1, 0)?)?;
            by_day::add_to_instants(&arguments.ints(0)?, interval)
        });
    }

    // A time that leaves the range of TIME gives NULL.
    returning_moment(call, promotion, digits, move |row| {
        let amount = if unit.is_single() {
            row.int(1)
        } else {
            unit.parse_amount(row.bytes(1))?
        };
        let start = Moment::read(row, 0, start_type, Moment::parse_date)?;
        match start.plus(step.times(amount)?, promotion)? {
            Moment::Time(time) if !(-MAX_TIME..=MAX_TIME).contains(&time) => None,
            shifted => Some(shifted),
        }
    })
}

/// TIMESTAMPADD is DATE_ADD with its arguments reversed, a whole amount, and a result that always
/// has a time of day.
fn timestampadd(mut call: Call) -> Result<Expr> {
    call.args.reverse();
    let call = call
        .map_arg(1, |amount| amount.cast(Type::BIGINT))
        .map_arg(0, |start| infer_temporal(start, Moment::parse_date))
        .map_arg(0, widen_to_datetime);
    add_interval(call, Direction::Later, Promotion::ToDateTime)
}

/// Casts a DATE or a TIME to a DATETIME, and leaves any other argument as it is.
fn widen_to_datetime(arg: Expr) -> Expr {
    if !matches!(arg.ty, Type::Date | Type::Time(_)) {
        return arg;
    }
    let ty = Type::DateTime(arg.ty.scale());
    arg.cast(ty)
}

/// Binds ADDTIME or SUBTIME.
fn add_time(call: Call, direction: Direction) -> Result<Expr> {
    let call = call.map_arg(0, temporal_or_text);
    let start_type = call.args[0].ty;

    // A time that is given as a string needs a number of fractional digits. A constant has those
    // that its value needs, and any other string takes the first argument's.
    let call = call.map_arg(1, |time| {
        if !time.ty.is_string() {
            time
        } else if time.constant_value().is_some() {
            infer_temporal(time, Moment::parse_time)
        } else {
            time.cast(Type::Time(fraction_digits(start_type)))
        }
    });
    let digits = fraction_digits(call.args[1].ty);
    let call = call.cast_args(&[Param::Any, Param::Time]);

    // A time that leaves the range of TIME is clamped, where DATE_ADD would give NULL.
    let sign = direction.sign();
    returning_moment(call, Promotion::ToDateTime, digits, move |row| {
        let start = Moment::read(row, 0, start_type, Moment::parse_time)?;
        let interval = Interval::Micros(sign * row.int(1));
        match start.plus(interval, Promotion::ToDateTime)? {
            Moment::Time(time) => Some(Moment::Time(clamp_time(time))),
            shifted => Some(shifted),
        }
    })
}

fn timestamp(call: Call) -> Result<Expr> {
    let digits = call.args.iter().map(|arg| fraction_digits(arg.ty));
    let ty = Type::DateTime(digits.fold(0, u8::max));
    let call = call.cast_args(&[Param::DateTime, Param::Time]);
    call.returning(ty, |row| match row.count() {
        1 => Some(row.int(0)),
        _ => Interval::Micros(row.int(1)).add_to(row.int(0)),
    })
}

fn datediff(call: Call) -> Result<Expr> {
    call.cast_args(&[Param::Date])
        .vectorised(|arguments| by_day::days_between(&arguments.ints(0)?, &arguments.ints(1)?))
        .returning(Type::BIGINT, |row| {
            Some(valid_day_number(row.int(0))? - valid_day_number(row.int(1))?)
        })
}

/// The difference between a time and a value that has a date is NULL.
fn timediff(call: Call) -> Result<Expr> {
    use Moment::{Date, DateTime, Time};
    let digits = timediff_digits(&call.args[0]).max(timediff_digits(&call.args[1]));
    let call = call.map_args(|arg| infer_temporal(arg, Moment::parse_time));
    let left_type = call.args[0].ty;
    let right_type = call.args[1].ty;

    call.returning(Type::Time(digits), move |row| {
        let left = Moment::read(row, 0, left_type, Moment::parse_time)?;
        let right = Moment::read(row, 1, right_type, Moment::parse_time)?;
        match (left, right) {
            (Time(a), Time(b)) => Some(clamp_time(a - b)),
            (Date(a) | DateTime(a), Date(b) | DateTime(b)) => {
                Some(clamp_time(rough_epoch_micros(a)? - rough_epoch_micros(b)?))
            }
            _ => None,
        }
    })
}

/// The microseconds since 1970 of an instant. A partly zero date counts as the last real day before it.
fn rough_epoch_micros(instant: i64) -> Option<i64> {
    let date = temporal::date_or_earlier(instant.div_euclid(DAY));
    temporal::epoch_micros(date * DAY + instant.rem_euclid(DAY))
}

/// Replaces each partly zero date with the last real date or instant before it, so that an interval
/// can be added to it. The values keep their order. Any other type is left as it is.
pub fn on_calendar(value: Expr) -> Expr {
    let ty = value.ty;
    let kernel = match ty {
        Type::Date => Kernel::of(ON_CALENDAR, Family::Exact, |row| {
            temporal::date_or_earlier(row.int(0))
        }),
        Type::DateTime(_) => Kernel::of(ON_CALENDAR, Family::Exact, |row| {
            let date = temporal::date_or_earlier(row.int(0).div_euclid(DAY));
            row.int(0).min((date + 1) * DAY - 1)
        }),
        _ => return value,
    };
    kernel.call(vec![value], ty)
}

/// The fractional digits that one argument of TIMEDIFF brings to the result. A constant string
/// brings none unless its value has a fraction.
fn timediff_digits(arg: &Expr) -> u8 {
    if arg.ty.is_string() {
        fraction_digits(infer_temporal(arg.clone(), Moment::parse_time).ty)
    } else {
        fraction_digits(arg.ty)
    }
}

fn timestampdiff(call: Call) -> Result<Expr> {
    let unit = Unit::from_arg(&call.args[0])?;
    if !unit.is_single() {
        bail!(Syntax, "TIMESTAMPDIFF takes a simple unit, such as DAY");
    }
    let length = unit.last.length();
    let call = call.cast_args(&[Param::Any, Param::DateTime]);
    call.returning(Type::BIGINT, move |row| {
        length.count_between(row.int(1), row.int(2))
    })
}

/// The period 0 stays 0, whatever is added to it.
fn period_add(call: Call) -> Result<Expr> {
    call.cast_args(&[Param::Int])
        .returning(Type::BIGINT, |row| {
            let months = period_to_months(row.int(0))?;
            if months == 0 {
                return Some(0);
            }
            months_to_period(months.checked_add(row.int(1))?)
        })
}

fn period_diff(call: Call) -> Result<Expr> {
    call.cast_args(&[Param::Int])
        .returning(Type::BIGINT, |row| {
            Some(period_to_months(row.int(0))? - period_to_months(row.int(1))?)
        })
}

/// Converts a period, which is the number YYYYMM or YYMM, to months since the start of year 0.
fn period_to_months(period: i64) -> Option<i64> {
    match period {
        ..0 => None,
        0 => Some(0),
        1.. => Some(full_year(period / 100) * 12 + period % 100 - 1),
    }
}

fn months_to_period(months: i64) -> Option<i64> {
    if months < 0 {
        return None;
    }
    let year = full_year(months / 12);
    let month = months % 12 + 1;
    year.checked_mul(100)?.checked_add(month)
}
