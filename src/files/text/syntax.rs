//! The grammar of delimited text: where fields and records end, and what a field's text stands for.
//!
//! A field is *enclosed* if it starts with the enclosure (the quote character), and *bare* if not. In
//! CSV, spaces may stand around an enclosed field, as in `1, "bolt"`.

use std::ops::Range;

use memchr::{memchr, memchr2, memmem};

use super::byte_set::ByteSet;
use crate::error::Result;
use crate::files::Delimiters;
use crate::files::delimiters::Terminators;

/// The rules for NULLs and blank rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// MySQL's rules: `\N` is NULL, and so is a bare `NULL` if the statement has an enclosure.
    LoadData,
    /// A spreadsheet's rules: a bare field is NULL if it is empty or `\N`, and a row of empty fields
    /// is blank.
    Csv,
}

/// A statement's [`Delimiters`], adjusted to one file.
#[derive(Clone, Debug)]
pub struct Syntax {
    pub(super) dialect: Dialect,
    /// How many fields each record should have.
    pub(super) field_count: usize,
    pub(super) field_terminator: Vec<u8>,
    pub(super) line_terminator: Vec<u8>,
    /// Whether the line terminator is a line feed that may have a carriage return before it.
    pub(super) accepts_crlf: bool,
    pub(super) enclosure: Option<u8>,
    /// The escape character, which is never the enclosure.
    pub(super) escape: Option<u8>,
    line_prefix: Vec<u8>,
    /// The bytes that may end a bare field or escape something in it.
    special_bytes: ByteSet,
}

/// One field of a record.
#[derive(Clone, Debug, Default)]
pub struct Field {
    /// Where the field's text is, not counting its enclosure.
    pub range: Range<usize>,
    pub enclosed: bool,
    /// Whether the text has escapes or doubled quotes, and so differs from the value.
    pub escaped: bool,
    /// Whether the field lacks its closing quote.
    pub unclosed: bool,
}

/// What ends a field.
#[derive(Clone, Copy)]
struct Terminator {
    kind: TerminatorKind,
    length: usize,
}

#[derive(Clone, Copy)]
enum TerminatorKind {
    Field,
    Line,
    EndOfData,
}

/// A field and what follows it.
struct ScannedField {
    field: Field,
    ended_by: TerminatorKind,
    /// The offset just after the terminator.
    next: usize,
}

impl Syntax {
    /// `head` is the start of the file, which shows how the program that saved it ends lines.
    pub fn new(
        delimiters: &Delimiters,
        dialect: Dialect,
        field_count: usize,
        head: &[u8],
    ) -> Result<Self> {
        let stated = delimiters.terminators(field_count)?;
        let line_terminator = detect_line_terminator(stated, field_count, head);

        // INTO OUTFILE does not escape a carriage return. So for LOAD DATA it is data, unless the
        // file's first line ends in CRLF.
        let starts_with_crlf = memchr(b'\n', head).is_some_and(|end| head[..end].ends_with(b"\r"));
        let accepts_crlf =
            line_terminator == b"\n" && (dialect == Dialect::Csv || starts_with_crlf);

        let escape = delimiters.distinct_escape();
        let special_bytes = ByteSet::of(&[
            Some(stated.field[0]),
            Some(line_terminator[0]),
            escape,
            accepts_crlf.then_some(b'\r'),
        ]);
        Ok(Self {
            dialect,
            field_count,
            field_terminator: stated.field.to_vec(),
            line_terminator: line_terminator.to_vec(),
            accepts_crlf,
            enclosure: delimiters.enclosure,
            escape,
            line_prefix: delimiters.line_prefix.clone(),
            special_bytes,
        })
    }

    /// The byte that is counted to number lines. It is the line feed if the line terminator has one,
    /// so that the numbers are an editor's, and otherwise the terminator's last byte.
    pub(super) fn line_end_byte(&self) -> u8 {
        if self.line_terminator.contains(&b'\n') {
            b'\n'
        } else {
            self.line_terminator[self.line_terminator.len() - 1]
        }
    }

    /// Whether a plain search finds the terminators in `data`, with no need to scan it from the
    /// start. The caller must still allow for escapes.
    pub(super) fn has_searchable_terminators(&self, data: &[u8]) -> bool {
        let has_no_quotes = || {
            self.enclosure
                .is_none_or(|quote| memchr(quote, data).is_none())
        };
        matches!(self.field_terminator[..], [byte] if !self.line_terminator.contains(&byte))
            && matches!(self.line_terminator[..], [_] | [b'\r', b'\n'])
            && self.line_prefix.is_empty()
            && has_no_quotes()
    }

