//! OceanBase's `FOR UPDATE WAIT seconds` and `FOR UPDATE NO_WAIT`, which sqlparser lacks.
//!
//! Its tree has no place for the seconds. So `WAIT 0.5` is respelled as `OF [0.5]`, with a kind of
//! quotation mark that no name from the lexer has, and [`lock_wait_limit`] reads that back.

use std::time::Duration;

use sqlparser::ast::LockClause;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan, Word};

use super::keywords::{is_any_word, is_word, keyword_of};

const SECONDS_QUOTE: char = '[';

/// Respells what follows each FOR UPDATE. Anything malformed is left for the grammar to refuse.
pub fn respell_lock_waits(tokens: &mut [TokenWithSpan]) {
    for start in 0..tokens.len() {
        let [first, second, option, rest @ ..] = &mut tokens[start..] else {
            return;
        };
        if keyword_of(&first.token) != Keyword::FOR || !is_word(&second.token, "UPDATE") {
            continue;
        }
        if is_word(&option.token, "NO_WAIT") {
            option.token = Token::make_keyword("NOWAIT");
        }

        let has_second_option = rest
            .get(1)
            .is_some_and(|next| is_any_word(&next.token, &["NOWAIT", "SKIP"]));
        if is_word(&option.token, "WAIT")
            && !has_second_option
            && let Some(limit) = rest.first_mut()
            && let Token::Number(seconds, _) = &limit.token
        {
            option.token = Token::make_keyword("OF");
            limit.token = Token::Word(Word {
                value: seconds.clone(),
                quote_style: Some(SECONDS_QUOTE),
                keyword: Keyword::NoKeyword,
            });
        }
    }
}

/// Returns the time after WAIT, if the clause has one. It then names no table.
pub fn lock_wait_limit(clause: &LockClause) -> Option<Duration> {
    let name = clause.of.as_ref()?.0.last()?.as_ident()?;
    if name.quote_style != Some(SECONDS_QUOTE) {
        return None;
    }
    let seconds = name.value.parse().ok()?;
    Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}
