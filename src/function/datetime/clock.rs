//! The present moment, Unix time, and time zones. A zone is a fixed offset from UTC.

use super::format::date_format;
use super::{fraction_digits, into_micros, real_instant};
use crate::error::{Result, bail};
use crate::expr::{CastMode, Expr, Kernel, Op};
use crate::function::{Call, Function, Param, function};
use crate::types::temporal::{self, DAY, SECOND, ZERO_DATETIME};
use crate::types::{Family, Type, Value};

const LOCAL_TIME: &str = "local_time";

pub const FUNCTIONS: &[Function] = &[
    function(
        &["now", "current_timestamp", "localtime", "localtimestamp"],
        0..=1,
        "([digits]): when the statement began",
        |call| began(&call, call.environment.zone, Type::DateTime),
    ),
    function(
        &["curdate", "current_date"],
        0..=0,
        "(): the date of `NOW()`",
        |call| began(&call, call.environment.zone, |_| Type::Date),
    ),
    function(
        &["curtime", "current_time"],
        0..=1,
        "([digits]): the time of `NOW()`",
        |call| began(&call, call.environment.zone, Type::Time),
    ),
    function(
        &["utc_timestamp"],
        0..=1,
        "([digits]): `NOW()` in UTC",
        |call| began(&call, 0, Type::DateTime),
    ),
    function(&["utc_date"], 0..=0, "(): `CURDATE()` in UTC", |call| {
        began(&call, 0, |_| Type::Date)
    }),
    function(
        &["utc_time"],
        0..=1,
        "([digits]): `CURTIME()` in UTC",
        |call| began(&call, 0, Type::Time),
    ),
    function(
        &["sysdate"],
        0..=1,
        "([digits]): the moment at which it is evaluated",
        |call| {
            let (digits, zone) = (precision(&call)?, call.environment.zone);
            call.volatile().returning(Type::DateTime(digits), move |_| {
                cut(chrono::Utc::now().timestamp_micros() + zone, digits)
            })
        },
    ),
    function(
        &["unix_timestamp"],
        0..=1,
        "([datetime]): the seconds since 1970 UTC; 0 before then",
        unix_timestamp,
    ),
    function(
        &["from_unixtime"],
        1..=2,
        "(seconds[, format]): the reverse of `UNIX_TIMESTAMP`",
        from_unixtime,
    ),
    function(
        &["convert_tz"],
        3..=3,
        "(datetime, from, to): in another zone, such as '+08:00' or 'UTC'",
        |call| {
            let ty = Type::DateTime(fraction_digits(call.args[0].ty));
            call.taking(&[Param::DateTime, Param::Text])
                .returning(ty, |row| {
                    let (from, to) = (
                        temporal::parse_zone(row.bytes(1))?,
                        temporal::parse_zone(row.bytes(2))?,
                    );
                    real_instant(real_instant(row.int(0))? - from + to)
                })
        },
    ),
];

/// A stored TIMESTAMP as a session that is `zone` microseconds east of Greenwich sees it.
pub fn local_time(utc: Expr, zone: i64) -> Expr {
    if zone == 0 {
        return utc;
    }
    let mut kernel = Kernel::of(LOCAL_TIME, Family::Exact, move |row| match row.int(0) {
        ZERO_DATETIME => ZERO_DATETIME,
        instant => instant.saturating_add(zone),
    });
    kernel.monotonic = true;
    let ty = utc.ty;
    kernel.call(vec![utc], ty)
}

fn precision(call: &Call) -> Result<u8> {
    let Some(arg) = call.args.first() else {
        return Ok(0);
    };
    match arg
        .as_literal()
        .filter(|_| arg.ty.is_integer())
        .and_then(Value::as_i128)
    {
        Some(digits @ 0..=6) => Ok(digits as u8),
        Some(digits @ 7..) => {
            bail!(
                TooBigPrecision,
                "Too big precision {digits} specified for '{}'. Maximum is 6.",
                call.name
            )
        }
        _ => bail!(
            Syntax,
            "The precision of {} must be a number from 0 to 6",
            call.name
        ),
    }
}

/// The microseconds in the last of `digits` fractional digits.
fn resolution(digits: u8) -> i64 {
    10_i64.pow(6 - u32::from(digits))
}

fn cut(instant: i64, digits: u8) -> i64 {
    instant - instant.rem_euclid(resolution(digits))
}

fn began(call: &Call, zone: i64, ty: fn(u8) -> Type) -> Result<Expr> {
    let digits = precision(call)?;
    let now = cut(call.environment.now + zone, digits);
    let value = match ty(digits) {
        Type::Date => now.div_euclid(DAY),
        Type::Time(_) => now.rem_euclid(DAY),
        _ => now,
    };
    Ok(Expr::literal(Value::int(value), ty(digits)))
}

fn unix_timestamp(mut call: Call) -> Result<Expr> {
    let Some(arg) = call.args.pop() else {
        return Ok(Expr::int(call.environment.now / SECOND));
    };
    // Reading a TIMESTAMP column directly makes this one expression in every zone, as partitioning needs.
    let (arg, zone) = match arg.as_call() {
        Some((Op::Kernel(kernel), [utc])) if kernel.name == LOCAL_TIME => (utc.clone(), 0),
        _ => (arg, call.environment.zone),
    };
    let digits = match arg.constant() {
        Some(Value::Bytes(text)) if temporal::parse_datetime(&text).is_some() => {
            let last = text
                .trim_ascii()
                .rsplit(|&c| c == b':')
                .next()
                .filter(|_| text.contains(&b':'));
            last.unwrap_or_default()
                .iter()
                .skip_while(|&&c| c != b'.')
                .skip(1)
                .take(6)
                .count() as u8
        }
        _ => fraction_digits(arg.ty),
    };
    let (ty, unit) = (
        if digits == 0 {
            Type::BIGINT
        } else {
            Type::decimal(12, digits)
        },
        resolution(digits),
    );
    // Text that is no date reads as the zero date, and so gives 0.
    call.args.push(if arg.ty.is_temporal() {
        arg
    } else {
        arg.cast_as(Type::DateTime(6), CastMode::Store)
    });
    call.taking(&[Param::DateTime])
        .monotonic()
        .returning(ty, move |row| row.int(0).saturating_sub(zone).max(0) / unit)
}

fn from_unixtime(mut call: Call) -> Result<Expr> {
    let (environment, format) = (call.environment, call.args.drain(1..).next());
    let (ty, zone) = (
        Type::DateTime(fraction_digits(call.args[0].ty)),
        environment.zone,
    );
    let instant = call.changing(0, into_micros).returning(ty, move |row| {
        real_instant(row.int(0).checked_add(zone).filter(|_| row.int(0) >= 0)?)
    })?;
    match format {
        Some(format) => date_format(Call::new("date_format", vec![instant, format], environment)),
        None => Ok(instant),
    }
}
