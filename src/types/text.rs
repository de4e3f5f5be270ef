//! The parameters of the string types: CHAR, VARCHAR, TEXT and their binary counterparts.

use std::fmt;

use super::Collation;

/// The most bytes in a string that an expression may produce.
pub const MAX_VALUE_BYTES: usize = 64 << 20;

/// A string type. It is BINARY, VARBINARY or a BLOB if its collation is [`Collation::Binary`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TextType {
    pub collation: Collation,
    /// The greatest length. It counts bytes for binary strings and LOBs, and otherwise characters.
    pub length: u32,
    pub form: TextForm,
    pub origin: CollationOrigin,
}

impl TextType {
    /// The `length` of a string type that was not declared with one.
    pub const NO_LENGTH: u32 = u32::MAX;
}

/// How a string type was declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TextForm {
    /// CHAR or BINARY.
    Fixed,
    /// VARCHAR or VARBINARY.
    Varying,
    /// A large object: TEXT or BLOB, of any size.
    Lob,
}

/// Where a string's collation came from, which MySQL calls its coercibility.
///
/// The variants are in order from weakest to strongest. When two strings meet, the collation with
/// the stronger origin applies, so `name = 'x'` compares by the collation of the column `name`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum CollationOrigin {
    /// A literal such as `x'41'`, which reads as a number where a number is wanted.
    HexLiteral,
    Literal,
    Column,
    /// An explicit COLLATE clause.
    Collate,
}

/// A string type displays as it is written in a column definition, without its collation.
impl fmt::Display for TextType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_binary = self.collation == Collation::Binary;
        let sized_name = if is_binary { "binary" } else { "char" };
        let lob_name = if is_binary { "blob" } else { "text" };
        match (self.form, self.length) {
            (TextForm::Lob, ..=0xFF) => write!(f, "tiny{lob_name}"),
            (TextForm::Lob, ..=0xFFFF) => f.write_str(lob_name),
            (TextForm::Lob, ..=0xFF_FFFF) => write!(f, "medium{lob_name}"),
            (TextForm::Lob, _) | (_, Self::NO_LENGTH) => write!(f, "long{lob_name}"),
            (TextForm::Fixed, length) => write!(f, "{sized_name}({length})"),
            (TextForm::Varying, length) => write!(f, "var{sized_name}({length})"),
        }
    }
}
