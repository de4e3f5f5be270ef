//! Signs, powers, logarithms, angles and random numbers.

use std::f64::consts::PI;

use parking_lot::Mutex;

use super::{Call, Function, Param, function};
use crate::error::{Result, bail};
use crate::expr::{Arithmetic, Expr, Row};
use crate::types::{Type, Value};

pub const FUNCTIONS: &[Function] = &[
    function(&["abs"], 1..=1, "(x): x without its sign", abs),
    function(&["sign"], 1..=1, "(x): -1, 0 or 1", |call| {
        let sign = |x: f64| i64::from(x > 0.0) - i64::from(x < 0.0);
        call.taking(&[Param::Float])
            .returning(Type::BIGINT, move |row| sign(row.float(0)))
    }),
    function(
        &["mod"],
        2..=2,
        "(a, b): the remainder of a / b, with a's sign",
        |call| {
            let [a, b] = call.into_args();
            Ok(Expr::arithmetic(Arithmetic::Modulo, a, b))
        },
    ),
    function(
        &["pow", "power"],
        2..=2,
        "(x, y): x to the power y",
        |call| {
            call.taking(&[Param::Float]).returning(Type::DOUBLE, |row| {
                match row.float(0).powf(row.float(1)) {
                    power if power.is_finite() => Ok(power),
                    _ => bail!(OutOfRange, "DOUBLE value is out of range in 'pow'"),
                }
            })
        },
    ),
    function(
        &["sqrt"],
        1..=1,
        "(x): the square root; NULL below 0",
        |call| real(call, f64::sqrt),
    ),
    function(&["exp"], 1..=1, "(x): e to the power x", |call| {
        real(call, f64::exp)
    }),
    function(
        &["ln"],
        1..=1,
        "(x): the natural logarithm; NULL unless x is above 0",
        |call| real(call, |x| positive(x).ln()),
    ),
    function(
        &["log"],
        1..=2,
        "([base,] x): the logarithm, natural unless a base is given",
        |call| {
            let ln = |row: Row, at| positive(row.float(at)).ln();
            call.taking(&[Param::Float])
                .returning(Type::DOUBLE, move |row| match row.count() {
                    1 => Some(ln(row, 0)),
                    _ => (row.float(0) != 1.0).then(|| ln(row, 1) / ln(row, 0)),
                })
        },
    ),
    function(&["log2"], 1..=1, "(x): the logarithm to base 2", |call| {
        real(call, |x| positive(x).log2())
    }),
    function(&["log10"], 1..=1, "(x): the logarithm to base 10", |call| {
        real(call, |x| positive(x).log10())
    }),
    function(
        &["pi"],
        0..=0,
        "(): π, which prints six decimals and holds more",
        |_| {
            Ok(Expr::literal(
                Value::Float(PI),
                Type::Float {
                    single: false,
                    scale: Some(6),
                },
            ))
        },
    ),
    function(&["sin"], 1..=1, "(radians): the sine", |call| {
        real(call, f64::sin)
    }),
    function(&["cos"], 1..=1, "(radians): the cosine", |call| {
        real(call, f64::cos)
    }),
    function(&["tan"], 1..=1, "(radians): the tangent", |call| {
        real(call, f64::tan)
    }),
    function(&["cot"], 1..=1, "(radians): the cotangent", |call| {
        real(call, |x| x.tan().recip())
    }),
    function(&["asin"], 1..=1, "(x): the angle with this sine", |call| {
        real(call, f64::asin)
    }),
    function(
        &["acos"],
        1..=1,
        "(x): the angle with this cosine",
        |call| real(call, f64::acos),
    ),
    function(
        &["atan", "atan2"],
        1..=2,
        "(y[, x]): the angle with the tangent y, or y / x",
        |call| {
            call.taking(&[Param::Float])
                .returning(Type::DOUBLE, |row| match row.count() {
                    1 => row.float(0).atan(),
                    _ => row.float(0).atan2(row.float(1)),
                })
        },
    ),
    function(
        &["degrees"],
        1..=1,
        "(radians): the angle in degrees",
        |call| real(call, f64::to_degrees),
    ),
    function(
        &["radians"],
        1..=1,
        "(degrees): the angle in radians",
        |call| real(call, f64::to_radians),
    ),
    function(
        &["rand"],
        0..=1,
        "([seed]): a random number from 0 up to 1",
        rand,
    ),
];

/// A function of one double. It gives NaN, and so NULL, outside its domain.
fn real(call: Call, apply: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Result<Expr> {
    call.taking(&[Param::Float])
        .returning(Type::DOUBLE, move |row| apply(row.float(0)))
}

fn positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

fn abs(call: Call) -> Result<Expr> {
    let call = call.changing(0, Expr::into_number);
    match call.args[0].ty {
        Type::Float { scale, .. } => call.returning(
            Type::Float {
                single: false,
                scale,
            },
            |row| row.float(0).abs(),
        ),
        ty if ty.is_integer() && !ty.is_unsigned() => call.returning(Type::BIGINT, |row| {
            let Some(size) = row.int(0).checked_abs() else {
                bail!(OutOfRange, "BIGINT value is out of range in 'abs'")
            };
            Ok(size)
        }),
        ty => call.returning(ty, |row| row.exact(0).wrapping_abs()),
    }
}

/// MySQL's generator, so that a seed gives the same numbers here as there.
struct Sequence(u64, u64);

impl Sequence {
    const MODULUS: u64 = 0x3FFF_FFFF;

    fn new(seed: i64) -> Self {
        let seed = seed as u32;
        let (a, b) = (
            seed.wrapping_mul(0x1_0001).wrapping_add(55_555_555),
            seed.wrapping_mul(0x1000_0001),
        );
        Self(u64::from(a) % Self::MODULUS, u64::from(b) % Self::MODULUS)
    }

    fn next(&mut self) -> f64 {
        self.0 = (self.0 * 3 + self.1) % Self::MODULUS;
        self.1 = (self.0 + self.1 + 33) % Self::MODULUS;
        self.0 as f64 / Self::MODULUS as f64
    }
}

/// A constant seed starts one sequence for all rows; any other seeds each row afresh.
fn rand(call: Call) -> Result<Expr> {
    let call = call.taking(&[Param::Int]).seeing_nulls().volatile();
    let shared = call
        .constant(0)
        .map(|seed| Mutex::new(Sequence::new(seed.as_i64().unwrap_or(0))));
    call.returning(Type::DOUBLE, move |row| match &shared {
        Some(sequence) => sequence.lock().next(),
        None if row.count() == 0 => fastrand::f64(),
        None => Sequence::new(if row.is_null(0) { 0 } else { row.int(0) }).next(),
    })
}
