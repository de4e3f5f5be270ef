//! Turns the bytes of one statement into UTF-8 text.
//!
//! A statement cannot be decoded whole, because a dump writes blobs as raw bytes between quotes.
//! Those strings become hexadecimal literals, and every other lexeme is decoded.

use std::borrow::Cow;
use std::io;

use encoding_rs::{BIG5, GB18030, GBK, SHIFT_JIS};

use super::insert::{BinaryColumns, InsertPosition};
use super::{VERSION_COMMENTS, bad_statement, is_significant};
use crate::scanner::{self, LexemeKind, Scanner};
use crate::types::Charset;

/// This replaces a trail byte. To the scanner it is a letter.
const HIDDEN_BYTE: u8 = 0x80;

/// Hides each ASCII byte that is the second half of a character, so that the scanner does not take
/// it for a backslash or a backtick. The offsets stay as they are.
pub fn hide_trail_bytes(text: &[u8], charset: Charset) -> Cow<'_, [u8]> {
    let Charset::Encoded(encoding) = charset else {
        return Cow::Borrowed(text);
    };
    let is_pair: fn(u8, u8) -> bool = if encoding == GBK || encoding == GB18030 {
        |lead, trail| matches!((lead, trail), (0x81..=0xFE, 0x40..=0x7E | 0x80..=0xFE))
    } else if encoding == BIG5 {
        |lead, trail| matches!((lead, trail), (0xA1..=0xF9, 0x40..=0x7E | 0xA1..=0xFE))
    } else if encoding == SHIFT_JIS {
        |lead, trail| {
            matches!(lead, 0x81..=0x9F | 0xE0..=0xFC) && matches!(trail, 0x40..=0x7E | 0x80..=0xFC)
        }
    } else {
        return Cow::Borrowed(text);
    };

    // A backslash escapes one byte. That is how a dump keeps a blob's byte from starting a pair.
    let mut hidden = text.to_vec();
    let mut offset = 0;
    while let [first, second, ..] = text[offset..] {
        if is_pair(first, second) {
            hidden[offset + 1] = HIDDEN_BYTE;
            offset += 2;
        } else {
            offset += if first == b'\\' { 2 } else { 1 };
        }
    }
    Cow::Owned(hidden)
}

/// Decodes a statement that is in `charset`.
pub fn decode_statement(
    bytes: Vec<u8>,
    charset: Charset,
    binary_columns: &mut BinaryColumns,
) -> io::Result<String> {
    // Most statements need no change.
    let bytes = match String::from_utf8(bytes) {
        Ok(text) if charset == Charset::Utf8 || text.is_ascii() => return Ok(text),
        Ok(text) => text.into_bytes(),
        Err(error) => error.into_bytes(),
    };

    let hidden = hide_trail_bytes(&bytes, charset);
    let mut text = String::with_capacity(bytes.len());
    let mut position = InsertPosition::default();
    let mut previous_word = 0..0;
    for lexeme in Scanner::new(VERSION_COMMENTS).lexemes(&hidden) {
        let piece = &bytes[lexeme.range()];
        let start = text.len();
        match lexeme.kind {
            // A comment may be in any encoding. It stays, so that a position in the text is a
            // position in the script.
            LexemeKind::Comment | LexemeKind::Hint => {
                text += &decode(piece, charset).unwrap_or_else(|_| String::from_utf8_lossy(piece));
            }
            LexemeKind::String { .. } if !lexeme.unterminated && !piece.is_ascii() => {
                let introducer = text[previous_word.clone()].strip_prefix('_');
                let is_binary = match introducer {
                    // In a UTF-8 script only a blob is not UTF-8, and any other bytes stay as they are.
                    _ if charset == Charset::Utf8 => str::from_utf8(piece).is_err(),
                    Some(name) => name.eq_ignore_ascii_case("binary"),
                    None => position.is_in_binary_column(binary_columns)?,
                };
                if is_binary {
                    text += &hex_literal(piece, &hidden[lexeme.range()]);
                } else if charset != Charset::Utf8
                    && let Some(introduced) = introducer.and_then(Charset::named)
                {
                    text.replace_range(previous_word.clone(), "_utf8mb4");
                    text += &decode(piece, introduced)?;
                } else {
                    text += &decode(piece, charset)?;
                }
            }
            _ => text += &decode(piece, charset)?,
        }

        if is_significant(&lexeme) {
            position.advance(piece, &text);
            let is_word = lexeme.kind == LexemeKind::Word;
            previous_word = if is_word { start..text.len() } else { 0..0 };
        }
    }
    Ok(text)
}

fn decode(bytes: &[u8], charset: Charset) -> io::Result<Cow<'_, str>> {
    match charset {
        Charset::Encoded(encoding) => encoding
            .decode_without_bom_handling_and_without_replacement(bytes)
            .ok_or_else(|| {
                let name = encoding.name();
                bad_statement(&format!(
                    "The statement is not {name} text, which the script has declared"
                ))
            }),
        Charset::Unreadable if !bytes.is_ascii() => Err(bad_statement(
            "The script has declared a character set of which shoal can read only ASCII; convert it to UTF-8",
        )),
        Charset::Utf8 | Charset::Unreadable => match str::from_utf8(bytes) {
            Ok(text) => Ok(Cow::Borrowed(text)),
            Err(_) => Err(bad_statement("The statement is not UTF-8 text")),
        },
    }
}

/// Respells a string as a hexadecimal literal. `hidden` is the same string without its trail bytes.
fn hex_literal(string: &[u8], hidden: &[u8]) -> String {
    // A backslash that is a trail byte stands for itself, so it needs an escape.
    let mut escaped = Vec::with_capacity(string.len());
    for (&byte, &seen) in string.iter().zip(hidden) {
        if byte == b'\\' && seen == HIDDEN_BYTE {
            escaped.push(b'\\');
        }
        escaped.push(byte);
    }
    format!(" x'{}'", hex::encode(scanner::unquote(&escaped)))
}
