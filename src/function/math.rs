//! Signs, powers, logarithms, trigonometry and random numbers.
//!
//! A kernel that returns NaN gives NULL, which is how `SQRT(-1)` and `ASIN(2)` come to be NULL.

use std::f64::consts::PI;

use parking_lot::Mutex;

use super::{Call, Function, Param};
use crate::error::{Result, bail};
use crate::expr::{ArithmeticOp, Expr};
use crate::types::{Family, Type, Value};
use crate::vector::{Vector, simd_map};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["abs"],
        arity: 1..=1,
        help: "(x): the absolute value",
        bind: abs,
    },
    Function {
        names: &["sign"],
        arity: 1..=1,
        help: "(x): -1 if x is negative, 0 if it is zero, 1 if it is positive",
        bind: sign,
    },
    Function {
        names: &["mod"],
        arity: 2..=2,
        help: "(a, b): the remainder of a / b, with a's sign",
        bind: modulo,
    },
    Function {
        names: &["pow", "power"],
        arity: 2..=2,
        help: "(x, y): x to the power y",
        bind: pow,
    },
    Function {
        names: &["sqrt"],
        arity: 1..=1,
        help: "(x): the square root; NULL if x is negative",
        bind: |call| of_double(call, f64::sqrt),
    },
    Function {
        names: &["exp"],
        arity: 1..=1,
        help: "(x): e to the power x",
        bind: |call| of_double(call, f64::exp),
    },
    Function {
        names: &["ln"],
        arity: 1..=1,
        help: "(x): the natural logarithm; NULL unless x is above 0",
        bind: |call| of_double(call, natural_log),
    },
    Function {
        names: &["log"],
        arity: 1..=2,
        help: "([base,] x): the logarithm to the base, which is e by default",
        bind: log,
    },
    Function {
        names: &["log2"],
        arity: 1..=1,
        help: "(x): the logarithm to base 2",
        bind: |call| of_double(call, |x| positive_or_nan(x).log2()),
    },
    Function {
        names: &["log10"],
        arity: 1..=1,
        help: "(x): the logarithm to base 10",
        bind: |call| of_double(call, |x| positive_or_nan(x).log10()),
    },
    Function {
        names: &["pi"],
        arity: 0..=0,
        help: "(): π, which prints with six decimals but has a double's full precision",
        bind: pi,
    },
    Function {
        names: &["sin"],
        arity: 1..=1,
        help: "(radians): the sine",
        bind: |call| of_double(call, f64::sin),
    },
    Function {
        names: &["cos"],
        arity: 1..=1,
        help: "(radians): the cosine",
        bind: |call| of_double(call, f64::cos),
    },
    Function {
        names: &["tan"],
        arity: 1..=1,
        help: "(radians): the tangent",
        bind: |call| of_double(call, f64::tan),
    },
    Function {
        names: &["cot"],
        arity: 1..=1,
        help: "(radians): the cotangent",
        bind: |call| of_double(call, |x| x.tan().recip()),
    },
    Function {
        names: &["asin"],
        arity: 1..=1,
        help: "(x): the arc sine, in radians",
        bind: |call| of_double(call, f64::asin),
    },
    Function {
        names: &["acos"],
        arity: 1..=1,
        help: "(x): the arc cosine, in radians",
        bind: |call| of_double(call, f64::acos),
    },
    Function {
        names: &["atan", "atan2"],
        arity: 1..=2,
        help: "(y[, x]): the arc tangent of y, or the angle of the point (x, y), in radians",
        bind: atan,
    },
    Function {
        names: &["degrees"],
        arity: 1..=1,
        help: "(radians): the angle in degrees",
        bind: |call| of_double(call, f64::to_degrees),
    },
    Function {
        names: &["radians"],
        arity: 1..=1,
        help: "(degrees): the angle in radians",
        bind: |call| of_double(call, f64::to_radians),
    },
    Function {
        names: &["rand"],
        arity: 0..=1,
        help: "([seed]): a random number that is at least 0 and less than 1",
        bind: rand,
    },
];

/// Binds a function from one double to another.
fn of_double(
    call: Call,
    apply: impl Fn(f64) -> f64 + Copy + Send + Sync + 'static,
) -> Result<Expr> {
    call.cast_args(&[Param::Float])
        .vectorised(move |arguments| Vector::from_finite(simd_map(&arguments.floats(0), apply)))
        .returning(Type::DOUBLE, move |row| apply(row.float(0)))
}

