//! A server's database into a file.
//!
//! Tables are filled in a staging database, and one RENAME moves them all into place. However a pull
//! ends before that, the file's own tables are as they were.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, ValueHint};
use itertools::Itertools;
use parking_lot::Mutex;

use super::sample::Sample;
use super::schema::{self, Schema, Table};
use super::{SET_SQL_MODE, SET_TIME_ZONE, rows};
use crate::shell::backend::{Address, Backend, Progress, Session};
use crate::shell::diagnostic::{Unhonoured, WrongCall};
use crate::shell::options::ClusterOptions;
use crate::shell::progress::ProgressBar;
use crate::shell::terminal::{complain, counted, one_line};
use crate::shell::token::quote_name;

/// Where new tables are filled, and where those that they replace wait to be dropped.
const STAGING: &str = "`shoal$pulling`";
const REPLACED: &str = "`shoal$replaced`";

/// Makes the server print definitions in the usual way, give every row, and wait for a slow reader.
const READ_SETTINGS: [&str; 5] = [
    SET_TIME_ZONE,
    "SET sql_mode = '', sql_quote_show_create = 1",
    "SET sql_select_limit = 9223372036854775807",
    "SET net_write_timeout = 86400",
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
];
/// Each is a day or no limit, and only some servers have it. OceanBase would stop a query after ten seconds.
const TIME_LIMITS: [&str; 3] = [
    "ob_query_timeout = 86400000000",
    "ob_trx_timeout = 86400000000",
    "max_execution_time = 0",
];

/// Copy a real server's database, or a sample of it, into a file
#[derive(Args)]
pub struct Pull {
    /// The database to read: mysql://user@host:port/database
    url: String,

    /// The database file to write, which is created if need be
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    db: PathBuf,

    /// Replace the file's tables and views that have the same names
    #[arg(long)]
    replace: bool,

    /// Leave out this table or view; may be repeated
    #[arg(long, value_name = "TABLE")]
    exclude: Vec<String>,

    #[command(flatten)]
    sample: Sample,

    #[command(flatten)]
    cluster: ClusterOptions,
}

impl Pull {
    pub fn run(&self) -> Result<()> {
        let address = Address::parse(&self.url).map_err(WrongCall::wrap)?;
        let name = address.database.clone();
        let name = name.ok_or_else(|| {
            WrongCall::wrap(anyhow!("The URL has to end with the database to pull"))
        })?;
        let source = &mut *Backend::Remote(address.into()).session()?;
        begin_reading(source)?;
        let schema = Schema::read(source, &name, &self.exclude)?;
        let conditions = self.sample.conditions(source, &schema)?;

        let target: &mut dyn Session = &mut self.cluster.start(Some(&self.db))?.session();
        let replaced = taken_names(target, &schema)?;
        ensure!(
            self.replace || replaced.is_empty(),
            "The file already has {} in '{name}'; --replace overwrites them",
            replaced.iter().join(", ")
        );
        // A pull that was killed leaves its staging behind.
        clear_staging(target)?;
        let copied = stage(source, target, &schema, &conditions)
            .and_then(|()| publish(target, &schema, &replaced));
        let cleared = clear_staging(target);
        copied.and(cleared)?;
        schema::create_views(target, schema.views.iter().collect());
        Ok(())
    }
}

/// Opens one snapshot for all tables, in which the server itself refuses any write.
fn begin_reading(source: &mut dyn Session) -> Result<()> {
    for limit in TIME_LIMITS {
        source
            .execute(&format!("SET {limit}"))
            .map(drop)
            .or_else(|error| match error.ends_session() {
                true => Err(error),
                false => Ok(()),
            })?;
    }
    for sql in READ_SETTINGS
        .into_iter()
        .chain(["START TRANSACTION READ ONLY"])
    {
        source.execute(sql)?;
    }
    Ok(())
}

/// The file's tables and views that are in the way. shoal keeps names in lower case.
fn taken_names(target: &mut dyn Session, schema: &Schema) -> Result<Vec<String>> {
    let tables = schema.tables.iter().map(|table| &table.name);
    let wanted = tables
        .chain(schema.views.iter().map(|view| &view.name))
        .map(|name| name.to_lowercase());
    let present = target.texts("SELECT table_schema, table_name FROM information_schema.tables")?;
    Ok(wanted
        .filter(|name| present.contains(&[schema.name.to_lowercase(), name.clone()]))
        .collect())
}

fn clear_staging(target: &mut dyn Session) -> Result<()> {
    target.execute("ROLLBACK")?;
    for database in [STAGING, REPLACED] {
        target.execute(&format!("DROP DATABASE IF EXISTS {database}"))?;
    }
    Ok(())
}

fn stage(
    source: &mut dyn Session,
    target: &mut dyn Session,
    schema: &Schema,
    conditions: &[String],
) -> Result<()> {
    let enter = [
        SET_TIME_ZONE,
        SET_SQL_MODE,
        &format!("CREATE DATABASE {STAGING}"),
        &format!("USE {STAGING}"),
    ];
    for sql in enter
        .into_iter()
        .chain(schema.table_groups(source)?.iter().map(String::as_str))
    {
        target.execute(sql)?;
    }
    // A table that shoal cannot hold should stop the pull before any rows have been waited for.
    let mut unhonoured = Unhonoured::default();
    for table in &schema.tables {
        let created = target.execute(&table.definition);
        let created = created
            .with_context(|| format!("Cannot create '{}' (--exclude leaves it out)", table.name));
        unhonoured.note(&created?.warnings);
    }
    for (table, condition) in schema.tables.iter().zip(conditions) {
        let count = fill(source, target, table, condition)
            .with_context(|| format!("Cannot copy '{}'", table.name))?;
        complain(&format!(
            "{}: {}\n",
            one_line(&table.name),
            counted(count, "row")
        ));
    }
    unhonoured.print();
    Ok(())
}

fn fill(
    source: &mut dyn Session,
    target: &mut dyn Session,
    table: &Table,
    condition: &str,
) -> Result<u64> {
    let progress = Arc::new(Mutex::new(None));
    let watched = progress.clone();
    let bar = ProgressBar::new(move || watched.lock().clone());
    bar.start();
    let total = rows::count(source, table, condition)?;
    // In one transaction, the file is written once and not for each statement.
    target.execute("BEGIN")?;
    let count = rows::read(source, table, condition, |insert, done| {
        *progress.lock() = Some(Progress {
            label: table.name.clone(),
            done,
            total,
        });
        Ok(target.execute(insert).map(drop)?)
    })?;
    target.execute("COMMIT")?;
    Ok(count)
}

fn publish(target: &mut dyn Session, schema: &Schema, replaced: &[String]) -> Result<()> {
    target.execute(&schema.definition)?;
    target.execute(&format!("CREATE DATABASE {REPLACED}"))?;
    let home = quote_name(&schema.name);
    let moved =
        |name: &str, from: &str, to: &str| format!("{from}.{0} TO {to}.{0}", quote_name(name));
    let leaving = replaced.iter().map(|name| moved(name, &home, REPLACED));
    let arriving = schema
        .tables
        .iter()
        .map(|table| moved(&table.name, STAGING, &home));
    let moves = leaving.chain(arriving).join(", ");
    if !moves.is_empty() {
        target.execute(&format!("RENAME TABLE {moves}"))?;
    }
    Ok(())
}
