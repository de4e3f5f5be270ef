//! The small steps that our grammar is written in, added to sqlparser's parser.
//!
//! They go by a word's text, because most of our words are not keywords to sqlparser. A *phrase* is one
//! or more words with single spaces between them, such as `"IF NOT EXISTS"`, and matches in any case.

use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::MAX_NESTING;
use super::keywords::{is_reserved, is_word};
use super::lexer::byte_range;
use super::statement::TableName;
use crate::error::{Error, error};

/// The most characters of sqlparser's message that an error shows. The message may quote a long token.
const MAX_MESSAGE_LENGTH: usize = 200;

/// The result of a step that can fail only on syntax. sqlparser's hooks must return this type.
pub type Parsed<T> = Result<T, ParserError>;

/// The steps. Those that look for something optional consume nothing if it is absent.
pub trait ParserExt: Sized {
    /// Whether `phrase` comes next.
    fn next_is(&self, phrase: &str) -> bool;

    /// Whether `token` comes next.
    fn next_token_is(&self, token: &Token) -> bool;

    /// Whether the token after the next one is `word`.
    fn second_is(&self, word: &str) -> bool;

    /// Returns the byte offset at which the next token starts.
    fn next_offset(&self) -> usize;

    /// Consumes `phrase` if it comes next, and says whether it did.
    fn eat(&mut self, phrase: &str) -> bool;

    /// Fails with a syntax error at the next token, which says what was `expected` there.
    fn fail<T>(&self, expected: &str) -> Parsed<T>;

    /// Demands the end of the text. sqlparser would stop quietly at a word that it does not expect.
    fn expect_end(&mut self) -> Result<(), Error>;

    /// Reads a name, which must not be empty or a reserved word.
    fn name(&mut self) -> Parsed<String>;

    /// Reads any word, string or number, as text.
    fn word_or_literal(&mut self) -> Parsed<String>;

    /// Reads a string, which may be written in hexadecimal.
    fn string(&mut self) -> Parsed<String>;

    /// Reads a whole number. One that is too large reads as `u64::MAX`.
    fn number(&mut self) -> Parsed<u64>;

    /// Reads `table` or `database.table`. It leaves a `.*` that follows.
    fn table_name(&mut self) -> Parsed<TableName>;

    /// Reads one or more items with commas between them.
    fn list<T, E>(&mut self, item: impl FnMut(&mut Self) -> Result<T, E>) -> Result<Vec<T>, E>;

    /// Reads `inner` between parentheses.
    fn parenthesized<T, E: From<ParserError>>(
        &mut self,
        inner: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E>;

    /// Runs `read`, and returns the text of `sql` that it consumed.
    ///
    /// The text is put together from the tokens, with one space for each gap. That leaves out the
    /// markers of version comments, which may not pair up within it.
    fn text_of<T>(
        &mut self,
        sql: &str,
        read: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<String>;

    /// Reads an expression, and returns its text.
    fn expression_text(&mut self, sql: &str) -> Parsed<String>;

    /// Skips everything up to the next comma or closing parenthesis that is not nested.
    fn skip_item(&mut self);

    /// Skips the rest of the statement.
    fn skip_rest(&mut self);

    /// Goes back to a position that `Parser::index` gave.
    fn rewind_to(&mut self, index: usize);

    /// Whether one of `phrases` comes next.
    fn next_is_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.next_is(phrase))
    }

    /// Consumes `phrase`, which must come next.
    fn expect(&mut self, phrase: &str) -> Parsed<()> {
        if self.eat(phrase) {
            Ok(())
        } else {
            self.fail(phrase)
        }
    }

