//! Runs LIKE on vectors.
//!
//! The text and the pattern are first *folded* by their collation, which gives equal characters the
//! same bytes, and then only bytes are compared. A constant pattern is compiled once for a batch,
//! and two cheap tests rule out most rows before the full match: one on the pattern's prefix, and
//! one on its longest literal.
//!
//! Folding text beyond ASCII is dear. But most Chinese characters have only one spelling, so a run of
//! them in the pattern is an *anchor*: its very bytes must be in any text that matches.

use arrow::array::{Array, BooleanBufferBuilder};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use itertools::Itertools;
use memchr::memmem;

use crate::types::Collation;
use crate::types::plain_text::Block;
use crate::vector::{Data, Vector, mask_of, rows_in_mask};

/// Arrow's 128-bit view of a string holds its length in 32 bits, and then this many of its bytes.
const VIEW_PREFIX_BYTES: usize = 4;

/// A mask over the sixteen bytes of a view, with a bit set for each byte of that prefix.
const VIEW_PREFIX_LANES: u16 = 0xF0;

/// The one bit in which the two cases of an ASCII letter differ.
const ASCII_CASE_BIT: u8 = 0x20;

/// The bits of a four-byte word that are set only in bytes beyond ASCII.
const NON_ASCII_BITS: u32 = 0x8080_8080;

/// Computes `text LIKE pattern ESCAPE escape` for each row.
pub(super) fn like(
    texts: &Vector,
    patterns: &Vector,
    escape: char,
    collation: Collation,
) -> Vector {
    let matched = match &patterns.data {
        // A constant string is a dictionary of one entry.
        Data::Dict(_, entries) if entries.len() == 1 => {
            LikePattern::new(entries.value(0), escape, collation).match_vector(texts)
        }
        _ => match_row_by_row(texts, patterns, escape, collation),
    };
    let nulls = NullBuffer::union(texts.nulls.as_ref(), patterns.nulls.as_ref());
    Vector::new(Data::Bool(matched), nulls)
}

/// Matches each row against its own pattern. A pattern is compiled once for a run of rows that
/// repeat it, as the rows of a join do.
fn match_row_by_row(
    texts: &Vector,
    patterns: &Vector,
    escape: char,
    collation: Collation,
) -> BooleanBuffer {
    let mut source: &[u8] = b"";
    let mut pattern = LikePattern::new(source, escape, collation);
    let mut folded = Vec::new();
    BooleanBuffer::collect_bool(texts.len(), |row| {
        if patterns.bytes(row) != source {
            source = patterns.bytes(row);
            pattern = LikePattern::new(source, escape, collation);
        }
        folded.clear();
        collation.fold(texts.bytes(row), &mut folded);
        pattern.matches(&folded)
    })
}

/// One element of a pattern.
enum Token {
    /// A run of ordinary characters, folded.
    Literal(Vec<u8>),
    /// `_`, which matches one character.
    AnyCharacter,
    /// `%`, which matches any number of characters.
    AnySequence,
}

impl Token {
    /// Returns the bytes that the token demands. A wildcard demands none.
    fn literal(&self) -> &[u8] {
        match self {
            Self::Literal(literal) => literal,
            Self::AnyCharacter | Self::AnySequence => &[],
        }
    }
}

/// Where matching resumes after a mismatch.
#[derive(Clone, Copy)]
struct Backtrack {
    /// The position of the latest `%` among the tokens.
    token: usize,
    /// The offset in the text up to which that `%` has matched.
    offset: usize,
}

/// A compiled LIKE pattern.
pub struct LikePattern {
    /// No two literals are adjacent, and no two `%`.
    tokens: Vec<Token>,
    /// A substring searcher for each token. Only those of literals are used.
    finders: Vec<memmem::Finder<'static>>,
    /// The characters before the first wildcard, not folded.
    prefix: Vec<u8>,
    anchors: Option<Anchors>,
    collation: Collation,
}

/// The runs of a pattern's characters that each have one spelling.
struct Anchors {
    /// A searcher for each of the longest few, longest first.
    finders: Vec<memmem::Finder<'static>>,
    /// All of the pattern's characters have one spelling, so a text can be matched as it is.
    spares_folding: bool,
}

