//! Kernels: scalar functions that are written as a closure over one row.
//!
//! The constructors of [`Kernel`] are generic over the closure, so the compiler makes a loop over
//! a batch for each function, with the closure inlined. There is one dynamic call for each batch,
//! and none for each row.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::buffer::NullBuffer;
use arrow::datatypes::i256;

use super::{Expr, ScalarOp};
use crate::error::{Result, bail};
use crate::types::{Family, MAX_VALUE_BYTES, Type, Value};
use crate::vector::{Vector, VectorBuilder};

/// The most bytes of strings that one kernel may make for one batch.
const MAX_BATCH_BYTES: usize = 512 << 20;

/// Identifies one written call of a function.
pub type CallId = u64;

static NEXT_CALL_ID: AtomicU64 = AtomicU64::new(0);

/// The loop that runs a kernel's closure on every row of a batch.
type BatchLoop = dyn Fn(&Arguments) -> Result<Vector> + Send + Sync;

/// A scalar function, ready to run on batches.
///
/// The name, the arguments and their types must decide what a kernel does, because two calls that
/// agree in those are taken for the same expression, even if different sessions bound them. So a
/// kernel's closure must not capture a setting such as the time zone. It takes it as an argument.
pub struct Kernel {
    pub name: &'static str,
    /// Whether any NULL argument makes the result NULL, without a call of the closure.
    pub strict: bool,
    /// Whether two calls with the same arguments may give different results.
    pub volatile: bool,
    /// Whether the result never falls as the only argument that is not constant rises. Partition
    /// pruning relies on this.
    pub monotonic: bool,
    /// Whether the optimizer must leave a condition that calls it above the joins that it was written
    /// above, because it may fail for a row that one of them drops.
    pub pinned: bool,
    /// Tells this call from every other. The copies that binding makes of one call share it.
    pub call_id: CallId,
    run: Box<BatchLoop>,
}

impl Kernel {
    /// Makes a strict kernel whose closure returns each row's value, which must be of `family`.
    pub fn of<T: KernelOutput>(
        name: &'static str,
        family: Family,
        compute: impl Fn(KernelRow) -> T + Send + Sync + 'static,
    ) -> Self {
        Self::new(name, family, move |row, _| compute(row))
    }

    /// Makes a strict kernel whose closure writes each row's string into an empty buffer.
    pub fn text<T: KernelOutput>(
        name: &'static str,
        compute: impl Fn(KernelRow, &mut Vec<u8>) -> T + Send + Sync + 'static,
    ) -> Self {
        Self::new(name, Family::Bytes, compute)
    }

    fn new<T: KernelOutput>(
        name: &'static str,
        family: Family,
        compute: impl Fn(KernelRow, &mut Vec<u8>) -> T + Send + Sync + 'static,
    ) -> Self {
        // The loop is made here, where the closure's type is known. All rows share one text buffer.
        let run = move |arguments: &Arguments| {
            let mut builder = VectorBuilder::new(family, arguments.rows);
            let mut written = Vec::new();
            for row in 0..arguments.rows {
                if arguments.is_skipped(row) {
                    builder.push_null();
                } else {
                    written.clear();
                    let output = compute(KernelRow { arguments, row }, &mut written);
                    output.push(&written, &mut builder)?;
                }
            }
            Ok(builder.finish())
        };

        // A function that differs from these defaults sets the fields afterwards.
        Self {
            name,
            strict: true,
            volatile: false,
            monotonic: false,
            pinned: false,
            call_id: NEXT_CALL_ID.fetch_add(1, Ordering::Relaxed),
            run: Box::new(run),
        }
    }

    /// Makes an expression of type `ty` that calls this kernel on `args`.
    pub fn call(self, args: Vec<Expr>, ty: Type) -> Expr {
        Expr::call(ScalarOp::Kernel(Arc::new(self)), args, ty)
    }

    /// Runs the kernel on one vector for each argument.
    pub(super) fn apply(&self, vectors: &[Vector], rows: usize) -> Result<Vector> {
        let as_ints = |vector| match Vector::family(vector) {
            Family::Exact => vector.clamped_i64s(),
            Family::Float | Family::Bytes => Cow::default(),
        };
        let mut skipped = None;
        if self.strict {
            for vector in vectors {
                skipped = NullBuffer::union(skipped.as_ref(), vector.nulls.as_ref());
            }
        }
        (self.run)(&Arguments {
            vectors,
            ints: vectors.iter().map(as_ints).collect(),
            skipped,
            rows,
        })
    }
}

/// Kernels are equal by name, except that two calls of a volatile function are never the same
/// expression.
impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && (!self.volatile || self.call_id == other.call_id)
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

/// A kernel's arguments for a whole batch.
struct Arguments<'a> {
    vectors: &'a [Vector],
    /// Each exact argument in 64 bits, so that reading a row need not ask for the vector's width.
    /// The slice of any other argument is empty.
    ints: Vec<Cow<'a, [i64]>>,
    /// Marks as NULL the rows that a strict kernel skips, because they have a NULL argument.
    skipped: Option<NullBuffer>,
    rows: usize,
}

