//! The types of columns, and the targets of CAST.

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::definition::DeclaredType;
use super::parser_ext::{Parsed, ParserExt};
use crate::error::{Error, Result, bail};
use crate::types::{
    Collation, CollationOrigin, MAX_PRECISION, MAX_SCALE, Members, SpatialType, TextForm, TextType,
    Type,
};

const MAX_CHAR_LENGTH: u64 = 256;
const MAX_VARCHAR_LENGTH: u64 = 262_144;
const MAX_VARBINARY_LENGTH: u64 = 4 * MAX_VARCHAR_LENGTH;
const MAX_SET_MEMBERS: usize = 64;
const MAX_ENUM_MEMBERS: usize = 65_535;

/// The most digits in a fraction of a second.
const MAX_FRACTION_DIGITS: u64 = 6;

/// `FLOAT(p)` is a DOUBLE if it asks for more bits of precision than this.
const MAX_FLOAT_BITS: u64 = 24;

/// The precision of a DECIMAL that gives none.
const DEFAULT_PRECISION: u64 = 10;

/// The lengths of TINYTEXT, TEXT, MEDIUMTEXT and LONGTEXT, and of the BLOB types.
const TINY_LOB_LENGTH: u64 = 0xFF;
const LOB_LENGTH: u64 = 0xFFFF;
const MEDIUM_LOB_LENGTH: u64 = 0xFF_FFFF;
const LONG_LOB_LENGTH: u64 = 0xFFFF_FFFF;

const TWO_WORD_NAMES: &[&str] = &[
    "CHARACTER VARYING",
    "CHAR VARYING",
    "DOUBLE PRECISION",
    "LONG VARCHAR",
    "LONG VARBINARY",
];

/// MariaDB's types that are kept as text, each with the length of its longest value.
const TYPES_KEPT_AS_TEXT: &[(&str, u64)] = &[("uuid", 36), ("inet4", 15), ("inet6", 45)];

/// Reads a column's type, such as `INT(11) UNSIGNED` or `VARCHAR(20) CHARACTER SET utf8`.
/// If OceanBase lacks the type, that is added to `warnings`.
pub fn declared_type(parser: &mut Parser, warnings: &mut Vec<Error>) -> Result<DeclaredType> {
    parser.eat("NATIONAL");
    let start = parser.next_offset();
    let name = type_name(parser)?;

    // Read the members or the sizes in parentheses. An error in their values points at the type's name.
    let mut sizes = Vec::new();
    let spatial = SpatialType::named(&name);
    let as_text = TYPES_KEPT_AS_TEXT.iter().find(|(known, _)| *known == name);
    let ty = if spatial.is_some() {
        named_type("longblob", &[])
    } else if let Some(&(_, length)) = as_text {
        warnings.push(Error::refused_by_oceanbase(format!(
            "the type {}, which shoal stores and sorts as VARCHAR({length})",
            name.to_uppercase()
        )));
        named_type("varchar", &[length])
    } else if name == "array" {
        Err(Error::unsupported("the type ARRAY"))
    } else if name == "enum" || name == "set" {
        enum_or_set(&name, &parser.parenthesized_list(Parser::string)?)
    } else {
        if parser.next_token_is(&Token::LParen) {
            sizes = parser.parenthesized_list(Parser::number)?;
        }
        named_type(&name, &sizes)
    };
    let ty = ty.map_err(|error| error.with_span(start..start + name.len()))?;

    // The first size is a display width for some types. BOOL is short for TINYINT(1).
    let width = match (ty, sizes.first()) {
        (Type::Int { .. } | Type::Float { scale: Some(_), .. }, Some(&width)) => {
            Some(u8::try_from(width).unwrap_or(u8::MAX))
        }
        _ => name.starts_with("bool").then_some(1),
    };

    let mut declared = DeclaredType {
        ty,
        collation: None,
        width,
        unsigned: false,
        zerofill: false,
        spatial,
    };
    type_modifiers(parser, &mut declared)?;
    Ok(declared)
}

/// Reads the name of a type, and returns it in lower case.
fn type_name(parser: &mut Parser) -> Parsed<String> {
    if let Some(name) = parser.eat_any(TWO_WORD_NAMES) {
        return Ok(name.to_lowercase());
    }
    match parser.peek_token_ref().token {
        Token::Word(_) => Ok(parser.word_or_literal()?.to_lowercase()),
        _ => parser.fail("a type"),
    }
}