impl Anchors {
    const MAX_SOUGHT: usize = 3;

    /// Finds the anchors among `literals`, which are the runs of ordinary characters, not folded.
    fn among(literals: &[Vec<u8>], collation: Collation) -> Option<Self> {
        if collation.is_bytewise() {
            return None;
        }
        let has_other_spellings = |character: char| !collation.has_one_spelling(character);
        let texts: Vec<_> = literals
            .iter()
            .map(|bytes| String::from_utf8_lossy(bytes))
            .collect();
        let runs = texts
            .iter()
            .flat_map(|text| text.split(has_other_spellings));
        let finders: Vec<_> = runs
            .filter(|run| !run.is_empty())
            .k_largest_by_key(Self::MAX_SOUGHT, |run| run.len())
            .map(|run| memmem::Finder::new(run).into_owned())
            .collect();
        if finders.is_empty() {
            return None;
        }
        Some(Self {
            finders,
            spares_folding: collation.folds_plain_text_by_case()
                && !texts.iter().any(|text| text.contains(has_other_spellings)),
        })
    }
}

impl LikePattern {
    pub fn new(pattern: &[u8], escape: char, collation: Collation) -> Self {
        let Tokenized {
            tokens,
            mut literals,
        } = tokenize(pattern, escape, collation);
        let anchors = Anchors::among(&literals, collation);
        let prefix = match tokens.first() {
            Some(Token::Literal(_)) => literals.swap_remove(0),
            _ => Vec::new(),
        };
        let finders = tokens
            .iter()
            .map(|token| memmem::Finder::new(token.literal()).into_owned())
            .collect();
        Self {
            tokens,
            finders,
            prefix,
            anchors,
            collation,
        }
    }

    /// Returns the characters that every matching text starts with, or with their equals. There may
    /// be none.
    pub fn prefix(&self) -> &[u8] {
        &self.prefix
    }

    /// Whether one folded text matches.
    ///
    /// This is greedy wildcard matching with a single backtrack point. After a mismatch only the
    /// latest `%` needs to take more, so the time is at worst the product of the two lengths.
    fn matches(&self, folded: &[u8]) -> bool {
        let mut token = 0;
        let mut offset = 0;
        let mut backtrack: Option<Backtrack> = None;
        loop {
            // Find how many bytes the next token matches, if it matches at all.
            let rest = &folded[offset..];
            let matched_bytes = match self.tokens.get(token) {
                None if rest.is_empty() => return true,
                Some(Token::AnySequence) => {
                    // A `%` before a literal can skip straight to where that literal next occurs.
                    let skipped = match &self.tokens[token + 1..] {
                        [] => return true,
                        [Token::Literal(last)] => return rest.ends_with(last),
                        [Token::Literal(_), ..] => self.finders[token + 1].find(rest),
                        _ => Some(0),
                    };
                    let Some(skipped) = skipped else {
                        return false;
                    };
                    backtrack = Some(Backtrack {
                        token,
                        offset: offset + skipped,
                    });
                    Some(skipped)
                }
                Some(Token::Literal(literal)) => rest.starts_with(literal).then_some(literal.len()),
                Some(Token::AnyCharacter) if !rest.is_empty() => {
                    Some(character_length(rest, self.collation))
                }
                Some(Token::AnyCharacter) | None => None,
            };

            // Go on to the next token, or else let the latest `%` take one more character.
            if let Some(length) = matched_bytes {
                token += 1;
                offset += length;
            } else if let Some(resume) = backtrack
                && resume.offset < folded.len()
            {
                token = resume.token;
                offset = resume.offset + character_length(&folded[resume.offset..], self.collation);
            } else {
                return false;
            }
        }
    }

    /// Marks the rows of `texts` that match.
    fn match_vector(&self, texts: &Vector) -> BooleanBuffer {
        let Some(candidates) = self.prefix_candidates(texts) else {
            return self.search(texts);
        };
        let mut matched = BooleanBufferBuilder::new(texts.len());
        matched.append_n(texts.len(), false);
        for position in self.search(&texts.take(&candidates)).set_indices() {
            matched.set_bit(candidates[position] as usize, true);
        }
        matched.finish()
    }

