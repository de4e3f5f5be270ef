//! A function call while it is being bound.
//!
//! [`Call`] is a builder. A function casts the arguments, sets any properties that the kernel has,
//! and finishes with [`Call::returning`] or [`Call::writing`].

use std::sync::Arc;

use parking_lot::Mutex;

use super::LockUser;
use crate::error::{Error, Result, error};
use crate::expr::{
    Arguments, CastMode, Expr, Interrupt, Kernel, KernelOutput, KernelRow, VectorForm,
};
use crate::types::{Type, Value};
use crate::vector::Vector;

/// What a function may know of the session. It does not change during a statement.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    /// When the statement began, in microseconds since 1970 UTC.
    pub now: i64,
    /// The session's time zone, as an offset in microseconds east of UTC.
    pub zone: i64,
    /// Whether the SQL mode has `NO_ZERO_IN_DATE`, under which text is not read as a partly zero date.
    pub no_zero_in_date: bool,
    /// The current database, if one is selected.
    pub database: Option<String>,
    /// The value of `LAST_INSERT_ID()`.
    pub last_insert_id: u64,
    /// Where `LAST_INSERT_ID(n)` leaves its argument, for the session to take when the statement ends.
    pub given_insert_id: Arc<Mutex<Option<u64>>>,
    /// The value of `VERSION()`.
    pub version: Arc<str>,
    /// The value of `ROW_COUNT()`.
    pub row_count: i64,
    /// The value of `FOUND_ROWS()`.
    pub found_rows: u64,
    /// The value of `LAST_QUERY_ID()`.
    pub last_query_id: Option<u64>,
    /// Stops a slow function. It cannot change a result, so a kernel may capture it.
    pub interrupt: Interrupt,
    pub lock_user: LockUser,
}

/// What an argument is cast to, which decides how the kernel must read it.
#[derive(Clone, Copy)]
pub enum Param {
    /// An integer, read with `row.int`.
    Int,
    /// A double, read with `row.float`.
    Float,
    /// A string, read with `row.bytes` or `row.text`. A string argument keeps its collation.
    Text,
    /// A packed date, read with `row.int`. An argument that is not a date becomes NULL.
    Date,
    /// A date that may be partly zero in any SQL mode, for a function that only picks out a part.
    DateParts,
    /// An instant, read with `row.int`. Every fractional digit is kept.
    DateTime,
    /// A TIME in signed microseconds, read with `row.int`.
    Time,
    /// The argument is not cast. The function must check its type before the kernel reads it.
    Any,
}

impl Param {
    fn cast(self, arg: Expr, environment: &Environment) -> Expr {
        // Only an explicit cast reads text or a number as a partly zero date.
        let allows_zeros = matches!(self, Self::DateParts) || !environment.no_zero_in_date;
        let to_date = |arg: Expr, ty: Type| {
            if allows_zeros && !arg.ty.is_temporal() {
                arg.cast_as(ty, CastMode::Explicit)
            } else {
                arg.cast(ty)
            }
        };
        match self {
            Self::Int => arg.cast(Type::BIGINT),
            Self::Float => arg.cast(Type::DOUBLE),
            Self::Text => arg.into_text(),
            Self::Date | Self::DateParts => to_date(arg, Type::Date),
            Self::DateTime => to_date(arg, Type::DateTime(6)),
            Self::Time => arg.cast(Type::Time(6)),
            Self::Any => arg,
        }
    }
}

/// The error for a call of `name` with too few or too many arguments.
pub fn wrong_argument_count(name: &str) -> Error {
    error!(
        ParameterCount,
        "Incorrect parameter count in the call to native function '{name}'"
    )
}

/// The arguments of one call, and the properties that its kernel will have.
pub struct Call<'a> {
    /// The function's first name, even if the user wrote an alias.
    pub name: &'static str,
    pub args: Vec<Expr>,
    pub environment: &'a Environment,
    /// Whether a NULL argument gives NULL without running the kernel.
    strict: bool,
    volatile: bool,
    monotonic: bool,
    vector_form: Option<VectorForm>,
}

impl<'a> Call<'a> {
    pub fn new(name: &'static str, args: Vec<Expr>, environment: &'a Environment) -> Self {
        Self {
            name,
            args,
            environment,
            strict: true,
            volatile: false,
            monotonic: false,
            vector_form: None,
        }
    }

