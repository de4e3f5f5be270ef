//! The operands of MySQL's expressions: columns, variables, literals and calls.
//!
//! A call with keywords among its arguments becomes an ordinary call, so `TRIM(LEADING a FROM b)` is
//! `trim(b, a, 'leading')`. The few forms that only the binder can resolve are stored by `special.rs`.

use sqlparser::ast::{self, BinaryOperator, Expr, Ident, Value};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::dialect::precedence;
use super::keywords::{is_reserved, is_word};
use super::lexer::depth_change;
use super::parser_ext::{Parsed, ParserExt};
use super::special::{self, TemporalKind};

/// The units of INTERVAL, EXTRACT, TIMESTAMPADD and TIMESTAMPDIFF.
const TIME_UNITS: &str = "microsecond second minute hour day week month quarter year second_microsecond \
    minute_microsecond minute_second hour_microsecond hour_second hour_minute day_microsecond day_second \
    day_minute day_hour year_month";

/// These functions may be called without parentheses.
const NILADIC_FUNCTIONS: &str = "current_date current_time current_timestamp current_user localtime \
    localtimestamp utc_date utc_time utc_timestamp";

/// Makes a string literal.
pub fn string_literal(text: impl Into<String>) -> Expr {
    Expr::value(Value::SingleQuotedString(text.into()))
}

/// Makes a plain call of the function `name`.
pub fn call(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let args = arguments
        .into_iter()
        .map(|argument| ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(argument)))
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

/// Reads a string literal.
pub fn string(parser: &mut Parser) -> Expr {
    string_literal(adjacent_strings(parser))
}

/// Reads strings that follow one another as one, so `'a' 'b'` is `'ab'`.
fn adjacent_strings(parser: &mut Parser) -> String {
    let mut whole = String::new();
    while let Token::SingleQuotedString(part) = &parser.peek_token_ref().token {
        whole.push_str(part);
        parser.advance_token();
    }
    whole
}

/// Reads the variable `name`, which comes next, and any assignment to it.
///
/// `:=` takes only the variable on its left, and all that follows on its right. So `1 + @a := 2 + 3`
/// is `1 + (@a := (2 + 3))`.
pub fn variable(parser: &mut Parser, name: String) -> Parsed<Expr> {
    let span = parser.next_token().span;
    let variable = Expr::Value(Value::Placeholder(name).with_span(span));
    if !parser.consume_token(&Token::Assignment) {
        return Ok(variable);
    }
    Ok(Expr::BinaryOp {
        left: Box::new(variable),
        op: BinaryOperator::Assignment,
        right: Box::new(parser.parse_expr()?),
    })
}

/// Reads `{d '...'}`, `{t '...'}`, `{ts '...'}` or `{fn call()}`, which drivers and reporting tools write.
pub fn odbc_escape(parser: &mut Parser) -> Parsed<Expr> {
    const KINDS: &[(&str, TemporalKind)] = &[
        ("d", TemporalKind::Date),
        ("t", TemporalKind::Time),
        ("ts", TemporalKind::Timestamp),
    ];
    parser.advance_token();
    let value = if let Some(kind) = parser.eat_choice(KINDS) {
        special::temporal(kind, parser.string()?)
    } else if parser.eat("fn") {
        parser.parse_expr()?
    } else {
        return parser.fail("d, t, ts or fn");
    };
    parser.expect_token(&Token::Char('}'))?;
    Ok(value)
}

/// Reads `MOD(a, b)`, whose name the lexer took for the operator.
pub fn mod_call(parser: &mut Parser) -> Parsed<Expr> {
    parser.advance_token();
    parser.parse_function(Ident::new("mod").into())
}

