//! `shoal pull`, which copies a real server's database into a database file.
//!
//! The tables are filled in a staging database, and one RENAME TABLE then moves them all into
//! place. So if a pull ends before that, for whatever reason, the file's own tables are as they
//! were. The foreign keys are added after the move, since a key would follow a parent that is replaced.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, ValueHint};
use parking_lot::Mutex;

use super::foreign_keys::{self, SET_CHECKS_OFF};
use super::rows::ALL_ROWS;
use super::sample::SampleOptions;
use super::schema::{self, Schema, Table};
use super::statistics::SourceSize;
use super::{DEFAULT_TIME_ZONE, SET_SQL_MODE, requote, rows, set_time_zone};
use crate::shell::backend::{Address, Backend, Connection, ProgressUpdate};
use crate::shell::diagnostic::{ClosingSummary, UsageError, warn};
use crate::shell::options::ClusterOptions;
use crate::shell::progress::ProgressBar;
use crate::shell::terminal::{counted, one_line, write_stderr};
use crate::shell::token::quote_name;

/// The database in which the new tables are filled.
const STAGING_DATABASE: &str = "`shoal$pulling`";
/// The database in which the tables that they replace wait to be dropped.
const REPLACED_DATABASE: &str = "`shoal$replaced`";

/// These make the server print definitions in the usual way, return every row, wait for a slow
/// reader, and keep one snapshot for a whole transaction.
const READ_SETTINGS: [&str; 4] = [
    "SET sql_mode = '', sql_quote_show_create = 1",
    "SET sql_select_limit = 9223372036854775807",
    "SET net_write_timeout = 86400",
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
];

/// These raise the server's time limits to a day, or remove them. By default OceanBase would stop a
/// query after ten seconds. Each variable exists only on some servers.
const TIME_LIMIT_SETTINGS: [&str; 3] = [
    "SET ob_query_timeout = 86400000000",
    "SET ob_trx_timeout = 86400000000",
    "SET max_execution_time = 0",
];

/// Copy a database, or a sample of it, from an OceanBase or MySQL server into a file
#[derive(Args)]
pub struct Pull {
    /// The database to read: mysql://user@host:port/database
    url: String,

    /// The database file to write, which is created if it does not exist
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    db: PathBuf,

    /// Overwrite the file's tables and views that have the same names as the copied ones
    #[arg(long)]
    replace: bool,

    /// Copy only the definitions and the server's statistics, and no rows
    #[arg(long, conflicts_with = "sample")]
    no_data: bool,

    /// Leave out this table or view; may be repeated
    #[arg(long, value_name = "TABLE")]
    exclude: Vec<String>,

    #[command(flatten)]
    sample: SampleOptions,

    #[command(flatten)]
    cluster: ClusterOptions,
}

impl Pull {
    pub fn run(&self) -> Result<()> {
        let address = Address::parse(&self.url).map_err(UsageError::wrap)?;
        let Some(database) = address.database.clone() else {
            let error = anyhow!("The URL has to end with the name of the database to pull");
            return Err(UsageError::wrap(error));
        };

        // Find out what to copy before the file is opened, so that a failure here creates no file.
        let mut connection = Backend::Remote(Box::new(address)).connect()?;
        let source = connection.as_mut();
        begin_snapshot(source)?;
        let mut schema = Schema::read(source, &database, &self.exclude)?;
        requote::check_definitions(source, &schema)?;
        let portions = self.portions(source, &schema)?;

        // Nothing in the file is overwritten without --replace.
        let mut session = self.cluster.start(Some(&self.db))?.session();
        let target: &mut dyn Connection = &mut session;
        let conflicts = conflicting_names(target, &schema)?;
        ensure!(
            self.replace || conflicts.is_empty(),
            "The file already has {} in '{database}'; --replace overwrites them",
            conflicts.join(", ")
        );

        let mut keys = keys_to_replaced_tables(target, &database, &conflicts)?;
        for table in &mut schema.tables {
            for key in foreign_keys::take(&mut table.definition, |_| true) {
                keys.push(key.add_statement(&table.qualified_name));
            }
        }

        // The working databases are dropped before the copy, since a pull that was killed leaves
        // them behind, and again after it, whether or not it worked.
        drop_working_databases(target)?;
        let copied = stage_tables(source, target, &schema, &portions)
            .and_then(|()| move_into_place(target, &schema, &conflicts));
        let cleaned_up = drop_working_databases(target);
        copied?;
        cleaned_up?;

        add_foreign_keys(target, &keys)?;
        schema::create_views(target, schema.views.iter().collect());
        Ok(())
    }