    /// Casts each argument to its parameter. The last parameter also serves for any further
    /// arguments, so `&[Param::Text]` casts them all to strings.
    pub fn cast_args(mut self, params: &[Param]) -> Self {
        let last = params.len() - 1;
        let cast =
            |(position, arg): (usize, Expr)| params[position.min(last)].cast(arg, self.environment);
        self.args = self.args.into_iter().enumerate().map(cast).collect();
        self
    }

    /// Replaces every argument with what `change` makes of it.
    pub fn map_args(mut self, change: impl Fn(Expr) -> Expr) -> Self {
        self.args = self.args.into_iter().map(change).collect();
        self
    }

    /// Replaces one argument with what `change` makes of it. An optional argument that the call
    /// leaves out stays left out.
    pub fn map_arg(mut self, position: usize, change: impl FnOnce(Expr) -> Expr) -> Self {
        if let Some(arg) = self.args.get_mut(position) {
            let placeholder = Expr::null(Type::Null);
            let original = std::mem::replace(arg, placeholder);
            *arg = change(original);
        }
        self
    }

    /// Runs the kernel for rows with NULL arguments too. The kernel must then test `row.is_null`,
    /// because the value that is stored under a NULL is arbitrary.
    pub fn accept_nulls(mut self) -> Self {
        self.strict = false;
        self
    }

    /// Declares that the same arguments may give different results, as in `RAND()`. Such a call is
    /// never folded to a constant, or merged with another.
    pub fn volatile(mut self) -> Self {
        self.volatile = true;
        self
    }

    /// Declares that the result never falls as the only non-constant argument rises, as in
    /// `YEAR(d)`. Partition pruning relies on this.
    pub fn monotonic(self) -> Self {
        self.monotonic_if(true)
    }

    /// Declares the call [monotonic](Self::monotonic) if `condition` holds.
    pub fn monotonic_if(mut self, condition: bool) -> Self {
        self.monotonic = condition;
        self
    }

    /// Adds a shortcut that computes a whole batch at once, or returns `None` to leave the batch to
    /// the kernel. It must give what the kernel would, which `vector_tests.rs` is there to check.
    pub fn vectorised(
        mut self,
        vector_form: impl Fn(&Arguments) -> Option<Vector> + Send + Sync + 'static,
    ) -> Self {
        self.vector_form = Some(Box::new(vector_form));
        self
    }

    /// The value of an argument, if it is given and constant.
    pub fn constant(&self, position: usize) -> Option<Value> {
        self.args.get(position)?.constant_value()
    }

    /// The string type whose collation wins among the string arguments.
    pub fn common_text_type(&self) -> Type {
        Type::common_text(self.args.iter().map(|arg| arg.ty))
    }

    /// The arguments of a function whose arity is exactly `N`.
    pub fn into_args<const N: usize>(self) -> [Expr; N] {
        let args = self.args.try_into();
        args.expect("the registry has checked the number of arguments")
    }

    /// Finishes the call with a kernel that returns each row's result, whose SQL type is `ty`.
    ///
    /// | For a `ty` that is | the kernel returns |
    /// |---|---|
    /// | an integer, decimal, date or time | the stored form: `i64`, `u64`, `i256` or `bool` |
    /// | a double | `f64`, where NaN gives NULL and infinity is an error |
    /// | a string | `String` or `Vec<u8>` |
    /// | JSON | `Json` |
    ///
    /// Any of these may be wrapped in `Option` for NULL, and in `Result` for an error.
    pub fn returning<T: KernelOutput>(
        self,
        ty: Type,
        compute: impl Fn(KernelRow) -> T + Send + Sync + 'static,
    ) -> Result<Expr> {
        let kernel = Kernel::of(self.name, ty.family(), compute);
        Ok(self.finish(kernel, ty))
    }

    /// Finishes the call with a kernel that writes each row's string into an empty buffer, which
    /// saves an allocation for each row. The kernel returns `()`, which may be wrapped in `Option`
    /// for NULL, and in `Result` for an error.
    pub fn writing<T: KernelOutput>(
        self,
        ty: Type,
        write: impl Fn(KernelRow, &mut Vec<u8>) -> T + Send + Sync + 'static,
    ) -> Result<Expr> {
        let kernel = Kernel::text(self.name, write);
        Ok(self.finish(kernel, ty))
    }

    fn finish(self, mut kernel: Kernel, ty: Type) -> Expr {
        kernel.strict = self.strict;
        kernel.volatile = self.volatile;
        kernel.monotonic = self.monotonic;
        kernel.vector_form = self.vector_form;
        kernel.call(self.args, ty)
    }
}
