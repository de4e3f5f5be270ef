//! Adds one file's finished transactions, definitions and notes to the workload.

use std::sync::Arc;

use super::action::Ending;
use super::notes::{Remark, Remarks};
use super::reservoir::{Sample, Step};
use super::shapes::DraftId;
use super::{Statement, Workload};

/// A workload's CREATE statements may take this much memory. Any more are left out.
pub const MAX_DEFINITION_BYTES: usize = 8 << 20;

pub struct Collector<'a> {
    workload: &'a mut Workload,
    /// What messages call the file.
    pub name: Arc<str>,
    remarks: Remarks,
}

/// A statement whose transaction has not ended.
pub struct OpenStep {
    pub shape: DraftId,
    pub step: Step,
}

impl<'a> Collector<'a> {
    pub fn new(workload: &'a mut Workload, name: &str) -> Self {
        Self {
            workload,
            name: name.into(),
            remarks: Remarks::default(),
        }
    }

    pub fn remark(&mut self, remark: Remark, line: usize) {
        self.remarks.add(remark, line, 1);
    }

    pub fn remark_times(&mut self, remark: Remark, line: usize, count: u64) {
        self.remarks.add(remark, line, count);
    }

    pub fn note(&mut self, note: String) {
        self.workload.notes.push(note);
    }

    /// Finds a statement's shape. Returns `None` if there is no room for it.
    pub fn open(&mut self, step: Step) -> Option<OpenStep> {
        let origin = || format!("{}:{}", self.name, step.line);
        let table = &mut self.workload.shape_table;
        let Some(shape) = table.find_or_add(&step.sql, step.database.as_deref(), origin) else {
            self.remark(Remark::TooManyShapes, step.line);
            return None;
        };
        Some(OpenStep { shape, step })
    }

    pub fn add_transaction(&mut self, steps: Vec<OpenStep>, weight: f64, ending: Ending) {
        if steps.is_empty() || weight == 0.0 {
            return;
        }
        let workload = &mut *self.workload;
        let mut numbered = Vec::with_capacity(steps.len());
        for OpenStep { shape, step } in steps {
            let table = &mut workload.shape_table;
            numbered.push((table.add_weight(shape, weight, &mut workload.shapes), step));
        }
        let sample = Sample::new(Arc::clone(&self.name), numbered, weight);
        workload.kinds.add(sample, ending);
    }

    pub fn add_definition(&mut self, step: &Step) {
        let bytes = self.workload.definition_bytes + step.bytes(None) + size_of::<Statement>();
        if bytes > MAX_DEFINITION_BYTES {
            self.remark(Remark::TooManyDefinitions, step.line);
            return;
        }
        self.workload.definition_bytes = bytes;
        self.workload.definitions.push(step.statement(&self.name));
    }

    /// Ends the file, and writes its notes.
    pub fn finish(mut self) {
        self.workload.notes.extend(self.remarks.notes(&self.name));
        if self.workload.kinds.take_was_thinned() {
            self.note(format!(
                "{} has more kinds of transaction than fit in memory, so some of the rare ones \
                 stand for the others.",
                self.name
            ));
        }
    }
}