    /// Decides how much to copy of each of the schema's tables.
    fn portions(&self, source: &mut dyn Connection, schema: &Schema) -> Result<Vec<Portion>> {
        if self.no_data {
            let sizes = SourceSize::read_all(source, schema)?;
            return Ok(sizes.into_iter().map(Portion::NoRows).collect());
        }
        let Some(share) = self.sample.share() else {
            return Ok(schema.tables.iter().map(|_| Portion::AllRows).collect());
        };

        let sizes = SourceSize::read_all(source, schema)?;
        let conditions = self.sample.conditions(source, schema, &sizes)?;
        let portion = |(condition, size)| match condition {
            Some(condition) if share < 1.0 => Portion::Sample {
                condition,
                share,
                size,
            },
            _ => Portion::AllRows,
        };
        Ok(conditions.into_iter().zip(sizes).map(portion).collect())
    }
}

/// How much of one table is copied. A copy that lacks rows gets the source's size as declared statistics.
enum Portion {
    AllRows,
    Sample {
        /// The condition that the copied rows meet.
        condition: String,
        /// The share of the rows that the sample aims at.
        share: f64,
        size: SourceSize,
    },
    NoRows(SourceSize),
}

/// Starts the transaction that reads all the tables from one snapshot. It is read-only, so the
/// server itself refuses any write.
fn begin_snapshot(source: &mut dyn Connection) -> Result<()> {
    for sql in TIME_LIMIT_SETTINGS {
        // An error is expected from a server that lacks the variable.
        if let Err(error) = source.execute(sql)
            && error.is_connection_lost()
        {
            return Err(error.into());
        }
    }
    source.execute(&set_time_zone(DEFAULT_TIME_ZONE))?;
    for sql in READ_SETTINGS {
        source.execute(sql)?;
    }
    source.execute("START TRANSACTION READ ONLY")?;
    Ok(())
}

/// Returns the names of the file's tables and views that the pull would overwrite. They are in
/// lower case, as shoal keeps them.
fn conflicting_names(target: &mut dyn Connection, schema: &Schema) -> Result<Vec<String>> {
    let existing: Vec<[String; 2]> =
        target.query_text("SELECT table_schema, table_name FROM information_schema.tables")?;
    let database = schema.name.to_lowercase();
    let table_names = schema.tables.iter().map(|table| &table.name);
    let view_names = schema.views.iter().map(|view| &view.name);
    let conflicts = table_names
        .chain(view_names)
        .map(|name| name.to_lowercase())
        .filter(|name| existing.contains(&[database.clone(), name.clone()]));
    Ok(conflicts.collect())
}

/// Returns the statements that restore the keys by which the file's other tables refer to the `replaced`
/// ones. Those keys are dropped along with their parents.
fn keys_to_replaced_tables(
    target: &mut dyn Connection,
    database: &str,
    replaced: &[String],
) -> Result<Vec<String>> {
    let database = database.to_lowercase();
    let is_replaced =
        |schema: &String, name: &String| *schema == database && replaced.contains(name);
    let listed: Vec<[String; 5]> = target.query_text(
        "SELECT constraint_schema, table_name, constraint_name, unique_constraint_schema, referenced_table_name \
         FROM information_schema.referential_constraints",
    )?;

    let mut statements = Vec::new();
    for [child_database, child, name, parent_database, parent] in &listed {
        if is_replaced(child_database, child) || !is_replaced(parent_database, parent) {
            continue;
        }
        let table = format!("{}.{}", quote_name(child_database), quote_name(child));
        let opening = format!("CONSTRAINT {} ", quote_name(name));
        let keys = foreign_keys::find(&schema::show_create(target, "TABLE", &table)?);
        let named = keys.iter().filter(|key| key.clause.starts_with(&opening));
        statements.extend(named.map(|key| key.add_statement(&table)));
    }
    Ok(statements)
}

/// Runs statements that each add a foreign key, and warns of those that fail. The rows are not checked,
/// since a sample may lack some parents.
fn add_foreign_keys(target: &mut dyn Connection, statements: &[String]) -> Result<()> {
    target.execute(SET_CHECKS_OFF)?;
    for statement in statements {
        if let Err(error) = target.execute(statement) {
            warn(&format!(
                "a foreign key is left out: {} ({statement})",
                error.message
            ));
        }
    }
    Ok(())
}

fn drop_working_databases(target: &mut dyn Connection) -> Result<()> {
    // A copy that failed may have left its transaction open.
    target.execute("ROLLBACK")?;
    for database in [STAGING_DATABASE, REPLACED_DATABASE] {
        target.execute(&format!("DROP DATABASE IF EXISTS {database}"))?;
    }
    Ok(())
}

