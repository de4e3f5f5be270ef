//! The counters from which a table's new rows are numbered.
//!
//! All versions of a table share one set, so that concurrent transactions never get the same number.
//! A number that is taken is therefore not given back by a rollback, just as in OceanBase.

use std::sync::atomic::{AtomicI64, Ordering};

use parking_lot::Mutex;

use crate::vector::Vector;

#[derive(Debug, Default)]
pub struct Counters {
    /// The next AUTO_INCREMENT value that no statement has taken.
    pub auto_increment: Mutex<u64>,
    next_row_number: AtomicI64,
}

impl Counters {
    /// Takes `count` numbers for the rows of a table that has no primary key.
    pub fn take_row_numbers(&self, count: usize) -> Vector {
        let count = count as i64;
        let first = self.next_row_number.fetch_add(count, Ordering::Relaxed);
        Vector::from_i64s((first..first + count).collect())
    }

    /// Makes sure that `used` and the row numbers below it are not given out.
    pub fn skip_row_numbers_to(&self, used: i64) {
        self.next_row_number.fetch_max(used + 1, Ordering::Relaxed);
    }
}

/// A copy counts on by itself.
impl Clone for Counters {
    fn clone(&self) -> Self {
        Self {
            auto_increment: Mutex::new(*self.auto_increment.lock()),
            next_row_number: self.next_row_number.load(Ordering::Relaxed).into(),
        }
    }
}