    /// The terminator that `rest` starts with, if any. Where both terminators match, the longer one
    /// wins, and the field terminator wins a tie.
    #[inline]
    fn leading_terminator(&self, rest: &[u8]) -> Option<Terminator> {
        let found = |kind, length| Some(Terminator { kind, length });
        let Some(&first) = rest.first() else {
            return found(TerminatorKind::EndOfData, 0);
        };

        // Most terminators are one byte long, and comparing the first byte settles those.
        let matched_length = |terminator: &[u8]| {
            let matches =
                terminator[0] == first && (terminator.len() == 1 || rest.starts_with(terminator));
            matches.then_some(terminator.len())
        };
        let line_length = if self.accepts_crlf && rest.starts_with(b"\r\n") {
            Some(2)
        } else {
            matched_length(&self.line_terminator)
        };

        match matched_length(&self.field_terminator) {
            Some(length) if line_length.is_none_or(|line_length| line_length <= length) => {
                found(TerminatorKind::Field, length)
            }
            _ => found(TerminatorKind::Line, line_length?),
        }
    }

    /// Scans the bare field that begins at `start`.
    #[inline]
    fn scan_bare_field(&self, data: &[u8], start: usize) -> ScannedField {
        let mut offset = start;
        let mut escaped = false;
        loop {
            let is_ordinary = |byte: &&u8| !self.special_bytes.contains(**byte);
            offset += data[offset..].iter().take_while(is_ordinary).count();

            // The byte here is an escape, the start of a terminator, or only looks like one.
            if offset + 1 < data.len() && Some(data[offset]) == self.escape {
                offset += 2;
                escaped = true;
            } else if let Some(terminator) = self.leading_terminator(&data[offset..]) {
                let field = Field {
                    range: start..offset,
                    escaped,
                    ..Field::default()
                };
                return ScannedField {
                    field,
                    ended_by: terminator.kind,
                    next: offset + terminator.length,
                };
            } else {
                offset += 1;
            }
        }
    }

    /// Scans the enclosed field whose text begins at `start`, just after its opening quote. A quote
    /// closes the field only if a terminator follows it.
    fn scan_enclosed_field(&self, data: &[u8], start: usize, quote: u8) -> ScannedField {
        // Until a closing quote is found, the field runs to the end of the data.
        let mut field = Field {
            range: start..data.len(),
            enclosed: true,
            escaped: false,
            unclosed: true,
        };
        let mut offset = start;
        let mut has_lone_quote = false;
        let escape = self.escape.unwrap_or(quote);

        while let Some(rest) = data.get(offset..)
            && let Some(distance) = memchr2(quote, escape, rest)
        {
            let is_quote = rest[distance] == quote;
            offset += distance + 1;
            if !is_quote || data.get(offset) == Some(&quote) {
                // This is an escape or a doubled quote, so the next byte is data.
                offset += 1;
                field.escaped = true;
            } else if let Some(terminator) = self.terminator_after_quote(&data[offset..]) {
                // A lone quote is data, as in MySQL. But in a field of several lines it is taken to
                // be the opening quote of a later row, which this field swallowed for lack of a
                // closing quote.
                field.range.end = offset - 1;
                field.unclosed = has_lone_quote
                    && memmem::find(&data[start..offset], &self.line_terminator).is_some();
                return ScannedField {
                    field,
                    ended_by: terminator.kind,
                    next: offset + terminator.length,
                };
            } else {
                has_lone_quote = true;
            }
        }

        ScannedField {
            field,
            ended_by: TerminatorKind::EndOfData,
            next: data.len(),
        }
    }

    /// Like [`Self::leading_terminator`], but in CSV the terminator takes in any spaces before it.
    #[inline]
    fn terminator_after_quote(&self, rest: &[u8]) -> Option<Terminator> {
        let padding = self.leading_padding(rest);
        let mut terminator = self.leading_terminator(&rest[padding..])?;
        terminator.length += padding;
        Some(terminator)
    }

    /// Counts the spaces at the start of `rest` that would be no part of an enclosed field.
    #[inline]
    fn leading_padding(&self, rest: &[u8]) -> usize {
        match self.dialect {
            Dialect::Csv => rest.iter().take_while(|&&byte| byte == b' ').count(),
            Dialect::LoadData => 0,
        }
    }

    /// If the field at `start` is enclosed, returns the offset just after its opening quote.
    #[inline]
    fn enclosed_text_start(&self, data: &[u8], start: usize, quote: u8) -> Option<usize> {
        let opening = start + self.leading_padding(&data[start..]);
        if data.get(opening) != Some(&quote) {
            return None;
        }
        if opening == start {
            return Some(opening + 1);
        }

        // After spaces, the first quote that is not doubled must end the field. If text follows it, as
        // in ` "Big" Joe`, the field is bare.
        let mut offset = opening + 1;
        while let Some(distance) = memchr(quote, &data[offset..]) {
            offset += distance + 1;
            if data.get(offset) != Some(&quote) {
                self.terminator_after_quote(&data[offset..])?;
                break;
            }
            offset += 1;
        }
        Some(opening + 1)
    }