/// Reads the words that may follow a type's sizes, and applies them to `declared`.
fn type_modifiers(parser: &mut Parser, declared: &mut DeclaredType) -> Parsed<()> {
    loop {
        if parser.eat("UNSIGNED") {
            declared.unsigned = true;
        } else if parser.eat("ZEROFILL") {
            declared.unsigned = true;
            declared.zerofill = true;
        } else if parser.eat("BINARY") {
            declared.collation = Some(Collation::Bin.name().into());
        } else if parser.eat_any(&["CHARACTER SET", "CHARSET"]).is_some() {
            declared.collation = Some(parser.word_or_literal()?);
        } else if !parser.eat("SIGNED") {
            break;
        }
    }
    if let Type::Int { unsigned, .. } = &mut declared.ty {
        *unsigned |= declared.unsigned;
    }
    Ok(())
}

/// Makes the type `kind`, which is "enum" or "set". Its members lose their trailing spaces.
fn enum_or_set(kind: &str, names: &[String]) -> Result<Type> {
    let is_set = kind == "set";
    let limit = if is_set {
        MAX_SET_MEMBERS
    } else {
        MAX_ENUM_MEMBERS
    };
    if names.len() > limit {
        bail!(ColumnTooLong, "Too many members in the {kind}");
    }

    let trimmed = names.iter().map(|name| name.trim_end_matches(' ').into());
    let members = Members::intern(trimmed.collect(), Collation::GeneralCi);
    Ok(if is_set {
        Type::Set(members)
    } else {
        Type::Enum(members)
    })
}

/// Returns the type that a name in lower case and the sizes after it stand for.
fn named_type(name: &str, sizes: &[u64]) -> Result<Type> {
    let size = sizes.first().copied();
    let integer = |bytes: u8| Type::Int {
        bytes,
        unsigned: false,
    };
    let lob = |length: u64| string_type(name, TextForm::Lob, length, LONG_LOB_LENGTH);

    Ok(match (name, size) {
        ("tinyint" | "int1" | "bool" | "boolean", _) => integer(1),
        ("smallint" | "int2", _) => integer(2),
        ("mediumint" | "middleint" | "int3", _) => integer(3),
        ("int" | "integer" | "int4", _) => integer(4),
        ("bigint" | "int8", _) => integer(8),
        ("serial", _) => Type::UNSIGNED,
        ("decimal" | "dec" | "numeric" | "fixed" | "number", _) => decimal_type(sizes)?,
        ("float" | "double" | "double precision" | "real", _) => float_type(name, sizes)?,
        ("bit", None | Some(1..=64)) => Type::Bit(size.unwrap_or(1) as u8),

        ("year", _) => Type::Year,
        ("date", None) => Type::Date,
        ("datetime", _) => Type::DateTime(fraction_digits(size)?),
        ("timestamp", _) => Type::Timestamp(fraction_digits(size)?),
        ("time", _) => Type::Time(fraction_digits(size)?),

        ("char" | "character" | "nchar" | "binary", _) => {
            string_type(name, TextForm::Fixed, size.unwrap_or(1), MAX_CHAR_LENGTH)?
        }
        ("varchar" | "nvarchar" | "character varying" | "char varying", Some(length)) => {
            string_type(name, TextForm::Varying, length, MAX_VARCHAR_LENGTH)?
        }
        ("varbinary", Some(length)) => {
            string_type(name, TextForm::Varying, length, MAX_VARBINARY_LENGTH)?
        }
        ("tinytext" | "tinyblob", None) => lob(TINY_LOB_LENGTH)?,
        ("text" | "blob", None | Some(..=LOB_LENGTH)) => lob(LOB_LENGTH)?,
        ("mediumtext" | "mediumblob" | "long varchar" | "long varbinary", None) => {
            lob(MEDIUM_LOB_LENGTH)?
        }
        ("longtext" | "longblob" | "text" | "blob", _) => lob(LONG_LOB_LENGTH)?,
        ("json", None) => Type::Json,

        ("vector", _) => return Err(Error::unsupported("the type VECTOR")),
        _ => bail!(
            Syntax,
            "You have an error in your SQL syntax: '{name}' is not a type, or lacks a valid length"
        ),
    })
}

/// Makes the string type called `name`, which tells whether it holds bytes or text.
fn string_type(name: &str, form: TextForm, length: u64, limit: u64) -> Result<Type> {
    if length > limit {
        bail!(
            ColumnTooLong,
            "Column length too big (max = {limit}); use BLOB or TEXT instead"
        );
    }
    let collation = if name.contains("binary") || name.contains("blob") {
        Collation::Binary
    } else {
        Collation::GeneralCi
    };
    Ok(Type::Text(TextType {
        collation,
        length: length as u32,
        form,
        origin: CollationOrigin::Column,
    }))
}

