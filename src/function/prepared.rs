//! Arguments that are small programs: patterns, paths and formats.

use std::borrow::Cow;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Call;
use crate::error::Result;
use crate::expr::Row;

/// The most programs kept for an argument that varies by row.
const REMEMBERED: usize = 256;

/// A string argument in compiled form. A constant is compiled once, when the call is bound.
pub struct Prepared<T> {
    at: usize,
    compile: fn(&[u8]) -> Result<T>,
    constant: Option<Arc<T>>,
    recent: Mutex<foldhash::HashMap<Vec<u8>, Arc<T>>>,
}

impl<T> Prepared<T> {
    pub fn new(call: &Call, at: usize, compile: fn(&[u8]) -> Result<T>) -> Result<Self> {
        let constant = call
            .constant(at)
            .and_then(|value| value.as_bytes().map(compile))
            .transpose()?;
        Ok(Self {
            at,
            compile,
            constant: constant.map(Arc::new),
            recent: Mutex::default(),
        })
    }

    pub fn constant(&self) -> Option<&T> {
        self.constant.as_deref()
    }

    /// A constant is lent, so that workers do not contend for its reference count.
    pub fn get(&self, row: Row) -> Result<Cow<'_, Arc<T>>> {
        if let Some(constant) = &self.constant {
            return Ok(Cow::Borrowed(constant));
        }
        let source = row.bytes(self.at);
        if let Some(known) = self.recent.lock().get(source) {
            return Ok(Cow::Owned(known.clone()));
        }
        let (compiled, mut recent) = (Arc::new((self.compile)(source)?), self.recent.lock());
        if recent.len() == REMEMBERED {
            recent.clear();
        }
        recent.insert(source.to_vec(), compiled.clone());
        Ok(Cow::Owned(compiled))
    }
}
