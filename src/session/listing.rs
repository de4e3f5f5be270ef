//! DESCRIBE, and the forms of SHOW that list things.
//!
//! Each is rewritten as a query over a system table, which is how it can take a LIKE or a WHERE.
//! For example, `SHOW DATABASES LIKE 't%'` runs as:
//!
//! ```sql
//! SELECT * FROM (SELECT schema_name `Database` FROM information_schema.schemata ORDER BY 1) listing
//! WHERE `Database` LIKE 't%'
//! ```

use itertools::Itertools;

use super::select::stream_rows;
use super::statement::Outcome;
use super::{RunningStatement, Sink};
use crate::binder::Binder;
use crate::error::{Error, Result, bail};
use crate::parser::{Listing, ShowFilter, TableName, parse_query};
use crate::system::{Subject, is_system_table};
use crate::types::{quote, quote_name};
use crate::write::WriteContext;

/// Runs a listing.
pub fn show_listing(
    statement: &mut RunningStatement,
    listing: Listing,
    filter: Option<ShowFilter>,
    sink: &mut dyn Sink,
) -> Result<Outcome> {
    // Describing one table should not cost as much as describing all. Only a subquery in the user's
    // WHERE could need the rows about the others.
    if let Listing::Columns { table, .. } | Listing::Indexes(table) = &listing
        && !matches!(filter, Some(ShowFilter::Where(_)))
    {
        statement.subject = Some(Subject {
            database: statement.database_of(table)?,
            name: table.name.clone(),
        });
    }

    let sql = listing_query(statement, listing)?.to_sql(filter);
    let parsed = parse_query(&sql)?;
    let query = Binder::new(statement, &sql)
        .bind_query(&parsed)
        .map_err(Error::without_span)?;
    let graph = statement.plan_query(query, None)?;
    stream_rows(statement, &graph, sink)
}

/// The query behind a listing, before the user's filter is added.
struct ListingQuery {
    select_list: String,
    /// The rest of the query, after the word FROM.
    from: String,
    /// The heading of the first column, which is the one that LIKE matches.
    first_heading: String,
}

impl ListingQuery {
    /// Each of `columns` is an expression over the system table, and the heading to show it under.
    fn new(columns: &[(&str, &str)], from: impl Into<String>) -> Self {
        let select_list = columns
            .iter()
            .map(|(value, heading)| format!("{value} {}", quote_name(heading)))
            .join(", ");
        let (_, first_heading) = columns[0];
        Self {
            select_list,
            from: from.into(),
            first_heading: first_heading.into(),
        }
    }

    fn to_sql(&self, filter: Option<ShowFilter>) -> String {
        let condition = match filter {
            Some(ShowFilter::Like(pattern)) => {
                format!(
                    "{} LIKE {}",
                    quote_name(&self.first_heading),
                    quote(&pattern)
                )
            }
            Some(ShowFilter::Where(condition)) => condition,
            None => "TRUE".into(),
        };
        let Self {
            select_list, from, ..
        } = self;
        format!("SELECT * FROM (SELECT {select_list} FROM {from}) listing WHERE {condition}")
    }
}

