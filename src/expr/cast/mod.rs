//! Conversions between types. Each gives the nearest value that the target holds and reports the
//! first that it had to bend: a query carries on, and a write in strict mode fails.

mod to_number;
mod to_string;
mod to_temporal;

use crate::error::{Result, error};
use crate::types::{Encoding, Family, Type, Value, number, temporal};
use crate::vector::{Builder, Data, Vector};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CastMode {
    /// For an operator or a function. Lengths and precisions are not enforced.
    Implicit,
    /// `CAST(... AS ...)`.
    Explicit,
    /// Into a table's column.
    Store,
}

#[derive(Clone, Copy, Debug)]
pub struct Flaw {
    pub row: usize,
    pub kind: FlawKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlawKind {
    OutOfRange,
    Truncated,
    NotANumber,
    NotText,
    BadTemporal,
    TooLong,
    BadJson,
}

/// One conversion of one vector.
struct Conversion<'a> {
    source: &'a Vector,
    from: Type,
    to: Type,
    mode: CastMode,
    row: usize,
    flaw: Option<Flaw>,
}

impl Conversion<'_> {
    fn report(&mut self, kind: FlawKind) {
        self.flaw.get_or_insert(Flaw {
            row: self.row,
            kind,
        });
    }

    fn bytes(&self) -> &[u8] {
        self.source.bytes(self.row)
    }

    fn stored(&self) -> i64 {
        self.source.exact(self.row).as_i128() as i64
    }

    /// The text to read a number or a date from.
    fn unquoted(&self) -> &[u8] {
        match (self.from, self.bytes()) {
            (Type::Json, [b'"', inner @ .., b'"']) => inner,
            (_, text) => text,
        }
    }

    /// The usual cases of a load or a mixed comparison, with nothing to round or refuse.
    fn whole_vector(&self) -> Option<Vector> {
        let (source, to) = (self.source, self.to);
        let parsed = |parse: &dyn Fn(&[u8]) -> Option<i64>| -> Option<Vec<i64>> {
            (0..source.len())
                .map(|row| {
                    if source.is_null(row) {
                        Some(0)
                    } else {
                        parse(source.bytes(row))
                    }
                })
                .collect()
        };
        let scaled = |factor: i64| {
            source
                .i64s()?
                .iter()
                .map(|value| value.checked_mul(factor))
                .collect::<Option<Vec<_>>>()
        };
        let plain_text =
            matches!(self.from, Type::Text(_)) && self.from.as_number() == Type::DOUBLE;
        let values = match (self.from.encoding(), to.encoding()) {
            _ if matches!(to, Type::Year | Type::Bit(_)) => return None,
            (_, Encoding::Scaled(scale)) if plain_text => {
                parsed(&|text| number::parse_plain(text, scale))?
            }
            (_, Encoding::Days) if plain_text => parsed(&temporal::parse_plain_date)?,
            (Encoding::Scaled(from), Encoding::Scaled(to)) => {
                scaled(10_i64.checked_pow(to.checked_sub(from)?.into())?)?
            }
            (Encoding::Days, Encoding::Instant) => scaled(temporal::DAY)?,
            (Encoding::Instant, Encoding::Days) => source
                .i64s()?
                .iter()
                .map(|instant| instant.div_euclid(temporal::DAY))
                .collect(),
            (Encoding::Days, Encoding::Days) => return Some(source.clone()),
            (Encoding::Scaled(scale), Encoding::Float) if to == Type::DOUBLE => {
                let float = |&value: &i64| number::decimal_to_float(value.into(), scale);
                let values = source.i64s()?.iter().map(float).collect();
                return Some(Vector::new(Data::F64(values), source.nulls.clone()));
            }
            (Encoding::Collated(_), Encoding::Collated(_)) => {
                return self.text_fits().then(|| source.clone());
            }
            _ => return None,
        };
        let result = Vector::new(Data::I64(values.into()), source.nulls.clone());
        (self.mode == CastMode::Implicit
            || to.range().is_none_or(|range| result.lies_within(range)))
        .then_some(result)
    }
}

pub fn convert(
    source: &Vector,
    from: Type,
    to: Type,
    mode: CastMode,
) -> Result<(Vector, Option<Flaw>)> {
    if source.null_count() == source.len() {
        return Ok((
            Vector::constant(&Value::Null, to.family(), source.len()),
            None,
        ));
    }
    let mut conversion = Conversion {
        source,
        from,
        to,
        mode,
        row: 0,
        flaw: None,
    };
    if let Some(result) = conversion.whole_vector() {
        return Ok((result, None));
    }
    let (mut results, mut text) = (Builder::new(to.family(), source.len()), Vec::new());
    for row in 0..source.len() {
        conversion.row = row;
        match to.family() {
            _ if source.is_null(row) => results.push_null(),
            Family::Exact if to.is_temporal() => match conversion.temporal() {
                Some(value) => results.push_int(value),
                None => results.push_null(),
            },
            Family::Exact => results.push_exact(conversion.exact()),
            Family::Float => results.push_float(conversion.float()),
            Family::Bytes => {
                text.clear();
                conversion.string(&mut text);
                results.push_bytes(&text);
            }
        }
    }
    match conversion.flaw {
        Some(Flaw {
            kind: FlawKind::BadJson,
            ..
        }) if mode != CastMode::Store => {
            Err(error!(InvalidJsonArgument, "Invalid JSON text in argument"))
        }
        flaw => Ok((results.finish(), flaw)),
    }
}
