//! Files in and out: `LOAD DATA`, files read as tables, and `INTO OUTFILE`.
//!
//! `docs/files.md` gives the rules that users see. The database file is in `persist`, not here.
//!
//! | Module | Job |
//! |---|---|
//! | `delimiters` | holds the `CHARACTER SET`, `FIELDS` and `LINES` clauses |
//! | `text` | splits delimited text into columns of strings, and writes rows as such text |
//! | `table` | reads CSV and Parquet files as a table, for `FROM 'file'` |
//! | `outfile`, `parquet_writer` | write a result to a new file |
//! | `from_arrow`, `to_arrow` | convert between Arrow arrays and vectors |

mod access;
mod delimiters;
mod from_arrow;
mod outfile;
mod parquet_writer;
mod table;
mod text;
mod to_arrow;

use std::fmt::Display;
use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use crate::error::{Error, Result, error};

pub use access::FileAccess;
pub use delimiters::Delimiters;
pub use from_arrow::from_arrow;
pub use outfile::Outfile;
pub use table::FileTable;
pub use text::{Records, read_delimited};
pub use to_arrow::{arrow_type, to_arrow};

/// Opens a file for reading. A missing file has an error code of its own, as in MySQL.
fn open(path: &Path) -> Result<File> {
    File::open(path).map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => error!(FileNotFound, "Can't find file: '{}'", path.display()),
        _ => read_error(path, cause),
    })
}

/// Whether the file's name ends in one of `extensions`, in any letter case.
fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let Some(actual) = path.extension() else {
        return false;
    };
    extensions
        .iter()
        .any(|extension| actual.eq_ignore_ascii_case(extension))
}

/// Whether a file is treated as Parquet, which depends only on its name.
fn is_parquet(path: &Path) -> bool {
    has_extension(path, &["parquet"])
}

fn read_error(path: &Path, cause: impl Display) -> Error {
    let path = path.display();
    error!(FileRead, "Error reading file '{path}': {cause}")
}

fn write_error(path: &Path, cause: impl Display) -> Error {
    let path = path.display();
    error!(FileWrite, "Error writing file '{path}': {cause}")
}