fn listing_query(statement: &RunningStatement, listing: Listing) -> Result<ListingQuery> {
    Ok(match listing {
        Listing::Databases => ListingQuery::new(
            &[("schema_name", "Database")],
            "information_schema.schemata ORDER BY 1",
        ),
        Listing::Tables { database, full } => {
            let database = listed_database(statement, database)?;
            let heading = format!("Tables_in_{database}");
            let mut columns = vec![("table_name", heading.as_str())];
            if full {
                columns.push(("table_type", "Table_type"));
            }
            ListingQuery::new(&columns, tables_in(&database))
        }
        Listing::TableStatus { database } => {
            let database = listed_database(statement, database)?;
            ListingQuery::new(TABLE_STATUS_COLUMNS, tables_in(&database))
        }

        Listing::Columns { table, full } => {
            let columns = if full {
                FULL_DESCRIBE_COLUMNS
            } else {
                DESCRIBE_COLUMNS
            };
            let condition = rows_about_table(statement, &table)?;
            ListingQuery::new(
                columns,
                format!("information_schema.columns WHERE {condition}"),
            )
        }
        Listing::Indexes(table) => {
            let condition = rows_about_table(statement, &table)?;
            let from = format!("information_schema.statistics WHERE {condition}");
            ListingQuery::new(INDEX_COLUMNS, from)
        }

        Listing::Variables { global } => {
            let scope = if global { "global" } else { "session" };
            ListingQuery::new(
                VARIABLE_COLUMNS,
                format!("information_schema.{scope}_variables"),
            )
        }
        Listing::ProcessList { full } => {
            let info = if full { "info" } else { "LEFT(info, 100)" };
            let columns = [PROCESS_COLUMNS, &[(info, "Info")]].concat();
            ListingQuery::new(&columns, "information_schema.processlist")
        }
        Listing::TableGroups => ListingQuery::new(TABLE_GROUP_COLUMNS, "sys.tablegroups"),
        Listing::Collations => {
            ListingQuery::new(COLLATION_COLUMNS, "information_schema.collations")
        }
        Listing::CharacterSets => {
            ListingQuery::new(CHARACTER_SET_COLUMNS, "information_schema.character_sets")
        }
        Listing::Engines => ListingQuery::new(ENGINE_COLUMNS, "information_schema.engines"),
        Listing::Status => ListingQuery::new(VARIABLE_COLUMNS, "information_schema.global_status"),
        Listing::Grants => {
            let grant = quote("GRANT ALL PRIVILEGES ON *.* TO 'root'@'localhost'");
            ListingQuery::new(&[(&grant, "Grants for root@localhost")], "DUAL")
        }
        Listing::Privileges => {
            ListingQuery::new(PRIVILEGE_COLUMNS, "information_schema.user_privileges")
        }

        // These tables are always empty, so no rows have to be picked out.
        Listing::Plugins => ListingQuery::new(PLUGIN_COLUMNS, "information_schema.plugins"),
        Listing::Routines => ListingQuery::new(ROUTINE_COLUMNS, "information_schema.routines"),
        Listing::Triggers { database } => {
            listed_database(statement, database)?;
            ListingQuery::new(TRIGGER_COLUMNS, "information_schema.triggers")
        }
        Listing::Events { database } => {
            listed_database(statement, database)?;
            ListingQuery::new(EVENT_COLUMNS, "information_schema.events")
        }

        Listing::Errors => ListingQuery::new(WARNING_COLUMNS, "sys.warnings WHERE level = 'Error'"),
        Listing::Warnings => ListingQuery::new(WARNING_COLUMNS, "sys.warnings"),
    })
}

/// Returns the database that the statement names, or else the current one. It must exist.
fn listed_database(statement: &RunningStatement, named: Option<String>) -> Result<String> {
    let Some(database) = named.or(statement.session.current_database.clone()) else {
        bail!(NoDatabaseSelected, "No database selected");
    };
    statement.check_database_exists(&database)?;
    Ok(database)
}

/// Returns the text after FROM that selects one database's tables and views.
fn tables_in(database: &str) -> String {
    let database = quote(database);
    format!("information_schema.tables WHERE table_schema = BINARY {database}")
}

/// Returns the condition that selects the rows about one table, view or system table. It must
/// exist.
fn rows_about_table(statement: &RunningStatement, name: &TableName) -> Result<String> {
    let database = statement.database_of(name)?;
    if !is_system_table(&database, &name.name)? {
        statement.catalog.relation(&database, &name.name)?;
    }
    Ok(format!(
        "table_schema = BINARY {} AND table_name = BINARY {}",
        quote(&database),
        quote(&name.name)
    ))
}

const TABLE_STATUS_COLUMNS: &[(&str, &str)] = &[
    ("table_name", "Name"),
    ("engine", "Engine"),
    ("version", "Version"),
    ("row_format", "Row_format"),
    ("table_rows", "Rows"),
    ("avg_row_length", "Avg_row_length"),
    ("data_length", "Data_length"),
    ("max_data_length", "Max_data_length"),
    ("index_length", "Index_length"),
    ("data_free", "Data_free"),
    ("auto_increment", "Auto_increment"),
    ("create_time", "Create_time"),
    ("update_time", "Update_time"),
    ("check_time", "Check_time"),
    ("table_collation", "Collation"),
    ("checksum", "Checksum"),
    ("create_options", "Create_options"),
    ("table_comment", "Comment"),
];

const DESCRIBE_COLUMNS: &[(&str, &str)] = &[
    ("column_name", "Field"),
    ("column_type", "Type"),
    ("is_nullable", "Null"),
    ("column_key", "Key"),
    ("column_default", "Default"),
    ("extra", "Extra"),
];

const FULL_DESCRIBE_COLUMNS: &[(&str, &str)] = &[
    ("column_name", "Field"),
    ("column_type", "Type"),
    ("collation_name", "Collation"),
    ("is_nullable", "Null"),
    ("column_key", "Key"),
    ("column_default", "Default"),
    ("extra", "Extra"),
    ("privileges", "Privileges"),
    ("column_comment", "Comment"),
];

