//! Sends the file of a LOAD DATA LOCAL statement to the server.
//!
//! The protocol lets a server answer any statement by asking for any file of the client's. So the
//! file is chosen here, from the statement's text, and a request for any other is refused.

use std::fs::File;
use std::io::{self, Write};

use mysql::LocalInfileHandler;

use crate::shell::backend::SqlError;
use crate::shell::token::{self, TokenKind};

/// MySQL's error code for a missing file.
const FILE_NOT_FOUND: u16 = 1017;

/// The one file that the server may have.
struct OfferedFile {
    name: String,
    file: File,
}

/// Returns the callback that answers the server's requests for files while `sql` runs.
pub fn handler(sql: &str) -> Result<LocalInfileHandler, SqlError> {
    let mut offered = match local_file_name(sql) {
        Some(name) => Some(offer(name)?),
        None => None,
    };
    // The offer is good for one request.
    Ok(LocalInfileHandler::new(move |requested_name, server| {
        answer_request(offered.take(), requested_name, server)
    }))
}

fn answer_request(
    offered: Option<OfferedFile>,
    requested_name: &[u8],
    server: &mut impl Write,
) -> io::Result<()> {
    if let Some(mut offered) = offered
        && offered.name.as_bytes() == requested_name
    {
        io::copy(&mut offered.file, server)?;
        return Ok(());
    }
    Err(io::Error::other(
        "it asked for a file that the statement does not name, and was refused",
    ))
}

/// Returns the name in `LOAD DATA LOCAL INFILE 'name'`, or `None` for any other statement.
fn local_file_name(sql: &str) -> Option<String> {
    let mut tokens = token::significant(sql);
    if !tokens.next()?.is("LOAD") {
        return None;
    }
    let mut rest = tokens.skip_while(|token| token.is("DATA XML LOW_PRIORITY CONCURRENT"));
    if !rest.next()?.is("LOCAL") || !rest.next()?.is("INFILE") {
        return None;
    }
    let name = rest.next()?;
    (name.kind == TokenKind::String).then(|| name.unquoted())
}

fn offer(name: String) -> Result<OfferedFile, SqlError> {
    match open_file(&name) {
        Ok(file) => Ok(OfferedFile { name, file }),
        Err(error) => {
            let message = format!("Cannot open '{name}': {error}");
            Err(SqlError::new(FILE_NOT_FOUND, message))
        }
    }
}

/// Opens a file. A directory is refused here, since on Unix it would open and fail only when read.
fn open_file(name: &str) -> io::Result<File> {
    let file = File::open(name)?;
    if file.metadata()?.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    Ok(file)
}
