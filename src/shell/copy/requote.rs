//! Repairs the quoting in OceanBase's table definitions, and catches what cannot be repaired.
//!
//! OceanBase does not escape the members of an ENUM or a SET, or the bounds of a partition, in
//! SHOW CREATE TABLE or in `information_schema`. It prints `enum('men's')`, which can be repaired.
//! But it prints the one member `a','b` just as it prints the two members `a` and `b`.

use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use fancy_regex::{Captures, Regex};

use super::rows::{ALL_ROWS, string_literal};
use super::schema::{Schema, Table};
use crate::shell::backend::Connection;
use crate::shell::token::quote_name;

/// This table option marks a definition as OceanBase's.
const OCEANBASE_MARKER: &str = " TABLET_SIZE = ";

/// An item of a definition that contains one of these has a list of unescaped strings. The backtick
/// is the end of the column's or the partition's name.
const MEMBER_LIST_OPENINGS: [&str; 2] = ["` enum(", "` set("];
const BOUND_LIST_OPENINGS: [&str; 2] = ["` values in (", "` values less than ("];

/// This matches the quotation mark that ends a string in a list, by what follows it: another value,
/// or the end of the list.
const STRING_END: &str = r"'(?=,(?:'|-?\d|NULL|MAXVALUE)|\)(?:[\s,)]|$))";

/// This matches a string in a list. Its groups are the opening and the text.
static LISTED_STRING: LazyLock<Regex> =
    LazyLock::new(|| compile(&format!("(?s)([(,]')(.*?){STRING_END}")));

/// This matches the default of an ENUM or a SET, with the same groups.
static MEMBER_DEFAULT: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?s)( DEFAULT ')(.*?)'(?= COMMENT '|,?\n)"));

static FALSE_END: LazyLock<Regex> = LazyLock::new(|| compile(STRING_END));

/// The columns of OceanBase's own tables that hold the listed strings, each followed by a NUL.
const STORED_LISTS: [(&str, &str); 5] = [
    ("__all_column", "extended_type_info"),
    ("__all_part", "UNHEX(b_list_val)"),
    ("__all_part", "UNHEX(b_high_bound_val)"),
    ("__all_sub_part", "UNHEX(b_list_val)"),
    ("__all_sub_part", "UNHEX(b_high_bound_val)"),
];

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// Escapes the strings that OceanBase left unescaped. Any other server's definition is left as it
/// is.
pub fn repair_quoting(definition: String) -> String {
    if !definition.contains(OCEANBASE_MARKER) {
        return definition;
    }
    definition.split_inclusive(",\n").map(repair_item).collect()
}

/// Repairs the text of one column or one partition.
fn repair_item(item: &str) -> String {
    let escape = |found: &Captures<str>| {
        let text = found[2].replace('\\', r"\\").replace('\'', "''");
        format!("{}{text}'", &found[1])
    };

    // The last column is in one item with the table's options and its first partition.
    if let Some(end) = item.find("\n) ") {
        let (column, rest) = item.split_at(end + 1);
        return repair_item(column) + &repair_item(rest);
    }

    let has_any = |openings: &[&str]| openings.iter().any(|opening| item.contains(opening));
    if has_any(&MEMBER_LIST_OPENINGS) {
        let repaired = LISTED_STRING.replace_all(item, escape);
        MEMBER_DEFAULT.replace(&repaired, escape).into()
    } else if has_any(&BOUND_LIST_OPENINGS) {
        LISTED_STRING.replace_all(item, escape).into()
    } else {
        item.into()
    }
}

/// Fails if one of the tables has a listed string with what looks like its own end inside it. This
/// can be known only to an account that may read OceanBase's own tables.
pub fn check_definitions(source: &mut dyn Connection, schema: &Schema) -> Result<()> {
    if !schema.tables.iter().any(is_from_oceanbase) {
        return Ok(());
    }
    for (system_table, list) in STORED_LISTS {
        let query = format!(
            "SELECT t.table_name, {list} FROM oceanbase.{system_table} s
             JOIN oceanbase.__all_table t ON t.table_id = s.table_id
             JOIN oceanbase.__all_database d ON d.database_id = t.database_id
             WHERE d.database_name = {} AND LENGTH({list}) > 0",
            string_literal(&schema.name)
        );
        let lists: Vec<[String; 2]> = match source.query_text(&query) {
            Ok(lists) => lists,
            Err(error) if error.is_connection_lost() => return Err(error.into()),
            Err(_) => continue,
        };

        for [name, strings] in lists {
            for text in strings.split('\0') {
                if FALSE_END.is_match(&format!("{text}'"))? && schema.table_position(&name).is_ok()
                {
                    bail!(misread_message(&name));
                }
            }
        }
    }
    Ok(())
}

/// Fails if the copied rows of an ENUM or a SET number its members otherwise than the server does,
/// as they do after a member that was read as two. Any account can make this check.
pub fn check_member_numbers(
    source: &mut dyn Connection,
    target: &mut dyn Connection,
    table: &Table,
    condition: &str,
) -> Result<()> {
    if !is_from_oceanbase(table) {
        return Ok(());
    }
    for column in table.columns.iter().filter(|column| column.has_members) {
        let name = quote_name(&column.name);
        let sum = |table: &str, condition: &str| {
            format!("SELECT SUM(CAST({name} + 0 AS UNSIGNED)) FROM {table} WHERE {condition}")
        };
        let original = source.query_text::<1>(&sum(&table.qualified_name, condition))?;
        let copied = target.query_text::<1>(&sum(&quote_name(&table.name), ALL_ROWS))?;
        ensure!(original == copied, misread_message(&table.name));
    }
    Ok(())
}

fn is_from_oceanbase(table: &Table) -> bool {
    table.definition.contains(OCEANBASE_MARKER)
}

fn misread_message(table: &str) -> String {
    format!(
        "'{table}' has an ENUM or SET member or a partition's bound with a quotation mark in it, \
         which OceanBase prints so that it reads as two values (--exclude leaves the table out)"
    )
}
