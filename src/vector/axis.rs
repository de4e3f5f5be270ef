//! Mapping a column's integer keys to positions in an array.
//!
//! The key table's direct-address array and the key filter's bitmap both have a place for every
//! possible key. An [`Axis`] says which keys are possible, and where each one's place is:
//!
//! ```text
//! keys     13       21   25            least = 13, shift = 2, steps = 4
//! axis     13   17   21   25
//! step      0    1    2    3           14, 9 and 29 are off the axis
//! ```

use super::ABSENT;
use super::integers::min_max;

/// The 64-bit word that stands for NULL in a key. It is never one of an axis's steps.
pub(super) const NULL_WORD: i64 = i64::MIN;

/// The evenly spaced words `least + (step << shift)`, for each `step` below `steps`.
///
/// The shift matters because the keys in one hash partition share their low bits. Without it, one of
/// eight partitions would leave seven of every eight places empty.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    least: i64,
    shift: u32,
    pub steps: u64,
}

impl Axis {
    const EMPTY: Self = Self {
        least: 0,
        shift: 0,
        steps: 0,
    };

    /// Returns the axis with the fewest steps that holds all of `words`, other than NULLs.
    pub fn covering(words: &[i64]) -> Self {
        let non_null = || words.iter().copied().filter(|&word| word != NULL_WORD);
        let (mut least, greatest) = min_max(words);
        if least == NULL_WORD {
            least = non_null().min().unwrap_or(i64::MAX);
        }
        if least > greatest {
            return Self::EMPTY;
        }

        // The shift is the number of low bits that all the words share. If the words are all equal,
        // they share 64, and the shift is 0.
        let differing_bits = non_null().fold(0, |bits, word| bits | word.wrapping_sub(least));
        let shift = differing_bits.trailing_zeros() % i64::BITS;
        let steps = (greatest.abs_diff(least) >> shift).saturating_add(1);
        Self {
            least,
            shift,
            steps,
        }
    }

    /// Returns the step of a word that is on the axis, and at least `steps` for any other.
    ///
    /// It needs no branch. A word below `least` wraps around to a large number, and the rotation
    /// moves the stray low bits of a word that is between two steps to the top.
    #[inline(always)]
    pub fn step(self, word: i64) -> u64 {
        (word.wrapping_sub(self.least) as u64).rotate_right(self.shift)
    }

    /// Returns a word's position in an array that also has a place for NULL. That is 0 for NULL,
    /// the step plus one for a word on the axis, and [`ABSENT`] for any other.
    #[inline(always)]
    pub fn position(self, word: i64) -> u32 {
        let step = self.step(word);
        let position = if step < self.steps {
            (step as u32).wrapping_add(1)
        } else {
            ABSENT
        };
        if word == NULL_WORD { 0 } else { position }
    }

    /// Extends the axis by a quarter at each end, so that an array for a growing range of keys is
    /// rebuilt only a few times. The axis is unchanged if an end would leave 64 bits or reach NULL.
    pub fn padded(self) -> Self {
        let extra_steps = self.steps / 4;
        let margin = i128::from(extra_steps) << self.shift;
        let end = i128::from(self.least) + (i128::from(self.steps) << self.shift);

        let Ok(least) = i64::try_from(i128::from(self.least) - margin) else {
            return self;
        };
        if least == NULL_WORD || i64::try_from(end + margin).is_err() {
            return self;
        }
        Self {
            least,
            shift: self.shift,
            steps: self.steps.saturating_add(2 * extra_steps),
        }
    }
}
