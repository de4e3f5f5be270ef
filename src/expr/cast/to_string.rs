//! Converts single values to the types that are held as bytes: strings, ENUM, SET and JSON.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{CastMode, Conversion, ConversionErrorKind};
use crate::types::json::{self, Json};
use crate::types::plain_text::count_characters;
use crate::types::{Collation, Members, TextForm, TextType, Type, Value};
use crate::vector::Data;

impl Conversion<'_> {
    /// Whether every string of the source is sure to be a value of the target type as it is.
    pub(super) fn all_strings_fit(&self) -> bool {
        let Type::Text(target) = self.to else {
            return self.from == self.to;
        };
        if self.mode == CastMode::Implicit {
            return true;
        }
        let (Data::Bytes(values) | Data::Dict(_, values)) = &self.source.data else {
            return false;
        };

        // The low 32 bits of a view are the string's length in bytes, which is at least its length
        // in characters. So characters are counted only in a string that has too many bytes.
        let to_binary = target.collation == Collation::Binary;
        let counts_characters = !to_binary && target.form != TextForm::Lob;
        let is_short_enough = |(row, &view): (usize, &u128)| {
            view as u32 <= target.length
                || (counts_characters
                    && count_characters(values.value(row)) <= target.length as usize)
        };
        let all_short_enough = values.views().iter().enumerate().all(is_short_enough);

        // BINARY(n) pads its values, and CHAR(n) drops their trailing spaces.
        let padding_may_change = target.form == TextForm::Fixed
            && (to_binary || values.iter().flatten().any(|value| value.ends_with(b" ")));
        let needs_utf8_check = !to_binary && self.from.collation() == Collation::Binary;
        all_short_enough && !padding_may_change && !needs_utf8_check
    }

    /// Writes the current value into the empty buffer `out`, as a value of the target type.
    pub(super) fn convert_to_string(&mut self, out: &mut Vec<u8>) {
        if self.to == Type::Json && self.is_document() && json::normalise(self.source_bytes(), out)
        {
            return;
        }

        // Every other conversion starts from the value's text, as a result would show it.
        self.source.write(self.row, self.from, out);
        match self.to {
            Type::Text(target) if self.mode != CastMode::Implicit => self.fit_text(target, out),
            Type::Enum(members) => {
                let value = self.enum_value(members, out);
                *out = self.or_report_unlisted(value);
            }
            Type::Set(members) => {
                let value = self.set_value(members, out);
                *out = self.or_report_unlisted(value);
            }
            // The text of a decimal or of a document is JSON already.
            Type::Json if !matches!(self.from, Type::Decimal { .. } | Type::Json) => {
                self.rewrite_as_json(out);
            }
            _ => {}
        }
    }

    /// Cuts `value` to the length of the `target` type, and pads or trims it if that is fixed.
    fn fit_text(&mut self, target: TextType, value: &mut Vec<u8>) {
        let is_binary = target.collation == Collation::Binary;
        let max_length = target.length as usize;

        if value.len() <= max_length && target.form != TextForm::Fixed && value.is_ascii() {
            return;
        }

        // A character string ends before its first byte that is not UTF-8.
        if !is_binary && let Err(invalid) = std::str::from_utf8(value) {
            self.report(ConversionErrorKind::InvalidUtf8);
            value.truncate(invalid.valid_up_to());
        }

        // Cutting off only the spaces after a character string is no error.
        let end = if is_binary {
            value.len().min(max_length)
        } else {
            let text = std::str::from_utf8(value).expect("the invalid bytes were cut off");
            fitting_bytes(text, target)
        };
        if target.collation.trim(value).len() > end {
            self.report(ConversionErrorKind::TooLong);
        }
        value.truncate(end);

        // BINARY(n) is padded with zero bytes, and CHAR(n) is held without trailing spaces.
        if target.form == TextForm::Fixed {
            if is_binary {
                value.resize(max_length, 0);
            } else {
                value.truncate(target.collation.trim(value).len());
            }
        }
    }

    /// Finds the ENUM member that `text` names or, failing that, numbers from 1. A numeric source
    /// is never taken for a name.
    fn enum_value(&self, members: &Members, text: &[u8]) -> Option<Vec<u8>> {
        let position = if !self.from.is_number()
            && let Some(position) = members.position(members.collation.trim(text))
        {
            position
        } else {
            usize::try_from(parse_unsigned(text)?)
                .ok()?
                .checked_sub(1)?
        };
        let name = members.names.get(position)?;
        Some(name.clone().into_bytes())
    }

    /// Finds the SET members that `text` lists or, failing that, has a bit for as a number. A
    /// numeric source is never taken for a list.
    fn set_value(&self, members: &Members, text: &[u8]) -> Option<Vec<u8>> {
        let mask = if !self.from.is_number()
            && let Some(mask) = members.list_to_mask(members.collation.trim(text))
        {
            mask
        } else {
            parse_unsigned(text)?
        };
        let has_unknown_bits = u128::from(mask) >> members.names.len() != 0;
        if has_unknown_bits {
            return None;
        }
        Some(members.mask_to_list(mask).into_bytes())
    }

    /// Passes on an ENUM or SET value that was found. Any other is reported, and becomes empty.
    fn or_report_unlisted(&mut self, value: Option<Vec<u8>>) -> Vec<u8> {
        if value.is_none() {
            self.report(ConversionErrorKind::Truncated);
        }
        value.unwrap_or_default()
    }

    /// Replaces the current value's `text` with its JSON in normal form, or `null` if it has none.
    fn rewrite_as_json(&mut self, text: &mut Vec<u8>) {
        let document = self.read_json(text);
        if document.is_none() {
            self.report(ConversionErrorKind::BadJson);
        }
        text.clear();
        json::write(&document.unwrap_or_default(), text);
    }

    /// A string is parsed as a document when it goes into a column or through a CAST. Anywhere
    /// else it becomes a JSON string, so `JSON_ARRAY('[1]')` is `["[1]"]`.
    fn is_document(&self) -> bool {
        matches!(self.from, Type::Text(_)) && self.mode != CastMode::Implicit
    }

    /// Reads the current value, whose text is `text`, as JSON.
    fn read_json(&self, text: &[u8]) -> Option<Json> {
        if let Some(value) = self.source_float() {
            return json::from_float(value);
        }
        if self.is_document() {
            return json::parse(text);
        }

        // A time shows all six fractional digits, whatever its own type prints.
        let shown_as = |ty: Type| Value::int(self.source_i64()).display(ty).into();
        Some(match self.from {
            Type::Bit(_) | Type::Year => (self.source_i64() as u64).into(),
            Type::DateTime(_) | Type::Timestamp(_) => shown_as(Type::DateTime(6)),
            Type::Time(_) => shown_as(Type::Time(6)),
            from if from.is_number() => json::parse(text)?,
            from if from.collation() == Collation::Binary => {
                format!("base64:type15:{}", BASE64_STANDARD.encode(text)).into()
            }
            _ => String::from_utf8_lossy(text).into(),
        })
    }
}

/// Returns how many bytes of `text` the character type `target` holds. The length of a LOB counts
/// bytes, and that of any other type counts characters.
fn fitting_bytes(text: &str, target: TextType) -> usize {
    let max_length = target.length as usize;
    if target.form == TextForm::Lob {
        return text.floor_char_boundary(max_length);
    }
    match text.char_indices().nth(max_length) {
        Some((offset, _)) => offset,
        None => text.len(),
    }
}

fn parse_unsigned(text: &[u8]) -> Option<u64> {
    std::str::from_utf8(text).ok()?.parse().ok()
}