/// Checks the size of a DATETIME, a TIMESTAMP or a TIME, which is its digits after the second.
fn fraction_digits(size: Option<u64>) -> Result<u8> {
    let digits = size.unwrap_or(0);
    if digits > MAX_FRACTION_DIGITS {
        bail!(
            TooBigPrecision,
            "Too big precision {digits} specified. Maximum is {MAX_FRACTION_DIGITS}."
        );
    }
    Ok(digits as u8)
}

fn decimal_type(sizes: &[u64]) -> Result<Type> {
    let (precision, scale) = precision_and_scale(sizes, MAX_PRECISION)?;
    Ok(Type::Decimal {
        precision,
        scale,
        hidden: 0,
    })
}

/// Makes a floating-point type. One size is a precision in bits, and two are `(M, D)` in decimal digits.
fn float_type(name: &str, sizes: &[u64]) -> Result<Type> {
    let needs_double = matches!(sizes, [bits] if *bits > MAX_FLOAT_BITS);
    let mut scale = None;
    if sizes.len() == 2 {
        let (_, digits) = precision_and_scale(sizes, u8::MAX)?;
        scale = Some(digits);
    }
    Ok(Type::Float {
        single: name == "float" && !needs_double,
        scale,
    })
}

/// Checks and returns the M and D of `(M, D)`, either of which may be missing.
fn precision_and_scale(sizes: &[u64], max_precision: u8) -> Result<(u8, u8)> {
    let precision = match sizes.first() {
        None | Some(0) => DEFAULT_PRECISION,
        Some(&precision) => precision,
    };
    let scale = sizes.get(1).copied().unwrap_or(0);

    if precision > max_precision.into() {
        bail!(
            TooBigPrecision,
            "Too big precision {precision} specified. Maximum is {max_precision}."
        );
    }
    if scale > MAX_SCALE.into() {
        bail!(
            TooBigScale,
            "Too big scale {scale} specified. Maximum is {MAX_SCALE}."
        );
    }
    if scale > precision {
        bail!(
            ScaleAbovePrecision,
            "For float(M,D), double(M,D) or decimal(M,D), M must be >= D"
        );
    }
    Ok((precision as u8, scale as u8))
}

/// Reads the type in a CAST. Integers and strings have other names here than in a column's definition.
pub fn cast_target(parser: &mut Parser) -> Result<Type> {
    let integers = [("SIGNED", Type::BIGINT), ("UNSIGNED", Type::UNSIGNED)];
    if let Some(ty) = parser.eat_choice(&integers) {
        parser.eat_any(&["INTEGER", "INT"]);
        return Ok(ty);
    }
    if parser.eat_any(&["CHAR", "NCHAR", "CHARACTER"]).is_some() {
        return string_cast_target(parser, Collation::GeneralCi);
    }
    if parser.eat("BINARY") {
        return string_cast_target(parser, Collation::Binary);
    }

    // The other targets are written as a column's type is, but not every such type is one.
    match declared_type(parser, &mut Vec::new())?.ty {
        Type::Int { .. }
        | Type::Text(_)
        | Type::Enum(_)
        | Type::Set(_)
        | Type::Bit(_)
        | Type::Timestamp(_) => bail!(
            Syntax,
            "You have an error in your SQL syntax: CAST does not take that type; try SIGNED or CHAR"
        ),
        ty => Ok(ty),
    }
}

/// Reads what follows CHAR or BINARY in a CAST, given the collation that the word implies.
fn string_cast_target(parser: &mut Parser, mut collation: Collation) -> Result<Type> {
    // Only `BINARY(n)` has a fixed length.
    let length = parser.optional_length()?;
    let form = if collation == Collation::Binary && length.is_some() {
        TextForm::Fixed
    } else {
        TextForm::Varying
    };

    // An unknown character set or collation changes nothing.
    while parser
        .eat_any(&["CHARACTER SET", "CHARSET", "COLLATE"])
        .is_some()
    {
        if let Some(named) = Collation::nearest(&parser.word_or_literal()?) {
            collation = named;
        }
    }

    if let Some(length) = length
        && length > MAX_VARBINARY_LENGTH
    {
        bail!(ColumnTooLong, "Length {length} is too big for CAST");
    }
    Ok(Type::Text(TextType {
        collation,
        length: length.map_or(TextType::NO_LENGTH, |length| length as u32),
        form,
        origin: CollationOrigin::Column,
    }))
}
