//! A client's text: its character sets, and the statements in one of its queries.

use std::borrow::Cow;

use crate::error::{Result, error};
use crate::parser::{self, Statement};
use crate::scanner::{LexemeKind, Scanner, VersionComments};
use crate::script::decode_statement;
use crate::types::Charset;
use crate::variables::Variables;

/// The protocol's numbers for `utf8mb4_general_ci`, and for bytes that are no text.
pub const DEFAULT_COLLATION_ID: u16 = 45;
pub const BINARY_COLLATION_ID: u16 = 63;

/// The character sets other than UTF-8 that a client may connect in, each with the numbers of its
/// collations. The first is the default one.
const CHARSETS: &[(&str, &[u16])] = &[
    ("big5", &[1, 84]),
    ("cp1250", &[26, 34, 44, 66, 99]),
    ("cp1251", &[51, 14, 23, 50, 52]),
    ("cp932", &[95, 96]),
    ("euckr", &[19, 85]),
    ("gb18030", &[248, 249, 250]),
    ("gb2312", &[24, 86]),
    ("gbk", &[28, 87]),
    ("koi8r", &[7, 74]),
    ("latin1", &[8, 5, 15, 31, 47, 48, 49, 94]),
    ("latin2", &[9, 2, 21, 27, 77]),
    ("sjis", &[13, 88]),
    ("ujis", &[12, 91]),
];

/// Returns the name of the character set that a collation's number stands for.
pub fn charset_name(collation_id: u16) -> &'static str {
    let mut charsets = CHARSETS.iter();
    let found = charsets.find(|(_, ids)| ids.contains(&collation_id));
    found.map_or("utf8mb4", |(name, _)| name)
}

/// The character sets of a connection.
#[derive(Clone, Copy)]
pub struct Encodings {
    statements: Charset,
    results: Charset,
    /// The number that tells a client which the results are in.
    pub results_id: u16,
}

impl Encodings {
    pub fn of(variables: &Variables) -> Self {
        // NULL and `binary` ask for text as it is stored, which is in UTF-8.
        let named = |name: &[u8]| match name {
            b"utf8mb4" => Charset::Utf8,
            _ => str::from_utf8(name)
                .ok()
                .and_then(Charset::named)
                .unwrap_or_default(),
        };
        let results_name = variables.results_charset();
        let mut encodings = Self {
            statements: named(variables.client_charset()),
            results: named(results_name),
            results_id: DEFAULT_COLLATION_ID,
        };
        if encodings.results != Charset::Utf8
            && let Some((_, ids)) = CHARSETS
                .iter()
                .find(|(name, _)| name.as_bytes().eq_ignore_ascii_case(results_name))
        {
            encodings.results_id = ids[0];
        }
        encodings
    }

    /// Decodes a query. A string in it that is not text becomes a hexadecimal literal.
    pub fn decode_query<'b>(self, bytes: &'b [u8]) -> Result<Cow<'b, str>> {
        if let Ok(text) = str::from_utf8(bytes)
            && (self.statements == Charset::Utf8 || text.is_ascii())
        {
            return Ok(text.into());
        }
        let decoded = decode_statement(bytes.to_vec(), self.statements, &mut |_| Ok(Vec::new()));
        let invalid = |_| {
            error!(
                InvalidCharacters,
                "The statement is not text in character_set_client"
            )
        };
        Ok(decoded.map_err(invalid)?.into())
    }

    /// Decodes a value or a name, unless it is not text.
    pub fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        match self.statements {
            Charset::Encoded(encoding) => {
                encoding.decode_without_bom_handling_and_without_replacement(bytes)
            }
            Charset::Utf8 | Charset::Unreadable => str::from_utf8(bytes).ok().map(Cow::from),
        }
    }

    /// Encodes UTF-8 for the client. As in MySQL, a character that it lacks becomes a question mark.
    pub fn encode(self, text: &[u8]) -> Cow<'_, [u8]> {
        let Charset::Encoded(encoding) = self.results else {
            return text.into();
        };
        if text.is_ascii() {
            return text.into();
        }
        let mut encoded = Vec::with_capacity(text.len());
        for character in String::from_utf8_lossy(text).chars() {
            match encoding.encode(character.encode_utf8(&mut [0; 4])) {
                (bytes, _, false) => encoded.extend_from_slice(&bytes),
                (_, _, true) => encoded.push(b'?'),
            }
        }
        encoded.into()
    }
}

/// Cuts the first statement off a query. The second part is what follows, if that has any SQL.
pub fn first_statement(query: &str) -> (&str, Option<&str>) {
    if !query.contains(';') {
        return (query, None);
    }
    let mut lexemes = significant_lexemes(query);
    let Some((first_word, _)) = lexemes.next() else {
        return (query, None);
    };
    let Some((_, end)) = lexemes.find(|&(text, _)| text == ";") else {
        return (query, None);
    };
    if lexemes.all(|(text, _)| text == ";") {
        return (&query[..end - 1], None);
    }

    // The body of a trigger or a routine has semicolons of its own.
    let has_body = || {
        matches!(
            parser::parse(&query[..end - 1]),
            Ok(Statement::Ignored(_) | Statement::CreateFunction(_))
        )
    };
    let opens_block =
        || significant_lexemes(&query[..end]).any(|(text, _)| text.eq_ignore_ascii_case("begin"));
    if first_word.eq_ignore_ascii_case("create") && opens_block() && has_body() {
        return (query, None);
    }
    (&query[..end - 1], Some(&query[end..]))
}

/// Returns the name of the client's file that a statement loads, if it is a LOAD DATA LOCAL.
pub fn local_file_of(sql: &str) -> Option<String> {
    if !starts_with_word(sql, "load") {
        return None;
    }
    match parser::parse(sql) {
        Ok(Statement::Load(load)) if load.is_local => Some(load.path),
        _ => None,
    }
}

/// Whether a statement's first word, after any comments, is `word` in any letter case.
pub fn starts_with_word(sql: &str, word: &str) -> bool {
    let first = significant_lexemes(sql).next();
    first.is_some_and(|(text, _)| text.eq_ignore_ascii_case(word))
}

/// Lists the text and the end of each lexeme that is no space and no comment.
fn significant_lexemes(sql: &str) -> impl Iterator<Item = (&str, usize)> {
    use LexemeKind::{Comment, Space, VersionCommentEnd, VersionCommentStart};

    let lexemes = Scanner::new(VersionComments::ReadUpTo(u32::MAX)).lexemes(sql.as_bytes());
    let significant = lexemes.filter(|lexeme| {
        !matches!(
            lexeme.kind,
            Space | Comment | VersionCommentStart | VersionCommentEnd
        )
    });
    significant.map(|lexeme| (&sql[lexeme.range()], lexeme.end))
}
