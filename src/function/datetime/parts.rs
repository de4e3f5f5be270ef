//! Functions that take dates and times apart, and put them together.

use super::unit::{Field, Unit};
use super::week::{WeekMode, day_of_week};
use super::{
    clamp_time, day_name, day_of_year, fraction_digits, into_micros, month_name, real_date,
};
use crate::error::Result;
use crate::expr::{CastMode, Expr, Output};
use crate::function::{Call, Function, Param, function};
use crate::types::Type;
use crate::types::temporal::{self, DAY, HOUR, MINUTE, SECOND, ZERO_DATE, civil, clock};

/// TO_DAYS of 1970-01-01.
const EPOCH_DAY: i64 = 719_528;

pub const FUNCTIONS: &[Function] = &[
    function(&["year"], 1..=1, "(date): its year", |call| {
        of_date(call.monotonic(), |days| civil(days).0)
    }),
    function(&["quarter"], 1..=1, "(date): 1 to 4", |call| {
        of_date(call, |days| {
            real_date(days).map(|days| date_field(Field::Quarter, days))
        })
    }),
    function(&["month"], 1..=1, "(date): 1 to 12", |call| {
        of_date(call, |days| civil(days).1)
    }),
    function(&["day", "dayofmonth"], 1..=1, "(date): 1 to 31", |call| {
        of_date(call, |days| civil(days).2)
    }),
    function(&["dayofyear"], 1..=1, "(date): 1 to 366", |call| {
        of_date(call, day_of_year)
    }),
    function(
        &["dayofweek"],
        1..=1,
        "(date): 1 for Sunday to 7 for Saturday",
        |call| {
            of_date(call, |days| {
                real_date(days).map(|days| day_of_week(days) + 1)
            })
        },
    ),
    function(
        &["weekday"],
        1..=1,
        "(date): 0 for Monday to 6 for Sunday",
        |call| {
            of_date(call, |days| {
                real_date(days).map(|days| day_of_week(days - 1))
            })
        },
    ),
    function(
        &["dayname"],
        1..=1,
        "(date): its weekday in English",
        |call| name(call, day_name),
    ),
    function(
        &["monthname"],
        1..=1,
        "(date): its month in English",
        |call| name(call, month_name),
    ),
    function(
        &["week"],
        1..=2,
        "(date[, mode]): its week, 0 to 53; mode 3 is ISO's",
        |call| of_week(call, |mode, days| Some(mode.week(days)?.1)),
    ),
    function(
        &["weekofyear"],
        1..=1,
        "(date): its ISO week, 1 to 53",
        |call| of_date(call, |days| Some(WeekMode(3).week(days)?.1)),
    ),
    function(
        &["yearweek"],
        1..=2,
        "(date[, mode]): its week as YYYYWW",
        |call| {
            of_week(call, |mode, days| {
                mode.whole_weeks()
                    .week(days)
                    .map(|(year, week)| year * 100 + week)
            })
        },
    ),
    function(
        &["hour"],
        1..=1,
        "(time): its hours, which may pass 23",
        |call| of_time(call, |time| clock(time).0),
    ),
    function(&["minute"], 1..=1, "(time): 0 to 59", |call| {
        of_time(call, |time| clock(time).1)
    }),
    function(&["second"], 1..=1, "(time): 0 to 59", |call| {
        of_time(call, |time| clock(time).2)
    }),
    function(&["microsecond"], 1..=1, "(time): 0 to 999999", |call| {
        of_time(call, |time| clock(time).3)
    }),
    function(
        &["extract"],
        2..=2,
        "(unit FROM datetime): that part as a number",
        extract,
    ),
    function(&["date"], 1..=1, "(datetime): its date", |call| {
        let call = if call.args[0].ty.has_date() {
            call
        } else {
            call.taking(&[Param::Date])
        };
        match call.args[0].ty {
            Type::Date => Ok(call.args[0].clone()),
            _ => call
                .monotonic()
                .returning(Type::Date, |row| row.int(0).div_euclid(DAY)),
        }
    }),
    function(&["time"], 1..=1, "(datetime): its time", |call| {
        let [value] = call.into_args();
        let ty = Type::Time(fraction_digits(value.ty));
        Ok(value.cast_as(ty, CastMode::Explicit))
    }),
    function(
        &["last_day"],
        1..=1,
        "(date): the last day of its month",
        |call| {
            call.taking(&[Param::Date])
                .monotonic()
                .returning(Type::Date, |row| {
                    let (year, month, _) = civil(row.int(0));
                    (28..=31)
                        .rev()
                        .find_map(|day| temporal::date(year, month, day))
                })
        },
    ),
    function(
        &["to_days"],
        1..=1,
        "(date): the days since year 0",
        |call| {
            of_date(call.monotonic(), |days| {
                real_date(days).map(|days| days + EPOCH_DAY)
            })
        },
    ),
    function(
        &["from_days"],
        1..=1,
        "(n): the reverse of `TO_DAYS`",
        |call| {
            call.taking(&[Param::Int]).returning(Type::Date, |row| {
                real_date(row.int(0).saturating_sub(EPOCH_DAY))
                    .filter(|_| row.int(0) > 365)
                    .unwrap_or(ZERO_DATE)
            })
        },
    ),
    function(
        &["to_seconds"],
        1..=1,
        "(datetime): the seconds since year 0",
        |call| {
            call.taking(&[Param::DateTime])
                .monotonic()
                .returning(Type::BIGINT, |row| {
                    super::real_instant(row.int(0))
                        .map(|instant| (instant + EPOCH_DAY * DAY) / SECOND)
                })
        },
    ),
    function(
        &["time_to_sec"],
        1..=1,
        "(time): its whole seconds",
        |call| of_time(call, |time| time / SECOND),
    ),
    function(&["sec_to_time"], 1..=1, "(seconds): as a time", |call| {
        let ty = Type::Time(fraction_digits(call.args[0].ty));
        call.changing(0, into_micros)
            .returning(ty, |row| clamp_time(row.int(0)))
    }),
    function(
        &["makedate"],
        2..=2,
        "(year, n): the nth day of the year",
        |call| {
            call.taking(&[Param::Int]).returning(Type::Date, |row| {
                let year = if (0..100).contains(&row.int(0)) {
                    temporal::four_digit_year(row.int(0))
                } else {
                    row.int(0)
                };
                real_date(
                    temporal::date(year, 1, 1)?
                        .checked_add(row.int(1).checked_sub(1).filter(|&n| n >= 0)?)?,
                )
            })
        },
    ),
    function(
        &["maketime"],
        3..=3,
        "(hours, minutes, seconds): a time",
        |call| {
            let call = call
                .taking(&[Param::Int, Param::Int, Param::Any])
                .changing(2, into_micros);
            call.returning(Type::Time(6), |row| {
                let (hours, minutes, micros) =
                    (row.int(0).clamp(-1000, 1000), row.int(1), row.int(2));
                ((0..60).contains(&minutes) && (0..MINUTE).contains(&micros)).then(|| {
                    let rest = minutes * MINUTE + micros;
                    clamp_time(hours * HOUR + if hours < 0 { -rest } else { rest })
                })
            })
        },
    ),
];

