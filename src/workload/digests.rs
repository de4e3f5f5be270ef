//! Reads an export of `performance_schema.events_statements_summary_by_digest`.
//!
//! Each row is a shape with its count, and becomes one autocommitted statement of that weight.

use std::io::BufRead;

use super::action::Action;
use super::collector::Collector;
use super::connection::{Autocommit, Connection, Entry, Source};
use super::export::{self, Header};
use super::notes::Remark;
use super::recorder::decode;
use super::tokens::tokens;
use super::{MAX_WEIGHT, digest_text};
use crate::error::{Result, bail};

/// The server keeps 1,024 bytes of a digest's tokens, and does not mark one that it has cut off. The
/// text of such a digest is longer than this.
const LONG_DIGEST_BYTES: usize = 800;

pub fn read(input: &mut dyn BufRead, header: &Header, mut collector: Collector) -> Result<()> {
    header.require(&["DIGEST_TEXT", "QUERY_SAMPLE_TEXT"], &collector.name)?;
    header.require(&["COUNT_STAR"], &collector.name)?;
    let digest_column = header.find("DIGEST_TEXT");
    let sample_column = header.find("QUERY_SAMPLE_TEXT");
    let count_column = header.find("COUNT_STAR");
    let schema_column = header.find("SCHEMA_NAME");

    let mut connection = Connection::new(Source::Export, Autocommit::On);
    export::for_each_row(input, header, &mut collector, |row, collector| {
        let line = row.line;
        let weight = parse_count(&row.text(count_column).unwrap_or_default())?;
        if weight == 0.0 {
            return Ok(());
        }
        let count = weight as u64;
        connection.use_database(&row.text(schema_column).unwrap_or_default());

        // MySQL 9 gives a prepared statement three digests, of which only EXECUTE's counts its runs.
        let digest = row.bytes(digest_column).map(decode);
        let digest = digest.as_deref();
        if digest.is_some_and(|it| it.starts_with("PREPARE ") || it.starts_with("DEALLOCATE ")) {
            return Ok(());
        }
        let digest = digest.map(|it| it.strip_prefix("EXECUTE ").unwrap_or(it));

        // The sample is better, since it has values. The row with no text counts what did not fit.
        let sample = row.bytes(sample_column).map(decode);
        let sql = match (sample, digest) {
            (Some(sample), _) if is_whole(&sample) => sample.into_owned(),
            (_, Some(digest)) => digest_sql(digest, &connection),
            (Some(sample), None) => sample.into_owned(),
            (None, None) => {
                collector.remark_times(Remark::NoDigest, line, count);
                return Ok(());
            }
        };

        match connection.action_of(&sql) {
            Action::Rows => {
                let entry = Entry {
                    sql: &sql,
                    line,
                    weight: Some(weight),
                };
                connection.run(entry, Action::Rows, collector);
            }
            Action::Call => collector.remark_times(Remark::Call, line, count),
            Action::Load => collector.remark_times(Remark::Load, line, count),
            Action::WriteFile => collector.remark_times(Remark::WriteFile, line, count),
            Action::Define { .. } => collector.remark_times(Remark::Definition, line, count),
            Action::Execute => collector.remark_times(Remark::UnknownPrepared, line, count),
            _ => {}
        }
        Ok(())
    })?;

    collector.note(format!(
        "{} has digests, which do not show transactions, so each statement counts as one.",
        collector.name
    ));
    collector.finish();
    Ok(())
}

/// Whether the server has kept all of a sample. It adds dots to one that is too long, and silently
/// stops at a byte that is not text.
fn is_whole(sample: &str) -> bool {
    !sample.ends_with("...") && tokens(sample).all(|token| !token.unterminated)
}

fn digest_sql(digest: &str, connection: &Connection) -> String {
    let sql = digest_text::to_sql(digest);

    // A long list of columns with no FROM is a query that was cut off, and not a driver's chatter.
    let may_be_cut = digest.len() > LONG_DIGEST_BYTES
        && !digest.starts_with("SELECT @@")
        && !digest.contains(" FROM ");
    if may_be_cut && connection.action_of(&sql) == Action::Chatter {
        return sql + " ...";
    }
    sql
}

/// Reads a count, which a spreadsheet may have written as `1,234,567`, `1.234.567` or `1.2E+06`.
fn parse_count(text: &str) -> Result<f64> {
    let groups: Vec<&str> = text.split([',', '.', ' ', '\'', '\u{a0}']).collect();
    let is_thousands =
        |group: &&str| group.len() == 3 && group.bytes().all(|it| it.is_ascii_digit());
    let plain = if groups[1..].iter().all(is_thousands) {
        groups.concat()
    } else {
        text.replace(',', ".")
    };
    match plain.parse() {
        Ok(count) if (0.0..=MAX_WEIGHT).contains(&count) => Ok(count),
        _ => bail!(
            BadFile,
            "The COUNT_STAR '{text}' is not a number from 0 to {MAX_WEIGHT:e}"
        ),
    }
}
