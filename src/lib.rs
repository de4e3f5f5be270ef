//! A SQL engine with an OceanBase-style cluster inside one process.

mod error;
mod expr;
mod files;
mod function;
mod script;
mod types;
mod vector;

pub use error::{Error, Result};
pub use script::{Script, ScriptCommand, ScriptStatement};
