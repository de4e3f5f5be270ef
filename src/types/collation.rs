//! Collations, which decide when two strings are equal and which of them comes first.
//!
//! A collation gives each character a *weight*, and compares strings by their weights. Those that
//! follow the Unicode Collation Algorithm leave the work to `uca`. The name of a collation that
//! shoal lacks is mapped to the nearest that it has.

use std::cmp::Ordering;
use std::sync::LazyLock;

use itertools::Itertools;

use super::Charset;
use super::plain_text::{self, is_plain};
use super::uca::{self, Strength};

/// A rule for comparing strings. When two of equal standing meet, the later variant applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Collation {
    /// `utf8mb4_general_ci` ignores case, most accents and trailing spaces: `'é ' = 'E'`.
    GeneralCi,
    /// `utf8mb4_unicode_520_ci` is served by the rules of [`Self::Uca1400AiCi`].
    Unicode520Ci,
    /// MariaDB's `utf8mb4_uca1400_ai_ci` is like [`Self::Uca0900AiCi`], but ignores trailing spaces.
    Uca1400AiCi,
    /// MySQL's `utf8mb4_0900_ai_ci` ignores case and accents, and knows that `'ß' = 'ss'`. As in all
    /// the `0900` collations, trailing spaces count.
    Uca0900AiCi,
    /// `utf8mb4_0900_as_ci` ignores case, and not accents.
    Uca0900AsCi,
    /// `utf8mb4_0900_as_cs` ignores neither, but still sorts as a dictionary does.
    Uca0900AsCs,
    /// `utf8mb4_bin` compares code points, and ignores trailing spaces.
    Bin,
    /// `utf8mb4_0900_bin` compares code points, and ignores nothing.
    Bin0900,
    /// `binary` compares bytes, and ignores nothing. Its strings are bytes, not characters.
    Binary,
}

/// The `utf8mb4_general_ci` weight of each non-ASCII character that is not its own weight.
static WEIGHTS: LazyLock<foldhash::HashMap<char, char>> = LazyLock::new(load_weights);

/// Reads `general_ci.txt`, in which each word is a weight followed by the characters that have it.
fn load_weights() -> foldhash::HashMap<char, char> {
    let mut weights = foldhash::HashMap::default();
    for word in include_str!("general_ci.txt").split_ascii_whitespace() {
        let mut characters = word.chars();
        let weight = characters.next().expect("a word is never empty");
        weights.extend(characters.map(|character| (character, weight)));
    }
    weights
}

