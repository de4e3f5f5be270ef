//! Statistics as they travel between databases: read from a server for `pull`, or from a file for
//! `dump`, and written as calls of `DBMS_STATS`.

use std::collections::BTreeMap;

use anyhow::Result;

use super::rows::string_literal;
use super::schema::{Schema, Table};
use crate::shell::backend::Connection;
use crate::shell::diagnostic::warn;

/// A table with at most this many rows is counted. Any other is *large*, and is never scanned for its size.
const MAX_COUNTED_ROWS: u64 = 10_000;

/// The greatest number that `DBMS_STATS` takes.
const MAX_FIGURE: u64 = 9_999_999_999;

/// A server's statistics are out of date if a table is seen to have this many times the rows that they say.
const STALE_FACTOR: u64 = 2;

/// The figures that can be declared for one table.
#[derive(Clone, Default)]
pub struct TableStatistics {
    rows: Option<u64>,
    row_bytes: Option<u64>,
    columns: BTreeMap<String, ColumnStatistics>,
}

#[derive(Clone, Default)]
struct ColumnStatistics {
    distinct_values: Option<u64>,
    nulls: Option<u64>,
    bytes: Option<u64>,
}

impl TableStatistics {
    /// Reads what is declared for a table of a database file.
    pub fn declared(source: &mut dyn Connection, database: &str, table: &str) -> Result<Self> {
        let listed = source.query_text(&format!(
            "SELECT column_name, row_count, distinct_values, null_count, mean_bytes \
             FROM sys.declared_statistics \
             WHERE CAST(table_schema AS BINARY) = {} AND CAST(table_name AS BINARY) = {}",
            string_literal(&database.to_lowercase()),
            string_literal(table)
        ))?;
        let mut statistics = Self::default();
        for [column, rows, distinct_values, nulls, bytes] in listed {
            if column.is_empty() {
                statistics.rows = rows.parse().ok();
                statistics.row_bytes = bytes.parse().ok();
                continue;
            }
            let figures = ColumnStatistics {
                distinct_values: distinct_values.parse().ok(),
                nulls: nulls.parse().ok(),
                bytes: bytes.parse().ok(),
            };
            statistics.columns.insert(column, figures);
        }
        Ok(statistics)
    }

    /// Returns the statements that declare these figures for a table.
    pub fn calls(&self, database: &str, table: &str) -> Vec<String> {
        let names = format!("{}, {}", string_literal(database), string_literal(table));
        let mut calls = Vec::new();
        let figures = [("numrows", self.rows), ("avgrlen", self.row_bytes)];
        calls.extend(call("SET_TABLE_STATS", &names, &figures));
        for (name, column) in &self.columns {
            let names = format!("{names}, {}", string_literal(name));
            let figures = [
                ("distcnt", column.distinct_values),
                ("nullcnt", column.nulls),
                ("avgclen", column.bytes),
            ];
            calls.extend(call("SET_COLUMN_STATS", &names, &figures));
        }
        calls
    }

    pub fn rows(&self) -> u64 {
        self.rows.unwrap_or(0)
    }
}

/// Writes a call that has `names` and then each of the figures that is known, unless none is.
fn call(procedure: &str, names: &str, figures: &[(&str, Option<u64>)]) -> Option<String> {
    let mut arguments = String::new();
    for (parameter, figure) in figures {
        if let Some(figure) = figure {
            arguments += &format!(", {parameter} => {}", figure.min(&MAX_FIGURE));
        }
    }
    if arguments.is_empty() {
        return None;
    }
    Some(format!("CALL DBMS_STATS.{procedure}({names}{arguments})"))
}

/// What a server tells of one table's size without scanning it.
pub struct SourceSize {
    /// The server's own statistics, which are estimates, and may be old or absent.
    reported: TableStatistics,
    /// The table's rows, counted up to one more than [`MAX_COUNTED_ROWS`].
    counted_rows: u64,
}

impl SourceSize {
    /// Reads the size of each of the schema's tables.
    pub fn read_all(source: &mut dyn Connection, schema: &Schema) -> Result<Vec<Self>> {
        let mut reported = read_reported(source, &schema.name)?;
        let mut sizes = Vec::new();
        for table in &schema.tables {
            // A server also has statistics for its hidden columns.
            let mut reported = reported.remove(&table.name).unwrap_or_default();
            reported
                .columns
                .retain(|name, _| table.column(name).is_some());
            sizes.push(Self {
                reported,
                counted_rows: count_first_rows(source, table)?,
            });
        }
        Ok(sizes)
    }

    pub fn is_large(&self) -> bool {
        self.counted_rows > MAX_COUNTED_ROWS
    }

    /// The size of a large table, in words.
    pub fn describe(&self) -> String {
        if self.reported.rows() > MAX_COUNTED_ROWS {
            format!("about {} rows", self.reported.rows())
        } else {
            format!("more than {MAX_COUNTED_ROWS} rows")
        }
    }

