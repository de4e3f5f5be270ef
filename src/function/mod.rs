//! The registry of scalar functions.
//!
//! A function is one entry in its family's list: its names, how many arguments it takes, a line
//! for the manual, and a closure that turns a [`Call`] into an expression.

mod bits;
mod call;
mod control;
mod datetime;
mod encoding;
mod identifier;
mod json;
#[cfg(test)]
mod manual;
mod math;
mod prepared;
mod regexp;
mod rounding;
mod session;
mod string;

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use crate::error::{Result, bail};
use crate::expr::Expr;

pub use call::Environment;
use call::{Call, Param};
pub use datetime::clock::local_time;
use prepared::Prepared;

/// Each family's title and functions.
pub const FAMILIES: &[(&str, &[Function])] = &[
    ("Control and comparison", control::FUNCTIONS),
    ("Making and cutting strings", string::edit::FUNCTIONS),
    ("Measuring and searching strings", string::search::FUNCTIONS),
    ("Regular expressions", regexp::FUNCTIONS),
    ("Rounding", rounding::FUNCTIONS),
    ("Mathematics", math::FUNCTIONS),
    ("Bits", bits::FUNCTIONS),
    ("Parts of dates and times", datetime::parts::FUNCTIONS),
    ("Date and time arithmetic", datetime::arithmetic::FUNCTIONS),
    ("Printing dates and times", datetime::format::FUNCTIONS),
    ("Reading dates and times", datetime::parse::FUNCTIONS),
    ("The clock and time zones", datetime::clock::FUNCTIONS),
    ("Reading JSON", json::query::FUNCTIONS),
    ("Making and changing JSON", json::edit::FUNCTIONS),
    ("Encodings and hashes", encoding::FUNCTIONS),
    ("Addresses and UUIDs", identifier::FUNCTIONS),
    ("The session", session::FUNCTIONS),
];

/// The upper bound on arguments for a function that has none.
const MANY: usize = usize::MAX;

pub struct Function {
    /// In lower case; the first is the one that EXPLAIN shows. An operator is named by its symbol.
    pub names: &'static [&'static str],
    /// The parameters, then what it gives: `(text, n): the first n characters`.
    pub help: &'static str,
    arity: RangeInclusive<usize>,
    bind: fn(Call) -> Result<Expr>,
}

const fn function(
    names: &'static [&'static str],
    arity: RangeInclusive<usize>,
    help: &'static str,
    bind: fn(Call) -> Result<Expr>,
) -> Function {
    Function {
        names,
        help,
        arity,
        bind,
    }
}

static BY_NAME: LazyLock<foldhash::HashMap<&str, &Function>> = LazyLock::new(|| {
    let functions = FAMILIES.iter().flat_map(|(_, functions)| *functions);
    functions
        .flat_map(|function| function.names.iter().map(move |&name| (name, function)))
        .collect()
});

/// Binds a call of the function `name`, which is in lower case.
pub fn bind(name: &str, args: Vec<Expr>, environment: &Environment) -> Result<Expr> {
    let Some(function) = BY_NAME.get(name) else {
        bail!(DoesNotExist, "FUNCTION {name} does not exist")
    };
    if !function.arity.contains(&args.len()) {
        return Err(call::wrong_count(name));
    }
    (function.bind)(Call::new(function.names[0], args, environment))
}
