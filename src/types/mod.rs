//! SQL types, single values, and MySQL's rules for text, numbers and dates.
//!
//! Every [`Type`] is stored in one of three [`Family`]s: exact, floating-point or bytes. Integers,
//! decimals, dates and times are all *exact*. Each is stored as an integer whose meaning the type
//! gives, so one set of kernels serves them all.
//!
//! | Module | Job |
//! |---|---|
//! | `sql_type` | [`Type`], its properties, and how its values are stored |
//! | `text` | the parameters of CHAR, VARCHAR, TEXT and their binary counterparts |
//! | `spatial` | the types of spatial columns, and the check of their values |
//! | `members` | the member list of an ENUM or a SET |
//! | `coercion` | the type that results when values of different types meet |
//! | `value` | [`Value`], a single value of any type |
//! | `quoting` | string literals and identifiers in SQL text |
//! | `collation` | the equality and order of strings |
//! | `plain_text` | ASCII and Chinese text, on which collations take shortcuts |
//! | `uca` | the Unicode Collation Algorithm, for the collations that follow it |
//! | `charset` | the character sets that scripts and files may be in |
//! | `number` | rounding, parsing and printing numbers |
//! | `temporal` | the calendar, and parsing and printing dates and times |
//! | `json` | parsing, printing and ordering JSON documents |

mod charset;
mod coercion;
mod collation;
pub mod json;
mod members;
pub mod number;
pub mod plain_text;
mod quoting;
mod spatial;
mod sql_type;
pub mod temporal;
mod text;
mod uca;
mod value;

pub use charset::Charset;
pub use collation::Collation;
pub use members::Members;
pub use quoting::{quote, quote_name, same_name};
pub use spatial::{Shape, SpatialType};
pub use sql_type::{Encoding, Family, MAX_PRECISION, MAX_SCALE, Type};
pub use text::{CollationOrigin, MAX_VALUE_BYTES, TextForm, TextType};
pub use uca::make_short_keys;
pub use value::{Value, write_exact};
