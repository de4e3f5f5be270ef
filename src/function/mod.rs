//! The scalar functions, and the registry in which the binder looks them up by name.
//!
//! A function works in two stages. It is *bound* once for each call in a statement: it casts its
//! arguments and chooses its result type. Binding gives an expression that holds a *kernel*, a
//! closure that computes one row's result, and the executor runs that kernel over batches of rows.
//!
//! # Adding a function
//!
//! 1. Add an entry to the `FUNCTIONS` list of the family that it belongs to. This is `BIT_COUNT`,
//!    from `bits.rs`:
//!
//!    ```text
//!    Function {
//!        names: &["bit_count"],
//!        arity: 1..=1,
//!        help: "(n): the number of bits that are set in n",
//!        bind: bit_count,
//!    },
//!    ```
//!
//! 2. Write the function that binds it. This one casts the argument to an integer, and then gives
//!    the result type and the kernel:
//!
//!    ```text
//!    fn bit_count(call: Call) -> Result<Expr> {
//!        call.cast_args(&[Param::Int])
//!            .returning(Type::BIGINT, |row| i64::from(bits(row, 0).count_ones()))
//!    }
//!    ```
//!
//!    The kernel reads arguments by position, with `row.int(0)`, `row.bytes(1)` and the like. It
//!    must read each as what it was cast to (see [`Param`]), and return a value that suits the
//!    result type (see [`Call::returning`]). It may return `None` for NULL, or an error. A row with
//!    a NULL argument gives NULL and skips the kernel, unless [`Call::accept_nulls`] is used.
//!
//! 3. Add queries and their answers to a file in `testdata/functions/`.
//! 4. Run `UPDATE_DOCS=1 cargo test --lib manual`, which lists the function in `docs/functions.md`.
//!
//! The shell's help, its completion and `sys.functions` all come from the registry. The parser
//! needs a change only if the function has syntax of its own, as `EXTRACT(DAY FROM d)` does.
//!
//! # Files
//!
//! | File | Holds |
//! |---|---|
//! | `call` | [`Call`], whose methods are the steps of binding |
//! | `prepared` | arguments that are compiled before use, such as patterns and formats |
//! | `manual` | the test that generates `docs/functions.md` |
//! | `vector_tests` | the test that compares each [`Call::vectorised`] function with its kernel |
//! | all others | the functions themselves, as [`FAMILIES`] lists them |

mod bits;
mod call;
mod control;
mod datetime;
mod encoding;
mod identifier;
mod json;
mod lock;
#[cfg(test)]
mod manual;
mod math;
mod prepared;
mod regexp;
mod rounding;
mod session;
mod spatial;
mod string;
#[cfg(test)]
mod vector_tests;

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use crate::error::{Result, bail};
use crate::expr::Expr;

pub use call::Environment;
use call::{Call, Param};
pub use datetime::arithmetic::on_calendar;
pub use datetime::clock::local_time;
pub use json::scalar::{JsonValueClauses, json_value};
pub use lock::{LockUser, NamedLocks};
use prepared::Prepared;

/// The title and the functions of each family, in the order of the manual.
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
    ("Spatial values", spatial::FUNCTIONS),
    ("Named locks", lock::FUNCTIONS),
    ("The session", session::FUNCTIONS),
];

/// The upper end of the arity of a function that takes any number of arguments.
const MANY: usize = usize::MAX;

/// One entry in the registry.
pub struct Function {
    /// The name and then any aliases, in lower case. EXPLAIN shows the first. An operator is named
    /// by its symbol.
    pub names: &'static [&'static str],
    /// The numbers of arguments that a call may have.
    arity: RangeInclusive<usize>,
    /// The line for the manual and the shell's help: the parameters, a colon, and the result, as in
    /// `(text, n): the first n characters`. An operator shows its whole syntax before the colon.
    pub help: &'static str,
    /// Turns a call into an expression. The number of arguments has already been checked.
    bind: fn(Call) -> Result<Expr>,
}

/// Every function, under each of its names.
static BY_NAME: LazyLock<foldhash::HashMap<&str, &Function>> = LazyLock::new(|| {
    let mut by_name = foldhash::HashMap::default();
    for function in FAMILIES.iter().flat_map(|(_, functions)| *functions) {
        for &name in function.names {
            by_name.insert(name, function);
        }
    }
    by_name
});

/// Binds a call of the function `name`, which must be in lower case.
pub fn bind(name: &str, args: Vec<Expr>, environment: &Environment) -> Result<Expr> {
    let Some(function) = BY_NAME.get(name) else {
        bail!(DoesNotExist, "FUNCTION {name} does not exist")
    };
    if !function.arity.contains(&args.len()) {
        return Err(call::wrong_argument_count(name));
    }
    let call = Call::new(function.names[0], args, environment);
    (function.bind)(call)
}
