//! LOAD DATA LOCAL. The protocol lets a server answer any statement by asking for any file, so the
//! file is chosen here, from the statement, and never by the server.

use std::fs::File;
use std::io;

use mysql::LocalInfileHandler;

use crate::shell::backend::SqlError;
use crate::shell::token::{self, Kind};

const FILE_NOT_FOUND: u16 = 1017;

/// What answers the server's requests for files while `sql` runs.
pub fn handler(sql: &str) -> Result<LocalInfileHandler, SqlError> {
    let mut offered = named_file(sql).map(open).transpose()?;
    Ok(LocalInfileHandler::new(
        move |requested, server| match offered.take() {
            Some((name, mut file)) if name.as_bytes() == requested => {
                io::copy(&mut file, server).map(drop)
            }
            _ => Err(io::Error::other(
                "it asked for a file that the statement does not name, and was refused",
            )),
        },
    ))
}

fn named_file(sql: &str) -> Option<String> {
    let mut tokens = token::significant(sql);
    tokens.next().filter(|first| first.is("LOAD"))?;
    let mut rest = tokens.skip_while(|token| token.is("DATA XML LOW_PRIORITY CONCURRENT"));
    let (local, infile, name) = (rest.next()?, rest.next()?, rest.next()?);
    (local.is("LOCAL") && infile.is("INFILE") && name.kind == Kind::String).then(|| name.unquoted())
}

fn open(name: String) -> Result<(String, File), SqlError> {
    let opened = File::open(&name).and_then(|file| match file.metadata()?.is_dir() {
        true => Err(io::ErrorKind::IsADirectory.into()),
        false => Ok(file),
    });
    match opened {
        Ok(file) => Ok((name, file)),
        Err(error) => Err(SqlError::new(
            FILE_NOT_FOUND,
            format!("Cannot open '{name}': {error}"),
        )),
    }
}
