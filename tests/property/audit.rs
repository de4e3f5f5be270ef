//! Checks that each of a table's indexes equals the table, by reading both through SQL.

use itertools::Itertools;

use crate::client::Client;
use crate::counts::Counts;
use crate::random::Field;
use crate::table::{Index, Table};

/// Checks the table's indexes, and returns its rows in sorted order. The session's passes must be on.
pub fn audit(client: &mut Client, table: &Table, counts: &mut Counts) -> Vec<String> {
    let mut rows = client.run(&format!("SELECT /*+ full(t) */ * FROM {} t", table.name));
    rows.sort();

    for index in &table.indexes {
        check_entries(client, table, index, &rows);
        check_index_back(client, table, index, &rows);
        counts.add("indexes compared with their tables", 1_u8);
        counts.add("index entries compared", rows.len() as u64);
    }
    rows
}

/// A covering scan must give the table's values of every column that the index has whole.
fn check_entries(client: &mut Client, table: &Table, index: &Index, rows: &[String]) {
    let mut columns = [&index.columns[..], &index.storing, &table.primary_key].concat();
    columns.retain(|&column| Some(column) != index.prefixed);
    let project = |row: &String| {
        let values = row.split('|').collect_vec();
        let wanted = columns.iter().map(|column| values[Field::position(column)]);
        ["entry"].into_iter().chain(wanted).join("|")
    };
    let expected = rows.iter().map(project).sorted().collect_vec();

    let list = ["'entry'"].iter().chain(&columns).join(", ");
    let query = format!(
        "SELECT /*+ index(t {}) */ {list} FROM {} t",
        index.name, table.name
    );
    compare(client, &query, index, false, &expected);
}

/// Each entry must lead to its row. The entries are read in ranges, which finds one that is out of
/// order or in the wrong partition, and one with an old value of a prefixed column that comes first.
fn check_index_back(client: &mut Client, table: &Table, index: &Index, rows: &[String]) {
    let Field { name, kind } = Field::named(index.columns[0]);
    let bounds = kind.bounds();
    let bound = bounds[rows.len() % bounds.len()];
    let select = format!(
        "SELECT /*+ index(t {}) */ * FROM {} t",
        index.name, table.name
    );
    let query = format!(
        "{select} WHERE {name} IS NULL OR {name} < {bound} UNION ALL {select} WHERE {name} >= {bound}"
    );

    compare(client, &query, index, true, rows);
}

/// Runs a query that must read `index`, and must give the `expected` rows.
fn compare(
    client: &mut Client,
    query: &str,
    index: &Index,
    may_read_table: bool,
    expected: &[String],
) {
    let plan = client.forced_plan(query);
    let reads_index = plan.contains(&format!("t({})", index.name));
    assert!(
        reads_index && (may_read_table || plan.contains("is_index_back=false")),
        "{}\n{query};\n-- does not read the index as it should:\n{plan}",
        client.script
    );

    let mut found = client.run(query);
    found.sort();
    assert!(
        found == expected,
        "{}\n{query};\n-- The index has {found:?}\n-- Its table has {expected:?}",
        client.script
    );
}
