//! What can be wrong with a database file, and how the user is told.

use std::io::ErrorKind;

use super::layout::FORMAT;
use crate::error::{Error, error};

/// A failure to use a database file. It becomes an [`Error`] where the file's name is known.
#[derive(Debug)]
pub enum FileError {
    /// The file is not a shoal database.
    NotADatabase,
    /// The file has this format number, which is above [`FORMAT`].
    NewerFormat(u64),
    /// The file is already open, in this process or in another.
    Locked,
    Damaged(String),
    /// Any other failure, such as a refusal by the operating system. It does not imply damage.
    Other(String),
}

impl FileError {
    pub fn damaged(reason: impl ToString) -> Self {
        Self::Damaged(reason.to_string())
    }

    /// The error to report if this happened while the file `name` was being opened.
    pub fn on_open(self, name: &str) -> Error {
        match self {
            Self::NotADatabase => error!(BadFile, "'{name}' is not a shoal database file"),
            Self::NewerFormat(format) => error!(
                BadFile,
                "'{name}' is from a newer shoal: it has format {format}, and this release reads up to {FORMAT}"
            ),
            Self::Locked => error!(CannotLock, "Database file '{name}' is already open"),
            Self::Damaged(reason) => error!(BadFile, "Database file '{name}' is damaged: {reason}"),
            Self::Other(reason) => error!(FileRead, "Can't open database file '{name}': {reason}"),
        }
    }

    /// The error to report if this happened during a commit to the file `name`.
    pub fn on_write(self, name: &str) -> Error {
        match self {
            Self::Other(reason) => error!(
                FileWrite,
                "Error writing database file '{name}': {reason}; open it again to see if the change was kept"
            ),
            error => error.on_open(name),
        }
    }
}

/// Classifies any of redb's errors, and I/O errors too.
impl<E: Into<redb::Error>> From<E> for FileError {
    fn from(error: E) -> Self {
        match error.into() {
            redb::Error::Io(error) => match error.kind() {
                // This is how redb reports a wrong magic number.
                ErrorKind::InvalidData => Self::NotADatabase,
                ErrorKind::UnexpectedEof => Self::damaged("it is cut short"),
                _ => Self::Other(error.to_string()),
            },
            // The file is a redb database, but another program wrote it.
            redb::Error::TableDoesNotExist(_)
            | redb::Error::TableTypeMismatch(_)
            | redb::Error::TableIsMultimap(_)
            | redb::Error::UpgradeRequired(_) => Self::NotADatabase,
            redb::Error::Corrupted(reason) => Self::Damaged(reason),
            other => Self::Other(other.to_string()),
        }
    }
}
