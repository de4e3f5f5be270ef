//! Takes foreign keys out of a CREATE TABLE statement, so that they can be added once all the tables
//! are in place.

use std::ops::Range;

use crate::shell::token::{self, Token};

/// This lets a table come before its parent, and a row before its parent's or without it.
pub const SET_CHECKS_OFF: &str = "SET foreign_key_checks = 0";

/// One foreign key in a definition that SHOW CREATE TABLE gave.
pub struct ForeignKey {
    /// Its text, from the word CONSTRAINT on.
    pub clause: String,
    /// Whether the parent's name has a database before it.
    pub is_qualified: bool,
    /// The bytes that it takes in the definition, with the comma before it.
    span: Range<usize>,
}

impl ForeignKey {
    /// Writes the statement that gives the key to a table, whose name is already quoted.
    pub fn add_statement(&self, table: &str) -> String {
        format!("ALTER TABLE {table} ADD {}", self.clause)
    }
}

/// Lists the foreign keys in a definition.
pub fn find(definition: &str) -> Vec<ForeignKey> {
    // Cut the table's body into its items, each of which starts with a comma or the first parenthesis.
    let mut items: Vec<Vec<Token>> = Vec::new();
    let mut depth = 0;
    for token in token::significant(definition) {
        let opens_body = depth == 0 && token.is("(");
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        if opens_body || (depth == 1 && token.is(",")) {
            items.push(vec![token]);
        } else if let Some(item) = items.last_mut() {
            if depth == 0 {
                break;
            }
            item.push(token);
        }
    }

    let mut keys = Vec::new();
    for item in &items {
        if let [comma, first, _name, kind, rest @ .., last] = &item[..]
            && first.is("CONSTRAINT")
            && kind.is("FOREIGN")
        {
            let is_qualifier = |run: &[Token]| run[0].is("REFERENCES") && run[2].is(".");
            keys.push(ForeignKey {
                clause: definition[first.start..last.end()].into(),
                is_qualified: rest.windows(3).any(is_qualifier),
                span: comma.start..last.end(),
            });
        }
    }
    keys
}

/// Removes the `wanted` foreign keys from a definition, and returns them.
pub fn take(definition: &mut String, wanted: impl Fn(&ForeignKey) -> bool) -> Vec<ForeignKey> {
    let mut keys = find(definition);
    keys.retain(wanted);

    // Going backwards keeps the earlier offsets valid.
    for key in keys.iter().rev() {
        definition.replace_range(key.span.clone(), "");
    }
    keys
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_foreign_keys_are_taken() {
        let mut definition = String::from(
            "CREATE TABLE `t` (`a` int COMMENT ', CONSTRAINT x FOREIGN KEY (', \
             CONSTRAINT `f` FOREIGN KEY (`a`, `b`) REFERENCES `d`.`p`(`x`, `y`) ON DELETE CASCADE , \
             CONSTRAINT `c` CHECK (a IN (1, 2)), \
             CONSTRAINT `g` FOREIGN KEY (`a`) REFERENCES `p` (`x`)) partition by hash(a)",
        );
        let keys = take(&mut definition, |_| true);
        assert_eq!(
            definition,
            "CREATE TABLE `t` (`a` int COMMENT ', CONSTRAINT x FOREIGN KEY (' , \
             CONSTRAINT `c` CHECK (a IN (1, 2))) partition by hash(a)"
        );
        assert!(keys[0].is_qualified && !keys[1].is_qualified);
        assert_eq!(
            keys[1].add_statement("t"),
            "ALTER TABLE t ADD CONSTRAINT `g` FOREIGN KEY (`a`) REFERENCES `p` (`x`)"
        );
    }
}
