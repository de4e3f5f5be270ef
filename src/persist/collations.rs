//! Keeps the meaning of definitions that were stored when shoal had only three collations.
//!
//! A column's collation was stored under the name of the one that stood in for it. But expressions,
//! such as a view's query or a CHECK, were stored as they were written. In those,
//! `COLLATE utf8mb4_0900_ai_ci` meant `utf8mb4_general_ci`, and must go on meaning that.

use crate::scanner::{LexemeKind, Scanner, VersionComments};
use crate::types::Collation;

/// Replaces each collation that `sql` names with the one that used to stand in for it.
pub fn name_stand_ins(sql: &str) -> String {
    let scanner = Scanner::new(VersionComments::ReadUpTo(u32::MAX));
    let mut rewritten = String::with_capacity(sql.len());
    let mut follows_collate = false;
    for lexeme in scanner.lexemes(sql.as_bytes()) {
        let text = &sql[lexeme.range()];
        if matches!(lexeme.kind, LexemeKind::Space | LexemeKind::Comment) {
            rewritten += text;
            continue;
        }

        let name = text.trim_matches(['`', '\'', '"']);
        if follows_collate && let Some(stand_in) = Collation::by_ending(name) {
            rewritten += &text.replace(name, stand_in.name());
        } else {
            rewritten += text;
        }
        follows_collate = text.eq_ignore_ascii_case("COLLATE");
    }
    rewritten
}

#[cfg(test)]
mod tests {
    use crate::persist::layout::{StoredDefinition, read_relation};

    fn query_of(marker: &str) -> String {
        let record = format!(
            r#"{{"database": "d", "name": "v", "columns": [], {marker}
                "view": "SELECT s collate `utf8mb4_0900_ai_ci`, 'COLLATE x_ci' COLLATE utf8mb4_0900_as_cs"}}"#
        );
        match read_relation(record.as_bytes()).unwrap().definition {
            StoredDefinition::View(view) => view.query,
            StoredDefinition::Table { .. } => unreachable!("the record is a view's"),
        }
    }

    #[test]
    fn only_an_older_definition_keeps_its_stand_ins() {
        assert_eq!(
            query_of(""),
            "SELECT s collate `utf8mb4_general_ci`, 'COLLATE x_ci' COLLATE utf8mb4_bin"
        );
        assert!(query_of(r#""exact_collations": true,"#).contains("utf8mb4_0900_ai_ci"));
    }
}