    /// The figures to declare for a copy that has `copied_rows`, unless that is all of them. `share` is
    /// the share of the rows that the copy aimed at.
    pub fn to_declare(&self, table: &str, copied_rows: u64, share: f64) -> Option<TableStatistics> {
        let least_rows = self.counted_rows.max(copied_rows);
        let is_stale = self.reported.rows() * STALE_FACTOR < least_rows;
        let mut statistics = if is_stale {
            TableStatistics::default()
        } else {
            self.reported.clone()
        };

        if !self.is_large() {
            // A server may divide whole pages by the rows, which makes a few rows seem very long.
            statistics.rows = Some(self.counted_rows);
            statistics.row_bytes = None;
        } else if !is_stale {
            statistics.rows = Some(statistics.rows().max(least_rows));
        } else if copied_rows > 0 {
            let scaled_rows = (copied_rows as f64 / share) as u64;
            statistics.rows = Some(scaled_rows.max(least_rows));
            warn(&format!(
                "the server has no current statistics for '{table}', so its size is scaled from the sample"
            ));
        } else {
            statistics.rows = Some(least_rows);
            warn(&format!(
                "the server has no current statistics for '{table}', so only its first {least_rows} rows \
                 are counted; run ANALYZE TABLE there and pull again"
            ));
        }

        if statistics.rows() > MAX_FIGURE {
            warn(&format!(
                "'{table}' has {}, and is declared with {MAX_FIGURE}, the most that DBMS_STATS takes",
                self.describe()
            ));
        }
        (statistics.rows() > copied_rows).then_some(statistics)
    }
}

fn count_first_rows(source: &mut dyn Connection, table: &Table) -> Result<u64> {
    let rows = source.query_text(&format!(
        "SELECT COUNT(*) FROM (SELECT 1 FROM {} LIMIT {}) AS first_rows",
        table.qualified_name,
        MAX_COUNTED_ROWS + 1
    ))?;
    Ok(rows.first().map_or("", |[count]| count).parse()?)
}

/// Reads the server's own statistics for the tables of a database, by their names.
fn read_reported(
    source: &mut dyn Connection,
    database: &str,
) -> Result<BTreeMap<String, TableStatistics>> {
    // A server shows 0 for a figure that it has never measured.
    let known = |figure: &str| figure.parse().ok().filter(|&figure: &u64| figure > 0);
    let database = string_literal(database);
    let mut tables = BTreeMap::new();
    for [table, rows, row_bytes] in source.query_text(&format!(
        "SELECT table_name, table_rows, avg_row_length FROM information_schema.tables \
         WHERE table_schema = {database}"
    ))? {
        let statistics = TableStatistics {
            rows: known(&rows),
            row_bytes: known(&row_bytes),
            columns: BTreeMap::new(),
        };
        tables.insert(table, statistics);
    }

    // OceanBase has figures for every column, if the account may read them. MySQL counts the values of
    // an index's leading columns together, which gives a column's own count only for the first.
    let of_columns = format!(
        "SELECT table_name, column_name, num_distinct, num_nulls \
         FROM oceanbase.dba_tab_col_statistics WHERE owner = {database}"
    );
    let of_indexes = format!(
        "SELECT table_name, column_name, cardinality, NULL FROM information_schema.statistics \
         WHERE table_schema = {database} AND seq_in_index = 1 AND sub_part IS NULL"
    );
    let listed = match source.query_text(&of_columns) {
        Err(error) if !error.is_connection_lost() => source.query_text(&of_indexes)?,
        listed => listed?,
    };
    for [table, column, distinct_values, nulls] in listed {
        if let Some(table) = tables.get_mut(&table)
            && let Some(distinct_values) = known(&distinct_values)
        {
            let column = table.columns.entry(column).or_default();
            column.distinct_values = column.distinct_values.max(Some(distinct_values));
            column.nulls = nulls.parse().ok();
        }
    }
    Ok(tables)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The calls for a copy of a tenth of a table, whose one column is reported to have 7 values.
    fn calls(reported_rows: u64, counted_rows: u64, copied_rows: u64) -> String {
        let column = ColumnStatistics {
            distinct_values: Some(7),
            ..ColumnStatistics::default()
        };
        let reported = TableStatistics {
            rows: Some(reported_rows),
            row_bytes: Some(90),
            columns: BTreeMap::from([("c".into(), column)]),
        };
        let size = SourceSize {
            reported,
            counted_rows,
        };
        let declared = size.to_declare("t", copied_rows, 0.1).unwrap_or_default();
        let calls = declared.calls("d", "t").join("; ");
        calls
            .replace("CALL DBMS_STATS.", "")
            .replace("'d', 't', ", "")
    }

    #[test]
    fn a_large_table_gets_the_servers_figures() {
        assert_eq!(
            calls(500_000, 10_001, 50_000),
            "SET_TABLE_STATS(numrows => 500000, avgrlen => 90); SET_COLUMN_STATS('c', distcnt => 7)"
        );
        assert!(calls(1 << 40, 10_001, 0).starts_with("SET_TABLE_STATS(numrows => 9999999999,"));
    }

    #[test]
    fn a_small_table_gets_its_count_unless_it_is_copied_whole() {
        assert_eq!(
            calls(950, 1000, 100),
            "SET_TABLE_STATS(numrows => 1000); SET_COLUMN_STATS('c', distcnt => 7)"
        );
        assert_eq!(calls(1050, 1000, 1000), "");
    }

    #[test]
    fn stale_figures_are_left_out() {
        assert_eq!(calls(20, 10_001, 5000), "SET_TABLE_STATS(numrows => 50000)");
        assert_eq!(calls(0, 10_001, 0), "SET_TABLE_STATS(numrows => 10001)");
    }
}