    /// Consumes and returns the first of `phrases` that comes next. Of two that start alike, the longer
    /// must be listed first.
    fn eat_any<'a>(&mut self, phrases: &[&'a str]) -> Option<&'a str> {
        let phrase = phrases.iter().find(|phrase| self.next_is(phrase))?;
        self.eat(phrase);
        Some(phrase)
    }

    /// Consumes the first phrase in `choices` that comes next, and returns the value beside it.
    fn eat_choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        let (phrase, value) = choices.iter().find(|(phrase, _)| self.next_is(phrase))?;
        self.eat(phrase);
        Some(*value)
    }

    /// Reads an optional clause: if `phrase` comes next, consumes it and then reads `rest`.
    fn clause<T>(
        &mut self,
        phrase: &str,
        rest: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        if self.eat(phrase) {
            Ok(Some(rest(self)?))
        } else {
            Ok(None)
        }
    }

    /// Reads a name, and returns it in lower case.
    fn lowercase_name(&mut self) -> Parsed<String> {
        Ok(self.name()?.to_lowercase())
    }

    /// Reads `(item, item, ...)`, with at least one item.
    fn parenthesized_list<T, E: From<ParserError>>(
        &mut self,
        item: impl FnMut(&mut Self) -> Result<T, E>,
    ) -> Result<Vec<T>, E> {
        self.parenthesized(|parser| parser.list(item))
    }

    /// Reads `(a, b)` or `()`.
    fn name_list(&mut self) -> Parsed<Vec<String>> {
        self.parenthesized(|parser| {
            if parser.next_token_is(&Token::RParen) {
                Ok(Vec::new())
            } else {
                parser.list(Self::name)
            }
        })
    }

    /// Reads `(a, b)` if a parenthesis comes next.
    fn optional_name_list(&mut self) -> Parsed<Vec<String>> {
        if self.next_token_is(&Token::LParen) {
            self.name_list()
        } else {
            Ok(Vec::new())
        }
    }

    /// Reads a length such as `(10)`, if a parenthesis comes next.
    fn optional_length(&mut self) -> Parsed<Option<u64>> {
        if self.next_token_is(&Token::LParen) {
            Ok(Some(self.parenthesized(Self::number)?))
        } else {
            Ok(None)
        }
    }
}

