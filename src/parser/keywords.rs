//! Which words are keywords. sqlparser knows those of every dialect, and is shown only MySQL's.

use std::sync::LazyLock;

use sqlparser::keywords::{ALL_KEYWORDS, ALL_KEYWORDS_INDEX, Keyword};
use sqlparser::tokenizer::Token;

/// These words are never a name unless they are quoted.
const RESERVED: &str = "ALL AND AS ASC BETWEEN BY CASE CHECK COLLATE COLUMN CONSTRAINT CREATE CROSS DEFAULT \
    DELETE DESC DISTINCT DROP ELSE EXCEPT EXISTS FALSE FETCH FOR FORCE FOREIGN FROM GROUP HAVING \
    HIGH_PRIORITY IGNORE IN INDEX INNER INSERT INTERSECT INTO IS JOIN KEY LATERAL LEFT LIKE LIMIT LOCK MINUS \
    NATURAL NOT NULL ON OR ORDER OUTER OVER PARTITION PRIMARY RANGE RECURSIVE REGEXP RIGHT RLIKE SELECT \
    SEPARATOR SET SQL_BIG_RESULT SQL_CALC_FOUND_ROWS SQL_SMALL_RESULT STRAIGHT_JOIN TABLE THEN TRUE UNION \
    UNIQUE UPDATE USE USING VALUES WHEN WHERE WINDOW WITH XOR";

/// These words may be names, but sqlparser must also know them as keywords.
const CONTEXTUAL: &str = "ANY CURRENT END ESCAPE FIRST FOLLOWING FULL GROUPS LAST LOCKED MEMBER NEXT NOWAIT NULLS OF \
    OFFSET ONLY PRECEDING RESPECT ROLLUP ROW ROWS SHARE SKIP SOME SQL_BUFFER_RESULT SQL_NO_CACHE UNBOUNDED \
    UNKNOWN";

/// Lists each keyword, and whether it is reserved.
pub fn keywords() -> impl Iterator<Item = (&'static str, bool)> {
    let reserved = RESERVED.split(' ').map(|word| (word, true));
    reserved.chain(CONTEXTUAL.split(' ').map(|word| (word, false)))
}

/// Pairs each of the space-separated `words` that sqlparser knows with its keyword.
fn with_keywords(words: &'static str) -> impl Iterator<Item = (&'static str, Keyword)> {
    words.split(' ').filter_map(|word| {
        let index = ALL_KEYWORDS.binary_search(&word).ok()?;
        Some((word, ALL_KEYWORDS_INDEX[index]))
    })
}

/// Returns the keyword for a word in upper case, or `NoKeyword`.
pub fn keyword_named(word: &str) -> Keyword {
    static KEYWORDS: LazyLock<foldhash::HashMap<&str, Keyword>> = LazyLock::new(|| {
        with_keywords(RESERVED)
            .chain(with_keywords(CONTEXTUAL))
            .collect()
    });
    KEYWORDS.get(word).copied().unwrap_or(Keyword::NoKeyword)
}

/// Returns the keyword that `token` is, or `NoKeyword`.
pub fn keyword_of(token: &Token) -> Keyword {
    match token {
        Token::Word(word) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}

/// Whether `keyword` needs backticks to be a name.
pub fn is_reserved(keyword: Keyword) -> bool {
    static KEYWORDS: LazyLock<foldhash::HashSet<Keyword>> = LazyLock::new(|| {
        with_keywords(RESERVED)
            .map(|(_, keyword)| keyword)
            .collect()
    });
    keyword != Keyword::NoKeyword && KEYWORDS.contains(&keyword)
}

/// Whether `token` is the word `text`, in any case and without backticks. It need not be a keyword.
pub fn is_word(token: &Token, text: &str) -> bool {
    match token {
        Token::Word(word) => word.quote_style.is_none() && word.value.eq_ignore_ascii_case(text),
        _ => false,
    }
}

/// Whether `token` is one of `words`, as [`is_word`] judges it.
pub fn is_any_word(token: &Token, words: &[&str]) -> bool {
    words.iter().any(|word| is_word(token, word))
}
