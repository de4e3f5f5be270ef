//! Files in and out: LOAD DATA's reader, files as tables, INTO OUTFILE, and Arrow arrays.

mod delimiters;
mod from_arrow;
mod outfile;
mod table;
mod text;
mod to_arrow;

use std::fmt::Display;
use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use crate::error::{Error, Result, error};

pub use delimiters::Delimiters;
pub use from_arrow::from_arrow;
pub use outfile::Outfile;
pub use table::FileTable;
pub use text::{Records, read_delimited};
pub use to_arrow::{arrow_type, to_arrow};

fn open(path: &Path) -> Result<File> {
    File::open(path).map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => error!(FileNotFound, "Can't find file: '{}'", path.display()),
        _ => unreadable(path, cause),
    })
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| {
        extensions
            .iter()
            .any(|extension| own.eq_ignore_ascii_case(extension))
    })
}

fn unreadable(path: &Path, cause: impl Display) -> Error {
    error!(FileRead, "Error reading file '{}': {cause}", path.display())
}