fn of_date<T: Output>(call: Call, part: impl Fn(i64) -> T + Send + Sync + 'static) -> Result<Expr> {
    call.taking(&[Param::Date])
        .returning(Type::BIGINT, move |row| part(row.int(0)))
}

fn of_time(call: Call, part: impl Fn(i64) -> i64 + Send + Sync + 'static) -> Result<Expr> {
    call.taking(&[Param::Time])
        .returning(Type::BIGINT, move |row| part(row.int(0)))
}

fn of_week(call: Call, part: fn(WeekMode, i64) -> Option<i64>) -> Result<Expr> {
    let call = call.taking(&[Param::Date, Param::Int]);
    let call = call.changing(1, |mode| Expr::coalesce(vec![mode, Expr::int(0)]).folded());
    call.returning(Type::BIGINT, move |row| {
        part(WeekMode(row.int_or(1, 0)), row.int(0))
    })
}

fn name(call: Call, name: fn(i64) -> Option<&'static str>) -> Result<Expr> {
    call.taking(&[Param::Date])
        .writing(Type::TEXT, move |row, out| {
            name(row.int(0)).map(|name| out.extend(name.bytes()))
        })
}

#[inline]
fn date_field(field: Field, days: i64) -> i64 {
    let (year, month, day) = civil(days);
    match field {
        Field::Year => year,
        Field::Quarter => (month + 2) / 3,
        Field::Month => month,
        Field::Week => WeekMode(0).week(days).map_or(0, |(_, week)| week),
        _ => day,
    }
}

fn extract(call: Call) -> Result<Expr> {
    let unit = Unit::named(&call.args[0])?;
    let fields: Vec<Field> = unit.fields().collect();
    let param = match (unit.has_date(), unit.has_time()) {
        (true, true) => Param::DateTime,
        (true, false) => Param::Date,
        (false, _) => Param::Time,
    };
    let call = call
        .taking(&[Param::Any, param])
        .monotonic_if(unit.first == Field::Year);
    call.returning(Type::BIGINT, move |row| {
        let (days, time) = match param {
            Param::Date => (row.int(1), 0),
            Param::Time => (0, row.int(1)),
            _ => (row.int(1).div_euclid(DAY), row.int(1).rem_euclid(DAY)),
        };
        let digits = fields.iter().fold(0, |digits, &field| match field {
            Field::Hour => digits * 100 + clock(time).0,
            Field::Minute => digits * 100 + clock(time).1,
            Field::Second => digits * 100 + clock(time).2,
            Field::Microsecond => digits * SECOND + clock(time).3,
            _ => digits * 100 + date_field(field, days),
        });
        if time < 0 { -digits } else { digits }
    })
}
