//! What can be wrong with a database file, and how the user is told.

use std::io;

use super::layout::FORMAT;
use crate::error::{Error, error};

#[derive(Debug)]
pub enum Fault {
    Foreign,
    Newer(u64),
    InUse,
    Damaged(String),
    /// The system refused, or something else that says nothing about the file's contents.
    Other(String),
}

impl Fault {
    pub fn damaged(what: impl ToString) -> Self {
        Self::Damaged(what.to_string())
    }

    pub fn on_open(self, name: &str) -> Error {
        match self {
            Self::Foreign => error!(BadFile, "'{name}' is not a shoal database file"),
            Self::Newer(format) => error!(
                BadFile,
                "'{name}' is from a newer shoal: it has format {format}, and this release reads up to {FORMAT}"
            ),
            Self::InUse => error!(CannotLock, "Database file '{name}' is already open"),
            Self::Damaged(what) => error!(BadFile, "Database file '{name}' is damaged: {what}"),
            Self::Other(what) => error!(FileRead, "Can't open database file '{name}': {what}"),
        }
    }

    pub fn on_write(self, name: &str) -> Error {
        match self {
            Self::Other(what) => error!(
                FileWrite,
                "Error writing database file '{name}': {what}; open it again to see if the change was kept"
            ),
            fault => fault.on_open(name),
        }
    }
}

impl<E: Into<redb::Error>> From<E> for Fault {
    fn from(error: E) -> Self {
        match error.into() {
            // This is how redb reports a wrong magic number.
            redb::Error::Io(error) if error.kind() == io::ErrorKind::InvalidData => Self::Foreign,
            redb::Error::Io(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Self::damaged("it is cut short")
            }
            redb::Error::Io(error) => Self::Other(error.to_string()),
            redb::Error::TableDoesNotExist(_)
            | redb::Error::TableTypeMismatch(_)
            | redb::Error::TableIsMultimap(_)
            | redb::Error::UpgradeRequired(_) => Self::Foreign,
            redb::Error::Corrupted(what) => Self::Damaged(what),
            other => Self::Other(other.to_string()),
        }
    }
}
