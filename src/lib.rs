//! A SQL engine with an OceanBase-style cluster inside one process.

mod error;
mod expr;
mod files;
mod function;
mod types;
mod vector;

pub use error::{Error, Result};
