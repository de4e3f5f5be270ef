//! LIKE. Text and pattern are folded by the collation first, and then only bytes are compared.

use arrow::array::{Array, BooleanBufferBuilder};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use memchr::memmem;

use crate::types::Collation;
use crate::vector::{Data, Vector, mask_of, set_rows};

enum Piece {
    Literal(Vec<u8>),
    /// `_`
    One,
    /// `%`
    Any,
}

impl Piece {
    fn literal(&self) -> &[u8] {
        if let Self::Literal(literal) = self {
            literal
        } else {
            &[]
        }
    }
}

pub struct Pattern {
    pieces: Vec<Piece>,
    /// For each piece, what finds it if it is a literal.
    finders: Vec<memmem::Finder<'static>>,
    collation: Collation,
}

impl Pattern {
    pub fn new(pattern: &[u8], escape: char, collation: Collation) -> Self {
        let (mut pieces, mut rest) = (Vec::new(), pattern);
        let escape = escape.to_string().into_bytes();
        while !rest.is_empty() {
            let escaped = rest
                .strip_prefix(&escape[..])
                .filter(|after| !after.is_empty());
            let from = escaped.unwrap_or(rest);
            let (character, after) = from.split_at(character_length(from, collation));
            match (character, escaped, pieces.last_mut()) {
                (b"%", None, Some(Piece::Any)) => {}
                (b"%", None, _) => pieces.push(Piece::Any),
                (b"_", None, _) => pieces.push(Piece::One),
                (_, _, Some(Piece::Literal(literal))) => collation.fold(character, literal),
                _ => {
                    let mut literal = Vec::new();
                    collation.fold(character, &mut literal);
                    pieces.push(Piece::Literal(literal));
                }
            }
            rest = after;
        }
        let finders = pieces
            .iter()
            .map(|piece| memmem::Finder::new(piece.literal()).into_owned())
            .collect();
        Self {
            pieces,
            finders,
            collation,
        }
    }

    /// What every matching text starts with, folded.
    pub fn prefix(&self) -> &[u8] {
        self.pieces.first().map_or(&[], Piece::literal)
    }

    fn matches(&self, folded: &[u8]) -> bool {
        // After a mismatch only the latest `%` need take more, which bounds the time.
        let (mut piece, mut at, mut retry) = (0, 0, None);
        loop {
            let rest = &folded[at..];
            let step = match self.pieces.get(piece) {
                None if rest.is_empty() => return true,
                Some(Piece::Any) => {
                    let skipped = match &self.pieces[piece + 1..] {
                        [] => return true,
                        [Piece::Literal(last)] => return rest.ends_with(last),
                        [Piece::Literal(_), ..] => self.finders[piece + 1].find(rest),
                        _ => Some(0),
                    };
                    let Some(skipped) = skipped else { return false };
                    retry = Some((piece, at + skipped));
                    Some(skipped)
                }
                Some(Piece::Literal(literal)) => rest.starts_with(literal).then_some(literal.len()),
                Some(Piece::One) if !rest.is_empty() => {
                    Some(character_length(rest, self.collation))
                }
                _ => None,
            };
            (piece, at) = match (step, retry) {
                (Some(step), _) => (piece + 1, at + step),
                (None, Some((any, from))) if from < folded.len() => (
                    any,
                    from + character_length(&folded[from..], self.collation),
                ),
                _ => return false,
            };
        }
    }

    fn select(&self, texts: &Vector) -> BooleanBuffer {
        let Some(rows) = self.candidates(texts) else {
            return self.search(texts);
        };
        let mut matched = BooleanBufferBuilder::new(texts.len());
        matched.append_n(texts.len(), false);
        self.search(&texts.take(&rows))
            .set_indices()
            .for_each(|at| matched.set_bit(rows[at] as usize, true));
        matched.finish()
    }

    /// The rows that may start with the prefix, by the four bytes that a string's view holds itself.
    fn candidates(&self, texts: &Vector) -> Option<Vec<u32>> {
        let (Data::Bytes(values), prefix @ [_, ..]) = (&texts.data, self.prefix()) else {
            return None;
        };
        let (mut wanted, mut counted) = ([0; 4], [0; 4]);
        for (at, &byte) in prefix.iter().take(4).enumerate() {
            // One bit tells the cases of an ASCII letter apart.
            (wanted[at], counted[at]) = (byte, !0x20);
        }
        let [wanted, counted] = [wanted, counted].map(u32::from_le_bytes);
        // A character beyond ASCII may fold to any other.
        let may_match = |start: u32| ((start ^ wanted) & counted == 0) | (start & 0x8080_8080 != 0);
        Some(set_rows(&mask_of(values.views(), |view| {
            may_match((view >> 32) as u32)
        })))
    }

    /// Lays the folded texts end to end and searches once for the pattern's longest literal, so
    /// that only the rows where it occurs are looked at singly.
    fn search(&self, texts: &Vector) -> BooleanBuffer {
        let (mut all, mut ends) = texts.end_to_end();
        if self.collation == Collation::GeneralCi && all.is_ascii() {
            all.make_ascii_uppercase();
        } else if self.collation == Collation::GeneralCi {
            all.clear();
            for (row, end) in ends.iter_mut().enumerate() {
                self.collation.fold(texts.bytes(row), &mut all);
                *end = all.len();
            }
        }
        let finder = memmem::Finder::new(
            self.pieces
                .iter()
                .map(Piece::literal)
                .max_by_key(|literal| literal.len())
                .unwrap_or_default(),
        );
        let anywhere = matches!(self.pieces[..], [Piece::Any, Piece::Literal(_), Piece::Any]);
        let (mut start, mut hit) = (0, finder.find(&all));
        BooleanBuffer::collect_bool(texts.len(), |row| {
            let (from, end) = (std::mem::replace(&mut start, ends[row]), ends[row]);
            if hit.is_some_and(|hit| hit < from) {
                hit = finder.find(&all[from..]).map(|found| from + found);
            }
            hit.is_some_and(|hit| hit + finder.needle().len() <= end)
                && (anywhere || self.matches(&all[from..end]))
        })
    }
}

fn character_length(text: &[u8], collation: Collation) -> usize {
    let continues = |byte: &&u8| collation != Collation::Binary && *byte & 0xC0 == 0x80;
    1 + text[1..].iter().take_while(continues).count()
}

pub fn like(texts: &Vector, patterns: &Vector, escape: char, collation: Collation) -> Vector {
    let matched = match &patterns.data {
        Data::Dict(_, entries) if entries.len() == 1 => {
            Pattern::new(entries.value(0), escape, collation).select(texts)
        }
        _ => BooleanBuffer::collect_bool(texts.len(), |row| {
            let mut folded = Vec::new();
            collation.fold(texts.bytes(row), &mut folded);
            Pattern::new(patterns.bytes(row), escape, collation).matches(&folded)
        }),
    };
    Vector::new(
        Data::Bool(matched),
        NullBuffer::union(texts.nulls.as_ref(), patterns.nulls.as_ref()),
    )
}