    /// Returns the rows that may start with the pattern's prefix, judged only by the first bytes
    /// that each string's view holds. Returns `None` if there is no prefix, or for a dictionary.
    fn prefix_candidates(&self, texts: &Vector) -> Option<Vec<u32>> {
        let Data::Bytes(values) = &texts.data else {
            return None;
        };
        let prefix = self.tokens.first()?.literal();
        if prefix.is_empty() {
            return None;
        }

        // Make a word of the prefix's first bytes, and a mask of the bits that must agree with it.
        // A zero ends the word, because all the control characters that have no weight fold to it.
        let known = prefix.iter().take_while(|&&byte| byte != 0);
        let mut wanted = [0; VIEW_PREFIX_BYTES];
        let mut significant = [0; VIEW_PREFIX_BYTES];
        for (index, &byte) in known.take(VIEW_PREFIX_BYTES).enumerate() {
            wanted[index] = byte;
            significant[index] = !ASCII_CASE_BIT;
        }
        let wanted = u32::from_le_bytes(wanted);
        let significant = u32::from_le_bytes(significant);

        // A character that is not plain may fold to any other, so a text with one stays a candidate.
        let plain_is_known = self.collation.folds_plain_text_by_case();
        let may_match = mask_of(values.views(), |view| {
            let start = (view >> 32) as u32;
            if (start ^ wanted) & significant == 0 {
                return true;
            }
            let is_plain =
                || Block::new(view.to_le_bytes()).unplain_lanes() & VIEW_PREFIX_LANES == 0;
            start & NON_ASCII_BITS != 0 && !(plain_is_known && is_plain())
        });
        Some(rows_in_mask(&may_match))
    }

    /// Marks the rows that match, and folds as few as it can.
    fn search_by_anchors(&self, texts: &Vector, anchors: &Anchors) -> BooleanBuffer {
        let is_unicode = self.collation.strength().is_some();
        let mut folded = Vec::new();
        BooleanBuffer::collect_bool(texts.len(), |row| {
            let text = texts.bytes(row);
            if anchors
                .finders
                .iter()
                .any(|finder| finder.find(text).is_none())
            {
                return false;
            }
            if anchors.spares_folding {
                return self.matches(text);
            }

            // A folded character folds to itself, so a text that matches as it is would match folded.
            if is_unicode && self.matches(text) {
                return true;
            }
            folded.clear();
            self.collation.fold(text, &mut folded);
            self.matches(&folded)
        })
    }

    /// Marks the rows that match. The folded texts are laid end to end and searched in one pass
    /// for the pattern's longest literal, so only the rows where it occurs are matched singly.
    fn search(&self, texts: &Vector) -> BooleanBuffer {
        if let Some(anchors) = &self.anchors {
            return self.search_by_anchors(texts, anchors);
        }
        let (folded, ends) = fold_end_to_end(texts, self.collation);
        let literals = self.tokens.iter().map(Token::literal);
        let longest = literals.max_by_key(|literal| literal.len());
        let finder = memmem::Finder::new(longest.unwrap_or_default());

        // For a pattern such as `%abc%`, an occurrence of the literal is a match.
        let literal_suffices = matches!(
            self.tokens[..],
            [Token::AnySequence, Token::Literal(_), Token::AnySequence]
        );

        // `hit` is the literal's next occurrence. It is sought again once the rows have passed it.
        let mut next_start = 0;
        let mut hit = finder.find(&folded);
        BooleanBuffer::collect_bool(texts.len(), |row| {
            let start = next_start;
            let end = ends[row];
            next_start = end;
            if hit.is_some_and(|hit| hit < start) {
                hit = finder.find(&folded[start..]).map(|found| start + found);
            }
            let has_literal = hit.is_some_and(|hit| hit + finder.needle().len() <= end);
            has_literal && (literal_suffices || self.matches(&folded[start..end]))
        })
    }
}

/// A pattern that has been split.
struct Tokenized {
    tokens: Vec<Token>,
    /// The characters of each literal among the tokens, not folded.
    literals: Vec<Vec<u8>>,
}

