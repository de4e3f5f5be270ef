//! Where fields and records begin and end, and what a field's text stands for.

use std::ops::Range;

use memchr::{memchr, memmem};

use crate::error::Result;
use crate::files::Delimiters;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// MySQL's rules: `\N` is NULL, and so is a bare `NULL` where strings can be enclosed.
    LoadData,
    /// A spreadsheet's: a bare field is NULL if it is empty or `\N`, and a row of empty fields is blank.
    Csv,
}

#[derive(Clone, Debug)]
pub struct Syntax {
    pub(super) dialect: Dialect,
    /// The fields in each record.
    pub(super) fields: usize,
    pub(super) field: Vec<u8>,
    pub(super) line: Vec<u8>,
    /// Whether a carriage return before the line feed belongs to the terminator.
    pub(super) crlf: bool,
    pub(super) enclosure: Option<u8>,
    pub(super) escape: Option<u8>,
    line_start: Vec<u8>,
    /// The bytes that may end a bare field or escape something in it.
    special: [bool; 256],
}

/// Where one field's text lies, without its enclosure.
#[derive(Clone, Debug, Default)]
pub struct Field {
    pub range: Range<usize>,
    pub enclosed: bool,
    /// Whether the text differs from the value.
    pub escaped: bool,
    pub unclosed: bool,
}

/// What follows a field.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stop {
    Field,
    Line,
    Data,
}

impl Syntax {
    /// `head` is the start of the file, which shows how the program that saved it ends lines.
    pub fn new(
        delimiters: &Delimiters,
        dialect: Dialect,
        fields: usize,
        head: &[u8],
    ) -> Result<Self> {
        let (field, stated) = delimiters.terminators(fields)?;
        let first_feed = memchr(b'\n', head);
        let line = match stated {
            _ if field.iter().any(|byte| b"\r\n".contains(byte)) && fields > 1 => stated,
            b"\n" | b"\r\n" if first_feed.is_none() && head.contains(&b'\r') => b"\r",
            b"\r\n" if memmem::find(head, stated).is_none() => b"\n",
            _ => stated,
        };
        // OUTFILE does not escape a carriage return, so in a file of bare line feeds it is data.
        let returns =
            dialect == Dialect::Csv || first_feed.is_some_and(|at| head[..at].ends_with(b"\r"));
        let (crlf, escape) = (line == b"\n" && returns, delimiters.distinct_escape());
        let mut special = [false; 256];
        for byte in [field[0], line[0]]
            .into_iter()
            .chain(escape)
            .chain(crlf.then_some(b'\r'))
        {
            special[usize::from(byte)] = true;
        }
        Ok(Self {
            dialect,
            fields,
            field: field.to_vec(),
            line: line.to_vec(),
            crlf,
            enclosure: delimiters.enclosure,
            escape,
            line_start: delimiters.line_start.clone(),
            special,
        })
    }

    /// The byte by which lines are numbered: as an editor would, where the terminator allows.
    pub(super) fn line_mark(&self) -> u8 {
        if self.line.contains(&b'\n') {
            b'\n'
        } else {
            self.line[self.line.len() - 1]
        }
    }

    /// Whether terminators in `data` can be found without reading it from the start, escapes apart.
    pub(super) fn is_simple(&self, data: &[u8]) -> bool {
        matches!(self.field[..], [field] if !self.line.contains(&field))
            && matches!(self.line[..], [_] | [b'\r', b'\n'])
            && self.line_start.is_empty()
            && self
                .enclosure
                .is_none_or(|enclosure| memchr(enclosure, data).is_none())
    }

    /// The terminator that `rest` starts with, and its length. The longer one wins.
    #[inline]
    fn terminator(&self, rest: &[u8]) -> Option<(Stop, usize)> {
        let Some(&first) = rest.first() else {
            return Some((Stop::Data, 0));
        };
        let length = |mark: &[u8]| {
            (mark[0] == first && (mark.len() == 1 || rest.starts_with(mark))).then_some(mark.len())
        };
        let line = if self.crlf && rest.starts_with(b"\r\n") {
            Some(2)
        } else {
            length(&self.line)
        };
        match length(&self.field) {
            Some(field) if line.is_none_or(|line| line <= field) => Some((Stop::Field, field)),
            _ => line.map(|line| (Stop::Line, line)),
        }
    }

    /// The field at `start`, what stops it, and where the next begins.
    #[inline]
    fn bare_field(&self, data: &[u8], start: usize) -> (Field, Stop, usize) {
        let (mut at, mut escaped) = (start, false);
        loop {
            at += data[at..]
                .iter()
                .take_while(|&&byte| !self.special[usize::from(byte)])
                .count();
            if at + 1 < data.len() && Some(data[at]) == self.escape {
                (at, escaped) = (at + 2, true);
            } else if let Some((stop, length)) = self.terminator(&data[at..]) {
                return (
                    Field {
                        range: start..at,
                        escaped,
                        ..Field::default()
                    },
                    stop,
                    at + length,
                );
            } else {
                at += 1;
            }
        }
    }

