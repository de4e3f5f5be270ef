//! The subcommands `shoal dump` and `shoal pull`, which copy a database out of and into a file.
//!
//! Both read a database through a connection and turn it into CREATE and INSERT statements. `dump`
//! prints the statements, and `pull` runs them.
//!
//! | File | Job |
//! |---|---|
//! | `dump.rs`, `pull.rs` | are the two subcommands |
//! | `schema.rs` | reads the definitions of a database, its tables and its views |
//! | `requote.rs` | repairs the quoting in OceanBase's table definitions |
//! | `foreign_keys.rs` | takes the foreign keys out of a definition, to be added later |
//! | `rows.rs` | turns a table's rows into INSERT statements |
//! | `statistics.rs` | reads tables' statistics, and writes the calls that declare them |
//! | `needs.rs` | warns of what only some OceanBase servers accept |
//! | `trial.rs` | checks that a dump's statements load |
//! | `sample.rs` | chooses the rows for `pull --sample` |
//! | `references.rs` | finds the references between tables that a sample follows |

mod dump;
mod foreign_keys;
mod needs;
mod pull;
mod references;
mod requote;
mod rows;
mod sample;
mod schema;
mod statistics;
mod trial;

pub use dump::Dump;
pub use pull::Pull;

/// The time zone of both the reading and the writing side. Any fixed offset would carry a TIMESTAMP
/// exactly. This one is shoal's and OceanBase's default, so column defaults and generated columns
/// keep their meaning too.
const DEFAULT_TIME_ZONE: &str = "+08:00";

/// This runs on the writing side. It makes a value that does not fit an error, and keeps a 0 in an
/// AUTO_INCREMENT column from being replaced.
const SET_SQL_MODE: &str = "SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'";

/// Returns the statement that sets a session's time zone.
fn set_time_zone(zone: &str) -> String {
    format!("SET time_zone = {}", rows::string_literal(zone))
}
