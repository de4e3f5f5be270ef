//! MySQL's tokens, in sqlparser's form. Its own tokenizer reads a whole statement at once, counts
//! places in characters, and gets escapes, variables and version comments wrong.

use std::ops::Range;
use std::sync::LazyLock;

use sqlparser::keywords::{ALL_KEYWORDS, ALL_KEYWORDS_INDEX, Keyword};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Whitespace, Word};

use crate::error::{Result, error};

/// Words that are never a name unless quoted.
const RESERVED: &str = "ALL AND AS ASC BETWEEN BY CASE CHECK COLLATE COLUMN CONSTRAINT CREATE CROSS DEFAULT \
    DELETE DESC DISTINCT DROP ELSE EXCEPT EXISTS FALSE FETCH FOR FORCE FOREIGN FROM GROUP HAVING \
    HIGH_PRIORITY IGNORE IN INDEX INNER INSERT INTERSECT INTO IS JOIN KEY LATERAL LEFT LIKE LIMIT LOCK MINUS \
    NATURAL NOT NULL ON OR ORDER OUTER OVER PARTITION PRIMARY RANGE RECURSIVE REGEXP RIGHT RLIKE SELECT \
    SEPARATOR SET SQL_BIG_RESULT SQL_CALC_FOUND_ROWS SQL_SMALL_RESULT STRAIGHT_JOIN TABLE THEN TRUE UNION \
    UNIQUE UPDATE USE USING VALUES WHEN WHERE WINDOW WITH XOR";

/// Names that sqlparser must also know as keywords. Its others belong to other dialects.
const CONTEXTUAL: &str = "ANY CURRENT END ESCAPE FIRST FOLLOWING FULL LAST LOCKED MEMBER NEXT NOWAIT NULLS OF \
    OFFSET ONLY PRECEDING RESPECT ROLLUP ROW ROWS SHARE SKIP SOME SQL_BUFFER_RESULT SQL_NO_CACHE UNBOUNDED \
    UNKNOWN";

/// A version comment above this is for a server of the future, and is skipped.
const LATEST_VERSION: u32 = 99_998;

fn keywords(names: &'static str) -> impl Iterator<Item = (&'static str, Keyword)> {
    names.split(' ').filter_map(|name| {
        Some((
            name,
            ALL_KEYWORDS_INDEX[ALL_KEYWORDS.binary_search(&name).ok()?],
        ))
    })
}

pub fn is_reserved(keyword: Keyword) -> bool {
    static ALL: LazyLock<foldhash::HashSet<Keyword>> =
        LazyLock::new(|| keywords(RESERVED).map(|k| k.1).collect());
    keyword != Keyword::NoKeyword && ALL.contains(&keyword)
}

/// The bytes of the statement that `span` covers.
pub fn bytes_of(span: Span) -> Range<usize> {
    span.start.column as usize..span.end.column as usize
}

#[derive(Clone)]
pub struct Lexer<'a> {
    sql: &'a str,
    at: usize,
    in_version_comment: bool,
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

impl<'a> Lexer<'a> {
    pub fn new(sql: &'a str, at: usize) -> Self {
        Self {
            sql,
            at,
            in_version_comment: false,
        }
    }

