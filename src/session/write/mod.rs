//! Statements that write rows. Values become whole, checked rows in a [`RowMaker`], and those go
//! into the table's next version through a [`Writer`], which settles clashes of unique keys.

mod change;
mod insert;
mod load;
mod rows;
mod writer;

pub use rows::RowMaker;
use writer::Writer;
