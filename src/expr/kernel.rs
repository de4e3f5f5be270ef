//! Kernels: scalar functions that are written as a closure over one row.
//!
//! The constructors of [`Kernel`] are generic over the closure, so the compiler makes a loop over
//! a batch for each function, with the closure inlined. There is one dynamic call for each batch,
//! and none for each row. A constant argument is one value, which every row reads.
//!
//! A function may also have a *vector form*, which takes whole columns. That is only a shortcut for
//! the usual batches, and gives way to the closure for any other. The closure defines the function.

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
use crate::vector::{Data, Vector, VectorBuilder, prefetch_strings};

/// The most bytes of strings that one kernel may make for one batch.
const MAX_BATCH_BYTES: usize = 512 << 20;

/// Identifies one written call of a function.
pub type CallId = u64;

static NEXT_CALL_ID: AtomicU64 = AtomicU64::new(0);

/// The loop that runs a kernel's closure on every row of a batch.
type BatchLoop = dyn Fn(&Arguments) -> Result<Vector> + Send + Sync;

/// Computes a whole batch at once, or returns `None` to leave it to the [`BatchLoop`].
pub type VectorForm = Box<dyn Fn(&Arguments) -> Option<Vector> + Send + Sync>;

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
    /// This is tried on batches of more than one row. It may give anything for a row with a NULL
    /// argument, whose value is arbitrary, and so only a strict kernel can have one.
    pub vector_form: Option<VectorForm>,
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
            vector_form: None,
            run: Box::new(run),
        }
    }

    /// Makes an expression of type `ty` that calls this kernel on `args`.
    pub fn call(self, args: Vec<Expr>, ty: Type) -> Expr {
        Expr::call(ScalarOp::Kernel(Arc::new(self)), args, ty)
    }

    /// Runs the kernel on a vector for each argument, which has `rows` values, or one for all rows.
    pub(super) fn apply(&self, vectors: &[Vector], rows: usize) -> Result<Vector> {
        let mut skipped = None;
        if self.strict {
            for vector in vectors {
                if vector.len() == rows {
                    skipped = NullBuffer::union(skipped.as_ref(), vector.nulls.as_ref());
                } else if vector.is_null(0) {
                    skipped = Some(NullBuffer::new_null(rows));
                }
            }
        }
        let arguments = Arguments {
            columns: vectors.iter().map(Argument::new).collect(),
            skipped,
            rows,
        };

        if rows > 1
            && let Some(vector_form) = &self.vector_form
            && let Some(results) = vector_form(&arguments)
        {
            assert!(self.strict, "only a strict kernel has a vector form");
            return Ok(results.with_nulls(arguments.skipped.as_ref()));
        }
        (self.run)(&arguments)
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
pub struct Arguments<'a> {
    columns: Vec<Argument<'a>>,
    /// Marks as NULL the rows that a strict kernel skips, because they have a NULL argument.
    skipped: Option<NullBuffer>,
    rows: usize,
}

/// One argument's values, made ready so that reading a row need not ask for the vector's layout.
struct Argument<'a> {
    vector: &'a Vector,
    /// A row's number is masked with this. It is 0 for a constant, which is only in row 0.
    row_mask: usize,
    /// The values of an exact argument in 64 bits. It is empty for any other.
    ints: Cow<'a, [i64]>,
    /// The value of a constant string.
    constant_bytes: Option<&'a [u8]>,
}

impl<'a> Argument<'a> {
    fn new(vector: &'a Vector) -> Self {
        let is_constant = vector.len() == 1;
        let family = vector.family();
        if let Data::Bytes(strings) = &vector.data {
            prefetch_strings(strings);
        }
        Self {
            vector,
            row_mask: if is_constant { 0 } else { usize::MAX },
            ints: match family {
                Family::Exact => vector.clamped_i64s(),
                Family::Float | Family::Bytes => Cow::default(),
            },
            constant_bytes: (is_constant && family == Family::Bytes).then(|| vector.bytes(0)),
        }
    }
}

/// These methods are for a vector form. Each takes an argument's position.
impl Arguments<'_> {
    /// Returns the number of arguments.
    pub fn count(&self) -> usize {
        self.columns.len()
    }

    /// Returns an exact argument's value in each row, unless it is held in more than 64 bits.
    pub fn ints(&self, position: usize) -> Option<Cow<'_, [i64]>> {
        let column = &self.columns[position];
        let is_wide = matches!(column.vector.data, Data::I128(_) | Data::I256(_));
        (!is_wide).then(|| self.for_each_row(&column.ints))
    }

    pub fn floats(&self, position: usize) -> Cow<'_, [f64]> {
        self.for_each_row(self.columns[position].vector.floats())
    }

    /// Returns a string argument, unless it is a constant.
    pub fn strings(&self, position: usize) -> Option<&Vector> {
        let column = &self.columns[position];
        (column.row_mask != 0).then_some(column.vector)
    }

    /// Returns an integer argument that is the same in all rows, or `default` if it is left out.
    pub fn constant_int_or(&self, position: usize, default: i64) -> Option<i64> {
        match self.columns.get(position) {
            Some(column) => (column.row_mask == 0).then(|| column.ints[0]),
            None => Some(default),
        }
    }

    fn for_each_row<'v, T: Copy>(&self, values: &'v [T]) -> Cow<'v, [T]> {
        match values {
            [constant] => vec![*constant; self.rows].into(),
            _ => values.into(),
        }
    }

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
        self.arguments.count()
    }

    /// Returns the row's number in its batch.
    pub fn number(self) -> usize {
        self.row
    }

    /// Returns an argument, and the place of this row's value in it.
    #[inline(always)]
    fn locate(self, position: usize) -> (&'a Argument<'a>, usize) {
        let column = &self.arguments.columns[position];
        (column, self.row & column.row_mask)
    }

    #[inline]
    pub fn is_null(self, position: usize) -> bool {
        let (column, row) = self.locate(position);
        column.vector.is_null(row)
    }

    /// Reads an integer, a date or a time. A value beyond 64 bits reads as the nearest that fits.
    #[inline]
    pub fn int(self, position: usize) -> i64 {
        let (column, row) = self.locate(position);
        column.ints[row]
    }

    /// Reads an optional integer argument, or returns `default` if the call left it out.
    #[inline]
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
        let (column, row) = self.locate(position);
        column.vector.exact(row)
    }

    #[inline]
    pub fn float(self, position: usize) -> f64 {
        let (column, row) = self.locate(position);
        column.vector.floats()[row]
    }

    #[inline(always)]
    pub fn bytes(self, position: usize) -> &'a [u8] {
        let (column, row) = self.locate(position);
        match column.constant_bytes {
            Some(constant) => constant,
            None => column.vector.bytes(row),
        }
    }

    /// Reads an argument of any family, which may be NULL.
    pub fn value(self, position: usize) -> Value {
        let (column, row) = self.locate(position);
        column.vector.value(row)
    }

    /// Reads a string as UTF-8, with U+FFFD in place of any invalid bytes.
    pub fn text(self, position: usize) -> Cow<'a, str> {
        let bytes = self.bytes(position);
        match std::str::from_utf8(bytes) {
            Ok(text) => text.into(),
            Err(_) => String::from_utf8_lossy(bytes),
        }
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
#[inline(always)]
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
