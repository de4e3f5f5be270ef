//! Declared statistics, and the figures that are scaled or guessed where only some are declared.

use std::sync::Arc;

use super::spread::Spreads;
use super::{Measurements, Statistics};
use crate::catalog::Table;
use crate::types::{TextForm, Type};

/// No table is taken to have more rows than this, so sums of rows stay exact in a float.
const MAX_ROWS: usize = 1 << 50;

/// A column's distinct values grow in step with the table if the stored rows have at least the first
/// of these numbers of them for each row. They do not grow at all if they have at most the second.
const NEARLY_UNIQUE: f64 = 0.9;
const REPETITIVE: f64 = 0.1;

/// Two counts of distinct values clearly differ if one is more than this many times the other.
const CLEAR_FACTOR: f64 = 1.5;

/// Guesses at the size of a string, where no row shows it. A VARCHAR is taken to be half full.
const MAX_GUESSED_STRING_BYTES: f64 = 64.0;
const GUESSED_LARGE_OBJECT_BYTES: f64 = 256.0;
const GUESSED_MEMBER_BYTES: f64 = 8.0;

/// The figures of a table in production, which the planner takes in place of measured ones.
#[derive(Clone, Debug, PartialEq)]
pub struct DeclaredStatistics {
    pub rows: Option<usize>,
    /// The mean length of a row.
    pub row_bytes: Option<f64>,
    /// There is one for each of the table's columns.
    pub columns: Vec<DeclaredColumn>,
}

/// What is declared about one column.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DeclaredColumn {
    pub distinct_values: Option<f64>,
    pub nulls: Option<usize>,
    /// The mean length of a value.
    pub bytes: Option<f64>,
}

impl DeclaredColumn {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl DeclaredStatistics {
    fn is_empty(&self) -> bool {
        self.rows.is_none()
            && self.row_bytes.is_none()
            && self.columns.iter().all(DeclaredColumn::is_empty)
    }
}

impl Table {
    /// The declared statistics, if there are any.
    pub fn declared(&self) -> Option<&Arc<DeclaredStatistics>> {
        self.declared.as_ref()
    }

    /// Changes what is declared. If `edit` leaves nothing, the table is planned by its rows again.
    pub fn declare(&mut self, edit: impl FnOnce(&mut DeclaredStatistics)) {
        let mut declared = match self.declared.take() {
            Some(declared) => Arc::unwrap_or_clone(declared),
            None => DeclaredStatistics {
                rows: None,
                row_bytes: None,
                columns: vec![DeclaredColumn::default(); self.schema.columns.len()],
            },
        };
        edit(&mut declared);
        declared.rows = declared.rows.map(|rows| rows.min(MAX_ROWS));
        if !declared.is_empty() {
            self.declared = Some(Arc::new(declared));
        }

        // What was measured still holds, but the rows in each partition were scaled to the old figures.
        let mut measurements = Measurements::clone(&self.measurements);
        measurements.spreads = Spreads::default();
        self.measurements = Arc::new(measurements);
    }

    pub fn declare_distinct_values(&mut self, position: usize, count: f64) {
        self.declare(|declared| declared.columns[position].distinct_values = Some(count));
    }

    /// Takes over what was declared for `old`, an earlier definition of this table. `old_positions`
    /// has each column's position in that, unless the column is new.
    pub fn inherit_declared(&mut self, old: &Self, old_positions: &[Option<usize>]) {
        let Some(inherited) = old.declared() else {
            return;
        };
        self.declare(|declared| {
            declared.rows = inherited.rows;
            declared.row_bytes = inherited.row_bytes;
            for (column, old_position) in declared.columns.iter_mut().zip(old_positions) {
                if let Some(old_position) = *old_position {
                    *column = inherited.columns[old_position];
                }
            }
        });
    }
}

impl Statistics {
    pub(super) fn declared_column(&self, position: usize) -> DeclaredColumn {
        match self.table.declared() {
            Some(declared) => declared.columns[position],
            None => DeclaredColumn::default(),
        }
    }

    pub fn has_declared_distinct_values(&self, position: usize) -> bool {
        self.declared_column(position).distinct_values.is_some()
    }

