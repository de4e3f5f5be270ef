//! The current time, Unix time, and time zones.
//!
//! A zone is a fixed offset, in microseconds east of UTC. There is no daylight saving time.

use super::format::date_format;
use super::{MAX_FRACTION_DIGITS, fraction_digits, seconds_to_micros, valid_instant};
use crate::error::{Result, bail};
use crate::expr::{CastMode, Expr, Kernel, ScalarOp};
use crate::function::{Call, Function, Param};
use crate::types::temporal::{self, DAY, SECOND, ZERO_DATETIME};
use crate::types::{Family, Type, Value};

/// The name of the kernel that [`local_time`] makes.
const LOCAL_TIME: &str = "local_time";

/// The offset of UTC itself.
const UTC: i64 = 0;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["now", "current_timestamp", "localtime", "localtimestamp"],
        arity: 0..=1,
        help: "([digits]): the datetime at which the statement began, with 0 to 6 fractional digits",
        bind: |call| statement_start(&call, call.environment.zone, Type::DateTime),
    },
    Function {
        names: &["curdate", "current_date"],
        arity: 0..=0,
        help: "(): the date of `NOW()`",
        bind: |call| statement_start(&call, call.environment.zone, |_| Type::Date),
    },
    Function {
        names: &["curtime", "current_time"],
        arity: 0..=1,
        help: "([digits]): the time of `NOW()`",
        bind: |call| statement_start(&call, call.environment.zone, Type::Time),
    },
    Function {
        names: &["utc_timestamp"],
        arity: 0..=1,
        help: "([digits]): `NOW()` in UTC",
        bind: |call| statement_start(&call, UTC, Type::DateTime),
    },
    Function {
        names: &["utc_date"],
        arity: 0..=0,
        help: "(): `CURDATE()` in UTC",
        bind: |call| statement_start(&call, UTC, |_| Type::Date),
    },
    Function {
        names: &["utc_time"],
        arity: 0..=1,
        help: "([digits]): `CURTIME()` in UTC",
        bind: |call| statement_start(&call, UTC, Type::Time),
    },
    Function {
        names: &["sysdate"],
        arity: 0..=1,
        help: "([digits]): the current datetime, which, unlike `NOW()`, advances during a statement",
        bind: sysdate,
    },
    Function {
        names: &["unix_timestamp"],
        arity: 0..=1,
        help: "([datetime]): the seconds from 1970 UTC to the datetime, or to `NOW()`; 0 for an earlier datetime",
        bind: unix_timestamp,
    },
    Function {
        names: &["from_unixtime"],
        arity: 1..=2,
        help: "(seconds[, format]): the datetime that many seconds after 1970 UTC, as text if a date format is given",
        bind: from_unixtime,
    },
    Function {
        names: &["convert_tz"],
        arity: 3..=3,
        help: "(datetime, from, to): the datetime converted between time zones, such as '+08:00' and 'UTC'",
        bind: convert_tz,
    },
];

/// Converts a stored TIMESTAMP, which is in UTC, to the time zone whose offset is `zone`. The zero
/// datetime is the same in every zone.
pub fn local_time(utc: Expr, zone: i64) -> Expr {
    if zone == UTC {
        return utc;
    }
    let mut kernel = Kernel::of(LOCAL_TIME, Family::Exact, |row| match row.int(0) {
        ZERO_DATETIME => ZERO_DATETIME,
        instant => temporal::shift(instant, row.int(1)),
    });
    kernel.monotonic = true;
    let ty = utc.ty;
    kernel.call(vec![utc, zone_argument(zone)], ty)
}

/// Makes a zone's offset an argument, so that the same call in two zones is two expressions. A table's
/// partition key was bound in one zone, and must not be mistaken for a filter that is bound in another.
fn zone_argument(zone: i64) -> Expr {
    Expr::literal(Value::int(zone), Type::Time(0))
}

/// The fractional digits that a call such as `NOW(3)` asks for. They must be an integer literal.
fn requested_digits(call: &Call) -> Result<u8> {
    let Some(arg) = call.args.first() else {
        return Ok(0);
    };
    let name = call.name;
    let literal = if arg.ty.is_integer() {
        arg.as_literal()
    } else {
        None
    };
    match literal.and_then(Value::as_i128) {
        Some(digits @ 0..=6) => Ok(digits as u8),
        Some(digits @ 7..) => bail!(
            TooBigPrecision,
            "Too big precision {digits} specified for '{name}'. Maximum is 6."
        ),
        _ => bail!(
            Syntax,
            "The precision of {name} must be a number from 0 to 6"
        ),
    }
}

/// The smallest step, in microseconds, that this many fractional digits can show.
fn resolution(digits: u8) -> i64 {
    10_i64.pow(u32::from(MAX_FRACTION_DIGITS - digits))
}

fn truncate_fraction(instant: i64, digits: u8) -> i64 {
    instant - instant.rem_euclid(resolution(digits))
}

