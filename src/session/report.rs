//! Results that are text made by the session, such as EXPLAIN's.

use super::query::undelivered;
use super::{Column, Rows, Run, Sink};
use crate::error::{Error, Result};
use crate::explain;
use crate::parser::{ExplainStyle, InsertRows, Statement};
use crate::plan::Query;
use crate::types::{Family, Type, Value};
use crate::vector::Vector;

impl Run<'_> {
    /// A query itself, or the one that a write finds its rows with.
    pub(super) fn read_by(&self, statement: Statement) -> Result<Query> {
        match statement {
            Statement::Query(query, _) => self.binder().bind_query(&query),
            Statement::Change(change) => Ok(self.binder().bind_change(&change)?.0),
            Statement::Insert(ref insert) if let InsertRows::Query(query) = &insert.rows => {
                self.binder().bind_query(query)
            }
            _ => Err(Error::unsupported(
                "EXPLAIN of a statement that reads no table",
            )),
        }
    }

    /// A write is explained by the query that it reads with, and is not carried out.
    pub(super) fn explain(
        &mut self,
        style: ExplainStyle,
        statement: Statement,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let graph = self.plan(self.read_by(statement)?)?;
        let trace = style
            .analyze
            .then(|| self.execute(&graph, &mut |_, _| Ok(())))
            .transpose()?;
        self.report(
            "Query Plan",
            &explain::plan(&graph, style, self.degree(&graph), trace.as_deref()),
            sink,
        )
    }

    /// Gives text as a result with a row for each line.
    pub(super) fn report(&mut self, title: &str, text: &str, sink: &mut dyn Sink) -> Result<()> {
        let columns = [Column {
            report: true,
            ..Column::new(title, Type::TEXT)
        }];
        self.give(
            &columns,
            text.lines().map(|line| vec![Value::text(line)]).collect(),
            sink,
        )
    }

    /// Gives a small result whose columns are all text.
    pub(super) fn give(
        &mut self,
        columns: &[Column],
        rows: Vec<Vec<Value>>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let vectors = (0..columns.len())
            .map(|at| Vector::from_values(Family::Bytes, rows.iter().map(|row| &row[at])))
            .collect();
        self.affected = None;
        sink.start(columns)
            .and_then(|()| {
                sink.rows(&Rows {
                    columns,
                    vectors,
                    len: rows.len(),
                })
            })
            .map_err(undelivered)
    }
}
