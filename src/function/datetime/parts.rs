//! Functions that take dates and times apart, or build them from numbers.

use super::unit::{Field, Unit};
use super::week::{WeekMode, day_of_week};
use super::{
    DateAndTime, MAX_FRACTION_DIGITS, clamp_time, date_after_epoch, day_name, day_of_year,
    fraction_digits, full_year, month_name, rough_day_number, seconds_to_micros, valid_date,
    valid_day_number, valid_epoch_micros,
};
use crate::error::Result;
use crate::expr::{CastMode, Expr, KernelOutput};
use crate::function::{Call, Function, Param};
use crate::types::Type;
use crate::types::temporal::{self, DAY, HOUR, MINUTE, SECOND, ZERO_DATE, split_date, split_time};

/// The value of `TO_DAYS('1970-01-01')`.
const DAYS_BEFORE_1970: i64 = 719_528;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["year"],
        arity: 1..=1,
        help: "(date): the year",
        bind: |call| date_part(call.monotonic(), year),
    },
    Function {
        names: &["quarter"],
        arity: 1..=1,
        help: "(date): the quarter of the year, 1 to 4",
        bind: |call| of_date(call, |date| (date != ZERO_DATE).then(|| quarter(date))),
    },
    Function {
        names: &["month"],
        arity: 1..=1,
        help: "(date): the month, 1 to 12",
        bind: |call| date_part(call, month),
    },
    Function {
        names: &["day", "dayofmonth"],
        arity: 1..=1,
        help: "(date): the day of the month, 1 to 31",
        bind: |call| date_part(call, day_of_month),
    },
    Function {
        names: &["dayofyear"],
        arity: 1..=1,
        help: "(date): the day of the year, 1 to 366",
        bind: |call| of_date(call, |date| day_of_year(valid_date(date)?)),
    },
    Function {
        names: &["dayofweek"],
        arity: 1..=1,
        help: "(date): the day of the week, from 1 for Sunday to 7 for Saturday",
        bind: |call| of_date(call, |date| Some(day_of_week(valid_day_number(date)?) + 1)),
    },
    Function {
        names: &["weekday"],
        arity: 1..=1,
        help: "(date): the day of the week, from 0 for Monday to 6 for Sunday",
        bind: |call| of_date(call, |date| Some(day_of_week(rough_day_number(date)? - 1))),
    },
    Function {
        names: &["dayname"],
        arity: 1..=1,
        help: "(date): the English name of the day of the week",
        bind: |call| name_of_date(call, Param::Date, day_name),
    },
    Function {
        names: &["monthname"],
        arity: 1..=1,
        help: "(date): the English name of the month",
        bind: |call| name_of_date(call, Param::DateParts, month_name),
    },
    Function {
        names: &["week"],
        arity: 1..=2,
        help: "(date[, mode]): the week of the year, 0 to 53; mode 3 gives the ISO 8601 week",
        bind: |call| of_week(call, week_number),
    },
    Function {
        names: &["weekofyear"],
        arity: 1..=1,
        help: "(date): the ISO 8601 week of the year, 1 to 53",
        bind: |call| of_date(call, |date| week_number(WeekMode::ISO, date)),
    },
    Function {
        names: &["yearweek"],
        arity: 1..=2,
        help: "(date[, mode]): the year and the week, as the number YYYYWW",
        bind: |call| of_week(call, year_and_week),
    },
    Function {
        names: &["hour"],
        arity: 1..=1,
        help: "(time): the hour, which may be above 23 in a TIME",
        bind: |call| of_time(call, hour),
    },
    Function {
        names: &["minute"],
        arity: 1..=1,
        help: "(time): the minute, 0 to 59",
        bind: |call| of_time(call, minute),
    },
    Function {
        names: &["second"],
        arity: 1..=1,
        help: "(time): the second, 0 to 59",
        bind: |call| of_time(call, second),
    },
    Function {
        names: &["microsecond"],
        arity: 1..=1,
        help: "(time): the microsecond, 0 to 999999",
        bind: |call| of_time(call, microsecond),
    },
    Function {
        names: &["extract"],
        arity: 2..=2,
        help: "(unit FROM datetime): the part that the unit names, as a number",
        bind: extract,
    },
    Function {
        names: &["date"],
        arity: 1..=1,
        help: "(datetime): the date part",
        bind: date,
    },
    Function {
        names: &["time"],
        arity: 1..=1,
        help: "(datetime): the time part",
        bind: time,
    },
    Function {
        names: &["last_day"],
        arity: 1..=1,
        help: "(date): the last date of the same month",
        bind: last_day,
    },
    Function {
        names: &["to_days"],
        arity: 1..=1,
        help: "(date): the number of days since the start of year 0",
        bind: |call| of_date(call.monotonic(), to_days),
    },
    Function {
        names: &["from_days"],
        arity: 1..=1,
        help: "(n): the date n days after the start of year 0; the reverse of `TO_DAYS`",
        bind: from_days,
    },
    Function {
        names: &["to_seconds"],
        arity: 1..=1,
        help: "(datetime): the number of seconds since the start of year 0",
        bind: to_seconds,
    },
    Function {
        names: &["time_to_sec"],
        arity: 1..=1,
        help: "(time): the time as a whole number of seconds",
        bind: |call| of_time(call, |time| time / SECOND),
    },
    Function {
        names: &["sec_to_time"],
        arity: 1..=1,
        help: "(seconds): that many seconds as a time",
        bind: sec_to_time,
    },
    Function {
        names: &["makedate"],
        arity: 2..=2,
        help: "(year, n): the date of the nth day of the year",
        bind: makedate,
    },
    Function {
        names: &["maketime"],
        arity: 3..=3,
        help: "(hours, minutes, seconds): the time with these parts",
        bind: maketime,
    },
];