const INDEX_COLUMNS: &[(&str, &str)] = &[
    ("table_name", "Table"),
    ("non_unique", "Non_unique"),
    ("index_name", "Key_name"),
    ("seq_in_index", "Seq_in_index"),
    ("column_name", "Column_name"),
    ("collation", "Collation"),
    ("cardinality", "Cardinality"),
    ("sub_part", "Sub_part"),
    ("packed", "Packed"),
    ("nullable", "Null"),
    ("index_type", "Index_type"),
    ("'available'", "Comment"),
    ("index_comment", "Index_comment"),
    ("is_visible", "Visible"),
    ("expression", "Expression"),
];

const PROCESS_COLUMNS: &[(&str, &str)] = &[
    ("id", "Id"),
    ("user", "User"),
    ("host", "Host"),
    ("db", "db"),
    ("command", "Command"),
    ("time", "Time"),
    ("state", "State"),
];

const VARIABLE_COLUMNS: &[(&str, &str)] = &[
    ("variable_name", "Variable_name"),
    ("variable_value", "Value"),
];

const TABLE_GROUP_COLUMNS: &[(&str, &str)] = &[
    ("tablegroup_name", "Tablegroup_name"),
    ("table_name", "Table_name"),
    ("table_schema", "Database_name"),
    ("sharding", "Sharding"),
];

const WARNING_COLUMNS: &[(&str, &str)] =
    &[("level", "Level"), ("code", "Code"), ("message", "Message")];

const COLLATION_COLUMNS: &[(&str, &str)] = &[
    ("collation_name", "Collation"),
    ("character_set_name", "Charset"),
    ("id", "Id"),
    ("is_default", "Default"),
    ("is_compiled", "Compiled"),
    ("sortlen", "Sortlen"),
];

const CHARACTER_SET_COLUMNS: &[(&str, &str)] = &[
    ("character_set_name", "Charset"),
    ("description", "Description"),
    ("default_collate_name", "Default collation"),
    ("maxlen", "Maxlen"),
];

const ENGINE_COLUMNS: &[(&str, &str)] = &[
    ("engine", "Engine"),
    ("support", "Support"),
    ("comment", "Comment"),
    ("transactions", "Transactions"),
    ("xa", "XA"),
    ("savepoints", "Savepoints"),
];

const PRIVILEGE_COLUMNS: &[(&str, &str)] = &[
    ("privilege_type", "Privilege"),
    ("'Server Admin'", "Context"),
    ("''", "Comment"),
];

const PLUGIN_COLUMNS: &[(&str, &str)] = &[
    ("plugin_name", "Name"),
    ("plugin_status", "Status"),
    ("plugin_type", "Type"),
    ("plugin_library", "Library"),
    ("plugin_license", "License"),
];

const ROUTINE_COLUMNS: &[(&str, &str)] = &[
    ("routine_schema", "Db"),
    ("routine_name", "Name"),
    ("routine_type", "Type"),
    ("definer", "Definer"),
    ("last_altered", "Modified"),
    ("created", "Created"),
    ("security_type", "Security_type"),
    ("routine_comment", "Comment"),
    ("character_set_client", "character_set_client"),
    ("collation_connection", "collation_connection"),
    ("database_collation", "Database Collation"),
];

const TRIGGER_COLUMNS: &[(&str, &str)] = &[
    ("trigger_name", "Trigger"),
    ("event_manipulation", "Event"),
    ("event_object_table", "Table"),
    ("action_statement", "Statement"),
    ("action_timing", "Timing"),
    ("created", "Created"),
    ("sql_mode", "sql_mode"),
    ("definer", "Definer"),
    ("character_set_client", "character_set_client"),
    ("collation_connection", "collation_connection"),
    ("database_collation", "Database Collation"),
];

const EVENT_COLUMNS: &[(&str, &str)] = &[
    ("event_schema", "Db"),
    ("event_name", "Name"),
    ("definer", "Definer"),
    ("time_zone", "Time zone"),
    ("event_type", "Type"),
    ("execute_at", "Execute at"),
    ("interval_value", "Interval value"),
    ("interval_field", "Interval field"),
    ("starts", "Starts"),
    ("ends", "Ends"),
    ("status", "Status"),
    ("originator", "Originator"),
    ("character_set_client", "character_set_client"),
    ("collation_connection", "collation_connection"),
    ("database_collation", "Database Collation"),
];
