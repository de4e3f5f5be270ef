//! The tables of `information_schema` about kinds of object that shoal does not keep. They are always
//! empty. Drivers, browsers and mysqldump read them, and fail if one is missing.

use crate::system::table::{SystemColumn, SystemTable, datetime, number, text};

const fn empty_table(name: &'static str, columns: &'static [SystemColumn]) -> SystemTable {
    SystemTable {
        name,
        columns,
        fill: |_, _| {},
    }
}

/// SHOW TRIGGERS reads it.
pub const TRIGGERS: SystemTable = empty_table(
    "triggers",
    &[
        text("TRIGGER_CATALOG"),
        text("TRIGGER_SCHEMA"),
        text("TRIGGER_NAME"),
        text("EVENT_MANIPULATION"),
        text("EVENT_OBJECT_CATALOG"),
        text("EVENT_OBJECT_SCHEMA"),
        text("EVENT_OBJECT_TABLE"),
        number("ACTION_ORDER"),
        text("ACTION_CONDITION"),
        text("ACTION_STATEMENT"),
        text("ACTION_ORIENTATION"),
        text("ACTION_TIMING"),
        text("ACTION_REFERENCE_OLD_TABLE"),
        text("ACTION_REFERENCE_NEW_TABLE"),
        text("ACTION_REFERENCE_OLD_ROW"),
        text("ACTION_REFERENCE_NEW_ROW"),
        datetime("CREATED"),
        text("SQL_MODE"),
        text("DEFINER"),
        text("CHARACTER_SET_CLIENT"),
        text("COLLATION_CONNECTION"),
        text("DATABASE_COLLATION"),
    ],
);

/// SHOW PROCEDURE STATUS and SHOW FUNCTION STATUS read it.
pub const ROUTINES: SystemTable = empty_table(
    "routines",
    &[
        text("SPECIFIC_NAME"),
        text("ROUTINE_CATALOG"),
        text("ROUTINE_SCHEMA"),
        text("ROUTINE_NAME"),
        text("ROUTINE_TYPE"),
        text("DATA_TYPE"),
        number("CHARACTER_MAXIMUM_LENGTH"),
        number("CHARACTER_OCTET_LENGTH"),
        number("NUMERIC_PRECISION"),
        number("NUMERIC_SCALE"),
        number("DATETIME_PRECISION"),
        text("CHARACTER_SET_NAME"),
        text("COLLATION_NAME"),
        text("DTD_IDENTIFIER"),
        text("ROUTINE_BODY"),
        text("ROUTINE_DEFINITION"),
        text("EXTERNAL_NAME"),
        text("EXTERNAL_LANGUAGE"),
        text("PARAMETER_STYLE"),
        text("IS_DETERMINISTIC"),
        text("SQL_DATA_ACCESS"),
        text("SQL_PATH"),
        text("SECURITY_TYPE"),
        datetime("CREATED"),
        datetime("LAST_ALTERED"),
        text("SQL_MODE"),
        text("ROUTINE_COMMENT"),
        text("DEFINER"),
        text("CHARACTER_SET_CLIENT"),
        text("COLLATION_CONNECTION"),
        text("DATABASE_COLLATION"),
    ],
);

/// It would list the parameters of stored routines.
pub const PARAMETERS: SystemTable = empty_table(
    "parameters",
    &[
        text("SPECIFIC_CATALOG"),
        text("SPECIFIC_SCHEMA"),
        text("SPECIFIC_NAME"),
        number("ORDINAL_POSITION"),
        text("PARAMETER_MODE"),
        text("PARAMETER_NAME"),
        text("DATA_TYPE"),
        number("CHARACTER_MAXIMUM_LENGTH"),
        number("CHARACTER_OCTET_LENGTH"),
        number("NUMERIC_PRECISION"),
        number("NUMERIC_SCALE"),
        number("DATETIME_PRECISION"),
        text("CHARACTER_SET_NAME"),
        text("COLLATION_NAME"),
        text("DTD_IDENTIFIER"),
        text("ROUTINE_TYPE"),
    ],
);