impl ParserExt for Parser<'_> {
    fn next_is(&self, phrase: &str) -> bool {
        let mut words = phrase.split(' ').enumerate();
        words.all(|(ahead, word)| is_word(&self.peek_nth_token_ref(ahead).token, word))
    }

    fn next_token_is(&self, token: &Token) -> bool {
        self.peek_token_ref().token == *token
    }

    fn second_is(&self, word: &str) -> bool {
        is_word(&self.peek_nth_token_ref(1).token, word)
    }

    fn next_offset(&self) -> usize {
        byte_range(self.peek_token_ref().span).start
    }

    fn eat(&mut self, phrase: &str) -> bool {
        if !self.next_is(phrase) {
            return false;
        }
        for _ in phrase.split(' ') {
            self.advance_token();
        }
        true
    }

    fn fail<T>(&self, expected: &str) -> Parsed<T> {
        self.expected_ref(expected, self.peek_token_ref())
    }

    fn expect_end(&mut self) -> Result<(), Error> {
        while self.consume_token(&Token::SemiColon) {}
        if self.next_token_is(&Token::EOF) {
            Ok(())
        } else {
            Ok(self.fail("the end of the statement")?)
        }
    }

    fn name(&mut self) -> Parsed<String> {
        match &self.peek_token_ref().token {
            Token::Word(word) if !is_reserved(word.keyword) && !word.value.is_empty() => {
                self.word_or_literal()
            }
            _ => self.fail("a name"),
        }
    }

    fn word_or_literal(&mut self) -> Parsed<String> {
        let text = match &self.peek_token_ref().token {
            Token::Word(word) => word.value.clone(),
            Token::SingleQuotedString(text) | Token::Number(text, _) => text.clone(),
            _ => return self.fail("a name or a value"),
        };
        self.advance_token();
        Ok(text)
    }

    fn string(&mut self) -> Parsed<String> {
        let text = match &self.peek_token_ref().token {
            Token::SingleQuotedString(text) => text.clone(),
            Token::HexStringLiteral(digits) => {
                let bytes =
                    hex::decode(digits).expect("the lexer writes whole bytes in hexadecimal");
                String::from_utf8_lossy(&bytes).into_owned()
            }
            _ => return self.fail("a string"),
        };
        self.advance_token();
        Ok(text)
    }

    fn number(&mut self) -> Parsed<u64> {
        let number = match &self.peek_token_ref().token {
            Token::Number(digits, _) if digits.bytes().all(|digit| digit.is_ascii_digit()) => {
                digits.parse().unwrap_or(u64::MAX)
            }
            _ => return self.fail("a whole number"),
        };
        self.advance_token();
        Ok(number)
    }

    fn table_name(&mut self) -> Parsed<TableName> {
        let start = self.next_offset();
        let mut database = None;
        let mut name = self.lowercase_name()?;
        if self.next_token_is(&Token::Period) && self.peek_nth_token_ref(1).token != Token::Mul {
            self.advance_token();
            database = Some(name);
            name = self.lowercase_name()?;
        }
        let end = byte_range(self.get_current_token().span).end;
        Ok(TableName {
            database,
            name,
            span: Some(start..end),
        })
    }

    fn list<T, E>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T, E>) -> Result<Vec<T>, E> {
        let mut items = vec![item(self)?];
        while self.consume_token(&Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn parenthesized<T, E: From<ParserError>>(
        &mut self,
        inner: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        self.expect_token(&Token::LParen)?;
        let value = inner(self)?;
        self.expect_token(&Token::RParen)?;
        Ok(value)
    }

    fn text_of<T>(
        &mut self,
        sql: &str,
        read: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<String> {
        let first = self.index();
        read(self)?;

        let mut text = String::new();
        let mut previous_end = None;
        for index in first..self.index() {
            let bytes = byte_range(self.token_at(index).span);
            if previous_end.is_some_and(|end| end < bytes.start) {
                text.push(' ');
            }
            previous_end = Some(bytes.end);
            text.push_str(&sql[bytes]);
        }
        Ok(text)
    }

    fn expression_text(&mut self, sql: &str) -> Parsed<String> {
        self.text_of(sql, Self::parse_expr)
    }

    fn skip_item(&mut self) {
        let mut depth = 0;
        loop {
            match self.peek_token_ref().token {
                Token::EOF => return,
                Token::Comma | Token::RParen if depth == 0 => return,
                Token::LParen => depth += 1,
                Token::RParen => depth -= 1,
                _ => {}
            }
            self.advance_token();
        }
    }

    fn skip_rest(&mut self) {
        while !self.next_token_is(&Token::EOF) {
            self.advance_token();
        }
    }

    fn rewind_to(&mut self, index: usize) {
        while self.index() > index {
            self.prev_token();
        }
    }
}

impl From<ParserError> for Error {
    fn from(error: ParserError) -> Self {
        let message = match error {
            ParserError::ParserError(message) | ParserError::TokenizerError(message) => message,
            ParserError::RecursionLimitExceeded => {
                return error!(
                    TooDeep,
                    "The statement is nested more than {MAX_NESTING} deep"
                );
            }
        };

        // sqlparser gives the position only in its message. Our lexer made the column a byte offset.
        let (message, column) = message
            .rsplit_once(" at Line: 1, Column: ")
            .unwrap_or((&message, ""));
        let offset: Option<usize> = column.parse().ok();

        // Reword the message to follow on from ours.
        let message: String = message
            .replace("Expected: ", "expected ")
            .replace("found: EOF", "found the end")
            .replace("found: ", "found ")
            .chars()
            .take(MAX_MESSAGE_LENGTH)
            .collect();
        error!(Syntax, "You have an error in your SQL syntax: {message}")
            .with_span(offset.map(|offset| offset..offset + 1))
    }
}
