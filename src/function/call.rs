//! A call being bound: the steps that cast its arguments and give it a kernel.

use crate::error::{Error, Result, error};
use crate::expr::{Expr, Kernel, Output, Row};
use crate::types::{Type, Value};

/// What a function may know of the session. It is fixed for the length of a statement.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    /// When the statement began, in microseconds since 1970 UTC.
    pub now: i64,
    /// The session's time zone, in microseconds east of Greenwich.
    pub zone: i64,
    pub database: Option<String>,
    pub last_insert_id: u64,
    pub row_count: i64,
    pub found_rows: u64,
    pub last_query_id: Option<u64>,
}

/// What an argument is cast to.
#[derive(Clone, Copy)]
pub enum Param {
    Int,
    Float,
    /// A string in its own collation.
    Text,
    /// A date as a day number; NULL if the argument is none.
    Date,
    /// Microseconds, keeping every digit.
    DateTime,
    Time,
    /// Left as it is.
    Any,
}

pub fn wrong_count(name: &str) -> Error {
    error!(
        ParameterCount,
        "Incorrect parameter count in the call to native function '{name}'"
    )
}

pub struct Call<'a> {
    pub name: &'static str,
    pub args: Vec<Expr>,
    pub environment: &'a Environment,
    strict: bool,
    volatile: bool,
    monotonic: bool,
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
        }
    }

    /// Casts the arguments. The last parameter stands for any further ones.
    pub fn taking(mut self, params: &[Param]) -> Self {
        let params = params.iter().chain(params.last().into_iter().cycle());
        let cast = |(arg, param): (Expr, &Param)| match param {
            Param::Int => arg.cast(Type::BIGINT),
            Param::Float => arg.cast(Type::DOUBLE),
            Param::Text => arg.into_text(),
            Param::Date => arg.cast(Type::Date),
            Param::DateTime => arg.cast(Type::DateTime(6)),
            Param::Time => arg.cast(Type::Time(6)),
            Param::Any => arg,
        };
        self.args = self.args.into_iter().zip(params).map(cast).collect();
        self
    }

    /// Replaces an argument, if it is given.
    pub fn changing(mut self, at: usize, change: impl FnOnce(Expr) -> Expr) -> Self {
        if let Some(arg) = self.args.get_mut(at) {
            *arg = change(std::mem::replace(arg, Expr::null(Type::Null)));
        }
        self
    }

    /// The kernel is called for rows with NULL arguments too.
    pub fn seeing_nulls(self) -> Self {
        Self {
            strict: false,
            ..self
        }
    }

    pub fn volatile(self) -> Self {
        Self {
            volatile: true,
            ..self
        }
    }

    /// See [`Kernel::monotonic`].
    pub fn monotonic(self) -> Self {
        Self {
            monotonic: true,
            ..self
        }
    }

    pub fn monotonic_if(self, monotonic: bool) -> Self {
        Self { monotonic, ..self }
    }

    /// The value of an argument that is given and constant.
    pub fn constant(&self, at: usize) -> Option<Value> {
        self.args.get(at)?.constant()
    }

    /// The string type in which the arguments meet.
    pub fn text_type(&self) -> Type {
        Type::common_text(self.args.iter().map(|arg| arg.ty))
    }

    /// The arguments of a function that has exactly `N`.
    pub fn into_args<const N: usize>(self) -> [Expr; N] {
        let mut args = self.args.into_iter();
        std::array::from_fn(|_| args.next().unwrap_or(Expr::null(Type::Null)))
    }

    /// Finishes with a closure that returns each row's value.
    pub fn returning<T: Output>(
        self,
        ty: Type,
        each: impl Fn(Row) -> T + Send + Sync + 'static,
    ) -> Result<Expr> {
        let kernel = Kernel::of(self.name, ty.family(), each);
        Ok(self.finish(kernel, ty))
    }

    /// Finishes with a closure that writes each row's string.
    pub fn writing<T: Output>(
        self,
        ty: Type,
        each: impl Fn(Row, &mut Vec<u8>) -> T + Send + Sync + 'static,
    ) -> Result<Expr> {
        let kernel = Kernel::text(self.name, each);
        Ok(self.finish(kernel, ty))
    }

    fn finish(self, mut kernel: Kernel, ty: Type) -> Expr {
        (kernel.strict, kernel.volatile, kernel.monotonic) =
            (self.strict, self.volatile, self.monotonic);
        kernel.call(self.args, ty)
    }
}