    fn rest(&self) -> &'a [u8] {
        &self.sql.as_bytes()[self.at..]
    }

    fn take_while(&mut self, test: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        self.at += self.rest().iter().take_while(|&&byte| test(byte)).count();
        &self.sql[start..self.at]
    }

    /// The next token; `EOF` at the end. Of comments, only hints are tokens.
    pub fn token(&mut self) -> Result<TokenWithSpan> {
        loop {
            self.take_while(|byte| byte.is_ascii_whitespace() || byte == 0x0B);
            let start = self.at;
            if let Some(token) = self
                .token_or_comment()
                .map_err(|error| error.at(start..start + 1))?
            {
                let place = |at: usize| Location::new(1, at as u64);
                return Ok(TokenWithSpan::new(
                    token,
                    Span::new(place(start), place(self.at)),
                ));
            }
        }
    }

    fn token_or_comment(&mut self) -> Result<Option<Token>> {
        Ok(Some(match self.rest() {
            [] => Token::EOF,
            [b'#', ..] | [b'-', b'-'] | [b'-', b'-', ..=b' ', ..] => {
                self.take_while(|byte| byte != b'\n');
                return Ok(None);
            }
            [b'/', b'*', ..] => return self.comment(),
            [b'*', b'/', ..] if self.in_version_comment => {
                (self.at, self.in_version_comment) = (self.at + 2, false);
                return Ok(None);
            }
            [b'\'' | b'"', ..] => Token::SingleQuotedString(self.quoted()?),
            [b'`', ..] => Token::Word(Word {
                value: self.quoted()?,
                quote_style: Some('`'),
                keyword: Keyword::NoKeyword,
            }),
            [
                prefix @ (b'x' | b'X' | b'b' | b'B' | b'n' | b'N'),
                b'\'',
                ..,
            ] => {
                self.at += 1;
                let text = self.quoted()?;
                match prefix.to_ascii_lowercase() {
                    b'n' => Token::SingleQuotedString(text),
                    radix => binary_literal(radix, &text)
                        .filter(|_| radix == b'b' || text.len() % 2 == 0)
                        .ok_or_else(|| error!(Syntax, "Bad digits in a binary literal"))?,
                }
            }
            [b'@', ..] => self.variable()?,
            [b'0'..=b'9', ..] if !self.follows_qualifier() => self.number(),
            [b'.', b'0'..=b'9', ..] if !self.follows_name(self.at) => self.number(),
            [byte, ..] if is_name_byte(*byte) => self.word(),
            _ => self.symbol(),
        }))
    }

    fn follows_name(&self, at: usize) -> bool {
        self.sql.as_bytes()[..at]
            .last()
            .is_some_and(|&byte| is_name_byte(byte) || byte == b'`')
    }

    fn follows_qualifier(&self) -> bool {
        self.sql[..self.at].ends_with('.') && self.follows_name(self.at - 1)
    }

    fn comment(&mut self) -> Result<Option<Token>> {
        self.at += 2;
        if let [b'!', ..] = self.rest() {
            self.at += 1;
            let version = self.take_while(|byte| byte.is_ascii_digit());
            if version.is_empty()
                || version
                    .parse()
                    .is_ok_and(|version: u32| version <= LATEST_VERSION)
            {
                self.in_version_comment = true;
                return Ok(None);
            }
        }
        let length = self.sql[self.at..]
            .find("*/")
            .ok_or_else(|| error!(Syntax, "A comment is not closed"))?;
        let text = &self.sql[self.at..][..length];
        self.at += length + 2;
        Ok(text
            .starts_with('+')
            .then(|| Token::Whitespace(Whitespace::MultiLineComment(text.into()))))
    }

    fn quoted(&mut self) -> Result<String> {
        let quote = self.rest()[0];
        let escape = if quote == b'`' { quote } else { b'\\' };
        let mut text = String::new();
        self.at += 1;
        loop {
            let plain = memchr::memchr2(quote, escape, self.rest())
                .ok_or_else(|| error!(Syntax, "A quotation mark is not closed"))?;
            text.push_str(&self.sql[self.at..][..plain]);
            self.at += plain + 1;
            let (mark, next) = (
                self.sql.as_bytes()[self.at - 1],
                self.sql[self.at..].chars().next(),
            );
            match next {
                _ if mark == quote && next != Some(quote.into()) => return Ok(text),
                Some('0') => text.push('\0'),
                Some('b') => text.push('\x08'),
                Some('n') => text.push('\n'),
                Some('r') => text.push('\r'),
                Some('t') => text.push('\t'),
                Some('Z') => text.push('\x1A'),
                // These keep their backslash, for LIKE to see.
                Some(wildcard @ ('%' | '_')) => text.extend(['\\', wildcard]),
                other => text.extend(other),
            }
            self.at += next.map_or(0, char::len_utf8);
        }
    }

    /// `@name` or `@@scope.name`, as a placeholder that keeps its at signs.
    fn variable(&mut self) -> Result<Token> {
        let signs = self.take_while(|byte| byte == b'@');
        let name = match self.rest() {
            [b'\'' | b'"' | b'`', ..] => self.quoted()?,
            _ => self
                .take_while(|byte| is_name_byte(byte) || byte == b'.')
                .into(),
        };
        Ok(Token::Placeholder(format!(
            "{signs}{}",
            name.to_lowercase()
        )))
    }

    fn number(&mut self) -> Token {
        let start = self.at;
        let digit = |byte: u8| byte.is_ascii_digit();
        self.take_while(digit);
        let whole_end = self.at;
        if let [b'.', ..] = self.rest() {
            self.at += 1;
            self.take_while(digit);
        }
        if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] =
            self.rest()
        {
            self.at += 2;
            self.take_while(digit);
        }
        if self.at > whole_end || !self.rest().first().is_some_and(|&byte| is_name_byte(byte)) {
            return Token::Number(self.sql[start..self.at].into(), false);
        }
        // Digits may begin a name, as in `2nd`.
        self.at = start;
        let word = self.word();
        match &self.sql.as_bytes()[start..self.at] {
            [b'0', radix @ (b'x' | b'b'), _, ..] => {
                binary_literal(*radix, &self.sql[start + 2..self.at])
            }
            _ => None,
        }
        .unwrap_or(word)
    }

    fn word(&mut self) -> Token {
        static KEYWORDS: LazyLock<foldhash::HashMap<&str, Keyword>> =
            LazyLock::new(|| keywords(RESERVED).chain(keywords(CONTEXTUAL)).collect());
        let qualified = self.follows_qualifier();
        let text = self.take_while(is_name_byte);
        let keyword = match text.to_ascii_uppercase().as_str() {
            _ if qualified => Keyword::NoKeyword,
            "MOD" => return Token::Mod,
            "DIV" => return Token::CustomBinaryOperator("DIV".into()),
            "DISTINCTROW" => Keyword::DISTINCT,
            upper => KEYWORDS.get(upper).copied().unwrap_or(Keyword::NoKeyword),
        };
        Token::Word(Word {
            value: text.into(),
            quote_style: None,
            keyword,
        })
    }

    fn symbol(&mut self) -> Token {
        let (length, token) = match self.rest() {
            [b',', ..] => (1, Token::Comma),
            [b'(', ..] => (1, Token::LParen),
            [b')', ..] => (1, Token::RParen),
            [b'<', b'=', b'>', ..] => (3, Token::Spaceship),
            [b'-', b'>', b'>', ..] => (3, Token::LongArrow),
            [b'-', b'>', ..] => (2, Token::Arrow),
            [b'<', b'=', ..] => (2, Token::LtEq),
            [b'>', b'=', ..] => (2, Token::GtEq),
            [b'<', b'>', ..] | [b'!', b'=', ..] => (2, Token::Neq),
            [b'<', b'<', ..] => (2, Token::ShiftLeft),
            [b'>', b'>', ..] => (2, Token::ShiftRight),
            [b':', b'=', ..] => (2, Token::Assignment),
            [b'|', b'|', ..] => (2, Token::make_keyword("OR")),
            [b'&', b'&', ..] => (2, Token::make_keyword("AND")),
            [b'=', ..] => (1, Token::Eq),
            [b'<', ..] => (1, Token::Lt),
            [b'>', ..] => (1, Token::Gt),
            [b'+', ..] => (1, Token::Plus),
            [b'-', ..] => (1, Token::Minus),
            [b'*', ..] => (1, Token::Mul),
            [b'/', ..] => (1, Token::Div),
            [b'%', ..] => (1, Token::Mod),
            [b'.', ..] => (1, Token::Period),
            [b';', ..] => (1, Token::SemiColon),
            [b'&', ..] => (1, Token::Ampersand),
            [b'|', ..] => (1, Token::Pipe),
            [b'^', ..] => (1, Token::Caret),
            [b'~', ..] => (1, Token::Tilde),
            [b'!', ..] => (1, Token::ExclamationMark),
            other => (
                1,
                Token::Char(other.first().map_or(' ', |&byte| byte.into())),
            ),
        };
        self.at += length;
        token
    }
}

