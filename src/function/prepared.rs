//! String arguments that are compiled before use: regular expressions, JSON paths and date formats.

use std::borrow::Cow;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Call;
use crate::error::Result;
use crate::expr::KernelRow;

/// The most compiled values that are cached for an argument that varies by row.
const CACHE_CAPACITY: usize = 256;

/// A string argument in its compiled form, `T`.
///
/// A constant is compiled once, when the call is bound, so an error in it is reported even if
/// there are no rows. Any other argument is compiled row by row, through a cache.
pub struct Prepared<T> {
    /// The argument's position in the call.
    position: usize,
    compile: fn(&[u8]) -> Result<T>,
    constant: Option<Arc<T>>,
    /// Compiled values by their source text. The cache is emptied whenever it is full.
    cache: Mutex<foldhash::HashMap<Vec<u8>, Arc<T>>>,
}

impl<T> Prepared<T> {
    /// Prepares the argument at `position`, which must already have been cast to a string.
    pub fn new(call: &Call, position: usize, compile: fn(&[u8]) -> Result<T>) -> Result<Self> {
        let mut constant = None;
        if let Some(value) = call.constant(position)
            && let Some(source) = value.as_bytes()
        {
            constant = Some(Arc::new(compile(source)?));
        }
        Ok(Self {
            position,
            compile,
            constant,
            cache: Mutex::default(),
        })
    }

    /// The compiled argument, if it is a constant other than NULL.
    pub fn constant(&self) -> Option<&T> {
        self.constant.as_deref()
    }

    /// The compiled argument for one row. A constant is borrowed, so that workers do not contend
    /// for its reference count.
    #[inline]
    pub fn get(&self, row: KernelRow) -> Result<Cow<'_, Arc<T>>> {
        match &self.constant {
            Some(constant) => Ok(Cow::Borrowed(constant)),
            None => self
                .compile_cached(row.bytes(self.position))
                .map(Cow::Owned),
        }
    }

    fn compile_cached(&self, source: &[u8]) -> Result<Arc<T>> {
        if let Some(cached) = self.cache.lock().get(source) {
            return Ok(cached.clone());
        }

        // Compile before taking the lock, so that other workers need not wait.
        let compiled = Arc::new((self.compile)(source)?);
        let mut cache = self.cache.lock();
        if cache.len() == CACHE_CAPACITY {
            cache.clear();
        }
        cache.insert(source.to_vec(), compiled.clone());
        Ok(compiled)
    }
}
