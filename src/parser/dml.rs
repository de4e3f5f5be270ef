//! INSERT, REPLACE, UPDATE, DELETE and LOAD DATA.

use sqlparser::ast::{OptimizerHint, OptimizerHintStyle, SetExpr, TableWithJoins, With};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan, Whitespace};

use super::ddl::at_query;
use super::lexer::{Lexer, bytes_of};
use super::statement::{
    Action, Assignment, Cell, Change, Insert, InsertRows, Load, Statement, Target,
};
use super::words::{Parsed, Words, is_word};
use super::{finish, parser_over, tokens};
use crate::error::{Result, bail};
use crate::files::Delimiters;

/// The text of the hint after the statement's first word, and whether IGNORE follows.
fn modifiers(parser: &mut Parser) -> (String, bool) {
    let hints = match &parser.token_at(parser.index()).token {
        Token::Whitespace(Whitespace::MultiLineComment(text)) => text[1..].into(),
        _ => String::new(),
    };
    while parser
        .eat_any(&["LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK"])
        .is_some()
    {}
    (hints, parser.eat("IGNORE"))
}

fn target(parser: &mut Parser, hints: String, ignore: bool, replace: bool) -> Parsed<Target> {
    let table = parser.table_name()?;
    Ok(Target {
        table,
        hints,
        partitions: parser.after("PARTITION", Words::names)?.unwrap_or_default(),
        ignore,
        replace,
    })
}

fn assignments(parser: &mut Parser) -> Parsed<Vec<Assignment>> {
    parser.list(|p| {
        let mut column = vec![p.parse_identifier()?];
        while p.consume_token(&Token::Period) {
            column.push(p.parse_identifier()?);
        }
        if !p.consume_token(&Token::Assignment) {
            p.expect_token(&Token::Eq)?;
        }
        Ok(Assignment {
            column,
            value: p.parse_expr()?,
        })
    })
}

/// An INSERT or a REPLACE up to its rows.
fn insert_head(parser: &mut Parser) -> Result<(Target, Option<Vec<String>>)> {
    let replace = parser.eat_any(&["INSERT", "REPLACE"]) == Some("REPLACE");
    let (hints, ignore) = modifiers(parser);
    parser.eat("INTO");
    let target = target(parser, hints, ignore, replace)?;
    let columns = (parser.sees(&Token::LParen) && !at_query(parser))
        .then(|| parser.names())
        .transpose()?;
    Ok((target, columns))
}

/// Reads from the lexer itself, so that a long VALUES list is never held as tokens.
pub fn insert(sql: &str, start: usize) -> Result<Statement> {
    let (mut lexer, mut head, mut depth) = (Lexer::new(sql, start), Vec::new(), 0);
    let listed = loop {
        let next = lexer.token()?;
        depth += i32::from(next.token == Token::LParen) - i32::from(next.token == Token::RParen);
        let at = |words: &[&str]| depth == 0 && words.iter().any(|word| is_word(&next.token, word));
        let named = head
            .last()
            .is_some_and(|last: &TokenWithSpan| !is_word(&last.token, "INTO"));
        if named && at(&["VALUES", "VALUE"]) {
            break true;
        } else if next.token == Token::EOF || at(&["SET"]) || is_word(&next.token, "SELECT") {
            break false;
        }
        head.push(next);
    };
    let mut parser = parser_over(if listed {
        head
    } else {
        tokens(Lexer::new(sql, start))?
    });
    let (mut target, mut columns) = insert_head(&mut parser)?;
    let rows = if listed {
        finish(&mut parser)?;
        let rows = value_rows(&mut lexer)?;
        parser = parser_over(tokens(lexer)?);
        rows
    } else if columns.is_none() && parser.eat("SET") {
        let pairs = assignments(&mut parser)?.into_iter();
        let pairs = pairs.filter_map(|mut set| {
            Some((set.column.pop()?.value, Cell::Other(Box::new(set.value))))
        });
        let (names, cells): (Vec<_>, Vec<_>) = pairs.unzip();
        columns = Some(names);
        InsertRows::Values {
            width: cells.len(),
            rows: 1,
            cells,
        }
    } else {
        let mut query = parser.parse_query()?;
        // The statement's plan is its query's, and so are its hints.
        if let SetExpr::Select(select) = &mut *query.body
            && !target.hints.is_empty()
        {
            let own = select.optimizer_hints.first().map_or("", |hint| &hint.text);
            let text = format!("{} {own}", std::mem::take(&mut target.hints));
            select.optimizer_hints = vec![OptimizerHint {
                prefix: String::new(),
                text,
                style: OptimizerHintStyle::MultiLine,
            }];
        }
        InsertRows::Query(query)
    };
    let alias = parser
        .after("AS", Words::name)?
        .map(|alias| alias.to_lowercase());
    let renamed = if alias.is_some() && parser.sees(&Token::LParen) {
        parser.names()?
    } else {
        Vec::new()
    };
    let on_duplicate = parser
        .after("ON DUPLICATE KEY UPDATE", assignments)?
        .unwrap_or_default();
    finish(&mut parser)?;
    Ok(Statement::Insert(Box::new(Insert {
        target,
        columns,
        rows,
        alias,
        renamed,
        on_duplicate,
    })))
}