/// Binds a function from a date to an integer.
fn of_date<T: KernelOutput>(
    call: Call,
    part: impl Fn(i64) -> T + Send + Sync + 'static,
) -> Result<Expr> {
    call.cast_args(&[Param::Date])
        .returning(Type::BIGINT, move |row| part(row.int(0)))
}

/// Binds YEAR, MONTH or DAY.
fn date_part(call: Call, part: impl Fn(i64) -> i64 + Send + Sync + 'static) -> Result<Expr> {
    call.cast_args(&[Param::DateParts])
        .returning(Type::BIGINT, move |row| part(row.int(0)))
}

/// Binds a function from a time to an integer.
fn of_time(call: Call, part: impl Fn(i64) -> i64 + Send + Sync + 'static) -> Result<Expr> {
    call.cast_args(&[Param::Time])
        .returning(Type::BIGINT, move |row| part(row.int(0)))
}

/// Binds WEEK or YEARWEEK. A mode that is NULL or left out is 0.
fn of_week(call: Call, part: fn(WeekMode, i64) -> Option<i64>) -> Result<Expr> {
    let call = call.cast_args(&[Param::Date, Param::Int]);
    let call = call.map_arg(1, |mode| Expr::coalesce(vec![mode, Expr::int(0)]).folded());
    call.returning(Type::BIGINT, move |row| {
        part(WeekMode(row.int_or(1, 0)), row.int(0))
    })
}

/// Binds DAYNAME or MONTHNAME.
fn name_of_date(call: Call, param: Param, name: fn(i64) -> Option<&'static str>) -> Result<Expr> {
    call.cast_args(&[param])
        .writing(Type::TEXT, move |row, out| {
            out.extend(name(row.int(0))?.bytes());
            Some(())
        })
}

// The next four functions give 0 for the zero date.

#[inline]
fn year(date: i64) -> i64 {
    let (year, _, _) = split_date(date);
    year
}

#[inline]
fn quarter(date: i64) -> i64 {
    (month(date) + 2) / 3
}

#[inline]
fn month(date: i64) -> i64 {
    let (_, month, _) = split_date(date);
    month
}

#[inline]
fn day_of_month(date: i64) -> i64 {
    let (_, _, day) = split_date(date);
    day
}

fn week_number(mode: WeekMode, date: i64) -> Option<i64> {
    Some(mode.week_of(date)?.number)
}

fn year_and_week(mode: WeekMode, date: i64) -> Option<i64> {
    let week = mode.with_whole_weeks().week_of(date)?;
    Some(week.year * 100 + week.number)
}

// The next four functions drop the sign of a negative time.

#[inline]
fn hour(time: i64) -> i64 {
    let (hour, _, _, _) = split_time(time);
    hour
}

#[inline]
fn minute(time: i64) -> i64 {
    let (_, minute, _, _) = split_time(time);
    minute
}

#[inline]
fn second(time: i64) -> i64 {
    let (_, _, second, _) = split_time(time);
    second
}

#[inline]
fn microsecond(time: i64) -> i64 {
    let (_, _, _, microsecond) = split_time(time);
    microsecond
}

/// The arguments of EXTRACT arrive as `(unit, value)`.
fn extract(call: Call) -> Result<Expr> {
    let unit = Unit::from_arg(&call.args[0])?;
    let fields: Vec<Field> = unit.fields().collect();
    let param = match (unit.has_date(), unit.has_time()) {
        (true, true) => Param::DateTime,
        (true, false) => Param::Date,
        (false, _) => Param::Time,
    };

    let call = call
        .cast_args(&[Param::Any, param])
        .monotonic_if(unit.first == Field::Year);
    call.returning(Type::BIGINT, move |row| {
        let value = match param {
            Param::Date => DateAndTime::of_date(row.int(1)),
            Param::Time => DateAndTime::of_time(row.int(1)),
            _ => DateAndTime::of_instant(row.int(1)),
        };
        concatenate_fields(&fields, value)
    })
}

