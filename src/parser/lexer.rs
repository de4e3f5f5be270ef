//! Turns the scanner's lexemes into sqlparser's tokens.
//!
//! sqlparser's own tokenizer does not suit us: it reads a whole statement at once, counts positions in
//! characters, and does not follow MySQL on escapes, variables and version comments. In our tokens the
//! line of a span is always 1, and the column is a byte offset.

use std::ops::Range;

use sqlparser::keywords::Keyword;
use sqlparser::parser::ParserError;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Whitespace, Word};

use super::MAX_NESTING;
use super::joins::parenthesize_joins;
use super::keywords::keyword_named;
use super::lock_wait::respell_lock_waits;
use crate::error::{Result, bail};
use crate::scanner::{self, Lexeme, LexemeKind, Scanner, VersionComments};

/// The most tokens in a statement, not counting the literals of a VALUES list.
const MAX_TOKENS: usize = 1_000_000;

/// A version comment above this is for a server of the future, and is skipped.
pub const LATEST_VERSION: u32 = 99_998;

/// Returns the bytes of the statement that `span` covers.
pub fn byte_range(span: Span) -> Range<usize> {
    span.start.column as usize..span.end.column as usize
}

fn span_of(bytes: Range<usize>) -> Span {
    let location = |offset: usize| Location::new(1, offset as u64);
    Span::new(location(bytes.start), location(bytes.end))
}

/// Returns how `token` changes the depth of parentheses.
pub fn depth_change(token: &Token) -> i32 {
    match token {
        Token::LParen => 1,
        Token::RParen => -1,
        _ => 0,
    }
}

/// Adds a token to a list, or fails if the list is at the limit.
pub fn push_token(tokens: &mut Vec<TokenWithSpan>, token: TokenWithSpan) -> Result<()> {
    if tokens.len() == MAX_TOKENS {
        bail!(TooDeep, "The statement has more than {MAX_TOKENS} tokens");
    }
    tokens.push(token);
    Ok(())
}

/// Reads tokens one at a time. A clone is cheap, and serves to look ahead.
#[derive(Clone)]
pub struct Lexer<'a> {
    sql: &'a str,
    offset: usize,
    scanner: Scanner,
}

impl<'a> Lexer<'a> {
    /// Makes a lexer that starts at the byte `offset` of `sql`.
    pub fn new(sql: &'a str, offset: usize) -> Self {
        Self {
            sql,
            offset,
            scanner: Scanner::new(VersionComments::ReadUpTo(LATEST_VERSION)),
        }
    }

    /// Reads all the remaining tokens, in the form that sqlparser is to see.
    pub fn into_tokens(mut self) -> Result<Vec<TokenWithSpan>> {
        let mut tokens = Vec::new();
        let mut depth: usize = 0;
        loop {
            let next = self.next_token()?;
            match next.token {
                Token::EOF => {
                    respell_lock_waits(&mut tokens);
                    return Ok(parenthesize_joins(tokens));
                }
                Token::LParen if depth == MAX_NESTING => {
                    return Err(ParserError::RecursionLimitExceeded.into());
                }
                Token::LParen => depth += 1,
                Token::RParen => depth = depth.saturating_sub(1),
                _ => {}
            }
            push_token(&mut tokens, next)?;
        }
    }

    /// Reads tokens up to the end of the text or the first error, for callers that must not fail.
    pub fn valid_tokens(mut self) -> impl Iterator<Item = TokenWithSpan> {
        let results = std::iter::repeat_with(move || self.next_token());
        results
            .map_while(Result::ok)
            .take_while(|next| next.token != Token::EOF)
            .fuse()
    }

    /// Reads the next token, which is `EOF` at the end. Of comments, only hints are tokens.
    pub fn next_token(&mut self) -> Result<TokenWithSpan> {
        loop {
            let start = self.offset;
            let Some(lexeme) = self.next_lexeme() else {
                return Ok(TokenWithSpan::new(Token::EOF, span_of(start..start)));
            };
            match self.token_for(lexeme) {
                Ok(Some(token)) => {
                    return Ok(TokenWithSpan::new(token, span_of(start..self.offset)));
                }
                Ok(None) => {}
                Err(error) => return Err(error.with_span(start..start + 1)),
            }
        }
    }

    #[inline]
    fn next_lexeme(&mut self) -> Option<Lexeme> {
        let lexeme = self.scanner.scan(self.sql.as_bytes(), self.offset)?;
        self.offset = lexeme.end;
        Some(lexeme)
    }

    fn next_byte(&self) -> Option<u8> {
        self.sql.as_bytes().get(self.offset).copied()
    }

    /// Returns the token that starts with `lexeme`, or `None` for spaces and comments.
    #[inline]
    fn token_for(&mut self, lexeme: Lexeme) -> Result<Option<Token>> {
        let text = &self.sql[lexeme.range()];
        Ok(Some(match lexeme.kind {
            LexemeKind::Comment | LexemeKind::Hint if lexeme.unterminated => {
                bail!(Syntax, "A comment is not closed")
            }
            LexemeKind::Space
            | LexemeKind::Comment
            | LexemeKind::VersionCommentStart
            | LexemeKind::VersionCommentEnd => return Ok(None),
            LexemeKind::Hint => {
                // sqlparser knows a hint by the plus sign, which stays at the start of the text.
                let inside = &text["/*".len()..text.len() - "*/".len()];
                Token::Whitespace(Whitespace::MultiLineComment(inside.into()))
            }
            LexemeKind::String { .. } => Token::SingleQuotedString(self.unquote(lexeme)?),
            LexemeKind::QuotedName => Token::Word(Word {
                value: self.unquote(lexeme)?,
                quote_style: Some('`'),
                keyword: Keyword::NoKeyword,
            }),
            LexemeKind::Variable => self.variable(text)?,
            LexemeKind::Number => number(text),
            LexemeKind::Word => self.word(text, lexeme.start)?,
            LexemeKind::Symbol => symbol(text),
        }))
    }

