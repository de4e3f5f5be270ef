//! Writes rows as the delimited text that `LOAD DATA` reads back under the same clauses.

use encoding_rs::Encoding;

use super::byte_set::ByteSet;
use crate::error::{Error, Result, bail};
use crate::files::Delimiters;
use crate::types::{Collation, Type, number};
use crate::vector::Vector;

/// The type FLOAT, with no declared number of decimals.
const PLAIN_FLOAT: Type = Type::Float {
    single: true,
    scale: None,
};

/// Turns rows into the bytes of a text file.
pub struct RowEncoder {
    /// The statement's clauses, with an empty terminator replaced by the other one.
    delimiters: Delimiters,
    encoding: Option<&'static Encoding>,
    types: Vec<Type>,
    escaped_when_bare: ByteSet,
    escaped_when_enclosed: ByteSet,
}

impl RowEncoder {
    pub fn new(delimiters: &Delimiters, columns: &[(String, Type)]) -> Result<Self> {
        let terminators = delimiters.terminators(columns.len())?;

        // encoding_rs can decode UTF-16, but would write UTF-8 in its place.
        let encoding = delimiters.encoding()?;
        if let Some(encoding) = encoding
            && encoding.output_encoding() != encoding
        {
            let name = encoding.name();
            return Err(Error::unsupported(format!("writing files in {name}")));
        }

        // The bytes to escape are the escape itself, NUL, and any that could end the field. An
        // escape that is also the enclosure only doubles itself, and only inside quotes.
        let escape = delimiters.escape;
        let escaped_when_bare;
        let escaped_when_enclosed;
        if delimiters.distinct_escape().is_some() {
            let field_end = Some(terminators.field[0]);
            let line_end = Some(terminators.line[0]);
            escaped_when_bare = ByteSet::of(&[escape, Some(0), field_end, line_end]);
            escaped_when_enclosed = ByteSet::of(&[escape, Some(0), delimiters.enclosure]);
        } else {
            escaped_when_bare = ByteSet::of(&[]);
            escaped_when_enclosed = ByteSet::of(&[escape]);
        }

        Ok(Self {
            delimiters: Delimiters {
                field_terminator: terminators.field.to_vec(),
                line_terminator: terminators.line.to_vec(),
                ..delimiters.clone()
            },
            encoding,
            types: columns.iter().map(|(_, ty)| *ty).collect(),
            escaped_when_bare,
            escaped_when_enclosed,
        })
    }

    /// Returns the text of `rows` rows, in the file's character set.
    pub fn encode(&self, vectors: &[Vector], rows: usize) -> Result<Vec<u8>> {
        // Text gathers in `out` as UTF-8, where its characters are safe to escape byte by byte.
        let mut encoded = Vec::new();
        let mut out = Vec::new();
        let mut value = Vec::new();
        for row in 0..rows {
            out.extend_from_slice(&self.delimiters.line_prefix);
            for (column, (vector, &ty)) in vectors.iter().zip(&self.types).enumerate() {
                if column > 0 {
                    out.extend_from_slice(&self.delimiters.field_terminator);
                }
                if vector.is_null(row) {
                    self.write_null(&mut out);
                    continue;
                }
                value.clear();
                write_value(vector, row, ty, &mut value);

                // A binary value keeps its bytes. If they are text in the file's character set, they
                // are escaped as that text, which is how LOAD DATA reads them.
                let encoding = match self.encoding {
                    Some(encoding) if ty.collation() == Collation::Binary => encoding,
                    _ => {
                        self.write_field(&value, ty, &mut out);
                        continue;
                    }
                };
                if let Some(text) = decode_reversibly(&value, encoding) {
                    self.write_field(text.as_bytes(), ty, &mut out);
                } else {
                    encoded.extend(transcode(&out, encoding)?);
                    out.clear();
                    self.write_field(&value, ty, &mut encoded);
                }
            }
            out.extend_from_slice(&self.delimiters.line_terminator);
        }

        let Some(encoding) = self.encoding else {
            return Ok(out);
        };
        encoded.extend(transcode(&out, encoding)?);
        Ok(encoded)
    }

    fn write_null(&self, out: &mut Vec<u8>) {
        match self.delimiters.distinct_escape() {
            Some(escape) => out.extend_from_slice(&[escape, b'N']),
            None => out.extend_from_slice(b"NULL"),
        }
    }

    /// Appends the text of a value, with the quotes and escapes that it needs.
    fn write_field(&self, value: &[u8], ty: Type, out: &mut Vec<u8>) {
        // OPTIONALLY ENCLOSED leaves numbers bare. A BIT value is enclosed as a string is.
        let stays_bare =
            self.delimiters.optionally_enclosed && ty.is_number() && !matches!(ty, Type::Bit(_));
        if !stays_bare && let Some(quote) = self.delimiters.enclosure {
            out.push(quote);
            self.write_escaped(value, &self.escaped_when_enclosed, out);
            out.push(quote);
        } else {
            self.write_escaped(value, &self.escaped_when_bare, out);
        }
    }

    /// Appends `value`, with the escape character before each of the bytes in `to_escape`.
    #[inline]
    fn write_escaped(&self, value: &[u8], to_escape: &ByteSet, out: &mut Vec<u8>) {
        let mut rest = value;
        while let Some(offset) = rest.iter().position(|&byte| to_escape.contains(byte)) {
            let byte = rest[offset];
            out.extend_from_slice(&rest[..offset]);
            out.extend(self.delimiters.escape);
            out.push(if byte == 0 { b'0' } else { byte });
            rest = &rest[offset + 1..];
        }
        out.extend_from_slice(rest);
    }
}

/// Returns the text that has exactly these `bytes` in `encoding`, if there is any.
fn decode_reversibly(bytes: &[u8], encoding: &'static Encoding) -> Option<String> {
    let text = encoding.decode_without_bom_handling_and_without_replacement(bytes)?;
    let is_reversible = encoding.encode(&text).0 == bytes;
    is_reversible.then(|| text.into_owned())
}

/// Converts UTF-8 text to `encoding`, unless that would lose a character.
fn transcode(text: &[u8], encoding: &'static Encoding) -> Result<Vec<u8>> {
    if let Ok(text) = std::str::from_utf8(text) {
        let (encoded, _, lost_characters) = encoding.encode(text);
        if !lost_characters {
            return Ok(encoded.into_owned());
        }
    }
    bail!(
        WrongValueForColumn,
        "Incorrect string value: a character has no form in {}",
        encoding.name()
    )
}

/// Appends a value that is not NULL, as it would be printed.
///
/// A FLOAT is the exception, because the six digits that it prints with are too few to read back the
/// same value. It is written with the fewest digits that do.
fn write_value(vector: &Vector, row: usize, ty: Type, out: &mut Vec<u8>) {
    if matches!(ty, PLAIN_FLOAT) {
        let shortest_text = format!("{:e}", vector.floats()[row] as f32);
        let (shortest, _) = number::parse_float(shortest_text.as_bytes());
        number::write_float(shortest, Type::DOUBLE, out);
    } else {
        vector.write(row, ty, out);
    }
}
