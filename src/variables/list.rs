//! The list of system variables, with each one's name, kind and default.

use super::Kind::{
    self, Fixed, Fraction, Ignored, Integer, OneOf, Passes, ReadOnly, Size, SqlMode, Switch, Zone,
};
use super::memory::USABLE_MEMORY;
use crate::binder::MAX_DEGREE;
use crate::catalog::suggest_nearest_name;
use crate::error::{Result, error};
use crate::expr::Expr;
use crate::vector::BATCH_ROWS;
use DefaultValue::{HalfOfMemory, ServerCount, Text};

/// The longest timeout, in microseconds. It is 102 years of 365 days.
const MAX_TIMEOUT_US: i64 = 3_216_672_000_000_000;

/// What a variable holds until it is set.
enum DefaultValue {
    /// A fixed value, written as a user would write it.
    Text(&'static str),
    /// The number of servers in the cluster.
    ServerCount,
    /// Half of the memory that the process may use, in bytes.
    HalfOfMemory,
}

/// Declares the enum [`SystemVariable`] from lines of the form `Variant: "name", kind, default;`.
macro_rules! system_variables {
    ($($variant:ident: $name:literal, $kind:expr, $default:expr;)+) => {
        /// Identifies a system variable. As a number, it is the variable's position in `ALL`.
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum SystemVariable {
            $($variant,)+
        }

        impl SystemVariable {
            /// Every variable, in the order in which SHOW VARIABLES lists them.
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }

            pub fn kind(self) -> Kind {
                match self {
                    $(Self::$variant => $kind,)+
                }
            }

            fn declared_default(self) -> DefaultValue {
                match self {
                    $(Self::$variant => $default,)+
                }
            }
        }
    };
}

