//! Numbers for a database's tables and columns, which stay the same under every design.

use std::ops::Index;
use std::sync::Arc;

use foldhash::HashMap;

use crate::catalog::{Catalog, Table, TableColumn, TableSchema};
use crate::types::{TextForm, Type, quote_name};

/// A table's position in [`Tables`].
pub type TableId = usize;

/// A column of one of the tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ColumnRef {
    pub table: TableId,
    pub position: usize,
}

/// All the tables, as they are now.
pub struct Tables {
    pub catalog: Arc<Catalog>,
    all: Vec<Arc<Table>>,
    /// The tables that have each name, in whichever databases.
    by_name: HashMap<String, Vec<TableId>>,
}

impl Tables {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        let all: Vec<Arc<Table>> = catalog.tables().cloned().collect();
        let mut by_name: HashMap<String, Vec<TableId>> = HashMap::default();
        for (id, table) in all.iter().enumerate() {
            let name = table.schema.name.clone();
            by_name.entry(name).or_default().push(id);
        }
        Self {
            catalog,
            all,
            by_name,
        }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn servers(&self) -> usize {
        self.catalog.servers.count
    }

    pub fn find(&self, database: &str, name: &str) -> Option<TableId> {
        let mut named = self.by_name.get(name)?.iter().copied();
        named.find(|&id| self.all[id].schema.database == database)
    }

    /// Finds the table of which `schema` is a version.
    pub fn id_of(&self, schema: &TableSchema) -> Option<TableId> {
        self.find(&schema.database, &schema.name)
    }

    pub fn name(&self, table: TableId) -> &str {
        &self.all[table].schema.name
    }

    /// The table's name as SQL, with its database's.
    pub fn quoted_name(&self, table: TableId) -> String {
        let schema = &self.all[table].schema;
        format!(
            "{}.{}",
            quote_name(&schema.database),
            quote_name(&schema.name)
        )
    }

    pub fn column(&self, column: ColumnRef) -> &TableColumn {
        &self.all[column.table].schema.columns[column.position]
    }

    pub fn columns_of(&self, table: TableId) -> impl Iterator<Item = ColumnRef> + use<> {
        let count = self.all[table].schema.columns.len();
        (0..count).map(move |position| ColumnRef { table, position })
    }

    /// The size of a table's rows, in production if that is known.
    pub fn bytes(&self, table: TableId) -> f64 {
        let statistics = self.all[table].statistics();
        statistics.rows() as f64 * statistics.row_bytes()
    }

    pub fn distinct_values(&self, column: ColumnRef) -> f64 {
        let statistics = self.all[column.table].statistics();
        statistics.distinct_values(column.position)
    }

    /// Whether a column's type suits a key that rows are hashed by. A time is left out, since the rows
    /// that are in use tend to share it.
    pub fn is_hashable(&self, column: ColumnRef) -> bool {
        let definition = self.column(column);
        let has_key_type = match definition.ty {
            Type::Int { .. } | Type::Decimal { .. } => true,
            Type::Text(text) => text.form != TextForm::Lob,
            _ => false,
        };
        has_key_type && definition.generated.is_none()
    }

    /// Whether a column is in the primary key or in a unique index.
    pub fn is_in_unique_key(&self, column: ColumnRef) -> bool {
        let keys = self.all[column.table].schema.unique_keys();
        let mut parts = keys.flat_map(|key| &key.columns);
        parts.any(|part| part.position == column.position)
    }
}

impl Index<TableId> for Tables {
    type Output = Arc<Table>;

    fn index(&self, table: TableId) -> &Arc<Table> {
        &self.all[table]
    }
}
