//! The character sets that a script or a file may be in. Shoal itself holds all text as UTF-8.

use encoding_rs::{Encoding, UTF_8};

/// What it takes to read the text of a character set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Charset {
    /// The bytes need no conversion.
    #[default]
    Utf8,
    Encoded(&'static Encoding),
    /// MySQL has the character set, and encoding_rs does not.
    Unreadable,
}

impl Charset {
    /// Finds a character set by MySQL's name for it, or by a label of the WHATWG Encoding Standard.
    pub fn named(name: &str) -> Option<Self> {
        // encoding_rs knows the labels. These are the MySQL names that are not among them, or that
        // mean something else there.
        let name = name.to_ascii_lowercase();
        let label = match name.as_str() {
            "utf8mb3" | "utf8mb4" | "ascii" | "binary" => "utf-8",
            "utf16" | "ucs2" => "utf-16be",
            "utf16le" => "utf-16le",
            "gb18030_2022" => "gb18030",
            "cp932" => "sjis",
            "ujis" | "eucjpms" => "euc-jp",
            "euckr" => "euc-kr",
            "koi8r" => "koi8-r",
            "koi8u" => "koi8-u",
            "latin7" => "iso-8859-13",
            "macroman" => "macintosh",
            "tis620" => "tis-620",
            "armscii8" | "cp850" | "cp852" | "dec8" | "geostd8" | "hp8" | "keybcs2" | "macce" => {
                return Some(Self::Unreadable);
            }
            label => label,
        };
        let encoding = Encoding::for_label_no_replacement(label.as_bytes())?;
        if encoding == UTF_8 {
            return Some(Self::Utf8);
        }
        Some(Self::Encoded(encoding))
    }
}
