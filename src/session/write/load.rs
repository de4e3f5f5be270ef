//! LOAD DATA. Blocks of the file are split and converted on all cores, and written in order.

use std::path::Path;

use itertools::Itertools;

use super::insert::positions;
use super::{RowMaker, Writer};
use crate::binder::{Binder, RowScope};
use crate::error::Result;
use crate::expr::evaluate;
use crate::files::{Records, read_delimited};
use crate::parser::Load;
use crate::scheduler::Progress;
use crate::session::Run;
use crate::types::Type;
use crate::vector::{Batch, Vector};

impl Run<'_> {
    pub(in crate::session) fn load(&mut self, load: &Load) -> Result<()> {
        self.begin_write()?;
        let maker = RowMaker::new(self, self.table(&load.target.table)?, load.target.ignore)?;
        let schema = &maker.table.schema;
        let names = if load.fields.is_empty() {
            schema.columns.iter().map(|column| column.name.clone()).collect()
        } else {
            load.fields.clone()
        };
        let (fields, columns): (Vec<usize>, Vec<String>) =
            names.iter().cloned().enumerate().filter(|(_, name)| !name.starts_with('@')).unzip();
        let stored = fields
            .into_iter()
            .zip(positions(schema, Some(&columns))?)
            .filter(|&(_, at)| schema.columns[at].generated.is_none())
            .collect_vec();
        // SET sees each field as the text that was read.
        let mut scope = RowScope::of(&schema.name, names.iter().map(|name| (name.as_str(), Type::TEXT)), 0);
        let computed: Vec<_> = load
            .assignments
            .iter()
            .map(|set| Binder::new(self, "").bind_assignment(set, &maker.table, &mut scope))
            .try_collect()?;
        let convert = |mut records: Records| {
            let fields = Batch::numbered(std::mem::take(&mut records.columns), records.rows);
            let (mut given, place) = (vec![None; schema.columns.len()], |row: usize| records.place(row));
            // Text made from a block that is not all UTF-8 is checked as it is stored.
            let unchecked = |ty: Type| if matches!(ty, Type::Text(_)) { records.ty } else { ty };
            for &(field, position) in &stored {
                given[position] =
                    Some(maker.store(position, &fields.vectors[field], records.ty, &place)?.compacted());
            }
            for (position, value) in &computed {
                given[*position] = value
                    .as_ref()
                    .map(|value| {
                        maker.store(*position, &evaluate(value, &fields)?, unchecked(value.ty), &place)
                    })
                    .transpose()?;
            }
            Ok((given, records))
        };
        let mut writer = Writer::new(&maker, Some(&load.target), Vec::new())?;
        let mut consume = |(given, records): (Vec<Option<Vector>>, Records), done: u64, total: u64| {
            self.limits.check()?;
            *self.session.monitor.progress.lock() =
                Some(Progress { label: "bytes loaded".into(), done, total });
            writer.write(given, records.rows, &|row| records.place(row))
        };
        read_delimited(
            Path::new(&load.path),
            &load.delimiters,
            load.skipped_lines,
            names.len(),
            &convert,
            &mut consume,
        )?;
        writer.finish(self)
    }
}