/// Splits a pattern into wildcards and folded literals.
fn tokenize(pattern: &[u8], escape: char, collation: Collation) -> Tokenized {
    let escape = escape.to_string().into_bytes();
    let mut tokens = Vec::new();
    let mut literals: Vec<Vec<u8>> = Vec::new();
    let mut rest = pattern;
    while !rest.is_empty() {
        // Take one character. An escape character at the very end stands for itself.
        let is_escaped = rest.starts_with(&escape) && rest.len() > escape.len();
        if is_escaped {
            rest = &rest[escape.len()..];
        }
        let (character, after) = rest.split_at(character_length(rest, collation));
        rest = after;

        // Add it to the last token if it can, and else start a new one.
        match (character, tokens.last_mut()) {
            (b"%", Some(Token::AnySequence)) if !is_escaped => {}
            (b"%", _) if !is_escaped => tokens.push(Token::AnySequence),
            (b"_", _) if !is_escaped => tokens.push(Token::AnyCharacter),
            (_, Some(Token::Literal(folded))) => {
                collation.fold(character, folded);
                let literal = literals.last_mut().expect("each literal is listed");
                literal.extend_from_slice(character);
            }
            _ => {
                let mut folded = Vec::new();
                collation.fold(character, &mut folded);
                tokens.push(Token::Literal(folded));
                literals.push(character.to_vec());
            }
        }
    }
    Tokenized { tokens, literals }
}

/// Returns all the texts folded in one buffer, and the offset at which each ends.
fn fold_end_to_end(texts: &Vector, collation: Collation) -> (Vec<u8>, Vec<usize>) {
    let (mut buffer, mut ends) = texts.contiguous_strings();
    let is_unicode = collation.strength().is_some();
    if collation != Collation::GeneralCi && !is_unicode {
        return (buffer, ends);
    }

    // ASCII folds in place, but for the control characters that a Unicode collation ignores. Other
    // characters may change their length, which moves the ends.
    let is_printable = |byte: &u8| matches!(byte, b' '..=b'~' | b'\t'..=b'\r');
    if buffer.is_ascii() && (!is_unicode || buffer.iter().all(is_printable)) {
        if collation.ignores_case() {
            buffer.make_ascii_uppercase();
        }
    } else {
        buffer.clear();
        for (row, end) in ends.iter_mut().enumerate() {
            collation.fold(texts.bytes(row), &mut buffer);
            *end = buffer.len();
        }
    }
    (buffer, ends)
}

/// Returns the length in bytes of the first character of `text`, which is not empty. In a binary
/// string every byte is a character.
fn character_length(text: &[u8], collation: Collation) -> usize {
    if collation == Collation::Binary {
        return 1;
    }
    let is_utf8_continuation = |byte: &&u8| *byte & 0xC0 == 0x80;
    1 + text[1..].iter().take_while(is_utf8_continuation).count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::{Family, Value};

    #[test]
    fn the_shortcuts_agree_with_folding_each_row() {
        const PIECES: [&str; 12] = [
            "退", "货", "一", "⼀", "，", ",", "。", "a", "A", "é", "\0", "и",
        ];
        let mut random = fastrand::Rng::with_seed(4);
        let mut text_of = |pieces: &[&str], most: usize| {
            let chosen = (0..random.usize(..=most)).map(|_| pieces[random.usize(..pieces.len())]);
            Value::text(chosen.collect::<String>())
        };
        let texts: Vec<Value> = (0..200).map(|_| text_of(&PIECES, 5)).collect();
        let texts = Vector::from_values(Family::Bytes, &texts);
        let pattern_pieces = [&PIECES[..], &["%"; 6], &["_"; 2]].concat();

        let mut matches = 0;
        for _ in 0..80 {
            let patterns =
                Vector::constant(&text_of(&pattern_pieces, 4), Family::Bytes, texts.len());
            for collation in Collation::ALL {
                let expected = match_row_by_row(&texts, &patterns, '\\', collation);
                let found = like(&texts, &patterns, '\\', collation).true_mask();
                assert_eq!(found, expected, "{collation:?} {:?}", patterns.value(0));
                matches += expected.count_set_bits();
            }
        }
        assert!(matches > 1000);
    }
}
