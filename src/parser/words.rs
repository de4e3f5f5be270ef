//! Small steps over sqlparser's parser, for the syntax that we add. They go by a word's text, as
//! most of our words are no keywords of its.

use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::lexer::{bytes_of, is_reserved};
use super::statement::TableName;
use crate::error::{Error, error};

pub type Parsed<T> = Result<T, ParserError>;

pub fn is_word(token: &Token, text: &str) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(text))
}

pub trait Words: Sized {
    /// Whether `phrase`, which is words between spaces, comes next.
    fn at(&self, phrase: &str) -> bool;
    fn eat(&mut self, phrase: &str) -> bool;
    fn fail<T>(&self, expected: &str) -> Parsed<T>;
    /// A name that is not a reserved word.
    fn name(&mut self) -> Parsed<String>;
    /// Any word, string or number, as text.
    fn atom(&mut self) -> Parsed<String>;
    fn string(&mut self) -> Parsed<String>;
    fn number(&mut self) -> Parsed<u64>;
    fn table_name(&mut self) -> Parsed<TableName>;
    fn sees(&self, token: &Token) -> bool;
    /// The byte at which the next token starts.
    fn place(&self) -> usize;
    /// Items between commas.
    fn list<T, E>(&mut self, item: impl FnMut(&mut Self) -> Result<T, E>) -> Result<Vec<T>, E>;
    fn enclosed<T, E: From<ParserError>>(
        &mut self,
        inner: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E>;
    /// Passes over all up to the next comma or closing parenthesis that is not nested.
    fn skip_item(&mut self);

    fn need(&mut self, phrase: &str) -> Parsed<()> {
        if self.eat(phrase) {
            Ok(())
        } else {
            self.fail(phrase)
        }
    }

    fn eat_any<'a>(&mut self, phrases: &[&'a str]) -> Option<&'a str> {
        phrases.iter().copied().find(|phrase| self.eat(phrase))
    }

    /// What `rest` reads, if `phrase` comes next.
    fn after<T>(
        &mut self,
        phrase: &str,
        rest: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        self.eat(phrase).then(|| rest(self)).transpose()
    }

    /// `(a, b)`.
    fn names(&mut self) -> Parsed<Vec<String>> {
        self.enclosed(|p| {
            if p.sees(&Token::RParen) {
                Ok(Vec::new())
            } else {
                p.list(Self::name)
            }
        })
    }
}

impl Words for Parser<'_> {
    fn at(&self, phrase: &str) -> bool {
        phrase
            .split(' ')
            .enumerate()
            .all(|(ahead, word)| is_word(&self.peek_nth_token_ref(ahead).token, word))
    }

    fn eat(&mut self, phrase: &str) -> bool {
        let found = self.at(phrase);
        if found {
            phrase.split(' ').for_each(|_| self.advance_token());
        }
        found
    }

    fn fail<T>(&self, expected: &str) -> Parsed<T> {
        self.expected_ref(expected, self.peek_token_ref())
    }

    fn name(&mut self) -> Parsed<String> {
        match &self.peek_token_ref().token {
            Token::Word(word) if !is_reserved(word.keyword) && !word.value.is_empty() => {
                self.atom()
            }
            _ => self.fail("a name"),
        }
    }

    fn atom(&mut self) -> Parsed<String> {
        let text = match &self.peek_token_ref().token {
            Token::Word(word) => word.value.clone(),
            Token::SingleQuotedString(text) | Token::Number(text, _) => text.clone(),
            _ => return self.fail("a name or a value"),
        };
        self.advance_token();
        Ok(text)
    }

    fn string(&mut self) -> Parsed<String> {
        match &self.peek_token_ref().token {
            Token::SingleQuotedString(_) => self.atom(),
            Token::HexStringLiteral(digits) => {
                let text =
                    String::from_utf8_lossy(&hex::decode(digits).unwrap_or_default()).into_owned();
                self.advance_token();
                Ok(text)
            }
            _ => self.fail("a string"),
        }
    }

    fn number(&mut self) -> Parsed<u64> {
        match &self.peek_token_ref().token {
            Token::Number(digits, _) if digits.bytes().all(|digit| digit.is_ascii_digit()) => {
                Ok(self.atom()?.parse().unwrap_or(u64::MAX))
            }
            _ => self.fail("a whole number"),
        }
    }

    fn table_name(&mut self) -> Parsed<TableName> {
        let start = self.place();
        let (mut database, mut name) = (None, self.name()?.to_lowercase());
        if self.sees(&Token::Period) && self.peek_nth_token_ref(1).token != Token::Mul {
            self.advance_token();
            database = Some(std::mem::replace(&mut name, self.name()?.to_lowercase()));
        }
        Ok(TableName {
            database,
            name,
            span: Some(start..bytes_of(self.get_current_token().span).end),
        })
    }

    fn sees(&self, token: &Token) -> bool {
        self.peek_token_ref().token == *token
    }

    fn place(&self) -> usize {
        bytes_of(self.peek_token_ref().span).start
    }

    fn list<T, E>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T, E>) -> Result<Vec<T>, E> {
        let mut items = vec![item(self)?];
        while self.consume_token(&Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn enclosed<T, E: From<ParserError>>(
        &mut self,
        inner: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        self.expect_token(&Token::LParen)?;
        let value = inner(self)?;
        self.expect_token(&Token::RParen)?;
        Ok(value)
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
}

impl From<ParserError> for Error {
    fn from(error: ParserError) -> Self {
        let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error
        else {
            return error!(
                TooDeep,
                "The statement is nested more than {} deep",
                super::MAX_NESTING
            );
        };
        // sqlparser gives the place only in its message. Our lexer made the column a byte offset.
        let (message, place) = message
            .rsplit_once(" at Line: 1, Column: ")
            .unwrap_or((&message, ""));
        let message = message
            .replace("Expected: ", "expected ")
            .replace("found: EOF", "found the end");
        let message: String = message
            .replace("found: ", "found ")
            .chars()
            .take(200)
            .collect();
        error!(Syntax, "You have an error in your SQL syntax: {message}")
            .at(place.parse().ok().map(|at| at..at + 1))
    }
}
