//! Scalar functions as closures over one row. Each is compiled into its own loop over a batch.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::buffer::NullBuffer;
use arrow::datatypes::i256;

use super::{Expr, Op};
use crate::error::{Result, bail};
use crate::types::{Family, MAX_VALUE_BYTES, Type, Value};
use crate::vector::{Builder, Vector};

const MAX_BATCH_BYTES: usize = 512 << 20;

type Loop = dyn Fn(&Arguments) -> Result<Vector> + Send + Sync;

/// Within a statement, the name and the arguments must decide what a kernel does: two calls that
/// agree in those are taken for one expression.
pub struct Kernel {
    pub name: &'static str,
    /// Any NULL argument gives NULL, without a call.
    pub strict: bool,
    pub volatile: bool,
    /// The result never falls as the only argument that is not constant rises. Pruning relies on it.
    pub monotonic: bool,
    run: Box<Loop>,
}

struct Arguments<'a> {
    vectors: &'a [Vector],
    ints: Vec<Cow<'a, [i64]>>,
    skipped: Option<NullBuffer>,
    rows: usize,
}

/// One row's arguments. Each must be read as the family that it was cast to.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    arguments: &'a Arguments<'a>,
    row: usize,
}

impl<'a> Row<'a> {
    /// The number of arguments.
    pub fn count(self) -> usize {
        self.arguments.vectors.len()
    }

    #[inline]
    pub fn is_null(self, at: usize) -> bool {
        self.arguments.vectors[at].is_null(self.row)
    }

    /// An integer, a date or a time. One beyond 64 bits reads as the nearest that fits.
    #[inline]
    pub fn int(self, at: usize) -> i64 {
        self.arguments.ints[at][self.row]
    }

    /// An optional integer argument.
    pub fn int_or(self, at: usize, default: i64) -> i64 {
        if at < self.count() {
            self.int(at)
        } else {
            default
        }
    }

    #[inline]
    pub fn exact(self, at: usize) -> i256 {
        self.arguments.vectors[at].exact(self.row)
    }

    #[inline]
    pub fn float(self, at: usize) -> f64 {
        self.arguments.vectors[at].floats()[self.row]
    }

    #[inline]
    pub fn bytes(self, at: usize) -> &'a [u8] {
        self.arguments.vectors[at].bytes(self.row)
    }

    pub fn value(self, at: usize) -> Value {
        self.arguments.vectors[at].value(self.row)
    }

    pub fn text(self, at: usize) -> Cow<'a, str> {
        String::from_utf8_lossy(self.bytes(at))
    }
}

/// What a kernel's closure may return: a value, `None` for NULL, or an error. A closure that
/// writes its text returns `()` in place of the value.
pub trait Output {
    fn push(self, written: &[u8], builder: &mut Builder) -> Result<()>;
}

macro_rules! outputs {
    ($($native:ty: |$value:pat_param, $written:pat_param, $builder:ident| $push:expr;)+) => {$(
        impl Output for $native {
            #[inline(always)]
            fn push(self, $written: &[u8], $builder: &mut Builder) -> Result<()> {
                let $value = self;
                $push;
                Ok(())
            }
        }
    )+};
}

fn push_text(text: &[u8], builder: &mut Builder) -> Result<()> {
    if text.len() > MAX_VALUE_BYTES {
        bail!(
            ValueTooLarge,
            "A function's result is longer than {MAX_VALUE_BYTES} bytes"
        );
    }
    builder.push_bytes(text);
    if builder.text_bytes() > MAX_BATCH_BYTES {
        bail!(
            ValueTooLarge,
            "A function's results for one batch of rows are longer than {MAX_BATCH_BYTES} bytes; lower shoal_batch_rows"
        );
    }
    Ok(())
}

outputs! {
    i64: |value, _, builder| builder.push_int(value);
    bool: |value, _, builder| builder.push_int(value.into());
    u64: |value, _, builder| builder.push_exact(i256::from_i128(value.into()));
    i256: |value, _, builder| builder.push_exact(value);
    Value: |value, _, builder| builder.push(&value);
    String: |value, _, builder| push_text(value.as_bytes(), builder)?;
    Vec<u8>: |value, _, builder| push_text(&value, builder)?;
    (): |(), written, builder| push_text(written, builder)?;
}

/// SQL has no infinity and no NaN: the first is an error, and the second is NULL.
impl Output for f64 {
    #[inline(always)]
    fn push(self, _: &[u8], builder: &mut Builder) -> Result<()> {
        match self {
            value if value.is_finite() => builder.push_float(value),
            value if value.is_nan() => builder.push_null(),
            _ => bail!(OutOfRange, "DOUBLE value is out of range"),
        }
        Ok(())
    }
}

impl<T: Output> Output for Option<T> {
    #[inline(always)]
    fn push(self, written: &[u8], builder: &mut Builder) -> Result<()> {
        match self {
            Some(value) => return value.push(written, builder),
            None => builder.push_null(),
        }
        Ok(())
    }
}

impl<T: Output> Output for Result<T> {
    #[inline(always)]
    fn push(self, written: &[u8], builder: &mut Builder) -> Result<()> {
        self?.push(written, builder)
    }
}

impl Kernel {
    /// A function whose closure returns each value, which must be of `family`.
    pub fn of<T: Output>(
        name: &'static str,
        family: Family,
        each: impl Fn(Row) -> T + Send + Sync + 'static,
    ) -> Self {
        Self::new(name, family, move |row, _| each(row))
    }

    /// A function whose closure writes each string into an empty buffer.
    pub fn text<T: Output>(
        name: &'static str,
        each: impl Fn(Row, &mut Vec<u8>) -> T + Send + Sync + 'static,
    ) -> Self {
        Self::new(name, Family::Bytes, each)
    }

    fn new<T: Output>(
        name: &'static str,
        family: Family,
        each: impl Fn(Row, &mut Vec<u8>) -> T + Send + Sync + 'static,
    ) -> Self {
        let run = move |arguments: &Arguments| {
            let (mut builder, mut written) = (Builder::new(family, arguments.rows), Vec::new());
            for row in 0..arguments.rows {
                if arguments
                    .skipped
                    .as_ref()
                    .is_some_and(|nulls| nulls.is_null(row))
                {
                    builder.push_null();
                } else {
                    written.clear();
                    each(Row { arguments, row }, &mut written).push(&written, &mut builder)?;
                }
            }
            Ok(builder.finish())
        };
        Self {
            name,
            strict: true,
            volatile: false,
            monotonic: false,
            run: Box::new(run),
        }
    }

    pub fn call(self, args: Vec<Expr>, ty: Type) -> Expr {
        Expr::call(Op::Kernel(Arc::new(self)), args, ty)
    }

    pub(super) fn apply(&self, vectors: &[Vector], rows: usize) -> Result<Vector> {
        let ints = vectors.iter().map(|v| {
            if v.family() == Family::Exact {
                v.clamped()
            } else {
                Cow::default()
            }
        });
        let nulls = vectors
            .iter()
            .filter(|_| self.strict)
            .map(|vector| vector.nulls.as_ref());
        let skipped = nulls.fold(None, |all, nulls| NullBuffer::union(all.as_ref(), nulls));
        (self.run)(&Arguments {
            vectors,
            ints: ints.collect(),
            skipped,
            rows,
        })
    }
}

/// Two calls of a volatile function are never the same expression.
impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && (!self.volatile || std::ptr::eq(self, other))
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