/// Reads a column, a call, or a literal that a word introduces.
pub fn starting_with_word(parser: &mut Parser) -> Parsed<Expr> {
    let first = parser.peek_token();
    let Token::Word(word) = first.token else {
        unreachable!("the dialect has seen a word");
    };

    // A word in backticks has no special meaning, so it matches none of the names below.
    let name = match word.quote_style {
        None => word.value.to_lowercase(),
        Some(_) => String::new(),
    };
    let next = &parser.peek_nth_token_ref(1).token;
    let is_call = *next == Token::LParen;
    let before_string = matches!(next, Token::SingleQuotedString(_));
    let before_literal = before_string || matches!(next, Token::HexStringLiteral(_));

    // Of the reserved words, only DEFAULT and the names of a few functions start an operand.
    let is_function = is_call && matches!(name.as_str(), "left" | "right" | "insert" | "values");
    if is_reserved(word.keyword) && !is_function && name != "default" {
        return parser.fail("an expression");
    }
    parser.advance_token();

    // Try the forms that have a syntax of their own.
    match name.as_str() {
        "binary" => {
            let value = parser.parse_subexpr(precedence::UNARY)?;
            return Ok(special::cast(value, "binary".into()));
        }
        // `INTERVAL(n, a, b)` is an ordinary function.
        "interval" if !(is_call && parenthesis_holds_list(parser)) => {
            let amount = parser.parse_expr()?;
            return Ok(special::interval(amount, time_unit(parser)?));
        }
        "date" if before_string => return Ok(temporal_literal(parser, TemporalKind::Date)),
        "time" if before_string => return Ok(temporal_literal(parser, TemporalKind::Time)),
        "timestamp" if before_string => {
            return Ok(temporal_literal(parser, TemporalKind::Timestamp));
        }
        "_binary" | "_utf8" | "_utf8mb3" | "_utf8mb4" | "_latin1" | "_ascii" | "_gbk"
            if before_literal =>
        {
            return Ok(special::charset(parser.parse_prefix()?, &name[1..]));
        }
        "default" if is_call => {
            return Ok(special::default_of(
                parser.parenthesized(Parser::parse_expr)?,
            ));
        }
        "default" => return Ok(special::default()),
        _ => {}
    }

    // Anything else is a call or a column.
    let ident = word.into_ident(first.span);
    if is_call {
        match argument_reader(&name) {
            Some(read) => parser.parenthesized(|parser| read(parser, &name)),
            None => parser.parse_function(ident.into()),
        }
    } else if NILADIC_FUNCTIONS
        .split(' ')
        .any(|function| function == name)
    {
        Ok(call(&name, []))
    } else {
        Ok(Expr::Identifier(ident))
    }
}

fn temporal_literal(parser: &mut Parser, kind: TemporalKind) -> Expr {
    special::temporal(kind, adjacent_strings(parser))
}

/// Whether the parenthesis that comes next holds more than one item. It is not consumed.
fn parenthesis_holds_list(parser: &mut Parser) -> bool {
    let start = parser.index();
    parser.advance_token();
    parser.skip_item();
    let is_list = parser.next_token_is(&Token::Comma);
    parser.rewind_to(start);
    is_list
}

/// Reads a unit of time, which may have ODBC's prefix `SQL_TSI_`, and returns its plain name.
fn time_unit(parser: &mut Parser) -> Parsed<&'static str> {
    let next = &parser.peek_token_ref().token;
    let is_next = |unit: &&str| is_word(next, unit) || is_word(next, &format!("sql_tsi_{unit}"));
    let Some(unit) = TIME_UNITS.split(' ').find(is_next) else {
        return parser.fail("a unit of time");
    };
    parser.advance_token();
    Ok(unit)
}

/// Reads what is between the parentheses of a call, given the function's name, and makes the whole call.
type ArgumentReader = fn(&mut Parser, &str) -> Parsed<Expr>;

/// Returns the reader for a function whose arguments are not just a list of expressions.
fn argument_reader(name: &str) -> Option<ArgumentReader> {
    Some(match name {
        "cast" => cast,
        "convert" => convert,
        "char" => char_call,
        "extract" => extract,
        "get_format" => get_format,
        "json_value" => json_value,
        "position" => position,
        "row" => row,
        "substring" | "substr" => substring,
        "timestampadd" | "timestampdiff" => timestamp_arithmetic,
        "trim" => trim,
        _ => return None,
    })
}

/// Reads `value AS type`.
fn cast(parser: &mut Parser, _: &str) -> Parsed<Expr> {
    let value = parser.parse_expr()?;
    parser.expect("AS")?;
    Ok(special::cast(value, type_text(parser)))
}

/// Reads `value USING charset`, `value, type` or `value AS type`.
fn convert(parser: &mut Parser, _: &str) -> Parsed<Expr> {
    let value = parser.parse_expr()?;
    if parser.eat("USING") {
        return Ok(special::charset(value, &parser.word_or_literal()?));
    }
    if !parser.consume_token(&Token::Comma) {
        parser.expect("AS")?;
    }
    Ok(special::cast(value, type_text(parser)))
}

/// Takes the tokens of a cast's type as text. They are read as a type when the binder asks, because a bad
/// type has error codes of its own, which sqlparser's errors cannot carry.
fn type_text(parser: &mut Parser) -> String {
    let start = parser.index();
    parser.skip_item();
    (start..parser.index())
        .map(|index| format!("{} ", parser.token_at(index)))
        .collect()
}

/// Reads `code, ... [USING charset]`.
fn char_call(parser: &mut Parser, name: &str) -> Parsed<Expr> {
    let bytes = call(name, parser.list(Parser::parse_expr)?);
    Ok(match parser.clause("USING", Parser::word_or_literal)? {
        Some(charset) => special::charset(bytes, &charset),
        None => bytes,
    })
}