fn value_rows(lexer: &mut Lexer) -> Result<InsertRows> {
    let (mut cells, mut pending, mut rows, mut width) = (Vec::new(), Vec::new(), 0, None);
    loop {
        let mut open = lexer.token()?;
        if is_word(&open.token, "ROW") {
            open = lexer.token()?;
        }
        if open.token != Token::LParen {
            parser_over(vec![open.clone()]).fail::<()>("(")?;
        }
        let (before, mut depth) = (cells.len(), 1);
        while depth > 0 {
            let next = lexer.token()?;
            depth +=
                i32::from(next.token == Token::LParen) - i32::from(next.token == Token::RParen);
            match next.token {
                Token::EOF => parser_over(vec![next]).fail(")")?,
                Token::RParen if depth == 0 && pending.is_empty() && cells.len() == before => {}
                Token::RParen if depth == 0 => cells.push(cell(&mut pending, next)?),
                Token::Comma if depth == 1 => cells.push(cell(&mut pending, next)?),
                _ => super::push_token(&mut pending, next)?,
            }
        }
        rows += 1;
        if *width.get_or_insert(cells.len()) != cells.len() - before {
            let error = crate::error::error!(
                ValueCount,
                "Column count doesn't match value count at row {rows}"
            );
            return Err(error.at(bytes_of(open.span)));
        }
        let mut ahead = lexer.clone();
        if ahead.token()?.token != Token::Comma {
            return Ok(InsertRows::Values {
                width: cells.len() / rows,
                rows,
                cells,
            });
        }
        *lexer = ahead;
    }
}

/// Takes the tokens of one value, which `end` follows.
fn cell(tokens: &mut Vec<TokenWithSpan>, end: TokenWithSpan) -> Result<Cell> {
    let number = |digits: &str| match digits.parse() {
        Ok(whole) => Some(Cell::Int(whole)),
        _ => (digits.contains('.') && !digits.contains(['e', 'E']))
            .then(|| Cell::Decimal(digits.into())),
    };
    let simple = match &mut tokens[..] {
        [only] => match &mut only.token {
            Token::Number(digits, _) => number(digits),
            Token::SingleQuotedString(text) => Some(Cell::Text(std::mem::take(text).into())),
            word if is_word(word, "NULL") => Some(Cell::Null),
            word => is_word(word, "DEFAULT").then_some(Cell::Default),
        },
        [
            sign,
            TokenWithSpan {
                token: Token::Number(digits, _),
                ..
            },
        ] if sign.token == Token::Minus => number(&format!("-{digits}")),
        _ => None,
    };
    if let Some(cell) = simple {
        tokens.clear();
        return Ok(cell);
    }
    let expected = end.token.clone();
    let mut parser = parser_over(tokens.drain(..).chain([end]).collect());
    let value = parser.parse_expr()?;
    parser.expect_token(&expected)?;
    Ok(Cell::Other(Box::new(value)))
}

fn update(parser: &mut Parser) -> Result<Change> {
    let (hints, ignore) = modifiers(parser);
    let from = parser.list(Parser::parse_table_and_joins)?;
    parser.need("SET")?;
    let action = Action::Update(assignments(parser)?);
    change(parser, action, (hints, ignore), from)
}

fn delete(parser: &mut Parser) -> Result<Change> {
    let (hints, ignore) = modifiers(parser);
    let from_first = parser.eat("FROM");
    let start = parser.index();
    let targets = parser.list(|p| {
        let name = p.table_name();
        let _ = p.consume_tokens(&[Token::Period, Token::Mul]);
        name
    });
    let mut targets = targets?;
    if !from_first {
        parser.need("FROM")?;
    } else if !parser.eat("USING") {
        targets.clear();
        while parser.index() > start {
            parser.prev_token();
        }
    }
    let from = parser.list(Parser::parse_table_and_joins)?;
    if targets.is_empty() && (from.len() > 1 || !from[0].joins.is_empty()) {
        bail!(
            Syntax,
            "You have an error in your SQL syntax: a DELETE with a join must name the tables to delete from"
        );
    }
    let action = Action::Delete(targets);
    change(parser, action, (hints, ignore), from)
}

