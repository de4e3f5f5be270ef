//! What a SQL type needs in order to hold some values of a text file's column.

/// An odd constant that mixes the bits of the digest, so that it depends on the values' order.
const DIGEST_MULTIPLIER: i64 = 0x2545_F491_4F6C_DD1D;

/// Describes one value, or several once they are merged, as one format reads them.
#[derive(Clone, Copy, Debug, Default)]
pub struct ValueSummary {
    /// The most digits before the decimal mark.
    pub whole_digits: usize,
    /// The most digits after the decimal mark, or in a fraction of a second.
    pub scale: usize,
    /// Whether some number is outside the range of BIGINT.
    pub exceeds_signed: bool,
    /// Whether some number is outside the range of BIGINT UNSIGNED.
    pub exceeds_unsigned: bool,
    pub has_exponent: bool,
    /// Whether some number separates its thousands with a comma or a point, as in `1,234.5`.
    pub has_thousands_marks: bool,
    /// Whether some number separates its thousands with a space or an apostrophe, as in `1 234,5`.
    pub has_thousands_gaps: bool,
    /// Whether some value has a time of day.
    pub has_time: bool,
    /// A polynomial hash that differs between two formats that read the same text as different
    /// values. A date contributes its instant. A number contributes its scale, since its digits are
    /// the same in any format.
    pub digest: i64,
}

impl ValueSummary {
    #[inline]
    pub fn merge(&mut self, other: &Self) {
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.scale = self.scale.max(other.scale);
        self.exceeds_signed |= other.exceeds_signed;
        self.exceeds_unsigned |= other.exceeds_unsigned;
        self.has_exponent |= other.has_exponent;
        self.has_thousands_marks |= other.has_thousands_marks;
        self.has_thousands_gaps |= other.has_thousands_gaps;
        self.has_time |= other.has_time;
        self.digest = self
            .digest
            .wrapping_mul(DIGEST_MULTIPLIER)
            .wrapping_add(other.digest);
    }
}
