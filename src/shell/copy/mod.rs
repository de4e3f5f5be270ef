//! `shoal dump` and `shoal pull`. Both read a database through a session and turn it into statements:
//! one prints them, and the other runs them.

mod dump;
mod joins;
mod pull;
mod requote;
mod rows;
mod sample;
mod schema;

pub use dump::Dump;
pub use pull::Pull;

/// For reading and for writing. Any fixed offset carries a TIMESTAMP exactly; in this one, which is shoal's
/// and OceanBase's default, defaults and generated columns keep their meaning too.
const SET_TIME_ZONE: &str = "SET time_zone = '+08:00'";

/// For writing: a value that does not fit is an error, and a key of 0 stays 0.
const SET_SQL_MODE: &str = "SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'";
