//! A result's columns as the protocol describes them, and their values as its binary rows have them.

use mysql_common::constants::{ColumnFlags, ColumnType};
use mysql_common::io::BufMutExt;
use mysql_common::proto::MySerialize;
use mysql_common::value::Value as WireValue;

use super::text::{BINARY_COLLATION_ID, Encodings};
use crate::catalog::KeyKind;
use crate::session::Column;
use crate::types::{Collation, Members, TextForm, TextType, Type, temporal};
use crate::vector::Vector;

/// This is the number of decimals of a float that has no fixed number.
const UNFIXED_DECIMALS: u8 = 31;

/// A character takes up to this many bytes in UTF-8.
const UTF8_BYTES: u32 = 4;

/// A computed string of no stated length is described as a VARCHAR of this many characters.
const UNSTATED_LENGTH: u32 = 16_383;

/// The number of bytes in the part of a description that has a fixed length.
const FIXED_PART_BYTES: u8 = 12;

/// How a column's type is told to a client.
#[derive(Clone, Copy)]
pub struct WireType {
    pub code: ColumnType,
    /// The most bytes that a value has as text.
    length: u32,
    decimals: u8,
    flags: ColumnFlags,
    /// Whether the values are text, which is sent in the client's character set.
    pub is_text: bool,
}

impl WireType {
    pub fn of(column: &Column) -> Self {
        use ColumnType::*;

        let definition = column
            .origin
            .as_ref()
            .map(|origin| &origin.table.columns[origin.position]);
        let with_fraction =
            |whole: u32, digits: u8| whole + u32::from(digits) + u32::from(digits > 0);
        let mut wire = Self {
            code: MYSQL_TYPE_NULL,
            length: 0,
            decimals: 0,
            flags: ColumnFlags::empty(),
            is_text: false,
        };
        (wire.code, wire.length) = match column.ty {
            Type::Null => (MYSQL_TYPE_NULL, 0),

            // Drivers read a TINYINT(1) as a truth value, and in MySQL a condition is a wider integer.
            // A computed TINYINT has the same type as a condition, so the length has room for it.
            Type::BOOL if definition.is_none() => (MYSQL_TYPE_LONGLONG, 4),
            Type::Int { bytes, unsigned } => {
                let (code, digits) = match bytes {
                    1 => (MYSQL_TYPE_TINY, 3),
                    2 => (MYSQL_TYPE_SHORT, 5),
                    3 => (MYSQL_TYPE_INT24, 8),
                    4 => (MYSQL_TYPE_LONG, 10),
                    _ => (MYSQL_TYPE_LONGLONG, 19 + u32::from(unsigned)),
                };
                let width = definition.and_then(|definition| definition.width);
                (code, width.map_or(digits + u32::from(!unsigned), u32::from))
            }
            Type::Decimal {
                precision, scale, ..
            } => {
                wire.decimals = scale;
                let has_sign = !definition.is_some_and(|definition| definition.unsigned);
                (
                    MYSQL_TYPE_NEWDECIMAL,
                    with_fraction(precision.saturating_sub(scale).into(), scale)
                        + u32::from(has_sign),
                )
            }
            Type::Float { single, scale } => {
                wire.decimals = scale.unwrap_or(UNFIXED_DECIMALS);
                let (code, digits) = if single {
                    (MYSQL_TYPE_FLOAT, 12)
                } else {
                    (MYSQL_TYPE_DOUBLE, 22)
                };
                (
                    code,
                    definition
                        .and_then(|definition| definition.width)
                        .map_or(digits, u32::from),
                )
            }
            Type::Bit(bits) => (MYSQL_TYPE_BIT, bits.into()),
            Type::Year => (MYSQL_TYPE_YEAR, 4),
            Type::Date => (MYSQL_TYPE_DATE, 10),
            Type::DateTime(digits) => (MYSQL_TYPE_DATETIME, with_fraction(19, digits)),
            Type::Timestamp(digits) => (MYSQL_TYPE_TIMESTAMP, with_fraction(19, digits)),
            Type::Time(digits) => (MYSQL_TYPE_TIME, with_fraction(10, digits)),
            Type::Json => (MYSQL_TYPE_JSON, u32::MAX),
            Type::Text(_) if definition.is_some_and(|definition| definition.spatial.is_some()) => {
                (MYSQL_TYPE_GEOMETRY, u32::MAX)
            }
            Type::Text(text) => string_type(text, definition.is_some()),
            Type::Enum(members) => {
                let longest = member_lengths(members).max().unwrap_or(0);
                (MYSQL_TYPE_STRING, UTF8_BYTES * longest)
            }
            Type::Set(members) => {
                let with_commas: u32 = member_lengths(members).map(|length| length + 1).sum();
                (
                    MYSQL_TYPE_STRING,
                    UTF8_BYTES * with_commas.saturating_sub(1),
                )
            }
        };
        if let Type::DateTime(digits) | Type::Timestamp(digits) | Type::Time(digits) = column.ty {
            wire.decimals = digits;
        }
        wire.is_text = column.ty.is_string()
            && column.ty != Type::Json
            && column.ty.collation() != Collation::Binary;
        wire.flags = flags_of(column, wire);
        wire
    }

