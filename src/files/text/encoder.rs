//! Rows as the delimited text that LOAD DATA reads back under the same clauses.

use encoding_rs::Encoding;

use crate::error::{Error, Result, bail};
use crate::files::Delimiters;
use crate::types::{Type, number};
use crate::vector::Vector;

pub struct RowWriter {
    delimiters: Delimiters,
    encoding: Option<&'static Encoding>,
    types: Vec<Type>,
    /// The bytes to escape in a bare field, and in an enclosed one.
    special: [[bool; 256]; 2],
}

impl RowWriter {
    pub fn new(delimiters: &Delimiters, columns: &[(String, Type)]) -> Result<Self> {
        let (field, line) = delimiters.terminators(columns.len())?;
        let encoding = delimiters.encoding()?;
        if let Some(encoding) = encoding.filter(|&encoding| encoding.output_encoding() != encoding)
        {
            return Err(Error::unsupported(format_args!(
                "writing files in {}",
                encoding.name()
            )));
        }
        let set =
            |bytes: &[Option<u8>]| std::array::from_fn(|byte| bytes.contains(&Some(byte as u8)));
        let special = match (delimiters.distinct_escape(), delimiters.enclosure) {
            (None, _) => [set(&[]), set(&[delimiters.escape])],
            (escape, quote) => [
                set(&[escape, Some(0), Some(field[0]), Some(line[0])]),
                set(&[escape, Some(0), quote]),
            ],
        };
        let delimiters = Delimiters {
            field: field.to_vec(),
            line: line.to_vec(),
            ..delimiters.clone()
        };
        Ok(Self {
            delimiters,
            encoding,
            types: columns.iter().map(|(_, ty)| *ty).collect(),
            special,
        })
    }

    pub fn rows(&self, vectors: &[Vector], rows: usize) -> Result<Vec<u8>> {
        let (mut out, mut value) = (Vec::new(), Vec::new());
        for row in 0..rows {
            out.extend_from_slice(&self.delimiters.line_start);
            for (at, (vector, &ty)) in vectors.iter().zip(&self.types).enumerate() {
                if at > 0 {
                    out.extend_from_slice(&self.delimiters.field);
                }
                match self.delimiters.distinct_escape() {
                    Some(escape) if vector.is_null(row) => out.extend([escape, b'N']),
                    None if vector.is_null(row) => out.extend(b"NULL"),
                    _ => {
                        value.clear();
                        write_value(vector, row, ty, &mut value);
                        self.field(&value, ty, &mut out);
                    }
                }
            }
            out.extend_from_slice(&self.delimiters.line);
        }
        match self.encoding {
            Some(encoding) => encode(&out, encoding),
            None => Ok(out),
        }
    }

    fn field(&self, value: &[u8], ty: Type, out: &mut Vec<u8>) {
        let bare =
            self.delimiters.optionally_enclosed && ty.is_number() && !matches!(ty, Type::Bit(_));
        let quote = self.delimiters.enclosure.filter(|_| !bare);
        let special = &self.special[usize::from(quote.is_some())];
        let mut rest = value;
        out.extend(quote);
        while let Some(at) = rest.iter().position(|&byte| special[usize::from(byte)]) {
            out.extend_from_slice(&rest[..at]);
            out.extend(self.delimiters.escape);
            out.push(if rest[at] == 0 { b'0' } else { rest[at] });
            rest = &rest[at + 1..];
        }
        out.extend_from_slice(rest);
        out.extend(quote);
    }
}

fn encode(text: &[u8], encoding: &'static Encoding) -> Result<Vec<u8>> {
    match std::str::from_utf8(text).map(|text| encoding.encode(text)) {
        Ok((encoded, _, false)) => Ok(encoded.into_owned()),
        _ => bail!(
            WrongValueForColumn,
            "Incorrect string value: a character has no form in {}",
            encoding.name()
        ),
    }
}

/// A value as it prints, but for a FLOAT, whose six digits are too few to read back.
fn write_value(vector: &Vector, row: usize, ty: Type, out: &mut Vec<u8>) {
    let Type::Float {
        single: true,
        scale: None,
    } = ty
    else {
        return vector.write(row, ty, out);
    };
    let (shortest, _) =
        number::parse_float(format!("{:e}", vector.floats()[row] as f32).as_bytes());
    number::write_float(shortest, Type::DOUBLE, out);
}