/// Binds NOW or one of its variants to a literal: the time in `zone` at which the statement began.
/// `result_type` makes the literal's type from its number of fractional digits.
fn statement_start(call: &Call, zone: i64, result_type: fn(u8) -> Type) -> Result<Expr> {
    let digits = requested_digits(call)?;
    let ty = result_type(digits);
    let instant = truncate_fraction(
        temporal::instant_from_epoch_micros(call.environment.now + zone),
        digits,
    );
    let stored = match ty {
        Type::Date => instant.div_euclid(DAY),
        Type::Time(_) => instant.rem_euclid(DAY),
        _ => instant,
    };
    Ok(Expr::literal(Value::int(stored), ty))
}

fn sysdate(call: Call) -> Result<Expr> {
    let digits = requested_digits(&call)?;
    let zone = call.environment.zone;
    call.volatile().returning(Type::DateTime(digits), move |_| {
        let now = chrono::Utc::now().timestamp_micros();
        truncate_fraction(temporal::instant_from_epoch_micros(now + zone), digits)
    })
}

fn unix_timestamp(mut call: Call) -> Result<Expr> {
    let Some(mut arg) = call.args.pop() else {
        return Ok(Expr::int(call.environment.now / SECOND));
    };

    // A TIMESTAMP column is read in UTC, without its conversion to local time. That makes the
    // expression the same in every session's zone, which partitioning by it needs.
    let mut zone = call.environment.zone;
    if let Some((ScalarOp::Kernel(kernel), [utc, _])) = arg.as_call()
        && kernel.name == LOCAL_TIME
    {
        arg = utc.clone();
        zone = UTC;
    }

    // The result has the argument's fractional digits. For a constant string, they are counted.
    let digits = match arg.constant_value() {
        Some(Value::Bytes(text)) if temporal::parse_datetime(&text).is_some() => {
            written_fraction_digits(&text)
        }
        _ => fraction_digits(arg.ty),
    };
    let ty = if digits == 0 {
        Type::BIGINT
    } else {
        Type::decimal(12, digits)
    };
    let micros_per_step = resolution(digits);

    // In this mode, text that is not a date becomes the zero date, and so gives 0 and not NULL.
    if !arg.ty.is_temporal() {
        arg = arg.cast_as(Type::DateTime(MAX_FRACTION_DIGITS), CastMode::Store);
    }

    // A partly zero date gives 0 as well, which is out of order. Only a TIMESTAMP cannot be one.
    let keeps_order = matches!(arg.ty, Type::Timestamp(_));
    call.args.push(arg);
    call.args.push(zone_argument(zone));
    let call = call
        .cast_args(&[Param::DateTime, Param::Any])
        .monotonic_if(keeps_order);
    call.returning(ty, move |row| {
        let local = temporal::epoch_micros(row.int(0));
        local.map_or(0, |micros| {
            micros.saturating_sub(row.int(1)).max(0) / micros_per_step
        })
    })
}

/// Counts the fractional digits, up to six, in a datetime such as `2024-01-01 10:11:12.50`. Only a
/// point after the last colon starts a fraction, since points may also separate a date's parts.
fn written_fraction_digits(text: &[u8]) -> u8 {
    let text = text.trim_ascii();
    let Some(last_colon) = text.iter().rposition(|&byte| byte == b':') else {
        return 0;
    };
    let seconds = &text[last_colon + 1..];
    let Some(point) = seconds.iter().position(|&byte| byte == b'.') else {
        return 0;
    };
    let fraction = &seconds[point + 1..];
    fraction.len().min(MAX_FRACTION_DIGITS.into()) as u8
}

/// With a format, the call is bound as `DATE_FORMAT(FROM_UNIXTIME(seconds), format)`.
fn from_unixtime(mut call: Call) -> Result<Expr> {
    let environment = call.environment;
    let format = if call.args.len() == 2 {
        call.args.pop()
    } else {
        None
    };

    let ty = Type::DateTime(fraction_digits(call.args[0].ty));
    call.args.push(zone_argument(environment.zone));
    let datetime = call.map_arg(0, seconds_to_micros).returning(ty, |row| {
        let micros = row.int(0);
        if micros < 0 {
            return None;
        }
        valid_instant(temporal::instant_from_epoch_micros(
            micros.checked_add(row.int(1))?,
        ))
    })?;

    match format {
        Some(format) => date_format(Call::new(
            "date_format",
            vec![datetime, format],
            environment,
        )),
        None => Ok(datetime),
    }
}

fn convert_tz(call: Call) -> Result<Expr> {
    let ty = Type::DateTime(fraction_digits(call.args[0].ty));
    let call = call.cast_args(&[Param::DateTime, Param::Text]);
    call.returning(ty, |row| {
        let from_zone = temporal::parse_zone(row.bytes(1))?;
        let to_zone = temporal::parse_zone(row.bytes(2))?;
        let instant = valid_instant(row.int(0))?;
        valid_instant(temporal::shift(instant, to_zone - from_zone))
    })
}