impl Collation {
    pub const ALL: [Self; 9] = [
        Self::GeneralCi,
        Self::Unicode520Ci,
        Self::Uca1400AiCi,
        Self::Uca0900AiCi,
        Self::Uca0900AsCi,
        Self::Uca0900AsCs,
        Self::Bin,
        Self::Bin0900,
        Self::Binary,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::GeneralCi => "utf8mb4_general_ci",
            Self::Unicode520Ci => "utf8mb4_unicode_520_ci",
            Self::Uca1400AiCi => "utf8mb4_uca1400_ai_ci",
            Self::Uca0900AiCi => "utf8mb4_0900_ai_ci",
            Self::Uca0900AsCi => "utf8mb4_0900_as_ci",
            Self::Uca0900AsCs => "utf8mb4_0900_as_cs",
            Self::Bin => "utf8mb4_bin",
            Self::Bin0900 => "utf8mb4_0900_bin",
            Self::Binary => "binary",
        }
    }

    /// Returns the number by which MySQL, or else MariaDB, knows the collation.
    pub fn id(self) -> u16 {
        match self {
            Self::GeneralCi => 45,
            Self::Unicode520Ci => 246,
            Self::Uca1400AiCi => 2304,
            Self::Uca0900AiCi => 255,
            Self::Uca0900AsCi => 305,
            Self::Uca0900AsCs => 278,
            Self::Bin => 46,
            Self::Bin0900 => 309,
            Self::Binary => 63,
        }
    }

    /// Returns the name of the collation's character set.
    pub fn charset(self) -> &'static str {
        match self {
            Self::Binary => "binary",
            _ => "utf8mb4",
        }
    }

    /// Whether this is the collation that its character set has when none is named.
    pub fn is_default(self) -> bool {
        matches!(self, Self::GeneralCi | Self::Binary)
    }

    pub fn ignores_case(self) -> bool {
        self.name().ends_with("_ci")
    }

    /// Whether a string compares as if spaces followed it, which SQL calls PAD SPACE.
    #[inline]
    pub fn pads(self) -> bool {
        matches!(
            self,
            Self::GeneralCi | Self::Unicode520Ci | Self::Uca1400AiCi | Self::Bin
        )
    }

    /// Returns the strength of a collation that follows the Unicode Collation Algorithm.
    #[inline]
    pub fn strength(self) -> Option<Strength> {
        match self {
            Self::Unicode520Ci | Self::Uca1400AiCi | Self::Uca0900AiCi => Some(Strength::Primary),
            Self::Uca0900AsCi => Some(Strength::Secondary),
            Self::Uca0900AsCs => Some(Strength::Tertiary),
            Self::GeneralCi | Self::Bin | Self::Bin0900 | Self::Binary => None,
        }
    }

    /// Returns the collation called `name`, or the default one of the character set called `name`,
    /// if shoal has it. The three-byte character set `utf8` counts as `utf8mb4`.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let rules = match name.split_once('_').unwrap_or((&name, "general_ci")) {
            ("utf8" | "utf8mb3" | "utf8mb4", rules) => rules,
            // MariaDB lets the character set be left out of these names.
            ("uca1400", _) => &name,
            _ => return (name == "binary").then_some(Self::Binary),
        };
        let has_rules = |collation: &Self| collation.name().strip_prefix("utf8mb4_") == Some(rules);
        Self::ALL.into_iter().find(has_rules)
    }

    /// Returns the collation that is nearest to the one called `name`, or to the default collation
    /// of the character set called `name`.
    pub fn nearest(name: &str) -> Option<Self> {
        if let Some(collation) = Self::named(name) {
            return Some(collation);
        }

        // A collation for one language, such as `utf8mb4_sv_0900_ai_ci`, loses that language's rules.
        let name = name.to_ascii_lowercase();
        let is_like_0900 = name.contains("_0900_") || name.contains("uca1400_");
        let pads = !name.contains("_0900_") && !name.contains("_nopad_");
        if is_like_0900 && name.ends_with("_ai_ci") {
            Some(if pads {
                Self::Uca1400AiCi
            } else {
                Self::Uca0900AiCi
            })
        } else if is_like_0900 && name.ends_with("_as_ci") {
            Some(Self::Uca0900AsCi)
        } else if is_like_0900 && name.contains("_as_cs") {
            Some(Self::Uca0900AsCs)
        } else if name.ends_with("_nopad_bin") {
            Some(Self::Bin0900)
        } else {
            Self::by_ending(&name)
        }
    }

    /// Chooses among `utf8mb4_general_ci`, `utf8mb4_bin` and `binary` by the part of `name` after
    /// its last underscore.
    pub fn by_ending(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().rsplit('_').next()? {
            "binary" => Some(Self::Binary),
            "bin" | "cs" | "ks" => Some(Self::Bin),
            "ci" => Some(Self::GeneralCi),
            charset => Charset::named(charset).map(|_| Self::GeneralCi),
        }
    }

    /// Returns the weight of a character under `utf8mb4_general_ci`: the character that stands for
    /// all those equal to it. All characters above U+FFFF, such as emoji, are equal.
    pub fn weight(character: char) -> char {
        match character {
            '\0'..='\x7F' => character.to_ascii_uppercase(),
            '\u{10000}'.. => char::REPLACEMENT_CHARACTER,
            _ => WEIGHTS.get(&character).copied().unwrap_or(character),
        }
    }

    /// Appends `text` with each character replaced by its weight, so that the result can be matched
    /// byte by byte. Trailing spaces are kept.
    #[inline]
    pub fn fold(self, text: &[u8], out: &mut Vec<u8>) {
        if let Some(strength) = self.strength() {
            strength.fold(text, out);
        } else if self != Self::GeneralCi {
            out.extend_from_slice(text);
        } else if text.is_ascii() || is_plain(text) {
            out.extend(text.iter().map(u8::to_ascii_uppercase));
        } else {
            for character in plain_text::characters(text) {
                let weight = Self::weight(character);
                out.extend_from_slice(weight.encode_utf8(&mut [0; 4]).as_bytes());
            }
        }
    }

    /// Whether [`Self::fold`] changes nothing in plain text but the case of its letters.
    pub fn folds_plain_text_by_case(self) -> bool {
        matches!(self.strength(), None | Some(Strength::Primary))
    }

    /// Whether no other character is equal to this one, so that a search can look for its bytes.
    /// The answer may be false where that is not known.
    pub fn has_one_spelling(self, character: char) -> bool {
        match self {
            Self::Bin | Self::Bin0900 | Self::Binary => true,
            Self::GeneralCi => plain_text::HAN.contains(&character),
            _ => uca::has_one_spelling(character),
        }
    }

    /// Whether strings are equal only if their bytes are, but for any padding.
    #[inline]
    pub fn is_bytewise(self) -> bool {
        matches!(self, Self::Bin | Self::Bin0900 | Self::Binary)
    }

    /// Appends bytes that are the same just for equal strings. If [`Self::folds_plain_text_by_case`], those
    /// of plain text are the text in upper case without padding, so a hash need not call this for it.
    pub fn write_plain_form(self, text: &[u8], out: &mut Vec<u8>) {
        if self.strength() != Some(Strength::Primary) {
            self.write_key(text, out);
        } else if self.pads() {
            uca::write_plain_form(uca::without_padding(text), out);
        } else {
            uca::write_plain_form(text, out);
        }
    }

    /// Returns the collation under which the keys of [`Self::write_key`] sort as their strings do.
    /// There is none for a Unicode collation that pads.
    pub fn order_of_keys(self) -> Option<Self> {
        match (self.strength(), self.pads()) {
            (_, false) => Some(Self::Binary),
            (None, true) => Some(Self::Bin),
            (Some(_), true) => None,
        }
    }

    /// Returns `text` without its trailing spaces, unless it is a binary string. A CHAR value is
    /// held so, whether or not its collation pads.
    #[inline]
    pub fn trim(self, mut text: &[u8]) -> &[u8] {
        if self == Self::Binary {
            return text;
        }
        while let [rest @ .., b' '] = text {
            text = rest;
        }
        text
    }

    /// Appends the collation key of `text`. Two strings are equal exactly when their keys have the
    /// same bytes. KEY partitioning hashes it, and a sort compares it.
    #[inline]
    pub fn write_key(self, text: &[u8], out: &mut Vec<u8>) {
        match (self.strength(), self.pads()) {
            (None, true) => self.fold(self.trim(text), out),
            (None, false) => out.extend_from_slice(text),
            (Some(strength), true) => strength.write_key(uca::without_padding(text), out),
            (Some(strength), false) => strength.write_key(text, out),
        }
    }

    /// Orders two strings.
    #[inline]
    pub fn compare(self, left: &[u8], right: &[u8]) -> Ordering {
        if matches!(self, Self::Bin0900 | Self::Binary) {
            return left.cmp(right);
        }

        // Each character is weighed alone, so those that both strings start with cannot matter.
        let (left, right) = plain_text::without_common_prefix(left, right);
        if let Some(order) = plain_text::compare_leading_han(left, right) {
            return order;
        }
        match (self.strength(), self.pads()) {
            (None, _) => self.compare_padded(left, right),
            (Some(_), true) => uca::compare_padded(left, right),
            (Some(strength), false) => strength.compare(left, right),
        }
    }

    /// Orders two strings under `utf8mb4_general_ci` or `utf8mb4_bin`.
    fn compare_padded(self, left: &[u8], right: &[u8]) -> Ordering {
        // Look for a difference in the bytes that both strings have.
        let ignores_case = self == Self::GeneralCi;
        for (&a, &b) in left.iter().zip(right) {
            if a == b {
                continue;
            }
            if !ignores_case {
                return a.cmp(&b);
            }
            if !(a | b).is_ascii() {
                return compare_weights(left, right);
            }
            if !a.eq_ignore_ascii_case(&b) {
                return a.to_ascii_uppercase().cmp(&b.to_ascii_uppercase());
            }
        }

        // The shorter string counts as padded with spaces.
        let shared = left.len().min(right.len());
        first_non_space(&left[shared..]).cmp(&first_non_space(&right[shared..]))
    }
}

/// Orders two strings by the `utf8mb4_general_ci` weights of all their characters.
fn compare_weights(left: &[u8], right: &[u8]) -> Ordering {
    let weights = |text| plain_text::characters(text).map(Collation::weight);
    let padded = weights(left)
        .zip_longest(weights(right))
        .map(|pair| pair.or(' ', ' '));
    let mut orders = padded.map(|(a, b)| a.cmp(&b));
    orders
        .find(|order| order.is_ne())
        .unwrap_or(Ordering::Equal)
}

/// Returns the first byte that is not a space, or a space if there is none.
#[inline]
fn first_non_space(text: &[u8]) -> u8 {
    let found = text.iter().copied().find(|&byte| byte != b' ');
    found.unwrap_or(b' ')
}
