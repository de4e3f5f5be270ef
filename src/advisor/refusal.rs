//! Tells the errors that belong to one statement from those that end the advisor's work.

use crate::error::{Code, Result};

/// Turns a statement's own error into `None`. A cancel is passed on, and so is a bug in shoal.
pub fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if matches!(error.kind(), Code::Internal | Code::Interrupted) => Err(error),
        Err(_) => Ok(None),
    }
}