/// Reads `unit FROM value`, as `extract('unit', value)`.
fn extract(parser: &mut Parser, name: &str) -> Parsed<Expr> {
    let unit = string_literal(time_unit(parser)?);
    parser.expect("FROM")?;
    let value = parser.parse_expr()?;
    finish_call(parser, name, vec![unit, value])
}

/// Reads `DATE, 'ISO'` and its like, with the first word as a string.
fn get_format(parser: &mut Parser, name: &str) -> Parsed<Expr> {
    let kind = string_literal(parser.word_or_literal()?.to_lowercase());
    finish_call(parser, name, vec![kind])
}

/// Reads `document, path [RETURNING type] [fallback ON EMPTY] [fallback ON ERROR]`.
fn json_value(parser: &mut Parser, name: &str) -> Parsed<Expr> {
    const FALLBACKS: &[&str] = &["NULL", "ERROR", "DEFAULT"];
    let arguments = parser.list(Parser::parse_expr)?;
    if arguments.len() != 2 || parser.next_token_is(&Token::RParen) {
        return Ok(call(name, arguments));
    }

    // The type ends at a fallback, or at the call's own parenthesis.
    let mut returning = String::new();
    if parser.eat("RETURNING") {
        let mut depth = 0;
        while !parser.next_is_any(FALLBACKS) && !parser.next_token_is(&Token::EOF) {
            depth += depth_change(&parser.peek_token_ref().token);
            if depth < 0 {
                break;
            }
            returning += &format!("{} ", parser.next_token());
        }
        if returning.is_empty() {
            return parser.fail("a type");
        }
    }

    // Each fallback is NULL unless it is given.
    let mut on_empty = Some(Expr::value(Value::Null));
    let mut on_error = on_empty.clone();
    while let Some(word) = parser.eat_any(FALLBACKS) {
        let fallback = match word {
            "NULL" => Some(Expr::value(Value::Null)),
            "DEFAULT" => Some(parser.parse_prefix()?),
            _ => None,
        };
        if parser.eat("ON EMPTY") {
            on_empty = fallback;
        } else {
            parser.expect("ON ERROR")?;
            on_error = fallback;
        }
    }
    Ok(special::json_value(
        arguments, returning, on_empty, on_error,
    ))
}

/// Reads `part IN whole`, as `locate(part, whole)`.
fn position(parser: &mut Parser, _: &str) -> Parsed<Expr> {
    // The first argument stops short of IN, which would otherwise be read as the operator.
    let part = parser.parse_subexpr(precedence::PREDICATE)?;
    parser.expect("IN")?;
    let whole = parser.parse_expr()?;
    finish_call(parser, "locate", vec![part, whole])
}

/// Reads the items of `ROW(a, b)`, which is the same as `(a, b)`.
fn row(parser: &mut Parser, _: &str) -> Parsed<Expr> {
    Ok(Expr::Tuple(parser.list(Parser::parse_expr)?))
}

/// Reads `text [FROM start] [FOR length]`, or the same with commas.
fn substring(parser: &mut Parser, name: &str) -> Parsed<Expr> {
    let mut arguments = vec![parser.parse_expr()?];
    for keyword in ["FROM", "FOR"] {
        if parser.eat(keyword) {
            arguments.push(parser.parse_expr()?);
        }
    }
    finish_call(parser, name, arguments)
}

/// Reads `unit, a, b`, with the unit as a string.
fn timestamp_arithmetic(parser: &mut Parser, name: &str) -> Parsed<Expr> {
    let unit = string_literal(time_unit(parser)?);
    finish_call(parser, name, vec![unit])
}

/// Reads `[LEADING | TRAILING | BOTH] [padding] [FROM] text`. With FROM, the call is `trim(text, padding, 'side')`.
fn trim(parser: &mut Parser, name: &str) -> Parsed<Expr> {
    let sides = [
        ("LEADING", "leading"),
        ("TRAILING", "trailing"),
        ("BOTH", "both"),
    ];
    let side = parser.eat_choice(&sides);
    let first = if parser.next_is("FROM") {
        string_literal(" ")
    } else {
        parser.parse_expr()?
    };
    if side.is_none() && !parser.next_is("FROM") {
        return Ok(call(name, [first]));
    }
    parser.expect("FROM")?;
    let text = parser.parse_expr()?;
    Ok(call(
        name,
        [text, first, string_literal(side.unwrap_or("both"))],
    ))
}

/// Makes a call of `name` with `arguments`, and with any more that follow after a comma.
fn finish_call(parser: &mut Parser, name: &str, mut arguments: Vec<Expr>) -> Parsed<Expr> {
    if parser.consume_token(&Token::Comma) {
        arguments.extend(parser.list(Parser::parse_expr)?);
    }
    Ok(call(name, arguments))
}