    /// As `bare_field`, where `start` is just inside the enclosure.
    fn enclosed_field(&self, data: &[u8], start: usize, quote: u8) -> (Field, Stop, usize) {
        let mut field = Field {
            range: start..data.len(),
            enclosed: true,
            escaped: false,
            unclosed: true,
        };
        let (mut at, mut stray) = (start, false);
        let escape = self.escape.unwrap_or(quote);
        while let Some(found) = data
            .get(at..)
            .and_then(|rest| memchr::memchr2(quote, escape, rest))
        {
            at += found + 1;
            if data[at - 1] != quote || data.get(at) == Some(&quote) {
                (at, field.escaped) = (at + 1, true);
            } else if let Some((stop, length)) = self.terminator(&data[at..]) {
                field.range.end = at - 1;
                // A lone quote is data, as in MySQL. But in a field of several lines it is the
                // opening quote of a later row, which a missing quote would swallow.
                field.unclosed = stray && memmem::find(&data[start..at], &self.line).is_some();
                return (field, stop, at + length);
            } else {
                stray = true;
            }
        }
        (field, Stop::Data, data.len())
    }

    /// Where the fields of the next record begin: after LINES STARTING BY, if that comes again.
    pub(super) fn record_start(&self, data: &[u8], at: usize) -> Option<usize> {
        match self.line_start.len() {
            0 => (at < data.len()).then_some(at),
            length => memmem::find(&data[at..], &self.line_start).map(|found| at + found + length),
        }
    }

    /// Visits the fields of the record at `at`, and returns the place after its terminator.
    /// `None` means that the data ended first.
    #[inline]
    pub fn record(
        &self,
        data: &[u8],
        mut at: usize,
        mut visit: impl FnMut(Field),
    ) -> Option<usize> {
        let mut count = 0;
        loop {
            let (field, stop, next) = match self.enclosure {
                Some(quote) if data.get(at) == Some(&quote) => {
                    self.enclosed_field(data, at + 1, quote)
                }
                _ => self.bare_field(data, at),
            };
            visit(field);
            (at, count) = (next, count + 1);
            match stop {
                Stop::Data => return None,
                Stop::Line => return Some(at),
                Stop::Field if count == self.fields && self.field == self.line => return Some(at),
                Stop::Field => {}
            }
        }
    }

    /// As `record`, when more data is to come that could make the terminator a longer one.
    pub(super) fn record_end(&self, data: &[u8], at: usize) -> Option<usize> {
        self.record(data, at, drop)
            .filter(|end| end + self.field.len().max(self.line.len()) <= data.len())
    }

    /// The length of the whole records that `data` starts with.
    pub(super) fn whole_records(&self, data: &[u8]) -> usize {
        let unescaped = |&at: &usize| at == 0 || Some(data[at - 1]) != self.escape;
        if self.is_simple(data)
            && let Some(at) = memmem::rfind_iter(data, &self.line).find(unescaped)
        {
            return at + self.line.len();
        }
        let next = |&at: &usize| self.record_end(data, self.record_start(data, at)?);
        std::iter::successors(Some(0), next).last().unwrap_or(0)
    }

    #[inline]
    pub(super) fn is_null(&self, field: &Field, text: &[u8]) -> bool {
        match (self.dialect, text) {
            _ if field.enclosed => false,
            (Dialect::Csv, _) => matches!(text, b"" | b"\\N"),
            (Dialect::LoadData, &[escape, b'N']) => Some(escape) == self.escape,
            (Dialect::LoadData, _) => self.enclosure.is_some() && text == b"NULL",
        }
    }

    /// Appends the value that a field's text stands for.
    pub fn unescape(&self, field: &Field, data: &[u8], out: &mut Vec<u8>) {
        let mut bytes = data[field.range.clone()].iter().copied().peekable();
        while let Some(byte) = bytes.next() {
            if field.enclosed && Some(byte) == self.enclosure {
                bytes.next_if_eq(&byte);
            }
            out.push(match bytes.next_if(|_| Some(byte) == self.escape) {
                Some(b'0') => 0,
                Some(b'b') => 0x08,
                Some(b'n') => b'\n',
                Some(b'r') => b'\r',
                Some(b't') => b'\t',
                Some(b'Z') => 0x1A,
                Some(other) => other,
                None => byte,
            });
        }
    }
}