fn change(
    parser: &mut Parser,
    action: Action,
    (hints, ignore): (String, bool),
    from: Vec<TableWithJoins>,
) -> Result<Change> {
    let filter = parser.after("WHERE", Parser::parse_expr)?;
    let order = parser
        .after("ORDER BY", |p| p.list(Parser::parse_order_by_expr))?
        .unwrap_or_default();
    let limit = parser.after("LIMIT", Words::number)?;
    Ok(Change {
        with: None,
        action,
        hints,
        ignore,
        from,
        filter,
        order,
        limit,
    })
}

/// Whether a statement that starts with WITH goes on to an UPDATE or a DELETE.
pub fn changes_after_with(tokens: &[TokenWithSpan]) -> bool {
    let verb = |token: &Token| is_word(token, "UPDATE") || is_word(token, "DELETE");
    tokens
        .windows(2)
        .any(|pair| pair[0].token == Token::RParen && verb(&pair[1].token))
}

/// An UPDATE or a DELETE, with any CTEs before it.
pub fn update_or_delete(parser: &mut Parser) -> Result<Statement> {
    let with = parser.after("WITH", |p| {
        let with_token = p.get_current_token().clone().into();
        Ok(With {
            with_token,
            recursive: p.eat("RECURSIVE"),
            cte_tables: p.list(Parser::parse_cte)?,
        })
    })?;
    let change = match parser.eat_any(&["UPDATE", "DELETE"]) {
        Some("UPDATE") => update(parser)?,
        Some(_) => delete(parser)?,
        None => parser.fail("UPDATE or DELETE")?,
    };
    Ok(Statement::Change(Box::new(Change { with, ..change })))
}

pub fn load(parser: &mut Parser) -> Result<Statement> {
    let (hints, _) = modifiers(parser);
    parser.eat("CONCURRENT");
    parser.eat("LOCAL");
    parser.need("INFILE")?;
    let path = parser.string()?;
    let conflict = parser.eat_any(&["IGNORE", "REPLACE"]);
    parser.need("INTO TABLE")?;
    let target = target(
        parser,
        hints,
        conflict == Some("IGNORE"),
        conflict == Some("REPLACE"),
    )?;
    let delimiters = delimiters(parser)?;
    let skipped_lines = parser.after("IGNORE", Words::number)?.unwrap_or(0);
    parser.eat_any(&["LINES", "ROWS"]);
    let field = |p: &mut Parser| match p.peek_token().token {
        Token::Placeholder(variable) => p.parse_prefix().map(|_| variable),
        _ => p.name(),
    };
    let fields = if parser.sees(&Token::LParen) {
        parser.enclosed(|p| p.list(field))?
    } else {
        Vec::new()
    };
    let assignments = parser.after("SET", assignments)?.unwrap_or_default();
    Ok(Statement::Load(Box::new(Load {
        path,
        target,
        delimiters,
        skipped_lines,
        fields,
        assignments,
    })))
}

/// The clauses that LOAD DATA and INTO OUTFILE share.
pub fn delimiters(parser: &mut Parser) -> Result<Delimiters> {
    let mut delimiters = Delimiters::default();
    if parser.eat_any(&["CHARACTER SET", "CHARSET"]).is_some() {
        delimiters.charset = Some(parser.atom()?);
    }
    while let Some(part) = parser.eat_any(&["FIELDS", "COLUMNS", "LINES"]) {
        let clauses = [
            "TERMINATED BY",
            "STARTING BY",
            "OPTIONALLY ENCLOSED BY",
            "ENCLOSED BY",
            "ESCAPED BY",
        ];
        while let Some(clause) = parser.eat_any(&clauses) {
            let text = parser.string()?.into_bytes();
            match clause {
                "TERMINATED BY" if part == "LINES" => delimiters.line = text,
                "TERMINATED BY" => delimiters.field = text,
                "STARTING BY" => delimiters.line_start = text,
                _ if text.len() > 1 => {
                    bail!(WrongArguments, "{clause} takes one character at most")
                }
                "ESCAPED BY" => delimiters.escape = text.first().copied(),
                _ => {
                    (delimiters.enclosure, delimiters.optionally_enclosed) =
                        (text.first().copied(), clause != "ENCLOSED BY")
                }
            }
        }
    }
    Ok(delimiters)
}
