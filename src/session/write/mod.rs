//! Statements that write rows. Values become whole, checked rows in a [`RowMaker`], and those go
//! into the table's next version through a [`Writer`], which settles clashes of unique keys.

mod change;
mod insert;
mod load;
mod rows;
mod writer;

pub use rows::RowMaker;
use writer::Writer;

use super::Run;
use crate::binder::Context;
use crate::error::error;
use crate::parser::{Target, parse_hints};

impl Run<'_> {
    fn refuse_hints(&self, target: &Target) {
        for hint in parse_hints(&target.hints) {
            self.warn(error!(
                Hint,
                "The hint {} is not used: the statement has no plain SELECT", hint.text
            ));
        }
    }
}
