//! MySQL's expression syntax on sqlparser: its precedence, and the forms that sqlparser lacks.
//!
//! Special forms become ordinary calls, so `TRIM(LEADING a FROM b)` is `ltrim(b, a)`. The few that
//! only the binder can resolve get a name from [`form`], which no user can call.

use std::any::TypeId;

use sqlparser::ast::{self, Expr, Ident, UnaryOperator, Value};
use sqlparser::dialect::{Dialect, MySqlDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::lexer::is_reserved;
use super::words::{Parsed, Words, is_word};

/// The names of the calls that stand for special syntax.
pub mod form {
    /// The value, then the type's text.
    pub const CAST: &str = " cast";
    /// The value, then a character set's name.
    pub const CHARSET: &str = " charset";
    /// The amount, then the unit.
    pub const INTERVAL: &str = " interval";
    /// The text of `DATE '...'`, then the type's name.
    pub const TEMPORAL: &str = " temporal";
    pub const DEFAULT: &str = " default";
}

const UNITS: &str = "microsecond second minute hour day week month quarter year second_microsecond \
    minute_microsecond minute_second hour_microsecond hour_second hour_minute day_microsecond day_second \
    day_minute day_hour year_month";

const BARE_FUNCTIONS: &str = "current_date current_time current_timestamp current_user localtime localtimestamp utc_date utc_time utc_timestamp";

const NOT: u8 = 4;
const COMPARISON: u8 = 5;
const PREDICATE: u8 = 6;
const UNARY: u8 = 13;

#[derive(Debug)]
pub struct Shoal;

macro_rules! supported {
    ($($flag:ident)+) => {$(
        fn $flag(&self) -> bool {
            true
        }
    )+};
}

impl Dialect for Shoal {
    fn dialect(&self) -> TypeId {
        TypeId::of::<MySqlDialect>()
    }

    fn is_identifier_start(&self, ch: char) -> bool {
        MySqlDialect {}.is_identifier_start(ch)
    }

    fn is_identifier_part(&self, ch: char) -> bool {
        MySqlDialect {}.is_identifier_part(ch)
    }

    supported! {
        supports_bitwise_shift_operators supports_limit_comma supports_table_hints supports_select_modifiers
        supports_cross_join_constraint supports_table_partitions supports_comment_optimizer_hint
        supports_group_by_with_modifier supports_left_associative_joins_without_parens
        supports_parens_around_table_factor supports_window_clause_named_window_reference
    }

    fn is_select_item_alias(&self, explicit: bool, keyword: &Keyword, _: &mut Parser) -> bool {
        explicit || !is_reserved(*keyword)
    }

    fn is_table_factor_alias(&self, explicit: bool, keyword: &Keyword, _: &mut Parser) -> bool {
        explicit || !(is_reserved(*keyword) || *keyword == Keyword::FULL)
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        if matches!(precedence, Precedence::Between | Precedence::Like) {
            PREDICATE
        } else {
            COMPARISON
        }
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Parsed<u8>> {
        use Keyword::{AND, BETWEEN, IN, IS, LIKE, OR, REGEXP, RLIKE, XOR};
        let keyword = |ahead: usize| match &parser.peek_nth_token_ref(ahead).token {
            Token::Word(word) => word.keyword,
            _ => Keyword::NoKeyword,
        };
        Some(Ok(match &parser.peek_token_ref().token {
            Token::Word(_) => match (keyword(0), keyword(1)) {
                (OR, _) => 1,
                (XOR, _) => 2,
                (AND, _) => 3,
                (IS, _) => COMPARISON,
                (BETWEEN | IN | LIKE | REGEXP | RLIKE, _) | (Keyword::MEMBER, Keyword::OF) => {
                    PREDICATE
                }
                (Keyword::NOT, BETWEEN | IN | LIKE | REGEXP | RLIKE) => PREDICATE,
                (_, LIKE) if parser.at("SOUNDS") => PREDICATE,
                _ => 0,
            },

            Token::Eq | Token::Neq | Token::Lt | Token::LtEq | Token::Gt | Token::GtEq => {
                COMPARISON
            }
            Token::Spaceship => COMPARISON,
            Token::Pipe => 7,
            Token::Ampersand => 8,
            Token::ShiftLeft | Token::ShiftRight => 9,
            Token::Plus | Token::Minus => 10,
            Token::Mul | Token::Div | Token::Mod | Token::CustomBinaryOperator(_) => 11,
            Token::Caret => 12,
            Token::Arrow | Token::LongArrow => UNARY + 1,
            _ => 0,
        }))
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, _: u8) -> Option<Parsed<Expr>> {
        // sqlparser's own REGEXP swallows a NULL that follows it.
        let operator =
            parser.eat_any(&["REGEXP", "RLIKE", "NOT REGEXP", "NOT RLIKE", "SOUNDS LIKE"])?;
        Some(parser.parse_subexpr(PREDICATE).map(|right| match operator {
            "SOUNDS LIKE" => {
                let [left, right] =
                    [left.clone(), right].map(|side| Box::new(call("soundex", [side])));
                Expr::BinaryOp {
                    left,
                    op: ast::BinaryOperator::Eq,
                    right,
                }
            }
            _ => Expr::RLike {
                negated: operator.starts_with("NOT"),
                expr: Box::new(left.clone()),
                pattern: Box::new(right),
                regexp: true,
            },
        }))
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Parsed<Expr>> {
        let unary = |parser: &mut Parser, op: UnaryOperator, precedence: u8| {
            parser.advance_token();
            Ok(Expr::UnaryOp {
                op,
                expr: Box::new(parser.parse_subexpr(precedence)?),
            })
        };
        Some(match &parser.peek_token_ref().token {
            Token::LParen | Token::Number(..) | Token::HexStringLiteral(_) => return None,
            Token::Minus => unary(parser, UnaryOperator::Minus, UNARY),
            Token::Plus => unary(parser, UnaryOperator::Plus, UNARY),
            Token::Tilde => unary(parser, UnaryOperator::BitwiseNot, UNARY),
            Token::ExclamationMark => unary(parser, UnaryOperator::Not, UNARY),
            Token::SingleQuotedString(_) => {
                let mut whole = String::new();
                while let Token::SingleQuotedString(part) = &parser.peek_token_ref().token {
                    whole.push_str(part);
                    parser.advance_token();
                }
                Ok(text(&whole))
            }
            Token::Placeholder(name) => {
                let value = Value::Placeholder(name.clone());
                variable(parser, value)
            }
            Token::Char('{') => odbc_escape(parser),
            Token::Mod => {
                parser.advance_token();
                parser.parse_function(Ident::new("mod").into())
            }
            Token::Word(word) => match word.keyword {
                Keyword::CASE
                | Keyword::EXISTS
                | Keyword::NULL
                | Keyword::TRUE
                | Keyword::FALSE => {
                    return None;
                }
                Keyword::NOT => unary(parser, UnaryOperator::Not, NOT),
                _ => word_first(parser),
            },
            _ => parser.fail("an expression"),
        })
    }
}

/// `:=` takes only the variable on its left, and all that follows on its right.
fn variable(parser: &mut Parser, name: Value) -> Parsed<Expr> {
    let variable = Expr::Value(name.with_span(parser.next_token().span));
    if !parser.consume_token(&Token::Assignment) {
        return Ok(variable);
    }
    let (op, right) = (
        ast::BinaryOperator::Assignment,
        Box::new(parser.parse_expr()?),
    );
    Ok(Expr::BinaryOp {
        left: Box::new(variable),
        op,
        right,
    })
}

/// `{d '...'}`, `{t '...'}`, `{ts '...'}` or `{fn call()}`, as drivers and reporting tools write.
fn odbc_escape(parser: &mut Parser) -> Parsed<Expr> {
    parser.advance_token();
    let value = match parser.eat_any(&["d", "t", "ts", "fn"]) {
        Some("fn") => parser.parse_expr()?,
        Some(kind) => {
            let kind = match kind {
                "d" => "date",
                "t" => "time",
                _ => "timestamp",
            };
            call(form::TEMPORAL, [text(&parser.string()?), text(kind)])
        }
        None => return parser.fail("d, t, ts or fn"),
    };
    parser.expect_token(&Token::Char('}')).map(|_| value)
}

fn text(text: &str) -> Expr {
    Expr::value(Value::SingleQuotedString(text.into()))
}

fn call(name: &str, args: impl IntoIterator<Item = Expr>) -> Expr {
    let args = args
        .into_iter()
        .map(|arg| ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(arg)))
        .collect();
    Expr::Function(ast::Function {
        name: Ident::new(name).into(),
        uses_odbc_syntax: false,
        parameters: ast::FunctionArguments::None,
        args: ast::FunctionArguments::List(ast::FunctionArgumentList {
            duplicate_treatment: None,
            args,
            clauses: Vec::new(),
        }),
        within_group: Vec::new(),
        filter: None,
        null_treatment: None,
        over: None,
    })
}

/// A column, a call, or a literal that a word introduces.
fn word_first(parser: &mut Parser) -> Parsed<Expr> {
    let first = parser.peek_token();
    let Token::Word(word) = first.token else {
        return parser.fail("an expression");
    };
    let name = if word.quote_style.is_none() {
        word.value.to_lowercase()
    } else {
        String::new()
    };
    let next = &parser.peek_nth_token_ref(1).token;
    let (called, before_string) = (
        *next == Token::LParen,
        matches!(next, Token::SingleQuotedString(_)),
    );
    let before_literal = before_string || matches!(next, Token::HexStringLiteral(_));
    let also_function = matches!(name.as_str(), "left" | "right" | "insert" | "values") && called;
    if is_reserved(word.keyword) && !also_function && name != "default" {
        return parser.fail("an expression");
    }
    parser.advance_token();
    let ident = word.into_ident(first.span);
    Ok(match name.as_str() {
        "binary" => call(form::CAST, [parser.parse_subexpr(UNARY)?, text("binary")]),
        "interval" if !(called && opens_list(parser)) => {
            call(form::INTERVAL, [parser.parse_expr()?, unit(parser)?])
        }
        "date" | "time" | "timestamp" if before_string => {
            call(form::TEMPORAL, [parser.parse_prefix()?, text(&name)])
        }
        "_binary" | "_utf8" | "_utf8mb3" | "_utf8mb4" | "_latin1" | "_ascii" | "_gbk"
            if before_literal =>
        {
            call(form::CHARSET, [parser.parse_prefix()?, text(&name[1..])])
        }
        "default" if called => call(form::DEFAULT, [parser.enclosed(Parser::parse_expr)?]),
        "default" => call(form::DEFAULT, []),
        "cast" | "convert" | "extract" | "trim" | "substring" | "substr" | "position" | "char"
        | "row" | "timestampadd" | "timestampdiff" | "get_format"
            if called =>
        {
            parser.enclosed(|parser| special_call(parser, &name))?
        }
        _ if called => parser.parse_function(ident.into())?,
        _ if BARE_FUNCTIONS.split(' ').any(|bare| bare == name) => call(&name, []),
        _ => Expr::Identifier(ident),
    })
}

/// Whether the parenthesis that comes next holds a list.
fn opens_list(parser: &mut Parser) -> bool {
    let start = parser.index();
    parser.advance_token();
    parser.skip_item();
    let list = parser.sees(&Token::Comma);
    while parser.index() > start {
        parser.prev_token();
    }
    list
}

fn unit(parser: &mut Parser) -> Parsed<Expr> {
    let next = &parser.peek_token_ref().token;
    match UNITS
        .split(' ')
        .find(|unit| is_word(next, unit) || is_word(next, &format!("sql_tsi_{unit}")))
    {
        Some(unit) => parser.atom().map(|_| text(unit)),
        None => parser.fail("a unit of time"),
    }
}

fn type_text(parser: &mut Parser) -> Expr {
    let start = parser.index();
    parser.skip_item();
    text(
        &(start..parser.index())
            .map(|at| format!("{} ", parser.token_at(at)))
            .collect::<String>(),
    )
}

fn special_call(parser: &mut Parser, name: &str) -> Parsed<Expr> {
    let mut args = Vec::new();
    let mut name = name;
    match name {
        "row" => return Ok(Expr::Tuple(parser.list(Parser::parse_expr)?)),
        "cast" | "convert" => {
            let value = parser.parse_expr()?;
            if name == "convert" && parser.eat("USING") {
                return Ok(call(form::CHARSET, [value, text(&parser.atom()?)]));
            } else if name == "cast" || !parser.consume_token(&Token::Comma) {
                parser.need("AS")?;
            }
            return Ok(call(form::CAST, [value, type_text(parser)]));
        }
        "char" => {
            let bytes = call(name, parser.list(Parser::parse_expr)?);
            return Ok(match parser.after("USING", Words::atom)? {
                Some(charset) => call(form::CHARSET, [bytes, text(&charset)]),
                None => bytes,
            });
        }
        "extract" => {
            args.push(unit(parser)?);
            parser.need("FROM")?;
            args.push(parser.parse_expr()?);
        }
        "position" => {
            args.push(parser.parse_subexpr(PREDICATE)?);
            parser.need("IN")?;
            args.push(parser.parse_expr()?);
            name = "locate";
        }
        "trim" => {
            name = match parser.eat_any(&["LEADING", "TRAILING", "BOTH"]) {
                Some("LEADING") => "ltrim",
                Some("TRAILING") => "rtrim",
                _ => "trim",
            };
            args.extend(
                (!parser.at("FROM"))
                    .then(|| parser.parse_expr())
                    .transpose()?,
            );
            args.extend(parser.after("FROM", Parser::parse_expr)?);
            args.reverse();
        }
        "timestampadd" | "timestampdiff" => args.push(unit(parser)?),
        "get_format" => args.push(text(&parser.atom()?.to_lowercase())),
        _ => {
            args.push(parser.parse_expr()?);
            args.extend(parser.after("FROM", Parser::parse_expr)?);
            args.extend(parser.after("FOR", Parser::parse_expr)?);
        }
    }
    if parser.consume_token(&Token::Comma) {
        args.extend(parser.list(Parser::parse_expr)?);
    }
    Ok(call(name, args))
}
