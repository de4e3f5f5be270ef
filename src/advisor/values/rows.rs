//! Draws rows from the data, as SQL literals, for statements to be about.

use std::rc::Rc;

use foldhash::HashMap;
use itertools::Itertools;

use crate::advisor::refusal::unless_refused;
use crate::advisor::tables::{ColumnRef, TableId, Tables};
use crate::error::Result;
use crate::session::Sandbox;
use crate::types::{Type, quote, quote_name};

/// A row is drawn from among the first so many that have the wanted values.
const MAX_FETCHED_ROWS: usize = 64;

/// A column of an empty table with no statistics is taken to have this many values.
const INVENTED_VALUES: u64 = 1000;

/// A column, and the literal that it is to equal.
pub type Condition = (ColumnRef, Rc<str>);

pub struct RowSource<'a> {
    tables: &'a Tables,
    sandbox: Sandbox,
    random: fastrand::Rng,
    /// The columns of the tables' samples, as far as they have been needed.
    samples: HashMap<ColumnRef, Rc<[Rc<str>]>>,
}

impl<'a> RowSource<'a> {
    pub fn new(tables: &'a Tables, sandbox: Sandbox) -> Self {
        Self {
            tables,
            sandbox,
            random: fastrand::Rng::with_seed(0),
            samples: HashMap::default(),
        }
    }

    /// Returns the `wanted` columns of a row that meets the conditions. If there is none, the last
    /// conditions are given up one by one. The values for an empty table are made up.
    pub fn draw(
        &mut self,
        table: TableId,
        wanted: &[ColumnRef],
        conditions: &[Condition],
    ) -> Result<Vec<Rc<str>>> {
        let statistics = self.tables[table].statistics();
        let Some(sample) = statistics.sample() else {
            return Ok(wanted.iter().map(|&column| self.invent(column)).collect());
        };

        for kept in (1..=conditions.len()).rev() {
            let conditions = &conditions[..kept];
            let mut rows = (0..sample.rows).collect_vec();
            for (column, literal) in conditions {
                let values = self.sample_of(*column);
                rows.retain(|&row| values[row] == *literal);
            }
            if let Some(row) = self.random.choice(rows) {
                return Ok(self.sampled_row(wanted, row));
            }

            // The sample is only a part of a large table.
            if sample.rows < statistics.stored_rows()
                && let Some(row) = self.fetch(table, wanted, conditions)?
            {
                return Ok(row);
            }
        }
        let row = self.random.usize(..sample.rows);
        Ok(self.sampled_row(wanted, row))
    }

    fn sampled_row(&mut self, wanted: &[ColumnRef], row: usize) -> Vec<Rc<str>> {
        wanted
            .iter()
            .map(|&column| self.sample_of(column)[row].clone())
            .collect()
    }

    /// Returns the value that has `share` of a column's values below it.
    pub fn quantile(&mut self, column: ColumnRef, share: f64) -> Rc<str> {
        let ty = self.tables.column(column).ty;
        let statistics = self.tables[column.table].statistics();
        let mut values = Vec::new();
        if let Some(sample) = statistics.sample() {
            let vector = sample.column(column.position);
            values.extend((0..sample.rows).map(|row| vector.value(row)));
        }
        values.retain(|value| !value.is_null());
        if values.is_empty() {
            return self.invent(column);
        }
        let rank = (share * (values.len() - 1) as f64) as usize;
        let (_, value, _) =
            values.select_nth_unstable_by(rank, |a, b| a.compare(b, ty.collation()));
        value.to_sql(ty).into()
    }

    fn sample_of(&mut self, column: ColumnRef) -> Rc<[Rc<str>]> {
        let tables = self.tables;
        let literals = self.samples.entry(column).or_insert_with(|| {
            let statistics = tables[column.table].statistics();
            let sample = statistics.sample().expect("the table has rows");
            let values = sample.column(column.position);
            let ty = tables.column(column).ty;
            (0..sample.rows)
                .map(|row| values.value(row).to_sql(ty).into())
                .collect()
        });
        literals.clone()
    }

    fn fetch(
        &mut self,
        table: TableId,
        wanted: &[ColumnRef],
        conditions: &[Condition],
    ) -> Result<Option<Vec<Rc<str>>>> {
        let name_of = |column: ColumnRef| quote_name(&self.tables.column(column).name);
        let sql = format!(
            "SELECT {} FROM {} WHERE {} LIMIT {MAX_FETCHED_ROWS}",
            wanted.iter().map(|&column| name_of(column)).join(", "),
            self.tables.quoted_name(table),
            conditions
                .iter()
                .map(|(column, literal)| format!("{} = {literal}", name_of(*column)))
                .join(" AND "),
        );
        let rows = unless_refused(self.sandbox.rows_of(&sql))?;
        let Some(row) = self.random.choice(rows.unwrap_or_default()) else {
            return Ok(None);
        };
        let literals = row
            .iter()
            .zip(wanted)
            .map(|(value, &column)| value.to_sql(self.tables.column(column).ty).into());
        Ok(Some(literals.collect()))
    }

    /// Makes up a value that a column could hold.
    fn invent(&mut self, column: ColumnRef) -> Rc<str> {
        let statistics = self.tables[column.table].statistics();
        let mut values = INVENTED_VALUES;
        if statistics.is_declared() {
            values = statistics.distinct_values(column.position) as u64;
        }
        let number = self.random.u64(1..=values.max(1));

        let ty = self.tables.column(column).ty;
        let literal = match ty {
            Type::Int { .. } => {
                let (_, greatest) = ty.range().expect("an integer has a range");
                (i128::from(number) % greatest).max(1).to_string()
            }
            Type::Text(text) => {
                let digits = number.to_string();
                let length = digits.len().min(text.length as usize);
                quote(&digits[digits.len() - length..])
            }
            Type::Enum(_) | Type::Set(_) | Type::Bit(_) => "1".into(),
            Type::Json => "'{}'".into(),
            _ if ty.is_temporal() => "NOW()".into(),
            _ => "0".into(),
        };
        literal.into()
    }
}
