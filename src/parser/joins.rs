//! Respells two ways to nest joins that sqlparser lacks, by adding plain parentheses to the tokens.
//!
//! | Written | Read as |
//! |---|---|
//! | `(a, b JOIN c)` | `(a CROSS JOIN (b JOIN c))` |
//! | `a JOIN b JOIN c ON x ON y` | `a JOIN (b JOIN c ON x) ON y` |
//!
//! This is one pass over the tokens before they are parsed, so it knows a FROM clause only by its keywords.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::keywords::{is_word, keyword_of};

/// NATURAL stands at most this many tokens before JOIN, as in `NATURAL LEFT OUTER JOIN`.
const NATURAL_DISTANCE: usize = 3;

/// Returns the tokens of a statement with its nested joins respelled.
pub fn parenthesize_joins(written: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut rewriter = Rewriter {
        tokens: Vec::with_capacity(written.len()),
        level: Level::default(),
        outer_levels: Vec::new(),
        expects_table: false,
    };
    let mut written = written.into_iter().peekable();
    while let Some(next) = written.next() {
        rewriter.add(next, written.peek());
    }
    rewriter.tokens
}

/// What is known of one level of nesting: the statement, or the inside of a pair of parentheses.
#[derive(Default)]
struct Level {
    /// Whether the tokens are in a list of tables and joins.
    in_table_list: bool,
    /// Whether these parentheses stand for a table of the level around them.
    is_table: bool,
    /// Whether a comma has become `CROSS JOIN (`, whose parenthesis must still be closed.
    has_open_cross_join: bool,
    /// For each join that has no condition yet, the index of the first token of its right side.
    open_joins: Vec<usize>,
    /// That index for the latest join, with or without a condition.
    latest_join: usize,
}

/// The state of the pass.
struct Rewriter {
    /// The respelled tokens so far.
    tokens: Vec<TokenWithSpan>,
    level: Level,
    outer_levels: Vec<Level>,
    /// Whether the next token starts a table.
    expects_table: bool,
}

impl Rewriter {
    /// Adds the token `next`, and any parentheses that it calls for.
    fn add(&mut self, next: TokenWithSpan, following: Option<&TokenWithSpan>) {
        match &next.token {
            // A hint changes nothing.
            Token::Whitespace(_) => {}
            Token::LParen => self.open_level(),
            Token::RParen => self.close_level(next.span),
            Token::Comma if self.level.in_table_list => {
                self.level.open_joins.clear();
                self.expects_table = true;
                if self.level.is_table {
                    self.add_cross_join(next.span);
                    return;
                }
            }
            other => {
                self.expects_table = false;
                self.notice_keyword(keyword_of(other), next.span, following);
            }
        }
        self.tokens.push(next);
    }

    /// Adds a token that was not written. It takes the span of the one that called for it.
    fn add_implied(&mut self, token: Token, span: Span) {
        self.tokens.push(TokenWithSpan::new(token, span));
    }

    fn open_level(&mut self) {
        let inner = Level {
            in_table_list: self.expects_table,
            is_table: self.expects_table,
            ..Level::default()
        };
        let outer = std::mem::replace(&mut self.level, inner);
        self.outer_levels.push(outer);
    }

    fn close_level(&mut self, span: Span) {
        if self.level.has_open_cross_join {
            self.add_implied(Token::RParen, span);
        }
        // A parenthesis with no partner is left for the parser to report.
        self.level = self.outer_levels.pop().unwrap_or_default();
        self.expects_table = false;
    }

    /// Adds `CROSS JOIN (` in place of a comma. A comma binds more loosely than any join, so all that
    /// follows it, up to the next comma, goes in parentheses.
    fn add_cross_join(&mut self, span: Span) {
        if self.level.has_open_cross_join {
            self.add_implied(Token::RParen, span);
        }
        self.add_implied(Token::make_keyword("CROSS"), span);
        self.add_implied(Token::make_keyword("JOIN"), span);
        self.add_implied(Token::LParen, span);
        self.level.has_open_cross_join = true;
    }

    /// Follows the keywords that start or end a list of tables, a join or a join's condition.
    fn notice_keyword(&mut self, keyword: Keyword, span: Span, following: Option<&TokenWithSpan>) {
        use Keyword::*;

        // After FOR, a keyword is part of `FOR UPDATE` or of an index hint's `FOR JOIN`.
        let previous = self
            .tokens
            .last()
            .map_or(NoKeyword, |last| keyword_of(&last.token));
        if previous == FOR {
            return;
        }

        // `ON DUPLICATE KEY UPDATE` ends a list of tables, and its UPDATE does not start one.
        match keyword {
            FROM | UPDATE if previous != KEY => {
                self.level.in_table_list = true;
                self.expects_table = true;
            }
            JOIN | STRAIGHT_JOIN if self.level.in_table_list => self.open_join(),
            ON if following.is_some_and(|next| is_word(&next.token, "DUPLICATE")) => {
                self.level = Level::default();
            }
            ON | USING => self.close_join(span),
            SELECT | WITH | VALUES | WHERE | GROUP | HAVING | WINDOW | ORDER | LIMIT | SET
            | UNION => {
                self.level = Level::default();
            }
            _ => {}
        }
    }

    /// Notes the join whose keyword is about to be added. A natural join will never get a condition.
    fn open_join(&mut self) {
        let right_side = self.tokens.len() + 1;
        let mut recent = self.tokens.iter().rev().take(NATURAL_DISTANCE);
        let is_natural = recent.any(|earlier| keyword_of(&earlier.token) == Keyword::NATURAL);
        if !is_natural {
            self.level.open_joins.push(right_side);
        }
        self.level.latest_join = right_side;
        self.expects_table = true;
    }

    /// Gives a condition to the latest join that lacks one. If other joins have come since, they are its
    /// right side, and go in parentheses.
    fn close_join(&mut self, span: Span) {
        if let Some(right_side) = self.level.open_joins.pop()
            && right_side < self.level.latest_join
        {
            self.tokens
                .insert(right_side, TokenWithSpan::new(Token::LParen, span));
            self.add_implied(Token::RParen, span);
        }
    }
}