/// Writes the fields of a value side by side as one number, so that the DAY_MINUTE of
/// `'2024-01-05 06:07:08'` is 50607. Microseconds take six digits, and other fields take two.
#[inline]
fn concatenate_fields(fields: &[Field], value: DateAndTime) -> i64 {
    let DateAndTime { date, time } = value;
    let mut number = 0;
    for field in fields {
        number = match field {
            Field::Year => number * 100 + year(date),
            Field::Quarter => number * 100 + quarter(date),
            Field::Month => number * 100 + month(date),
            Field::Week => number * 100 + week_number(WeekMode::DEFAULT, date).unwrap_or(0),
            Field::Day => number * 100 + day_of_month(date),
            Field::Hour => number * 100 + hour(time),
            Field::Minute => number * 100 + minute(time),
            Field::Second => number * 100 + second(time),
            Field::Microsecond => number * 1_000_000 + microsecond(time),
        };
    }
    if time < 0 { -number } else { number }
}

fn date(call: Call) -> Result<Expr> {
    if matches!(call.args[0].ty, Type::DateTime(_) | Type::Timestamp(_)) {
        return call
            .monotonic()
            .returning(Type::Date, |row| row.int(0).div_euclid(DAY));
    }
    let [date] = call.cast_args(&[Param::Date]).into_args();
    Ok(date)
}

fn time(call: Call) -> Result<Expr> {
    let [value] = call.into_args();
    let ty = Type::Time(fraction_digits(value.ty));
    Ok(value.cast_as(ty, CastMode::Explicit))
}

fn last_day(call: Call) -> Result<Expr> {
    let call = call.cast_args(&[Param::Date]).monotonic();
    call.returning(Type::Date, |row| {
        let (year, month, _) = split_date(row.int(0));
        (28..=31)
            .rev()
            .find_map(|day| temporal::date_from_ymd(year, month, day))
    })
}

#[inline]
fn to_days(date: i64) -> Option<i64> {
    Some(valid_day_number(date)? + DAYS_BEFORE_1970)
}

/// A day before year 1 or after year 9999 gives the zero date.
fn from_days(call: Call) -> Result<Expr> {
    const LAST_DAY_OF_YEAR_0: i64 = 365;
    call.cast_args(&[Param::Int]).returning(Type::Date, |row| {
        let day_number = row.int(0);
        if day_number <= LAST_DAY_OF_YEAR_0 {
            return ZERO_DATE;
        }
        date_after_epoch(day_number - DAYS_BEFORE_1970).unwrap_or(ZERO_DATE)
    })
}

fn to_seconds(call: Call) -> Result<Expr> {
    let call = call.cast_args(&[Param::DateTime]).monotonic();
    call.returning(Type::BIGINT, |row| {
        let micros = valid_epoch_micros(row.int(0))?;
        Some((micros + DAYS_BEFORE_1970 * DAY) / SECOND)
    })
}

fn sec_to_time(call: Call) -> Result<Expr> {
    let ty = Type::Time(fraction_digits(call.args[0].ty));
    call.map_arg(0, seconds_to_micros)
        .returning(ty, |row| clamp_time(row.int(0)))
}

/// A day past the end of the year runs on into later years.
fn makedate(call: Call) -> Result<Expr> {
    call.cast_args(&[Param::Int]).returning(Type::Date, |row| {
        let new_year = valid_day_number(temporal::date_from_ymd(full_year(row.int(0)), 1, 1)?)?;
        let day_of_year = row.int(1);
        if day_of_year < 1 {
            return None;
        }
        date_after_epoch(new_year.checked_add(day_of_year - 1)?)
    })
}

/// The sign of the hours is the sign of the whole time. Hours beyond the range of TIME are clamped,
/// but minutes or seconds out of range give NULL.
fn maketime(call: Call) -> Result<Expr> {
    /// This many hours are beyond the range of TIME, but too few to overflow as microseconds.
    const HOUR_LIMIT: i64 = 1000;
    let call = call
        .cast_args(&[Param::Int, Param::Int, Param::Any])
        .map_arg(2, seconds_to_micros);

    call.returning(Type::Time(MAX_FRACTION_DIGITS), |row| {
        let hours = row.int(0).clamp(-HOUR_LIMIT, HOUR_LIMIT);
        let minutes = row.int(1);
        let micros = row.int(2);
        if !(0..60).contains(&minutes) || !(0..MINUTE).contains(&micros) {
            return None;
        }
        let magnitude = hours.abs() * HOUR + minutes * MINUTE + micros;
        Some(clamp_time(if hours < 0 { -magnitude } else { magnitude }))
    })
}
