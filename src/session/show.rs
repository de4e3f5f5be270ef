//! SHOW and DESCRIBE. Each listing is a query over a system table, so it can take a LIKE or a WHERE.

use std::path::Path;

use super::{Column, Run, Sink};
use crate::binder::Binder;
use crate::catalog::Relation;
use crate::error::{Error, Result, bail, error};
use crate::explain;
use crate::files::{Delimiters, Outfile};
use crate::parser::{self, Listing, Show, ShowFilter, TableName, TraceFormat};
use crate::types::{Collation, Family, Type, Value, quote, quote_name};
use crate::vector::Vector;

impl Run<'_> {
    pub(super) fn show(&mut self, show: Show, sink: &mut dyn Sink) -> Result<()> {
        let (names, row): (&[&str], _) = match show {
            Show::List(listing, filter) => return self.list(listing, filter, sink),
            Show::Trace(format, path) => return self.show_trace(format, path, sink),
            Show::CreateTable(name) => match self
                .catalog
                .relation(&self.database_of(&name)?, &name.name)?
            {
                Relation::Table(table) => (
                    &["Table", "Create Table"],
                    vec![name.name, table.create_statement()],
                ),
                Relation::View(view) => (
                    &[
                        "View",
                        "Create View",
                        "character_set_client",
                        "collation_connection",
                    ],
                    vec![
                        name.name.clone(),
                        view.create_statement(&name.name),
                        "utf8mb4".into(),
                        Collation::GeneralCi.name().into(),
                    ],
                ),
            },
            Show::CreateDatabase(name) => (
                &["Database", "Create Database"],
                vec![
                    name.clone(),
                    self.catalog.database(&name)?.create_statement(&name),
                ],
            ),
        };
        let columns: Vec<Column> = names
            .iter()
            .map(|name| Column::new(name, Type::TEXT))
            .collect();
        self.give(
            &columns,
            vec![row.into_iter().map(Value::text).collect()],
            sink,
        )
    }

    fn show_trace(
        &mut self,
        format: TraceFormat,
        path: Option<String>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let network = self.session.variables.network();
        let text = match (&self.session.last, format) {
            (Some((graph, trace)), TraceFormat::Text) => explain::trace(graph, trace, network),
            (Some((_, trace)), TraceFormat::Chrome) => explain::chrome_trace(trace),
            (Some((graph, trace)), TraceFormat::Html) => {
                explain::html_report(graph, trace, network)
            }
            (None, TraceFormat::Text) if path.is_none() => {
                "No statement has read a table yet.".into()
            }
            (None, _) => bail!(
                WrongUsage,
                "There is no trace to export: no statement has read a table yet"
            ),
        };
        let Some(path) = path else {
            return self.report("Trace", &text, sink);
        };
        // One value with nothing escaped is the text as it stands.
        let verbatim = Delimiters {
            escape: None,
            ..Delimiters::default()
        };
        let mut file =
            Outfile::create(Path::new(&path), &verbatim, &[("Trace".into(), Type::TEXT)])?;
        file.write(
            &[Vector::from_values(
                Family::Bytes,
                [&Value::text(text.trim_end())],
            )],
            1,
        )?;
        file.finish()
    }

    fn list(
        &mut self,
        listing: Listing,
        filter: Option<ShowFilter>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let (first, rest) = self.listing_query(listing)?;
        let first = quote_name(&first);
        let condition = match filter {
            Some(ShowFilter::Like(pattern)) => format!("{first} LIKE {}", quote(&pattern)),
            Some(ShowFilter::Where(condition)) => condition,
            None => "TRUE".into(),
        };
        let sql = format!(
            "SELECT * FROM (SELECT {}) listing WHERE {condition}",
            rest.replacen('?', &first, 1)
        );
        let query = Binder::new(self, &sql)
            .bind_query(&*parser::parse_query(&sql)?)
            .map_err(Error::unplaced)?;
        self.affected = None;
        self.stream(&self.plan(query)?, sink)
    }

    /// The first column's name, and the query after its SELECT, with `?` for that name.
    fn listing_query(&self, listing: Listing) -> Result<(String, String)> {
        let database = |name: Option<String>| {
            let name = name
                .or(self.session.current.clone())
                .ok_or_else(|| error!(NoDatabaseSelected, "No database selected"))?;
            super::system::DATABASES
                .contains(&name.as_str())
                .then_some(())
                .map_or_else(|| self.catalog.database(&name).map(drop), Ok)?;
            Ok::<_, Error>(name)
        };
        let of_table = |name: &TableName| {
            let database = self.database_of(name)?;
            if super::system::table(self, &database, &name.name)?.is_none() {
                self.catalog.relation(&database, &name.name)?;
            }
            Ok::<_, Error>(format!(
                "WHERE table_schema = BINARY {} AND table_name = BINARY {}",
                quote(&database),
                quote(&name.name)
            ))
        };
        let (first, rest) = match listing {
            Listing::Databases => ("Database", "schema_name ? FROM information_schema.schemata ORDER BY 1".into()),
            Listing::Tables { database: name, full } => {
                let (name, kind) = (database(name)?, if full { ", table_type Table_type" } else { "" });
                let query = format!("table_name ?{kind} FROM information_schema.tables WHERE table_schema = BINARY {}", quote(&name));
                return Ok((format!("Tables_in_{name}"), query));
            }
            Listing::TableStatus { database: name } => (
                "Name",
                format!(
                    "table_name ?, engine Engine, table_rows `Rows`, avg_row_length Avg_row_length, data_length Data_length, \
                     auto_increment Auto_increment, table_collation Collation, table_comment Comment \
                     FROM information_schema.tables WHERE table_schema = BINARY {}",
                    quote(&database(name)?)
                ),
            ),
            Listing::Columns { table, full } => {
                let [collation, more] = if full { [", collation_name Collation", ", privileges Privileges, column_comment Comment"] } else { [""; 2] };
                let shown = "is_nullable `Null`, column_key `Key`, column_default `Default`, extra Extra";
                ("Field", format!("column_name ?, column_type Type{collation}, {shown}{more} FROM information_schema.columns {}", of_table(&table)?))
            }
            Listing::Indexes(table) => (
                "Table",
                format!(
                    "table_name ?, non_unique Non_unique, index_name Key_name, seq_in_index Seq_in_index, column_name Column_name, \
                     collation Collation, cardinality Cardinality, sub_part Sub_part, packed Packed, nullable `Null`, \
                     index_type Index_type, 'available' Comment, index_comment Index_comment, is_visible Visible, \
                     expression Expression FROM information_schema.statistics {}",
                    of_table(&table)?
                ),
            ),
            Listing::Variables { global } => {
                let scope = if global { "global" } else { "session" };
                ("Variable_name", format!("variable_name ?, variable_value Value FROM information_schema.{scope}_variables"))
            }
            Listing::TableGroups => (
                "Tablegroup_name",
                "tablegroup_name ?, table_name Table_name, table_schema Database_name, sharding Sharding FROM sys.tablegroups".into(),
            ),
            Listing::Warnings => ("Level", "level ?, code Code, message Message FROM sys.warnings".into()),
        };
        Ok((first.into(), rest))
    }
}