system_variables! {
    AutoIncrementIncrement: "auto_increment_increment", Fixed, Text("1");
    AutoIncrementOffset: "auto_increment_offset", Fixed, Text("1");
    Autocommit: "autocommit", Switch, Text("1");
    CharacterSetClient: "character_set_client", Ignored, Text("utf8mb4");
    CharacterSetConnection: "character_set_connection", Ignored, Text("utf8mb4");
    CharacterSetDatabase: "character_set_database", Ignored, Text("utf8mb4");
    CharacterSetFilesystem: "character_set_filesystem", ReadOnly, Text("binary");
    CharacterSetResults: "character_set_results", Ignored, Text("utf8mb4");
    CharacterSetServer: "character_set_server", Ignored, Text("utf8mb4");
    CharacterSetSystem: "character_set_system", ReadOnly, Text("utf8mb4");
    CollationConnection: "collation_connection", Ignored, Text("utf8mb4_general_ci");
    CollationDatabase: "collation_database", Ignored, Text("utf8mb4_general_ci");
    CollationServer: "collation_server", Ignored, Text("utf8mb4_general_ci");
    CteMaxRecursionDepth: "cte_max_recursion_depth",
        Integer { min: 0, max: u32::MAX as i64 }, Text("1000");
    DefaultCollationForUtf8mb4: "default_collation_for_utf8mb4", Fixed, Text("utf8mb4_general_ci");
    DefaultStorageEngine: "default_storage_engine", Ignored, Text("InnoDB");
    DefaultTmpStorageEngine: "default_tmp_storage_engine", Ignored, Text("InnoDB");
    DefaultWeekFormat: "default_week_format", Fixed, Text("0");
    DivPrecisionIncrement: "div_precision_increment", ReadOnly, Text("4");
    ExplicitDefaultsForTimestamp: "explicit_defaults_for_timestamp", Fixed, Text("1");
    ForeignKeyChecks: "foreign_key_checks", Switch, Text("1");
    GeneralLog: "general_log", Fixed, Text("0");
    GroupConcatMaxLen: "group_concat_max_len", Integer { min: 4, max: i64::MAX }, Text("1024");
    GtidExecuted: "gtid_executed", ReadOnly, Text("");
    GtidMode: "gtid_mode", Fixed, Text("OFF");
    GtidPurged: "gtid_purged", Ignored, Text("");
    GtidSlavePos: "gtid_slave_pos", Ignored, Text("");
    InformationSchemaStatsExpiry: "information_schema_stats_expiry", Ignored, Text("0");
    InitConnect: "init_connect", Fixed, Text("");
    InnodbLockWaitTimeout: "innodb_lock_wait_timeout", Ignored, Text("50");
    InnodbStatsAutoRecalc: "innodb_stats_auto_recalc", Switch, Text("1");
    InnodbStrictMode: "innodb_strict_mode", Switch, Text("1");
    InteractiveTimeout: "interactive_timeout", Ignored, Text("28800");
    LcMessages: "lc_messages", Fixed, Text("en_US");
    LcTimeNames: "lc_time_names", Fixed, Text("en_US");
    License: "license", ReadOnly, Text("");
    LockWaitTimeout: "lock_wait_timeout", Ignored, Text("31536000");
    LowerCaseTableNames: "lower_case_table_names", ReadOnly, Text("1");
    MaxAllowedPacket: "max_allowed_packet", Ignored, Text("67108864");
    MaxConnections: "max_connections", Ignored, Text("2147483647");
    MaxErrorCount: "max_error_count", Fixed, Text("64");
    MaxExecutionTime: "max_execution_time", Fixed, Text("0");
    MaxStatementTime: "max_statement_time", Fixed, Text("0");
    NetBufferLength: "net_buffer_length", Ignored, Text("16384");
    NetReadTimeout: "net_read_timeout", Kind::Seconds, Text("30");
    NetWriteTimeout: "net_write_timeout", Kind::Seconds, Text("60");
    NoteVerbosity: "note_verbosity", Ignored, Text("");
    ObEnableShowTrace: "ob_enable_show_trace", Switch, Text("0");
    ObQueryTimeout: "ob_query_timeout",
        Integer { min: 1, max: MAX_TIMEOUT_US }, Text("3216672000000000");
    ObStmtParallelDegree: "ob_stmt_parallel_degree",
        Integer { min: 1, max: MAX_DEGREE as i64 }, ServerCount;
    ObTrxIdleTimeout: "ob_trx_idle_timeout", Ignored, Text("86400000000");
    ObTrxLockTimeout: "ob_trx_lock_timeout", Integer { min: -1, max: MAX_TIMEOUT_US }, Text("-1");
    ObTrxTimeout: "ob_trx_timeout", Ignored, Text("86400000000");
    OptimizerSwitch: "optimizer_switch", Ignored, Text("");
    ParallelServersTarget: "parallel_servers_target", Integer { min: 1, max: i64::MAX }, Text("10");
    PerformanceSchema: "performance_schema", ReadOnly, Text("0");
    ProtocolVersion: "protocol_version", ReadOnly, Text("10");
    QueryCacheSize: "query_cache_size", Ignored, Text("0");
    QueryCacheType: "query_cache_type", Ignored, Text("OFF");
    ReadOnly: "read_only", Fixed, Text("0");
    RocksdbBulkLoad: "rocksdb_bulk_load", Switch, Text("0");
    ServerId: "server_id", Ignored, Text("1");
    SessionTrackSchema: "session_track_schema", Switch, Text("1");
    SessionTrackSystemVariables: "session_track_system_variables", Ignored, Text("");
    ShoalBatchRows: "shoal_batch_rows", Integer { min: 1, max: BATCH_ROWS as i64 }, Text("8192");
    ShoalChannelBatches: "shoal_channel_batches", Integer { min: 1, max: 1024 }, Text("3");
    ShoalDisabledPasses: "shoal_disabled_passes", Passes, Text("");
    ShoalDynamicPruning: "shoal_dynamic_pruning", Switch, Text("1");
    ShoalMemoryLimit: "shoal_memory_limit", Size, HalfOfMemory;
    ShoalModel: "shoal_model", OneOf(&["layered", "ob4"]), Text("layered");
    ShoalNetworkLatency: "shoal_network_latency", Integer { min: 0, max: 60_000_000 }, Text("100");
    ShoalNetworkSpeed: "shoal_network_speed", Size, Text("1250000000");
    ShoalRuntimeFilters: "shoal_runtime_filters", Switch, Text("1");
    ShoalTaskFailureRate: "shoal_task_failure_rate", Fraction, Text("0");
    ShowCreateTableSkipSecondaryEngine: "show_create_table_skip_secondary_engine", Switch, Text("0");
    ShowGipkInCreateTableAndInformationSchema: "show_gipk_in_create_table_and_information_schema",
        Switch, Text("1");
    SlowQueryLog: "slow_query_log", Fixed, Text("0");
    SortBufferSize: "sort_buffer_size", Ignored, Text("262144");
    SqlAutoIsNull: "sql_auto_is_null", Fixed, Text("0");
    SqlBigSelects: "sql_big_selects", Switch, Text("1");
    SqlGenerateInvisiblePrimaryKey: "sql_generate_invisible_primary_key", Fixed, Text("0");
    SqlLogBin: "sql_log_bin", Switch, Text("1");
    SqlMode: "sql_mode", SqlMode, Text("STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_CREATE_USER");
    SqlNotes: "sql_notes", Switch, Text("1");
    SqlQuoteShowCreate: "sql_quote_show_create", Switch, Text("1");
    SqlRequirePrimaryKey: "sql_require_primary_key", Fixed, Text("0");
    SqlSafeUpdates: "sql_safe_updates", Fixed, Text("0");
    SqlSelectLimit: "sql_select_limit",
        Integer { min: 0, max: i64::MAX }, Text("9223372036854775807");
    SqlWarnings: "sql_warnings", Switch, Text("0");
    StorageEngine: "storage_engine", Ignored, Text("InnoDB");
    SystemTimeZone: "system_time_zone", ReadOnly, Text("+08:00");
    TerminologyUsePrevious: "terminology_use_previous", Ignored, Text("NONE");
    TimeZone: "time_zone", Zone, Text("+08:00");
    TransactionIsolation: "transaction_isolation", Fixed, Text("READ-COMMITTED");
    TransactionReadOnly: "transaction_read_only", Switch, Text("0");
    UniqueChecks: "unique_checks", Switch, Text("1");
    Version: "version", Ignored, Text(concat!("5.7.25-shoal-v", env!("CARGO_PKG_VERSION")));
    VersionComment: "version_comment", ReadOnly, Text("shoal");
    VersionCompileMachine: "version_compile_machine", ReadOnly, Text(std::env::consts::ARCH);
    VersionCompileOs: "version_compile_os", ReadOnly, Text(std::env::consts::OS);
    WaitTimeout: "wait_timeout", Kind::Seconds, Text("28800");
}

impl SystemVariable {
    /// Finds the variable called `name`. The error for an unknown name suggests a similar one.
    pub fn named(name: &str) -> Result<Self> {
        // Drivers for MySQL 5.7 use the older names of two variables, and OceanBase 4 has renamed one.
        let name = match name {
            "tx_isolation" => "transaction_isolation",
            "tx_read_only" => "transaction_read_only",
            "_force_parallel_query_dop" => "ob_stmt_parallel_degree",
            other => other,
        };
        let found = Self::ALL.iter().find(|variable| variable.name() == name);
        found.copied().ok_or_else(|| {
            let unknown = error!(UnknownVariable, "Unknown system variable '{name}'");
            let known = Self::ALL.iter().map(|variable| variable.name());
            suggest_nearest_name(unknown, name, known)
        })
    }

    /// Returns the variable's default in a cluster of `servers` servers, as a literal.
    pub fn default_value(self, servers: usize) -> Expr {
        match self.declared_default() {
            Text(text) => {
                let value = self.kind().parse(text);
                value.expect("a variable accepts its own default")
            }
            ServerCount => Expr::int(servers as i64),
            HalfOfMemory => Expr::int((*USABLE_MEMORY / 2) as i64),
        }
    }
}
