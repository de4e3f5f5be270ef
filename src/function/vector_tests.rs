//! Compares each function that has a vector form with its row form, which a batch of one row runs.

use super::{Environment, bind};
use crate::expr::{Expr, ScalarOp, evaluate};
use crate::types::temporal::{DAY, pack_date};
use crate::types::{Type, Value};
use crate::vector::{Batch, ColumnId, Vector};

const ROWS: usize = 600;

const PRICE: Type = Type::Decimal {
    precision: 12,
    scale: 4,
    hidden: 0,
};

/// The types of the test's columns. The last has some dates that are not on the calendar.
const TYPES: [Type; 6] = [
    Type::BIGINT,
    PRICE,
    Type::DOUBLE,
    Type::DateTime(6),
    Type::DateTime(6),
    Type::DateTime(6),
];

fn random_batch(random: &mut fastrand::Rng, has_nulls: bool) -> Batch {
    let mut vectors = Vec::new();
    for (position, ty) in TYPES.into_iter().enumerate() {
        let value = |_| match position {
            _ if has_nulls && random.u8(..10) == 0 => Value::Null,
            0 | 1 => Value::int(random.i64(-100_000..100_000) * 25),
            2 => Value::Float(f64::from(random.i32(1..80_000)) / 16.0),
            _ => {
                let first_day = if position == 5 { 0 } else { 1 };
                let date = pack_date(1970, random.i64(1..=3), random.i64(first_day..=28));
                Value::int(date * DAY + random.i64(0..DAY))
            }
        };
        let values: Vec<Value> = (0..ROWS).map(value).collect();
        vectors.push(Vector::from_values(ty.family(), &values));
    }
    Batch::positional(vectors, ROWS)
}

fn calls() -> Vec<(&'static str, Vec<Expr>)> {
    let column = |position: usize| Expr::column(ColumnId(position as u32), TYPES[position]);
    let mut calls = Vec::new();
    for number in [0, 1, 2] {
        for name in [
            "abs", "floor", "ceil", "round", "sqrt", "ln", "log2", "log10", "sin", "atan",
        ] {
            calls.push((name, vec![column(number)]));
        }
        for decimals in [-1, 0, 1, 2, 3, 4, 6] {
            calls.push(("round", vec![column(number), Expr::int(decimals)]));
            calls.push(("truncate", vec![column(number), Expr::int(decimals)]));
        }
        for name in ["greatest", "least"] {
            calls.push((name, vec![column(number), Expr::int(7), column(0)]));
            calls.push((name, vec![Expr::null(Type::BIGINT), column(number)]));
        }
    }
    for pattern in ["7[05]$", "^-1", r"(\d)\1"] {
        calls.push(("regexp_like", vec![column(0), Expr::text(pattern)]));
    }
    for instant in [3, 5] {
        calls.push(("datediff", vec![column(instant), column(4)]));
        for format in ["%Y-%m", "%Y年%c月%e日 %W %j %v", "%d %H", ""] {
            calls.push(("date_format", vec![column(instant), Expr::text(format)]));
        }
        let amounts = [-3_000_000, -36, -1, 0, 1, 36, 3_000_000];
        let units = ["microsecond", "second", "hour", "day", "month", "year"];
        for (amount, unit) in itertools::iproduct!(amounts, units) {
            calls.push((
                "date_add",
                vec![column(instant), Expr::int(amount), Expr::text(unit)],
            ));
        }
    }
    calls
}

#[test]
fn vector_forms_agree_with_row_forms() {
    let mut random = fastrand::Rng::with_seed(6);
    let batches = [false, true].map(|has_nulls| random_batch(&mut random, has_nulls));
    let mut vectorised = 0;
    for (name, args) in calls() {
        let call = bind(name, args, &Environment::default()).unwrap();
        if let Some((ScalarOp::Kernel(kernel), _)) = call.as_call() {
            vectorised += usize::from(kernel.vector_form.is_some());
        }
        for batch in &batches {
            let whole = evaluate(&call, batch).unwrap();
            for row in 0..ROWS {
                let alone = evaluate(&call, &batch.slice(row, 1)).unwrap();
                assert_eq!(whole.value(row), alone.value(0), "row {row} of {call:?}");
            }
        }
    }
    assert!(vectorised > 150);
}