/// Guards a logarithm's argument. The logarithm of 0 must be NULL, and infinity would be an error.
fn positive_or_nan(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

fn natural_log(x: f64) -> f64 {
    positive_or_nan(x).ln()
}

fn abs(call: Call) -> Result<Expr> {
    let call = call.map_arg(0, Expr::into_number);
    let ty = call.args[0].ty;
    if let Type::Float { scale, .. } = ty {
        let double = Type::Float {
            single: false,
            scale,
        };
        return call
            .vectorised(|arguments| Vector::from_finite(simd_map(&arguments.floats(0), f64::abs)))
            .returning(double, |row| row.float(0).abs());
    }
    let call = call.vectorised(|arguments| {
        let values = arguments.ints(0)?;
        let fits = !values.contains(&i64::MIN);
        fits.then(|| Vector::from_i64s(simd_map(&values, i64::wrapping_abs)))
    });

    // Only a signed integer can overflow: the least BIGINT has no positive counterpart.
    if ty.is_integer() && !ty.is_unsigned() {
        return call.returning(Type::BIGINT, |row| match row.int(0).checked_abs() {
            Some(magnitude) => Ok(magnitude),
            None => bail!(OutOfRange, "BIGINT value is out of range in 'abs'"),
        });
    }
    call.returning(ty, |row| row.exact(0).wrapping_abs())
}

fn sign(call: Call) -> Result<Expr> {
    call.cast_args(&[Param::Float])
        .returning(Type::BIGINT, |row| {
            let x = row.float(0);
            i64::from(x > 0.0) - i64::from(x < 0.0)
        })
}

fn modulo(call: Call) -> Result<Expr> {
    let [dividend, divisor] = call.into_args();
    Ok(Expr::arithmetic(ArithmeticOp::Modulo, dividend, divisor))
}

/// A result that is not a real number, as in `POW(-1, 0.5)`, is an error here and not NULL.
fn pow(call: Call) -> Result<Expr> {
    call.cast_args(&[Param::Float])
        .returning(Type::DOUBLE, |row| {
            let base = row.float(0);
            let exponent = row.float(1);
            let power = if exponent == 2.0 {
                base * base
            } else {
                base.powf(exponent)
            };
            if !power.is_finite() {
                bail!(OutOfRange, "DOUBLE value is out of range in 'pow'");
            }
            Ok(power)
        })
}

fn log(call: Call) -> Result<Expr> {
    call.cast_args(&[Param::Float])
        .returning(Type::DOUBLE, |row| {
            if row.count() == 1 {
                return Some(natural_log(row.float(0)));
            }
            let base = row.float(0);
            if base == 1.0 {
                return None;
            }
            Some(natural_log(row.float(1)) / natural_log(base))
        })
}

fn pi(_: Call) -> Result<Expr> {
    let six_decimals = Type::Float {
        single: false,
        scale: Some(6),
    };
    Ok(Expr::literal(Value::Float(PI), six_decimals))
}

fn atan(call: Call) -> Result<Expr> {
    let call = call.cast_args(&[Param::Float]);
    call.returning(Type::DOUBLE, |row| match row.count() {
        1 => row.float(0).atan(),
        _ => row.float(0).atan2(row.float(1)),
    })
}

/// A constant seed starts one sequence, which all rows share. Any other seed starts a new sequence
/// for each row. A NULL seed counts as 0.
fn rand(call: Call) -> Result<Expr> {
    let call = call.cast_args(&[Param::Int]).accept_nulls().volatile();
    if call.args.is_empty() {
        return call.returning(Type::DOUBLE, |_| fastrand::f64());
    }
    if let Some(seed) = call.constant(0) {
        // A seed beyond 64 signed bits becomes the nearest that fits, as it does in `row.int` below.
        let seed = if seed.is_null() {
            0
        } else {
            Vector::constant(&seed, Family::Exact, 1).clamped_i64s()[0]
        };
        let generator = Mutex::new(SeededRandom::new(seed));
        return call.returning(Type::DOUBLE, move |_| generator.lock().next());
    }
    call.returning(Type::DOUBLE, |row| {
        let seed = if row.is_null(0) { 0 } else { row.int(0) };
        SeededRandom::new(seed).next()
    })
}

/// MySQL's random number generator, with MySQL's constants, so that a seed gives the same numbers
/// in both. Only the low 32 bits of the seed count.
struct SeededRandom {
    seed1: u64,
    seed2: u64,
}

impl SeededRandom {
    const MODULUS: u64 = 0x3FFF_FFFF;

    fn new(seed: i64) -> Self {
        let seed = seed as u32;
        let seed1 = seed.wrapping_mul(0x1_0001).wrapping_add(55_555_555);
        let seed2 = seed.wrapping_mul(0x1000_0001);
        Self {
            seed1: u64::from(seed1) % Self::MODULUS,
            seed2: u64::from(seed2) % Self::MODULUS,
        }
    }

    fn next(&mut self) -> f64 {
        self.seed1 = (self.seed1 * 3 + self.seed2) % Self::MODULUS;
        self.seed2 = (self.seed1 + self.seed2 + 33) % Self::MODULUS;
        self.seed1 as f64 / Self::MODULUS as f64
    }
}