/// SHOW EVENTS reads it.
pub const EVENTS: SystemTable = empty_table(
    "events",
    &[
        text("EVENT_CATALOG"),
        text("EVENT_SCHEMA"),
        text("EVENT_NAME"),
        text("DEFINER"),
        text("TIME_ZONE"),
        text("EVENT_BODY"),
        text("EVENT_DEFINITION"),
        text("EVENT_TYPE"),
        datetime("EXECUTE_AT"),
        text("INTERVAL_VALUE"),
        text("INTERVAL_FIELD"),
        text("SQL_MODE"),
        datetime("STARTS"),
        datetime("ENDS"),
        text("STATUS"),
        text("ON_COMPLETION"),
        datetime("CREATED"),
        datetime("LAST_ALTERED"),
        datetime("LAST_EXECUTED"),
        text("EVENT_COMMENT"),
        number("ORIGINATOR"),
        text("CHARACTER_SET_CLIENT"),
        text("COLLATION_CONNECTION"),
        text("DATABASE_COLLATION"),
    ],
);

/// SHOW PLUGINS reads it.
pub const PLUGINS: SystemTable = empty_table(
    "plugins",
    &[
        text("PLUGIN_NAME"),
        text("PLUGIN_VERSION"),
        text("PLUGIN_STATUS"),
        text("PLUGIN_TYPE"),
        text("PLUGIN_TYPE_VERSION"),
        text("PLUGIN_LIBRARY"),
        text("PLUGIN_LIBRARY_VERSION"),
        text("PLUGIN_AUTHOR"),
        text("PLUGIN_DESCRIPTION"),
        text("PLUGIN_LICENSE"),
        text("LOAD_OPTION"),
    ],
);

/// It would list the files of tablespaces. It has only some of MySQL's columns.
pub const FILES: SystemTable = empty_table(
    "files",
    &[
        number("FILE_ID"),
        text("FILE_NAME"),
        text("FILE_TYPE"),
        text("TABLESPACE_NAME"),
        text("TABLE_CATALOG"),
        text("TABLE_SCHEMA"),
        text("TABLE_NAME"),
        text("LOGFILE_GROUP_NAME"),
        number("LOGFILE_GROUP_NUMBER"),
        text("ENGINE"),
        number("FREE_EXTENTS"),
        number("TOTAL_EXTENTS"),
        number("EXTENT_SIZE"),
        number("INITIAL_SIZE"),
        number("MAXIMUM_SIZE"),
        number("AUTOEXTEND_SIZE"),
        number("DATA_FREE"),
        text("STATUS"),
        text("EXTRA"),
    ],
);

/// It would list the histograms that ANALYZE TABLE has stored.
pub const COLUMN_STATISTICS: SystemTable = empty_table(
    "column_statistics",
    &[
        text("SCHEMA_NAME"),
        text("TABLE_NAME"),
        text("COLUMN_NAME"),
        text("HISTOGRAM"),
    ],
);

/// The only user's privileges are global, so none is granted on a database, a table or a column.
pub const SCHEMA_PRIVILEGES: SystemTable = empty_table(
    "schema_privileges",
    &[
        text("GRANTEE"),
        text("TABLE_CATALOG"),
        text("TABLE_SCHEMA"),
        text("PRIVILEGE_TYPE"),
        text("IS_GRANTABLE"),
    ],
);

/// See [`SCHEMA_PRIVILEGES`].
pub const TABLE_PRIVILEGES: SystemTable = empty_table(
    "table_privileges",
    &[
        text("GRANTEE"),
        text("TABLE_CATALOG"),
        text("TABLE_SCHEMA"),
        text("TABLE_NAME"),
        text("PRIVILEGE_TYPE"),
        text("IS_GRANTABLE"),
    ],
);

/// See [`SCHEMA_PRIVILEGES`].
pub const COLUMN_PRIVILEGES: SystemTable = empty_table(
    "column_privileges",
    &[
        text("GRANTEE"),
        text("TABLE_CATALOG"),
        text("TABLE_SCHEMA"),
        text("TABLE_NAME"),
        text("COLUMN_NAME"),
        text("PRIVILEGE_TYPE"),
        text("IS_GRANTABLE"),
    ],
);
