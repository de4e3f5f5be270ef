//! Collations, which decide when two strings are equal and which of them comes first.
//!
//! Shoal has three, and maps the names of other collations to the nearest of them. A collation
//! gives each character a *weight*, and compares strings by their weights. Only
//! `utf8mb4_general_ci` gives different characters the same weight.

use std::cmp::Ordering;
use std::sync::LazyLock;

/// A rule for comparing strings. The variants are in order from loosest to strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Collation {
    /// `utf8mb4_general_ci` ignores case, most accents and trailing spaces: `'é ' = 'E'`.
    GeneralCi,
    /// `utf8mb4_bin` compares code points, and ignores trailing spaces.
    Bin,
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
    pub fn name(self) -> &'static str {
        match self {
            Self::GeneralCi => "utf8mb4_general_ci",
            Self::Bin => "utf8mb4_bin",
            Self::Binary => "binary",
        }
    }

    /// Returns the name of the collation's character set.
    pub fn charset(self) -> &'static str {
        match self {
            Self::GeneralCi | Self::Bin => "utf8mb4",
            Self::Binary => "binary",
        }
    }

    /// Returns whether text in the character set `charset` can be used without transcoding. Shoal
    /// holds all text as UTF-8.
    pub fn is_utf8(charset: &str) -> bool {
        ["utf8", "utf8mb3", "utf8mb4", "ascii", "binary"]
            .iter()
            .any(|name| name.eq_ignore_ascii_case(charset))
    }

    /// Returns the collation that is nearest to the one called `name`, or to the default collation
    /// of the character set called `name`. Only the part after the last underscore decides.
    pub fn nearest(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().rsplit('_').next()? {
            "binary" => Some(Self::Binary),
            "bin" | "cs" | "ks" => Some(Self::Bin),
            "ci" | "utf8" | "utf8mb3" | "utf8mb4" | "latin1" | "ascii" | "gbk" | "gb18030" => {
                Some(Self::GeneralCi)
            }
            _ => None,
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
        if self != Self::GeneralCi {
            out.extend_from_slice(text);
        } else if text.is_ascii() {
            out.extend(text.iter().map(u8::to_ascii_uppercase));
        } else {
            for character in String::from_utf8_lossy(text).chars() {
                let weight = Self::weight(character);
                out.extend_from_slice(weight.encode_utf8(&mut [0; 4]).as_bytes());
            }
        }
    }

    /// Returns `text` without the trailing spaces that this collation ignores.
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
    /// same bytes, so a key is what gets hashed.
    #[inline]
    pub fn write_key(self, text: &[u8], out: &mut Vec<u8>) {
        self.fold(self.trim(text), out);
    }

    /// Orders two strings. It allocates only when `utf8mb4_general_ci` meets a difference that
    /// involves a non-ASCII character.
    pub fn compare(self, left: &[u8], right: &[u8]) -> Ordering {
        if self == Self::Binary {
            return left.cmp(right);
        }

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
                return self.compare_folded(left, right);
            }
            if !a.eq_ignore_ascii_case(&b) {
                return a.to_ascii_uppercase().cmp(&b.to_ascii_uppercase());
            }
        }

        // The shorter string counts as padded with spaces, which SQL calls PAD SPACE.
        let shared = left.len().min(right.len());
        first_non_space(&left[shared..]).cmp(&first_non_space(&right[shared..]))
    }

    /// Orders two strings by the weights of all their characters.
    fn compare_folded(self, left: &[u8], right: &[u8]) -> Ordering {
        let mut left_weights = Vec::new();
        let mut right_weights = Vec::new();
        self.fold(left, &mut left_weights);
        self.fold(right, &mut right_weights);
        Self::Bin.compare(&left_weights, &right_weights)
    }
}

/// Returns the first byte that is not a space, or a space if there is none.
#[inline]
fn first_non_space(text: &[u8]) -> u8 {
    let found = text.iter().copied().find(|&byte| byte != b' ');
    found.unwrap_or(b' ')
}