    /// Finds where the next record's first field begins, at `offset` or later. With `LINES STARTING
    /// BY`, everything up to the end of the next prefix is skipped.
    pub(super) fn record_start(&self, data: &[u8], offset: usize) -> Option<usize> {
        if self.line_prefix.is_empty() {
            return (offset < data.len()).then_some(offset);
        }
        let distance = memmem::find(&data[offset..], &self.line_prefix)?;
        Some(offset + distance + self.line_prefix.len())
    }

    /// Calls `visit` with each field of the record at `start`. Returns the offset after the record's
    /// terminator, or `None` if the data ended before one.
    #[inline]
    pub fn scan_record(
        &self,
        data: &[u8],
        start: usize,
        mut visit: impl FnMut(Field),
    ) -> Option<usize> {
        let mut offset = start;
        let mut fields_seen = 0;
        loop {
            let scanned = if let Some(quote) = self.enclosure
                && let Some(text_start) = self.enclosed_text_start(data, offset, quote)
            {
                self.scan_enclosed_field(data, text_start, quote)
            } else {
                self.scan_bare_field(data, offset)
            };
            visit(scanned.field);
            offset = scanned.next;
            fields_seen += 1;

            // If the two terminators are the same, only the count of fields can end a record.
            let ends_record = match scanned.ended_by {
                TerminatorKind::EndOfData => return None,
                TerminatorKind::Line => true,
                TerminatorKind::Field => {
                    fields_seen == self.field_count && self.field_terminator == self.line_terminator
                }
            };
            if ends_record {
                return Some(offset);
            }
        }
    }

    /// Finds the end of the record at `start`, when more of the file may follow `data`. An end that
    /// is very near the end of `data` is not trusted, since more bytes could make its terminator
    /// the start of a longer one.
    pub(super) fn certain_record_end(&self, data: &[u8], start: usize) -> Option<usize> {
        let end = self.scan_record(data, start, drop)?;
        let lookahead = self.field_terminator.len().max(self.line_terminator.len());
        (end + lookahead <= data.len()).then_some(end)
    }

    /// The length of the whole records that `data` starts with.
    pub(super) fn whole_records_length(&self, data: &[u8]) -> usize {
        // Without quotes, it is enough to search backwards for a terminator that is not escaped.
        let is_unescaped = |&offset: &usize| offset == 0 || Some(data[offset - 1]) != self.escape;
        if self.has_searchable_terminators(data)
            && let Some(offset) = memmem::rfind_iter(data, &self.line_terminator).find(is_unescaped)
        {
            return offset + self.line_terminator.len();
        }

        let mut length = 0;
        while let Some(start) = self.record_start(data, length)
            && let Some(end) = self.certain_record_end(data, start)
        {
            length = end;
        }
        length
    }

    /// Whether `field`, which has this `text`, stands for NULL.
    #[inline]
    pub(super) fn is_null(&self, field: &Field, text: &[u8]) -> bool {
        if field.enclosed {
            return false;
        }
        match (self.dialect, text) {
            (Dialect::Csv, _) => matches!(text, b"" | b"\\N"),
            (Dialect::LoadData, &[first, b'N']) => Some(first) == self.escape,
            (Dialect::LoadData, _) => self.enclosure.is_some() && text == b"NULL",
        }
    }

    /// Appends to `out` the value that a field's text stands for.
    pub fn unescape(&self, field: &Field, data: &[u8], out: &mut Vec<u8>) {
        let mut bytes = data[field.range.clone()].iter().copied().peekable();
        while let Some(byte) = bytes.next() {
            // A doubled quote stands for one.
            if field.enclosed && Some(byte) == self.enclosure {
                bytes.next_if_eq(&byte);
            }
            if Some(byte) == self.escape
                && let Some(escaped) = bytes.next()
            {
                out.push(unescape_byte(escaped));
            } else {
                out.push(byte);
            }
        }
    }
}

/// The line terminator to read a file with. Where the statement names LF or CRLF, the file's own way
/// of ending lines wins, so that a file loads the same whichever system saved it.
fn detect_line_terminator<'a>(
    stated: Terminators<'a>,
    field_count: usize,
    head: &[u8],
) -> &'a [u8] {
    // Where line breaks separate fields, they say nothing about how records end.
    let breaks_separate_fields = stated.field.iter().any(|byte| b"\r\n".contains(byte));
    if breaks_separate_fields && field_count > 1 {
        return stated.line;
    }
    match stated.line {
        b"\n" | b"\r\n" if memchr(b'\n', head).is_none() && head.contains(&b'\r') => b"\r",
        b"\r\n" if memmem::find(head, b"\r\n").is_none() => b"\n",
        line => line,
    }
}

/// The byte that an escape sequence such as `\n` stands for in MySQL, given its second byte.
#[inline]
fn unescape_byte(escaped: u8) -> u8 {
    match escaped {
        b'0' => 0,
        b'b' => 0x08,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'Z' => 0x1A,
        other => other,
    }
}
