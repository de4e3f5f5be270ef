//! Writes the two scripts that put a design into effect. `docs/migration.md` describes them.
//!
//! Both are in SQL that OceanBase and shoal accept. A statement about *placement*, which is one about
//! table groups or duplicate tables, has a line to itself, since a one-node server refuses those.
//!
//! | Module | Job |
//! |---|---|
//! | `alter` | the script that changes existing tables |
//! | `table_change` | the ALTER statements for one table, in a safe order |
//! | `create` | the script that makes the tables on an empty cluster |
//! | `placement` | the statements about table groups and duplicate tables |
//! | `partitioning` | PARTITION BY clauses, written briefly |
//! | `notes` | what the comment at the top of a script tells its reader |
//! | `text` | a script's text: statements, comments and names |

mod alter;
mod create;
mod notes;
mod partitioning;
mod placement;
mod table_change;
#[cfg(test)]
mod tests;
mod text;

pub use alter::alter_script;
pub use create::create_script;
