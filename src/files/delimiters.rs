//! The `CHARACTER SET`, `FIELDS` and `LINES` clauses, which `LOAD DATA` and `INTO OUTFILE` share.

use encoding_rs::Encoding;

use crate::error::{Error, Result, bail};
use crate::types::Charset;

/// The clauses as a statement gives them. The default is MySQL's: tabs, line feeds and backslashes.
#[derive(Clone, Debug, PartialEq)]
pub struct Delimiters {
    /// The text of `FIELDS TERMINATED BY`.
    pub field_terminator: Vec<u8>,
    /// The quote character of `FIELDS ENCLOSED BY`.
    pub enclosure: Option<u8>,
    /// Whether numbers are written without the enclosure. On reading, it is always optional.
    pub optionally_enclosed: bool,
    /// The character of `FIELDS ESCAPED BY`.
    pub escape: Option<u8>,
    /// The text of `LINES TERMINATED BY`.
    pub line_terminator: Vec<u8>,
    /// The text of `LINES STARTING BY`.
    pub line_prefix: Vec<u8>,
    /// The name after `CHARACTER SET`, which is checked only when the file is opened.
    pub charset: Option<String>,
}

/// The terminators that are really used. Neither is empty.
#[derive(Clone, Copy)]
pub(super) struct Terminators<'a> {
    pub field: &'a [u8],
    pub line: &'a [u8],
}

impl Default for Delimiters {
    fn default() -> Self {
        Self {
            field_terminator: b"\t".to_vec(),
            enclosure: None,
            optionally_enclosed: false,
            escape: Some(b'\\'),
            line_terminator: b"\n".to_vec(),
            line_prefix: Vec::new(),
            charset: None,
        }
    }
}

impl Delimiters {
    /// The delimiters of CSV as spreadsheets write it, with double quotes and no escape character.
    pub(super) fn csv(separator: u8) -> Self {
        Self {
            field_terminator: vec![separator],
            enclosure: Some(b'"'),
            escape: None,
            ..Self::default()
        }
    }

    /// The terminators for rows of `field_count` fields. If one is empty, the other takes its place.
    /// An empty field terminator between several fields would mean fixed-width rows, and is refused.
    pub(super) fn terminators(&self, field_count: usize) -> Result<Terminators<'_>> {
        let field = &self.field_terminator[..];
        let line = &self.line_terminator[..];
        if field.is_empty() && (line.is_empty() || field_count != 1) {
            return Err(Error::unsupported(
                "fixed-width rows (FIELDS TERMINATED BY '')",
            ));
        }
        Ok(Terminators {
            field: if field.is_empty() { line } else { field },
            line: if line.is_empty() { field } else { line },
        })
    }

    /// The escape character, unless it is also the enclosure. With `ENCLOSED BY '"' ESCAPED BY '"'`
    /// a quote escapes only another quote, as in standard CSV.
    pub(super) fn distinct_escape(&self) -> Option<u8> {
        if self.escape == self.enclosure {
            None
        } else {
            self.escape
        }
    }

    /// Whether the statement says `CHARACTER SET binary`.
    pub(super) fn is_binary(&self) -> bool {
        self.charset
            .as_ref()
            .is_some_and(|name| name.eq_ignore_ascii_case("binary"))
    }

    /// The file's encoding, or `None` if its bytes need no conversion.
    pub(super) fn encoding(&self) -> Result<Option<&'static Encoding>> {
        let Some(name) = &self.charset else {
            return Ok(None);
        };

        match Charset::named(name) {
            Some(Charset::Utf8) => Ok(None),
            Some(Charset::Encoded(encoding)) => Ok(Some(encoding)),
            Some(Charset::Unreadable) | None => {
                bail!(UnknownCharset, "Unknown character set: '{name}'")
            }
        }
    }
}
