//! The CHARACTER SET, FIELDS and LINES clauses that LOAD DATA and INTO OUTFILE share.

use encoding_rs::Encoding;

use crate::error::{Error, Result, bail};

#[derive(Clone, Debug, PartialEq)]
pub struct Delimiters {
    pub field: Vec<u8>,
    pub enclosure: Option<u8>,
    /// Leaves numbers bare on writing. On reading, the enclosure is always optional.
    pub optionally_enclosed: bool,
    pub escape: Option<u8>,
    pub line: Vec<u8>,
    pub line_start: Vec<u8>,
    pub charset: Option<String>,
}

impl Default for Delimiters {
    fn default() -> Self {
        Self {
            field: b"\t".to_vec(),
            enclosure: None,
            optionally_enclosed: false,
            escape: Some(b'\\'),
            line: b"\n".to_vec(),
            line_start: Vec::new(),
            charset: None,
        }
    }
}

impl Delimiters {
    /// CSV as spreadsheets write it.
    pub(super) fn csv(separator: u8) -> Self {
        Self {
            field: vec![separator],
            enclosure: Some(b'"'),
            escape: None,
            ..Self::default()
        }
    }

    /// The field and line terminators for rows of `fields` fields. An empty one stands for the other.
    pub(super) fn terminators(&self, fields: usize) -> Result<(&[u8], &[u8])> {
        match (&self.field[..], &self.line[..]) {
            ([], line @ [_, ..]) if fields == 1 => Ok((line, line)),
            ([], _) => Err(Error::unsupported(
                "fixed-width rows (FIELDS TERMINATED BY '')",
            )),
            (field, []) => Ok((field, field)),
            both => Ok(both),
        }
    }

    /// The escape character, unless it is the enclosure, which escapes only itself.
    pub(super) fn distinct_escape(&self) -> Option<u8> {
        self.escape.filter(|_| self.escape != self.enclosure)
    }

    pub(super) fn is_binary(&self) -> bool {
        self.charset
            .as_ref()
            .is_some_and(|name| name.eq_ignore_ascii_case("binary"))
    }

    /// The file's encoding; `None` if its bytes need no conversion.
    pub(super) fn encoding(&self) -> Result<Option<&'static Encoding>> {
        let Some(name) = &self.charset else {
            return Ok(None);
        };
        let name = name.to_ascii_lowercase();
        // MySQL's names, where they are not the standard's labels or mean something else there.
        let label = match name.as_str() {
            "utf8" | "utf8mb3" | "utf8mb4" | "utf-8" | "ascii" | "binary" => return Ok(None),
            "utf16" | "ucs2" => "utf-16be",
            "utf16le" => "utf-16le",
            "gb18030_2022" => "gb18030",
            "cp932" => "sjis",
            "ujis" | "eucjpms" => "euc-jp",
            "euckr" => "euc-kr",
            "koi8r" => "koi8-r",
            "koi8u" => "koi8-u",
            "latin7" => "iso-8859-13",
            "macroman" => "macintosh",
            "tis620" => "tis-620",
            label => label,
        };
        match Encoding::for_label_no_replacement(label.as_bytes()) {
            None => bail!(UnknownCharset, "Unknown character set: '{name}'"),
            known => Ok(known),
        }
    }
}
