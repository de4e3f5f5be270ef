//! When two strings are equal, and which comes first.

use std::cmp::Ordering;
use std::sync::LazyLock;

/// Ordered from loosest to strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Collation {
    /// `utf8mb4_general_ci`: ignores case, most accents and trailing spaces.
    GeneralCi,
    /// `utf8mb4_bin`: code points, ignoring trailing spaces.
    Bin,
    /// Bytes, not characters.
    Binary,
}

/// Each word of the file is a weight, followed by the non-ASCII characters that have it.
static WEIGHTS: LazyLock<foldhash::HashMap<char, char>> = LazyLock::new(|| {
    include_str!("general_ci.txt")
        .split_ascii_whitespace()
        .filter_map(|word| Some((word.chars().next()?, word)))
        .flat_map(|(weight, word)| word.chars().skip(1).map(move |c| (c, weight)))
        .collect()
});

impl Collation {
    pub fn name(self) -> &'static str {
        match self {
            Self::GeneralCi => "utf8mb4_general_ci",
            Self::Bin => "utf8mb4_bin",
            Self::Binary => "binary",
        }
    }

    pub fn charset(self) -> &'static str {
        if self == Self::Binary {
            "binary"
        } else {
            "utf8mb4"
        }
    }

    /// Whether text in this character set has the bytes that it has here.
    pub fn is_utf8(charset: &str) -> bool {
        ["utf8", "utf8mb3", "utf8mb4", "ascii", "binary"]
            .iter()
            .any(|own| own.eq_ignore_ascii_case(charset))
    }

    /// Our collation that is nearest to the collation, or the character set's, called `name`.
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

    /// The character that stands for all those equal to `c` under `utf8mb4_general_ci`.
    pub fn weight(c: char) -> char {
        match c {
            '\0'..='\x7F' => c.to_ascii_uppercase(),
            '\u{10000}'.. => char::REPLACEMENT_CHARACTER,
            _ => WEIGHTS.get(&c).copied().unwrap_or(c),
        }
    }

    /// Appends `text` with each character replaced by its weight, so that bytes can be matched.
    #[inline]
    pub fn fold(self, text: &[u8], out: &mut Vec<u8>) {
        if self != Self::GeneralCi {
            out.extend_from_slice(text);
        } else if text.is_ascii() {
            out.extend(text.iter().map(u8::to_ascii_uppercase));
        } else {
            for c in String::from_utf8_lossy(text).chars() {
                out.extend_from_slice(Self::weight(c).encode_utf8(&mut [0; 4]).as_bytes());
            }
        }
    }

    /// `text` without the trailing spaces that this collation ignores.
    #[inline]
    pub fn trim(self, mut text: &[u8]) -> &[u8] {
        while let (true, [rest @ .., b' ']) = (self != Self::Binary, text) {
            text = rest;
        }
        text
    }

    /// Appends bytes that are the same for two strings exactly when the strings are equal.
    #[inline]
    pub fn key(self, text: &[u8], out: &mut Vec<u8>) {
        self.fold(self.trim(text), out);
    }

    pub fn compare(self, left: &[u8], right: &[u8]) -> Ordering {
        if self == Self::Binary {
            return left.cmp(right);
        }
        let fold = self == Self::GeneralCi;
        for (&a, &b) in left.iter().zip(right) {
            if a == b {
                continue;
            } else if !fold {
                return a.cmp(&b);
            } else if !(a | b).is_ascii() {
                let (mut a, mut b) = (Vec::new(), Vec::new());
                self.fold(left, &mut a);
                self.fold(right, &mut b);
                return Self::Bin.compare(&a, &b);
            } else if !a.eq_ignore_ascii_case(&b) {
                return a.to_ascii_uppercase().cmp(&b.to_ascii_uppercase());
            }
        }
        // The shorter string counts as padded with spaces.
        let shared = left.len().min(right.len());
        let next = |text: &[u8]| {
            text[shared..]
                .iter()
                .copied()
                .find(|&c| c != b' ')
                .unwrap_or(b' ')
        };
        next(left).cmp(&next(right))
    }
}
