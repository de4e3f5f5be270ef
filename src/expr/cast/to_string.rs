//! Conversions to strings, ENUM, SET and JSON.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{CastMode, Conversion, FlawKind};
use crate::types::json::{self, Json};
use crate::types::{Collation, Members, Text, TextForm, Type, Value};
use crate::vector::Data;

impl Conversion<'_> {
    /// Whether every string can stay as it is.
    pub(super) fn text_fits(&self) -> bool {
        let Type::Text(text) = self.to else {
            return self.from == self.to;
        };
        if self.mode == CastMode::Implicit {
            return true;
        }
        let binary = text.collation == Collation::Binary;
        let (Data::Bytes(values) | Data::Dict(_, values)) = &self.source.data else {
            return false;
        };
        let short = values
            .views()
            .iter()
            .all(|&view| view as u32 <= text.length);
        let padded = text.form == TextForm::Fixed
            && (binary || values.iter().flatten().any(|v| v.ends_with(b" ")));
        let unchecked = !binary && self.from.collation() == Collation::Binary;
        short && !padded && !unchecked
    }

    pub(super) fn string(&mut self, out: &mut Vec<u8>) {
        self.source.write(self.row, self.from, out);
        match self.to {
            Type::Text(text) if self.mode != CastMode::Implicit => self.fit(text, out),
            Type::Enum(members) => {
                *out = self.member(members, out).unwrap_or_else(|| self.unlisted())
            }
            Type::Set(members) => {
                *out = self
                    .members(members, out)
                    .unwrap_or_else(|| self.unlisted())
            }
            Type::Json if !matches!(self.from, Type::Decimal { .. } | Type::Json) => {
                let document = self.document(out);
                if document.is_none() {
                    self.report(FlawKind::BadJson);
                }
                out.clear();
                json::write(&document.unwrap_or_default(), out);
            }
            _ => {}
        }
    }

    /// A string in a column or a CAST is a document; anywhere else it is a JSON string.
    fn document(&self, text: &[u8]) -> Option<Json> {
        let exact_time = |ty| Value::int(self.stored()).display(ty).into();
        Some(match self.from {
            Type::Float { .. } => json::from_float(self.source.floats()[self.row])?,
            Type::Bit(_) | Type::Year => (self.stored() as u64).into(),
            Type::DateTime(_) | Type::Timestamp(_) => exact_time(Type::DateTime(6)),
            Type::Time(_) => exact_time(Type::Time(6)),
            from if from.is_number()
                || (matches!(from, Type::Text(_)) && self.mode != CastMode::Implicit) =>
            {
                json::parse(text)?
            }
            from if from.collation() == Collation::Binary => {
                format!("base64:type15:{}", BASE64_STANDARD.encode(text)).into()
            }
            _ => String::from_utf8_lossy(text).into(),
        })
    }

    fn fit(&mut self, text: Text, value: &mut Vec<u8>) {
        let (binary, length) = (text.collation == Collation::Binary, text.length as usize);
        let mut end = value.len().min(length);
        if !binary {
            if let Err(invalid) = std::str::from_utf8(value) {
                self.report(FlawKind::NotText);
                value.truncate(invalid.valid_up_to());
            }
            let characters = std::str::from_utf8(value).unwrap_or_default();
            end = match text.form {
                TextForm::Lob => characters.floor_char_boundary(length),
                _ => characters
                    .char_indices()
                    .nth(length)
                    .map_or(characters.len(), |(at, _)| at),
            };
        }
        if text.collation.trim(value).len() > end {
            self.report(FlawKind::TooLong);
        }
        value.truncate(end);
        if text.form == TextForm::Fixed {
            value.resize(
                if binary {
                    length
                } else {
                    text.collation.trim(value).len()
                },
                0,
            );
        }
    }

    fn unlisted(&mut self) -> Vec<u8> {
        self.report(FlawKind::Truncated);
        Vec::new()
    }

    /// A member by its name or, failing that, by its number.
    fn member(&self, members: &Members, value: &[u8]) -> Option<Vec<u8>> {
        let named = members.position(value).filter(|_| !self.from.is_number());
        let at = named.or_else(|| usize::try_from(whole_number(value)?).ok()?.checked_sub(1))?;
        members.names.get(at).map(|name| name.clone().into_bytes())
    }

    fn members(&self, members: &Members, value: &[u8]) -> Option<Vec<u8>> {
        let mask = members
            .mask(value)
            .filter(|_| !self.from.is_number())
            .or_else(|| whole_number(value))?;
        (u128::from(mask) >> members.names.len() == 0).then(|| members.list(mask).into_bytes())
    }
}

fn whole_number(text: &[u8]) -> Option<u64> {
    std::str::from_utf8(text).ok()?.parse().ok()
}
