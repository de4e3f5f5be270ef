//! Tells the errors that belong to one statement from those that end the advisor's work.

use crate::error::{Code, Error, Result};

/// Whether an error is a statement's own. A cancel is not, and nor is a bug in shoal.
pub fn is_refusal(error: &Error) -> bool {
    !matches!(error.kind(), Code::Internal | Code::Interrupted)
}

/// Turns a statement's own error into `None`.
pub fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if is_refusal(&error) => Ok(None),
        Err(error) => Err(error),
    }
}