/// Hexadecimal (`x`) or binary (`b`) digits, as whole bytes in hexadecimal.
fn binary_literal(radix: u8, digits: &str) -> Option<Token> {
    let (base, per_byte) = if radix == b'x' { (16, 2) } else { (2, 8) };
    let byte = |piece: &[u8]| {
        piece.iter().try_fold(0, |byte, &digit| {
            Some(byte * base + char::from(digit).to_digit(base)?)
        })
    };
    let bytes: Option<Vec<u8>> = digits
        .as_bytes()
        .rchunks(per_byte)
        .rev()
        .map(|p| Some(byte(p)? as u8))
        .collect();
    Some(Token::HexStringLiteral(hex::encode(bytes?)))
}

/// The text of each item of the SELECT that starts at `at`, for naming result columns.
pub fn select_items(sql: &str, at: usize) -> Vec<&str> {
    use Keyword::*;
    // A stored expression is bound without its text.
    let sql = sql.get(at..).unwrap_or_default();
    let (mut lexer, mut items, mut depth) = (Lexer::new(sql, 0), Vec::new(), 0);
    let mut item: Option<Range<usize>> = None;
    while let Ok(TokenWithSpan { token, span }) = lexer.token() {
        let keyword = if let Token::Word(word) = &token {
            word.keyword
        } else {
            NoKeyword
        };
        let last = matches!(token, Token::RParen | Token::SemiColon)
            || matches!(
                keyword,
                FROM | WHERE | GROUP | HAVING | WINDOW | ORDER | LIMIT | INTO | FOR | ON
            )
            || matches!(keyword, UNION | EXCEPT | INTERSECT | MINUS);
        match token {
            Token::EOF => break,
            _ if depth == 0 && last => break,
            Token::Comma if depth == 0 => items.extend(item.take()),
            Token::Whitespace(_) => {}
            _ if item.is_none() && matches!(keyword, SELECT | ALL | DISTINCT | STRAIGHT_JOIN) => {}
            _ if item.is_none() && matches!(keyword, SQL_CALC_FOUND_ROWS | SQL_NO_CACHE) => {}
            _ => {
                depth += i32::from(token == Token::LParen) - i32::from(token == Token::RParen);
                item.get_or_insert(bytes_of(span)).end = bytes_of(span).end;
            }
        }
    }
    items
        .into_iter()
        .chain(item)
        .map(|bytes| &sql[bytes])
        .collect()
}