    /// The distinct values of a column of a table that has declared statistics.
    pub(super) fn production_distinct_values(&self, position: usize) -> f64 {
        let rows = self.rows().max(1) as f64;
        let column = &self.table.schema.columns[position];
        let count = if let Some(declared) = self.declared_column(position).distinct_values {
            declared
        } else if self.source().is_unique_column(position) || column.auto_increment {
            rows
        } else if self.stored_rows() == 0 {
            // The square root is wrong by the least factor between the extremes of 1 and every row.
            rows.sqrt().min(possible_values(column.ty))
        } else {
            let scaled = self.scaled_distinct_values(position);
            scaled.min(possible_values(column.ty))
        };
        count.round().max(1.0).min(rows)
    }

    /// Scales the stored rows' distinct values to the declared rows. The less they repeat, the more
    /// they grow.
    fn scaled_distinct_values(&self, position: usize) -> f64 {
        let stored_rows = self.stored_rows() as f64;
        let stored_values = self.stored_distinct_values(position);
        let uniqueness = stored_values / stored_rows;
        let exponent = (uniqueness - REPETITIVE) / (NEARLY_UNIQUE - REPETITIVE);
        let growth = self.rows() as f64 / stored_rows;
        stored_values * growth.powf(exponent.clamp(0.0, 1.0))
    }

    /// Whether the stored rows have about as many values in a column as the table is planned with. A
    /// value's share of the sample is then also its share of the table.
    pub fn is_sample_representative(&self, position: usize) -> bool {
        if !self.is_declared() {
            return true;
        }
        let stored = self.stored_distinct_values(position);
        let planned = self.distinct_values(position);
        planned <= CLEAR_FACTOR * stored && stored <= CLEAR_FACTOR * planned
    }

    /// Whether production has clearly more values in a column than the stored rows have.
    pub(super) fn has_unseen_values(&self, position: usize) -> bool {
        self.is_declared()
            && self.distinct_values(position) > CLEAR_FACTOR * self.stored_distinct_values(position)
    }

    /// The mean logical size of a row. It is declared, or else measured, or else guessed.
    pub fn row_bytes(&self) -> f64 {
        self.declared_row_bytes().unwrap_or_else(|| {
            let positions = 0..self.table.schema.columns.len();
            positions.map(|position| self.column_bytes(position)).sum()
        })
    }

    /// The mean logical size of a column's values. It is declared, or else measured, or else guessed.
    pub fn column_bytes(&self, position: usize) -> f64 {
        self.declared_column(position)
            .bytes
            .or_else(|| self.source().measured_bytes(position))
            .unwrap_or_else(|| self.guessed_column_bytes(position))
    }

    fn declared_row_bytes(&self) -> Option<f64> {
        self.table.declared()?.row_bytes
    }

    /// Guesses a column's size from its type. If the length of a row is declared, the strings share
    /// what the other columns leave of it.
    fn guessed_column_bytes(&self, position: usize) -> f64 {
        let columns = &self.table.schema.columns;
        let ty = columns[position].ty;
        let (Some(row_bytes), None) = (self.declared_row_bytes(), ty.fixed_width()) else {
            return guessed_bytes(ty);
        };

        let mut left_for_strings = row_bytes;
        let mut guessed_for_strings = 0.0;
        for column in columns {
            match column.ty.fixed_width() {
                Some(width) => left_for_strings -= width as f64,
                None => guessed_for_strings += guessed_bytes(column.ty),
            }
        }
        (left_for_strings * guessed_bytes(ty) / guessed_for_strings).max(1.0)
    }
}

/// How many values a type has, if they are few.
fn possible_values(ty: Type) -> f64 {
    match ty {
        Type::Int { bytes, .. } => 256_f64.powi(i32::from(bytes)),
        Type::Bit(bits) => 2_f64.powi(i32::from(bits)),
        Type::Year => 256.0,
        Type::Enum(members) => members.names.len() as f64,
        _ => f64::INFINITY,
    }
}

fn guessed_bytes(ty: Type) -> f64 {
    if let Some(width) = ty.fixed_width() {
        return width as f64;
    }

    // A string's logical size counts a byte for its length.
    let string_bytes = match ty {
        Type::Text(text) if text.form == TextForm::Lob => GUESSED_LARGE_OBJECT_BYTES,
        Type::Text(text) if text.form == TextForm::Varying => {
            (text.length as f64 / 2.0).min(MAX_GUESSED_STRING_BYTES)
        }
        Type::Text(text) => (text.length as f64).min(MAX_GUESSED_STRING_BYTES),
        Type::Json => GUESSED_LARGE_OBJECT_BYTES,
        _ => GUESSED_MEMBER_BYTES,
    };
    string_bytes + 1.0
}
