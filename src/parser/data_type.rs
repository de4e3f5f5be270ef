//! Column types and the targets of CAST.

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::definition::DeclaredType;
use super::words::Words;
use crate::error::{Error, Result, bail};
use crate::types::{Collation, MAX_PRECISION, MAX_SCALE, Members, Origin, Text, TextForm, Type};

const MAX_CHAR: u64 = 256;
const MAX_VARCHAR: u64 = 262_144;

pub fn declared_type(parser: &mut Parser) -> Result<DeclaredType> {
    parser.eat("NATIONAL");
    let long_names = [
        "CHARACTER VARYING",
        "CHAR VARYING",
        "DOUBLE PRECISION",
        "LONG VARCHAR",
        "LONG VARBINARY",
    ];
    let start = parser.place();
    let name = match parser.eat_any(&long_names) {
        Some(phrase) => phrase.to_lowercase(),
        None if matches!(parser.peek_token_ref().token, Token::Word(_)) => {
            parser.atom()?.to_lowercase()
        }
        None => parser.fail("a type")?,
    };
    let mut sizes = Vec::new();
    let ty = if name == "enum" || name == "set" {
        members(&name, parser.enclosed(|p| p.list(Words::string))?)
    } else {
        if parser.sees(&Token::LParen) {
            sizes = parser.enclosed(|p| p.list(Words::number))?;
        }
        named_type(&name, &sizes)
    };
    let ty = ty.map_err(|error| error.at(start..start + name.len()))?;
    let has_width = matches!(ty, Type::Int { .. } | Type::Float { scale: Some(_), .. });
    let width = sizes
        .first()
        .filter(|_| has_width)
        .map(|&width| width.min(255) as u8);
    let width = width.or(name.starts_with("bool").then_some(1));
    let mut declared = DeclaredType {
        ty,
        collation: None,
        width,
        unsigned: false,
        zerofill: false,
    };
    while let Some(word) = parser.eat_any(&[
        "UNSIGNED",
        "SIGNED",
        "ZEROFILL",
        "BINARY",
        "CHARACTER SET",
        "CHARSET",
    ]) {
        match word {
            "UNSIGNED" => declared.unsigned = true,
            "ZEROFILL" => (declared.unsigned, declared.zerofill) = (true, true),
            "BINARY" => declared.collation = Some(Collation::Bin.name().into()),
            "SIGNED" => {}
            _ => declared.collation = Some(parser.atom()?),
        }
    }
    if let Type::Int { unsigned, .. } = &mut declared.ty {
        *unsigned |= declared.unsigned;
    }
    Ok(declared)
}

fn members(kind: &str, names: Vec<String>) -> Result<Type> {
    if names.len() > if kind == "set" { 64 } else { 65_535 } {
        bail!(ColumnTooLong, "Too many members in the {kind}");
    }
    let names = names
        .iter()
        .map(|name| name.trim_end_matches(' ').into())
        .collect();
    let members = Members::intern(names, Collation::GeneralCi);
    Ok(if kind == "set" {
        Type::Set(members)
    } else {
        Type::Enum(members)
    })
}