/// Creates and fills the tables in the staging database. Each table gets its entry in `portions`.
fn stage_tables(
    source: &mut dyn Connection,
    target: &mut dyn Connection,
    schema: &Schema,
    portions: &[Portion],
) -> Result<()> {
    // Prepare the staging database.
    let table_groups = schema.table_group_definitions(source)?;
    target.execute(&set_time_zone(DEFAULT_TIME_ZONE))?;
    target.execute(SET_SQL_MODE)?;
    target.execute(&format!("CREATE DATABASE {STAGING_DATABASE}"))?;
    target.execute(&format!("USE {STAGING_DATABASE}"))?;
    for definition in &table_groups {
        target.execute(definition)?;
    }

    // Create every table first, so that one that shoal cannot hold stops the pull before a long
    // wait.
    let mut summary = ClosingSummary::default();
    for table in &schema.tables {
        let outcome = target
            .execute(&table.definition)
            .with_context(|| format!("Cannot create '{}' (--exclude leaves it out)", table.name))?;
        summary.add(&outcome, 1);
    }

    // Copy the rows, and report each table as it ends.
    for (table, portion) in schema.tables.iter().zip(portions) {
        let report = copy_portion(source, target, table, portion)
            .with_context(|| format!("Cannot copy '{}'", table.name))?;
        write_stderr(&format!("{}: {report}\n", one_line(&table.name)));
    }
    summary.print();
    Ok(())
}

/// Copies a portion of one table, declares the size of the whole, and says what it has done.
fn copy_portion(
    source: &mut dyn Connection,
    target: &mut dyn Connection,
    table: &Table,
    portion: &Portion,
) -> Result<String> {
    let row_count = match portion {
        Portion::AllRows => copy_rows(source, target, table, ALL_ROWS)?,
        Portion::Sample { condition, .. } => copy_rows(source, target, table, condition)?,
        Portion::NoRows(_) => 0,
    };
    let statistics = match portion {
        Portion::AllRows => None,
        Portion::Sample { share, size, .. } => size.to_declare(&table.name, row_count, *share),
        Portion::NoRows(size) => size.to_declare(&table.name, row_count, 0.0),
    };

    let mut report = counted(row_count, "row");
    if let Some(statistics) = statistics {
        for call in statistics.calls(STAGING_DATABASE.trim_matches('`'), &table.name) {
            target.execute(&call)?;
        }
        report += &format!(", declared as {}", statistics.rows());
    }
    Ok(report)
}

/// Copies the rows of one table that meet `condition`, and returns how many there were.
fn copy_rows(
    source: &mut dyn Connection,
    target: &mut dyn Connection,
    table: &Table,
    condition: &str,
) -> Result<u64> {
    // The progress bar's thread reads the latest update from a shared slot.
    let latest_update: Arc<Mutex<Option<ProgressUpdate>>> = Arc::default();
    let shared_update = latest_update.clone();
    let progress_bar = ProgressBar::new(move || shared_update.lock().clone());
    progress_bar.start();
    let total = rows::count(source, table, condition)?;

    // In one transaction, the file is written once and not after each INSERT.
    target.execute("BEGIN")?;
    let row_count = rows::read_as_inserts(source, table, condition, |insert, done| {
        let label = table.name.clone();
        *latest_update.lock() = Some(ProgressUpdate { label, done, total });
        target.execute(insert)?;
        Ok(())
    })?;
    target.execute("COMMIT")?;
    requote::check_member_numbers(source, target, table, condition)?;
    Ok(row_count)
}

/// Moves the `replaced` tables and views out of the way and the staged tables in, in one statement.
fn move_into_place(
    target: &mut dyn Connection,
    schema: &Schema,
    replaced: &[String],
) -> Result<()> {
    target.execute(&schema.definition)?;
    target.execute(&format!("CREATE DATABASE {REPLACED_DATABASE}"))?;

    let database = quote_name(&schema.name);
    let mut renames = Vec::new();
    for name in replaced {
        let name = quote_name(name);
        renames.push(format!("{database}.{name} TO {REPLACED_DATABASE}.{name}"));
    }
    for table in &schema.tables {
        let name = quote_name(&table.name);
        renames.push(format!("{STAGING_DATABASE}.{name} TO {database}.{name}"));
    }

    if !renames.is_empty() {
        target.execute(&format!("RENAME TABLE {}", renames.join(", ")))?;
    }
    Ok(())
}
