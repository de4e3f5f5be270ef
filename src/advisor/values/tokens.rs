//! A statement's tokens, each with the clause that it is in.

use std::ops::Range;

use crate::scanner::{LexemeKind, Scanner, VersionComments, follows_qualifier};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clause {
    /// A list of tables, as after FROM, JOIN, UPDATE or INTO.
    Tables,
    /// WHERE, ON or HAVING.
    Condition,
    /// The SET of an UPDATE or an INSERT, or ON DUPLICATE KEY UPDATE.
    Assignments,
    Values,
    Limit,
    Other,
}

#[derive(Clone)]
pub struct Token<'a> {
    pub kind: LexemeKind,
    pub text: &'a str,
    pub range: Range<usize>,
    pub clause: Clause,
    /// The number of the SELECT that it is in.
    pub scope: usize,
    /// The number of parentheses that are open around it.
    pub depth: usize,
}

impl Token<'_> {
    /// Whether it is one of these keywords or symbols.
    pub fn is_any(&self, words: &[&str]) -> bool {
        matches!(self.kind, LexemeKind::Word | LexemeKind::Symbol)
            && words
                .iter()
                .any(|word| self.text.eq_ignore_ascii_case(word))
    }

    pub fn is(&self, word: &str) -> bool {
        self.is_any(&[word])
    }

    /// Returns it as a name, without any quotes.
    pub fn name(&self) -> Option<&str> {
        let is_name = matches!(self.kind, LexemeKind::Word | LexemeKind::QuotedName);
        is_name.then(|| self.text.trim_matches('`'))
    }

    /// Whether it is a literal or a marker.
    pub fn is_value(&self) -> bool {
        matches!(self.kind, LexemeKind::Number | LexemeKind::String { .. }) || self.is("?")
    }
}

pub fn tokenize(sql: &str) -> Vec<Token<'_>> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut clause = Clause::Other;
    let mut scope = 0;
    let mut scope_count = 1;
    let mut enclosing: Vec<(Clause, usize)> = Vec::new();
    for lexeme in Scanner::new(VersionComments::Skip).lexemes(sql.as_bytes()) {
        if matches!(
            lexeme.kind,
            LexemeKind::Space | LexemeKind::Comment | LexemeKind::Hint
        ) {
            continue;
        }
        let mut token = Token {
            kind: lexeme.kind,
            text: &sql[lexeme.range()],
            range: lexeme.range(),
            clause,
            scope,
            depth: enclosing.len(),
        };

        // A clause and a SELECT both end at the parenthesis that encloses them.
        if token.is("(") {
            enclosing.push((clause, scope));
        } else if token.is(")") {
            (clause, scope) = enclosing.pop().unwrap_or((clause, scope));
            token.depth = enclosing.len();
        } else if token.kind == LexemeKind::Word && !follows_qualifier(sql.as_bytes(), lexeme.start)
        {
            if token.is("select") {
                scope = scope_count;
                scope_count += 1;
            }
            clause = clause_after(&token, tokens.last()).unwrap_or(clause);
            token.clause = clause;
        }
        tokens.push(token);
    }
    tokens
}

/// Returns the clause that a word starts, if it starts one.
fn clause_after(word: &Token, previous: Option<&Token>) -> Option<Clause> {
    let follows = |keyword: &str| previous.is_some_and(|token| token.is(keyword));
    Some(match word.text.to_ascii_lowercase().as_str() {
        "update" if follows("key") => Clause::Assignments,
        "update" if follows("for") => Clause::Other,
        "insert" | "replace" if previous.is_none() => Clause::Tables,
        "from" | "join" | "straight_join" | "update" => Clause::Tables,
        "where" | "on" | "having" => Clause::Condition,
        "set" => Clause::Assignments,
        "values" | "value" if word.clause == Clause::Tables && word.depth == 0 => Clause::Values,
        "limit" => Clause::Limit,
        "select" | "group" | "order" | "window" => Clause::Other,
        _ => return None,
    })
}