impl Arguments<'_> {
    #[inline(always)]
    fn is_skipped(&self, row: usize) -> bool {
        self.skipped
            .as_ref()
            .is_some_and(|nulls| nulls.is_null(row))
    }
}

/// One row's arguments, as a kernel's closure sees them. The methods take an argument's position,
/// and each argument must be read as the family that it was cast to.
#[derive(Clone, Copy)]
pub struct KernelRow<'a> {
    arguments: &'a Arguments<'a>,
    row: usize,
}

impl<'a> KernelRow<'a> {
    /// Returns the number of arguments.
    pub fn count(self) -> usize {
        self.arguments.vectors.len()
    }

    #[inline]
    pub fn is_null(self, position: usize) -> bool {
        self.arguments.vectors[position].is_null(self.row)
    }

    /// Reads an integer, a date or a time. A value beyond 64 bits reads as the nearest that fits.
    #[inline]
    pub fn int(self, position: usize) -> i64 {
        self.arguments.ints[position][self.row]
    }

    /// Reads an optional integer argument, or returns `default` if the call left it out.
    pub fn int_or(self, position: usize, default: i64) -> i64 {
        if position < self.count() {
            self.int(position)
        } else {
            default
        }
    }

    /// Reads an exact value of any width. A decimal comes without its point.
    #[inline]
    pub fn exact(self, position: usize) -> i256 {
        self.arguments.vectors[position].exact(self.row)
    }

    #[inline]
    pub fn float(self, position: usize) -> f64 {
        self.arguments.vectors[position].floats()[self.row]
    }

    #[inline]
    pub fn bytes(self, position: usize) -> &'a [u8] {
        self.arguments.vectors[position].bytes(self.row)
    }

    /// Reads an argument of any family, which may be NULL.
    pub fn value(self, position: usize) -> Value {
        self.arguments.vectors[position].value(self.row)
    }

    /// Reads a string as UTF-8, with U+FFFD in place of any invalid bytes.
    pub fn text(self, position: usize) -> Cow<'a, str> {
        String::from_utf8_lossy(self.bytes(position))
    }
}

/// What a kernel's closure may return: a value, `None` for NULL, or an error. A closure that
/// writes its string into the buffer returns `()` in place of the value.
pub trait KernelOutput {
    /// Appends one row's result to `builder`. `written` is what the closure put in its buffer.
    fn push(self, written: &[u8], builder: &mut VectorBuilder) -> Result<()>;
}

impl KernelOutput for i64 {
    #[inline(always)]
    fn push(self, _: &[u8], builder: &mut VectorBuilder) -> Result<()> {
        builder.push_int(self);
        Ok(())
    }
}

impl KernelOutput for bool {
    #[inline(always)]
    fn push(self, _: &[u8], builder: &mut VectorBuilder) -> Result<()> {
        builder.push_int(self.into());
        Ok(())
    }
}

impl KernelOutput for u64 {
    #[inline(always)]
    fn push(self, _: &[u8], builder: &mut VectorBuilder) -> Result<()> {
        builder.push_exact(i256::from_i128(self.into()));
        Ok(())
    }
}

impl KernelOutput for i256 {
    #[inline(always)]
    fn push(self, _: &[u8], builder: &mut VectorBuilder) -> Result<()> {
        builder.push_exact(self);
        Ok(())
    }
}

/// SQL has no infinity and no NaN. An infinity is an error, and a NaN becomes NULL.
impl KernelOutput for f64 {
    #[inline(always)]
    fn push(self, _: &[u8], builder: &mut VectorBuilder) -> Result<()> {
        if self.is_finite() {
            builder.push_float(self);
        } else if self.is_nan() {
            builder.push_null();
        } else {
            bail!(OutOfRange, "DOUBLE value is out of range");
        }
        Ok(())
    }
}

impl KernelOutput for Value {
    #[inline(always)]
    fn push(self, _: &[u8], builder: &mut VectorBuilder) -> Result<()> {
        builder.push(&self);
        Ok(())
    }
}

impl KernelOutput for String {
    #[inline(always)]
    fn push(self, _: &[u8], builder: &mut VectorBuilder) -> Result<()> {
        push_text(self.as_bytes(), builder)
    }
}

impl KernelOutput for Vec<u8> {
    #[inline(always)]
    fn push(self, _: &[u8], builder: &mut VectorBuilder) -> Result<()> {
        push_text(&self, builder)
    }
}

impl KernelOutput for () {
    #[inline(always)]
    fn push(self, written: &[u8], builder: &mut VectorBuilder) -> Result<()> {
        push_text(written, builder)
    }
}

impl<T: KernelOutput> KernelOutput for Option<T> {
    #[inline(always)]
    fn push(self, written: &[u8], builder: &mut VectorBuilder) -> Result<()> {
        let Some(value) = self else {
            builder.push_null();
            return Ok(());
        };
        value.push(written, builder)
    }
}

impl<T: KernelOutput> KernelOutput for Result<T> {
    #[inline(always)]
    fn push(self, written: &[u8], builder: &mut VectorBuilder) -> Result<()> {
        self?.push(written, builder)
    }
}

/// Appends a string, and fails if it or the batch's strings together are too long.
fn push_text(text: &[u8], builder: &mut VectorBuilder) -> Result<()> {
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