    /// Appends a value that is not sent as its text, and returns whether the type has such values.
    pub fn write_binary(self, values: &Vector, row: usize, ty: Type, out: &mut Vec<u8>) -> bool {
        use ColumnType::*;

        let integer = || values.exact(row).as_i128() as i64;
        match self.code {
            MYSQL_TYPE_TINY => out.push(integer() as u8),
            MYSQL_TYPE_SHORT | MYSQL_TYPE_YEAR => out.extend((integer() as u16).to_le_bytes()),
            MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG => out.extend((integer() as u32).to_le_bytes()),
            MYSQL_TYPE_LONGLONG => out.extend(integer().to_le_bytes()),
            MYSQL_TYPE_FLOAT => out.extend((values.floats()[row] as f32).to_le_bytes()),
            MYSQL_TYPE_DOUBLE => out.extend(values.floats()[row].to_le_bytes()),
            MYSQL_TYPE_DATE | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => {
                let units = temporal::units_per_day(ty);
                let (year, month, day) = temporal::split_date(integer().div_euclid(units));
                let (hour, minute, second, micros) =
                    temporal::split_time(integer().rem_euclid(units));
                WireValue::Date(
                    year as u16,
                    month as u8,
                    day as u8,
                    hour as u8,
                    minute as u8,
                    second as u8,
                    micros as u32,
                )
                .serialize(out);
            }
            MYSQL_TYPE_TIME => {
                let (hours, minute, second, micros) = temporal::split_time(integer());
                WireValue::Time(
                    integer() < 0,
                    (hours / 24) as u32,
                    (hours % 24) as u8,
                    minute as u8,
                    second as u8,
                    micros as u32,
                )
                .serialize(out);
            }
            _ => return false,
        }
        true
    }
}

/// Returns the code and the length of a string's type. `is_stored` says whether a table has the column.
fn string_type(text: TextType, is_stored: bool) -> (ColumnType, u32) {
    let character_bytes = if text.collation == Collation::Binary {
        1
    } else {
        UTF8_BYTES
    };
    let (code, characters) = match text.form {
        _ if text.length == TextType::NO_LENGTH && !is_stored => {
            (ColumnType::MYSQL_TYPE_VAR_STRING, UNSTATED_LENGTH)
        }
        TextForm::Fixed if is_stored => (ColumnType::MYSQL_TYPE_STRING, text.length),
        TextForm::Fixed | TextForm::Varying => (ColumnType::MYSQL_TYPE_VAR_STRING, text.length),
        TextForm::Lob => (ColumnType::MYSQL_TYPE_BLOB, text.length),
    };
    (code, characters.saturating_mul(character_bytes))
}

/// Lists the number of characters in each member of an ENUM or a SET.
fn member_lengths(members: &Members) -> impl Iterator<Item = u32> {
    members.names.iter().map(|name| name.chars().count() as u32)
}

fn flags_of(column: &Column, wire: WireType) -> ColumnFlags {
    use ColumnType::{MYSQL_TYPE_BLOB, MYSQL_TYPE_GEOMETRY, MYSQL_TYPE_JSON};

    let ty = column.ty;
    let mut flags = ColumnFlags::empty();
    flags.set(
        ColumnFlags::UNSIGNED_FLAG,
        ty.is_unsigned() || matches!(ty, Type::Bit(_) | Type::Year),
    );
    flags.set(
        ColumnFlags::BINARY_FLAG,
        ty.is_temporal() || (!wire.is_text && !ty.is_number()),
    );
    flags.set(
        ColumnFlags::BLOB_FLAG,
        matches!(
            wire.code,
            MYSQL_TYPE_BLOB | MYSQL_TYPE_JSON | MYSQL_TYPE_GEOMETRY
        ),
    );
    flags.set(ColumnFlags::ENUM_FLAG, matches!(ty, Type::Enum(_)));
    flags.set(ColumnFlags::SET_FLAG, matches!(ty, Type::Set(_)));
    let Some(origin) = &column.origin else {
        return flags;
    };

    let definition = &origin.table.columns[origin.position];
    flags.set(ColumnFlags::NOT_NULL_FLAG, !origin.is_nullable);
    flags.set(ColumnFlags::AUTO_INCREMENT_FLAG, definition.auto_increment);
    flags.set(
        ColumnFlags::ZEROFILL_FLAG,
        definition.zerofill || ty == Type::Year,
    );
    if definition.unsigned {
        flags |= ColumnFlags::UNSIGNED_FLAG;
    }
    for index in &origin.table.indexes {
        let place = index
            .columns
            .iter()
            .position(|part| part.position == origin.position);
        flags |= match (index.kind, place) {
            (_, None) => continue,
            (KeyKind::Primary, _) => ColumnFlags::PRI_KEY_FLAG,
            (KeyKind::Unique, _) if index.columns.len() == 1 => ColumnFlags::UNIQUE_KEY_FLAG,
            (_, Some(0)) => ColumnFlags::MULTIPLE_KEY_FLAG,
            _ => ColumnFlags::empty(),
        };
        flags |= ColumnFlags::PART_KEY_FLAG;
    }
    flags
}

/// Appends the packet that describes a column.
pub fn write_description(column: &Column, wire: WireType, encodings: Encodings, out: &mut Vec<u8>) {
    let mut names = ["def", "", "", "", column.name(), ""];
    if let Some(origin) = &column.origin {
        let table = &origin.table;
        let alias = origin.alias.as_deref().unwrap_or(&table.name);
        names = [
            "def",
            &table.database,
            alias,
            &table.name,
            column.name(),
            &table.columns[origin.position].name,
        ];
    }
    for name in names {
        out.put_lenenc_str(&encodings.encode(name.as_bytes()));
    }

    let collation_id = if wire.is_text {
        encodings.results_id
    } else {
        BINARY_COLLATION_ID
    };
    out.push(FIXED_PART_BYTES);
    out.extend(collation_id.to_le_bytes());
    out.extend(wire.length.to_le_bytes());
    out.push(wire.code as u8);
    out.extend(wire.flags.bits().to_le_bytes());
    out.extend([wire.decimals, 0, 0]);
}