    /// Returns the text that a string or a quoted name stands for.
    fn unquote(&self, lexeme: Lexeme) -> Result<String> {
        if lexeme.unterminated {
            bail!(Syntax, "A quotation mark is not closed");
        }
        let bytes = scanner::unquote(&self.sql.as_bytes()[lexeme.range()]);
        Ok(String::from_utf8(bytes).expect("unquoting changes only ASCII bytes"))
    }

    /// Reads the string or quoted name that the caller has seen to come next.
    fn next_quoted(&mut self) -> Result<String> {
        let lexeme = self.next_lexeme().expect("a quotation mark comes next");
        self.unquote(lexeme)
    }

    /// Makes a placeholder of `@name`, `@'name'` or `@@scope.name`. It keeps its at signs, and is in
    /// lower case.
    fn variable(&mut self, text: &str) -> Result<Token> {
        let has_quoted_name =
            text.ends_with('@') && matches!(self.next_byte(), Some(b'\'' | b'"' | b'`'));
        let mut name = text.to_lowercase();
        if has_quoted_name {
            name.push_str(&self.next_quoted()?.to_lowercase());
        }
        Ok(Token::Placeholder(name))
    }

    /// Makes a token of the word `text`, which is at the offset `start`.
    fn word(&mut self, text: &str, start: usize) -> Result<Token> {
        // One letter directly before a string is its prefix.
        if self.next_byte() == Some(b'\'') {
            match text {
                "n" | "N" => return Ok(Token::SingleQuotedString(self.next_quoted()?)),
                "x" | "X" => {
                    return quoted_binary_literal(Radix::Hexadecimal, &self.next_quoted()?);
                }
                "b" | "B" => return quoted_binary_literal(Radix::Binary, &self.next_quoted()?),
                _ => {}
            }
        }

        // After a qualifier even a reserved word is a name, as in `t.order`.
        let keyword = if scanner::follows_qualifier(self.sql.as_bytes(), start) {
            Keyword::NoKeyword
        } else {
            match text.to_ascii_uppercase().as_str() {
                "MOD" => return Ok(Token::Mod),
                "DIV" => return Ok(Token::CustomBinaryOperator("DIV".into())),
                "DISTINCTROW" => Keyword::DISTINCT,
                other => keyword_named(other),
            }
        };
        Ok(Token::Word(Word {
            value: text.into(),
            quote_style: None,
            keyword,
        }))
    }
}

/// Makes a token of a number. `0xff` and `0b101` are binary strings, as `x'ff'` and `b'101'` are.
fn number(text: &str) -> Token {
    let radix = match text.as_bytes() {
        [b'0', b'x', ..] => Radix::Hexadecimal,
        [b'0', b'b', ..] => Radix::Binary,
        _ => return Token::Number(text.into(), false),
    };
    binary_literal(radix, &text[2..]).expect("the scanner has checked the digits")
}

#[inline]
fn symbol(text: &str) -> Token {
    match text {
        "," => Token::Comma,
        "(" => Token::LParen,
        ")" => Token::RParen,
        "<=>" => Token::Spaceship,
        "->>" => Token::LongArrow,
        "->" => Token::Arrow,
        "<=" => Token::LtEq,
        ">=" => Token::GtEq,
        "<>" | "!=" => Token::Neq,
        "<<" => Token::ShiftLeft,
        ">>" => Token::ShiftRight,
        ":=" => Token::Assignment,
        "||" => Token::make_keyword("OR"),
        "&&" => Token::make_keyword("AND"),
        "=" => Token::Eq,
        "<" => Token::Lt,
        ">" => Token::Gt,
        "+" => Token::Plus,
        "-" => Token::Minus,
        "*" => Token::Mul,
        "/" => Token::Div,
        "%" => Token::Mod,
        "." => Token::Period,
        ";" => Token::SemiColon,
        "&" => Token::Ampersand,
        "|" => Token::Pipe,
        "^" => Token::Caret,
        "~" => Token::Tilde,
        "!" => Token::ExclamationMark,
        other => Token::Char(other.as_bytes()[0].into()),
    }
}

/// The base that the digits of a binary string are written in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Radix {
    Binary = 2,
    Hexadecimal = 16,
}

/// Makes a token of the digits in `x'...'` or `b'...'`. Hexadecimal ones must come in pairs.
fn quoted_binary_literal(radix: Radix, digits: &str) -> Result<Token> {
    let has_half_byte = radix == Radix::Hexadecimal && !digits.len().is_multiple_of(2);
    match binary_literal(radix, digits) {
        Some(token) if !has_half_byte => Ok(token),
        _ => bail!(Syntax, "Bad digits in a binary literal"),
    }
}

/// Makes a token that holds whole bytes in hexadecimal, padded with zeros on the left. Returns `None` if
/// a digit is not of the radix.
fn binary_literal(radix: Radix, digits: &str) -> Option<Token> {
    let base = radix as u32;
    let digits_per_byte = match radix {
        Radix::Binary => 8,
        Radix::Hexadecimal => 2,
    };
    let mut bytes = Vec::with_capacity(digits.len().div_ceil(digits_per_byte));
    for byte_digits in digits.as_bytes().rchunks(digits_per_byte).rev() {
        let mut byte = 0;
        for &digit in byte_digits {
            byte = byte * base + char::from(digit).to_digit(base)?;
        }
        bytes.push(byte as u8);
    }
    Some(Token::HexStringLiteral(hex::encode(bytes)))
}
