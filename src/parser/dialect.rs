//! MySQL's operators, as a dialect of sqlparser.
//!
//! sqlparser reads expressions by precedence climbing (Pratt parsing), and asks its dialect first at each
//! step. This file gives it MySQL's precedence and the operators that it lacks or misreads. The operands
//! between them are read in `operand.rs`.

use std::any::TypeId;

use sqlparser::ast::{BinaryOperator, Expr, UnaryOperator};
use sqlparser::dialect::{Dialect, MySqlDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::keywords::{is_reserved, keyword_of};
use super::parser_ext::{Parsed, ParserExt};
use super::{MARKER, operand, special};

/// How tightly each kind of operator binds, from the loosest to the tightest.
pub mod precedence {
    /// The next token is not an operator, so the expression ends.
    pub const NONE: u8 = 0;
    pub const OR: u8 = 1;
    pub const XOR: u8 = 2;
    pub const AND: u8 = 3;
    pub const NOT: u8 = 4;
    pub const COMPARISON: u8 = 5;
    /// BETWEEN, IN, LIKE, REGEXP and MEMBER OF.
    pub const PREDICATE: u8 = 6;
    pub const BIT_OR: u8 = 7;
    pub const BIT_AND: u8 = 8;
    pub const SHIFT: u8 = 9;
    pub const SUM: u8 = 10;
    pub const PRODUCT: u8 = 11;
    pub const BIT_XOR: u8 = 12;
    pub const UNARY: u8 = 13;
    pub const JSON_PATH: u8 = 14;
}

#[derive(Debug)]
pub struct ShoalDialect;

/// Answers yes to each of these questions that sqlparser asks of a dialect.
macro_rules! supported {
    ($($flag:ident)+) => {$(
        fn $flag(&self) -> bool {
            true
        }
    )+};
}

impl Dialect for ShoalDialect {
    /// sqlparser turns on some of MySQL's syntax by the dialect's type, so this one passes for MySQL's.
    fn dialect(&self) -> TypeId {
        TypeId::of::<MySqlDialect>()
    }

    fn is_identifier_start(&self, character: char) -> bool {
        MySqlDialect {}.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        MySqlDialect {}.is_identifier_part(character)
    }

    supported! {
        supports_bitwise_shift_operators
        supports_comment_optimizer_hint
        supports_cross_join_constraint
        supports_group_by_with_modifier
        supports_left_associative_joins_without_parens
        supports_limit_comma
        supports_parens_around_table_factor
        supports_select_modifiers
        supports_table_hints
        supports_table_partitions
        supports_window_clause_named_window_reference
    }

    fn is_select_item_alias(&self, explicit: bool, keyword: &Keyword, _: &mut Parser) -> bool {
        explicit || !is_reserved(*keyword)
    }

    /// FULL is not reserved, but after a table it starts a join.
    fn is_table_factor_alias(&self, explicit: bool, keyword: &Keyword, _: &mut Parser) -> bool {
        explicit || !(is_reserved(*keyword) || *keyword == Keyword::FULL)
    }

    /// Gives the precedence at which sqlparser reads the right side of an operator such as BETWEEN.
    fn prec_value(&self, operator: Precedence) -> u8 {
        match operator {
            Precedence::Between | Precedence::Like => precedence::PREDICATE,
            _ => precedence::COMPARISON,
        }
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Parsed<u8>> {
        Some(Ok(match &parser.peek_token_ref().token {
            Token::Word(word) => word_precedence(parser, word.keyword),
            Token::Eq
            | Token::Neq
            | Token::Lt
            | Token::LtEq
            | Token::Gt
            | Token::GtEq
            | Token::Spaceship => precedence::COMPARISON,
            Token::Pipe => precedence::BIT_OR,
            Token::Ampersand => precedence::BIT_AND,
            Token::ShiftLeft | Token::ShiftRight => precedence::SHIFT,
            Token::Plus | Token::Minus => precedence::SUM,
            // The only custom operator is DIV.
            Token::Mul | Token::Div | Token::Mod | Token::CustomBinaryOperator(_) => {
                precedence::PRODUCT
            }
            Token::Caret => precedence::BIT_XOR,
            Token::Arrow | Token::LongArrow => precedence::JSON_PATH,
            _ => precedence::NONE,
        }))
    }

    /// Reads an operator and its right side, or returns `None` to leave them to sqlparser.
    fn parse_infix(&self, parser: &mut Parser, left: &Expr, _: u8) -> Option<Parsed<Expr>> {
        if parser.eat("SOUNDS LIKE") {
            return Some(sounds_like(parser, left));
        }

        // sqlparser's own REGEXP swallows a NULL that follows it.
        let operator = parser.eat_any(&["REGEXP", "RLIKE", "NOT REGEXP", "NOT RLIKE"])?;
        let pattern = parser.parse_subexpr(precedence::PREDICATE);
        Some(pattern.map(|pattern| Expr::RLike {
            negated: operator.starts_with("NOT"),
            expr: Box::new(left.clone()),
            pattern: Box::new(pattern),
            regexp: true,
        }))
    }

    /// Reads an operand with any unary operators, or returns `None` to leave it to sqlparser.
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Parsed<Expr>> {
        Some(match &parser.peek_token_ref().token {
            Token::LParen | Token::Number(..) | Token::HexStringLiteral(_) => return None,
            Token::Minus => unary(parser, UnaryOperator::Minus, precedence::UNARY),
            Token::Plus => unary(parser, UnaryOperator::Plus, precedence::UNARY),
            Token::Tilde => unary(parser, UnaryOperator::BitwiseNot, precedence::UNARY),
            Token::ExclamationMark => unary(parser, UnaryOperator::Not, precedence::UNARY),
            Token::SingleQuotedString(_) => Ok(operand::string(parser)),
            Token::Placeholder(name) => operand::variable(parser, name.clone()),
            &MARKER => Ok(special::parameter(parser.next_token().span)),
            Token::Char('{') => operand::odbc_escape(parser),
            Token::Mod => operand::mod_call(parser),
            Token::Word(word) => match word.keyword {
                Keyword::CASE
                | Keyword::EXISTS
                | Keyword::NULL
                | Keyword::TRUE
                | Keyword::FALSE => {
                    return None;
                }
                Keyword::NOT => unary(parser, UnaryOperator::Not, precedence::NOT),
                _ => operand::starting_with_word(parser),
            },
            _ => parser.fail("an expression"),
        })
    }
}

/// Returns the precedence of the operator that starts with the next word, whose keyword is `first`.
fn word_precedence(parser: &Parser, first: Keyword) -> u8 {
    use Keyword::{AND, BETWEEN, IN, IS, LIKE, MEMBER, NOT, OF, OR, REGEXP, RLIKE, XOR};
    let second = keyword_of(&parser.peek_nth_token_ref(1).token);
    match (first, second) {
        (OR, _) => precedence::OR,
        (XOR, _) => precedence::XOR,
        (AND, _) => precedence::AND,
        (IS, _) => precedence::COMPARISON,
        (BETWEEN | IN | LIKE | REGEXP | RLIKE, _)
        | (NOT, BETWEEN | IN | LIKE | REGEXP | RLIKE)
        | (MEMBER, OF) => precedence::PREDICATE,
        (_, LIKE) if parser.next_is("SOUNDS") => precedence::PREDICATE,
        _ => precedence::NONE,
    }
}

/// Consumes the operator's token, and reads an operand that binds more tightly than `precedence`.
fn unary(parser: &mut Parser, op: UnaryOperator, precedence: u8) -> Parsed<Expr> {
    parser.advance_token();
    let expr = Box::new(parser.parse_subexpr(precedence)?);
    Ok(Expr::UnaryOp { op, expr })
}

/// Reads the right side of `a SOUNDS LIKE b`, which means `SOUNDEX(a) = SOUNDEX(b)`.
fn sounds_like(parser: &mut Parser, left: &Expr) -> Parsed<Expr> {
    let right = parser.parse_subexpr(precedence::PREDICATE)?;
    Ok(Expr::BinaryOp {
        left: Box::new(operand::call("soundex", [left.clone()])),
        op: BinaryOperator::Eq,
        right: Box::new(operand::call("soundex", [right])),
    })
}