fn named_type(name: &str, sizes: &[u64]) -> Result<Type> {
    let size = sizes.first().copied();
    let int = |bytes: u8| Type::Int {
        bytes,
        unsigned: false,
    };
    let collation = if name.contains("binary") || name.contains("blob") {
        Collation::Binary
    } else {
        Collation::GeneralCi
    };
    let text = |form: TextForm, length: u64, limit: u64| match length > limit {
        true => bail!(
            ColumnTooLong,
            "Column length too big (max = {limit}); use BLOB or TEXT instead"
        ),
        false => Ok(Type::Text(Text {
            collation,
            length: length as u32,
            form,
            origin: Origin::Column,
        })),
    };
    let lob = |bits: u32| text(TextForm::Lob, (1 << bits) - 1, u64::MAX);
    let digits = || match size.unwrap_or(0) {
        digits @ ..=6 => Ok(digits as u8),
        digits => bail!(
            TooBigPrecision,
            "Too big precision {digits} specified. Maximum is 6."
        ),
    };
    Ok(match (name, size) {
        ("tinyint" | "int1" | "bool" | "boolean", _) => int(1),
        ("smallint" | "int2", _) => int(2),
        ("mediumint" | "int3", _) => int(3),
        ("int" | "integer" | "int4", _) => int(4),
        ("bigint" | "int8", _) => int(8),
        ("serial", _) => Type::UNSIGNED,
        ("decimal" | "dec" | "numeric" | "fixed" | "number", _) => {
            let (precision, scale) = precision_and_scale(sizes, MAX_PRECISION)?;
            Type::Decimal {
                precision,
                scale,
                hidden: 0,
            }
        }
        ("float" | "double" | "double precision" | "real", _) => Type::Float {
            single: name == "float" && !matches!(sizes, [(25..)]),
            scale: if sizes.len() == 2 {
                Some(precision_and_scale(sizes, u8::MAX)?.1)
            } else {
                None
            },
        },
        ("bit", None | Some(1..=64)) => Type::Bit(size.unwrap_or(1) as u8),
        ("year", _) => Type::Year,
        ("date", None) => Type::Date,
        ("datetime", _) => Type::DateTime(digits()?),
        ("timestamp", _) => Type::Timestamp(digits()?),
        ("time", _) => Type::Time(digits()?),
        ("char" | "character" | "nchar" | "binary", _) => {
            text(TextForm::Fixed, size.unwrap_or(1), MAX_CHAR)?
        }
        ("varchar" | "nvarchar" | "character varying" | "char varying", Some(length)) => {
            text(TextForm::Varying, length, MAX_VARCHAR)?
        }
        ("varbinary", Some(length)) => text(TextForm::Varying, length, 4 * MAX_VARCHAR)?,
        ("tinytext" | "tinyblob", None) => lob(8)?,
        ("text" | "blob", None | Some(..=0xFFFF)) => lob(16)?,
        ("mediumtext" | "mediumblob" | "long varchar" | "long varbinary", None) => lob(24)?,
        ("longtext" | "longblob" | "text" | "blob", _) => lob(32)?,
        ("json", None) => Type::Json,
        ("geometry" | "point" | "linestring" | "polygon" | "multipolygon" | "vector", _) => {
            return Err(Error::unsupported(format!(
                "the type {}",
                name.to_uppercase()
            )));
        }
        _ => bail!(
            Syntax,
            "You have an error in your SQL syntax: '{name}' is not a type, or lacks a valid length"
        ),
    })
}

fn precision_and_scale(sizes: &[u64], most: u8) -> Result<(u8, u8)> {
    let precision = sizes
        .first()
        .copied()
        .filter(|&precision| precision > 0)
        .unwrap_or(10);
    let scale = sizes.get(1).copied().unwrap_or(0);
    if precision > most.into() {
        bail!(
            TooBigPrecision,
            "Too big precision {precision} specified. Maximum is {most}."
        );
    } else if scale > MAX_SCALE.into() {
        bail!(
            TooBigScale,
            "Too big scale {scale} specified. Maximum is {MAX_SCALE}."
        );
    } else if scale > precision {
        bail!(
            ScaleAbovePrecision,
            "For float(M,D), double(M,D) or decimal(M,D), M must be >= D"
        );
    }
    Ok((precision as u8, scale as u8))
}

pub fn cast_target(parser: &mut Parser) -> Result<Type> {
    if let Some(sign) = parser.eat_any(&["SIGNED", "UNSIGNED"]) {
        parser.eat_any(&["INTEGER", "INT"]);
        return Ok(if sign == "SIGNED" {
            Type::BIGINT
        } else {
            Type::UNSIGNED
        });
    }
    let Some(kind) = parser.eat_any(&["CHAR", "NCHAR", "CHARACTER", "BINARY"]) else {
        return match declared_type(parser)?.ty {
            Type::Int { .. }
            | Type::Text(_)
            | Type::Enum(_)
            | Type::Set(_)
            | Type::Bit(_)
            | Type::Timestamp(_) => {
                bail!(
                    Syntax,
                    "You have an error in your SQL syntax: CAST does not take that type; try SIGNED or CHAR"
                )
            }
            ty => Ok(ty),
        };
    };
    let length = parser
        .sees(&Token::LParen)
        .then(|| parser.enclosed(Words::number))
        .transpose()?;
    let mut collation = if kind == "BINARY" {
        Collation::Binary
    } else {
        Collation::GeneralCi
    };
    while parser
        .eat_any(&["CHARACTER SET", "CHARSET", "COLLATE"])
        .is_some()
    {
        collation = Collation::nearest(&parser.atom()?).unwrap_or(collation);
    }
    let form = if kind == "BINARY" && length.is_some() {
        TextForm::Fixed
    } else {
        TextForm::Varying
    };
    let length = match length {
        Some(length) if length > 4 * MAX_VARCHAR => {
            bail!(ColumnTooLong, "Length {length} is too big for CAST")
        }
        length => length.map_or(u32::MAX, |length| length as u32),
    };
    Ok(Type::Text(Text {
        collation,
        length,
        form,
        origin: Origin::Column,
    }))
}
