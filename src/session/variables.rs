//! System variables, and SET.

use std::sync::LazyLock;

use indexmap::IndexMap;
use itertools::Itertools;
use sqlparser::ast;

use super::Run;
use crate::binder::{Context, MAX_DEGREE};
use crate::catalog::suggest;
use crate::error::{Error, Result, bail, error};
use crate::explain::Network;
use crate::expr::Expr;
use crate::optimizer::PASSES;
use crate::parser::Variable;
use crate::types::{Collation, Type, Value, temporal};
use crate::vector::BATCH_ROWS;

#[derive(Clone, Copy)]
enum Kind {
    Switch,
    Number(i64, i64),
    /// Bytes, perhaps written with K, M or G.
    Size,
    Share,
    Zone,
    Mode,
    Passes,
    /// Dumps and drivers set it. It is kept, and changes nothing.
    Inert,
    ReadOnly,
}

const FOREVER: i64 = 3_216_672_000_000_000;

/// Each with its default, where that does not depend on the machine or the cluster.
const VARIABLES: &[(&str, Kind, &str)] = &[
    ("autocommit", Kind::Switch, "1"),
    ("character_set_client", Kind::Inert, "utf8mb4"),
    ("character_set_connection", Kind::Inert, "utf8mb4"),
    ("character_set_database", Kind::Inert, "utf8mb4"),
    ("character_set_results", Kind::Inert, "utf8mb4"),
    ("character_set_server", Kind::Inert, "utf8mb4"),
    ("collation_connection", Kind::Inert, "utf8mb4_general_ci"),
    ("collation_database", Kind::Inert, "utf8mb4_general_ci"),
    ("collation_server", Kind::Inert, "utf8mb4_general_ci"),
    (
        "cte_max_recursion_depth",
        Kind::Number(0, u32::MAX as i64),
        "1000",
    ),
    ("div_precision_increment", Kind::ReadOnly, "4"),
    ("foreign_key_checks", Kind::Switch, "1"),
    ("group_concat_max_len", Kind::Number(4, i64::MAX), "1024"),
    ("gtid_purged", Kind::Inert, ""),
    ("lower_case_table_names", Kind::ReadOnly, "1"),
    ("max_allowed_packet", Kind::Inert, "67108864"),
    ("net_read_timeout", Kind::Inert, "30"),
    ("net_write_timeout", Kind::Inert, "60"),
    ("note_verbosity", Kind::Inert, ""),
    ("ob_enable_show_trace", Kind::Switch, "0"),
    (
        "ob_query_timeout",
        Kind::Number(1, FOREVER),
        "3216672000000000",
    ),
    (
        "ob_stmt_parallel_degree",
        Kind::Number(1, MAX_DEGREE as i64),
        "1",
    ),
    ("ob_trx_timeout", Kind::Inert, "86400000000"),
    (
        "shoal_batch_rows",
        Kind::Number(1, BATCH_ROWS as i64),
        "8192",
    ),
    ("shoal_disabled_passes", Kind::Passes, ""),
    ("shoal_dynamic_pruning", Kind::Switch, "1"),
    ("shoal_memory_limit", Kind::Size, "1G"),
    ("shoal_network_latency", Kind::Number(0, 60_000_000), "100"),
    ("shoal_network_speed", Kind::Size, "1250000000"),
    ("shoal_runtime_filters", Kind::Switch, "1"),
    ("shoal_task_failure_rate", Kind::Share, "0"),
    ("sql_log_bin", Kind::Switch, "1"),
    (
        "sql_mode",
        Kind::Mode,
        "STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_CREATE_USER",
    ),
    ("sql_notes", Kind::Switch, "1"),
    ("sql_quote_show_create", Kind::Switch, "1"),
    ("time_zone", Kind::Zone, "+08:00"),
    ("transaction_isolation", Kind::ReadOnly, "READ-COMMITTED"),
    ("unique_checks", Kind::Switch, "1"),
    (
        "version",
        Kind::ReadOnly,
        concat!("5.7.25-shoal-v", env!("CARGO_PKG_VERSION")),
    ),
    ("version_comment", Kind::ReadOnly, "shoal"),
    ("wait_timeout", Kind::Inert, "28800"),
];

/// Modes that would change what a statement means.
const REFUSED_MODES: &[&str] = &[
    "ANSI",
    "ANSI_QUOTES",
    "PIPES_AS_CONCAT",
    "NO_BACKSLASH_ESCAPES",
    "HIGH_NOT_PRECEDENCE",
    "REAL_AS_FLOAT",
    "ORACLE",
    "PAD_CHAR_TO_FULL_LENGTH",
    "NO_UNSIGNED_SUBTRACTION",
    "ALLOW_INVALID_DATES",
    "TIME_TRUNCATE_FRACTIONAL",
];

/// Each value is a literal.
#[derive(Clone)]
pub struct Variables(IndexMap<&'static str, (Kind, Expr), foldhash::fast::RandomState>);

impl Variables {
    pub fn new(servers: usize) -> Self {
        static MEMORY: LazyLock<u64> = LazyLock::new(|| {
            let system = sysinfo::System::new_with_specifics(
                sysinfo::RefreshKind::nothing()
                    .with_memory(sysinfo::MemoryRefreshKind::nothing().with_ram()),
            );
            system
                .map_or(0, |system| {
                    system
                        .cgroup_limits()
                        .map_or(system.total_memory(), |limits| limits.total_memory)
                })
                .max(1 << 30)
        });
        let each = VARIABLES.iter().map(|&(name, kind, default)| {
            let value = match name {
                "ob_stmt_parallel_degree" => Some(Expr::int(servers as i64)),
                "shoal_memory_limit" => Some(Expr::int((*MEMORY / 2) as i64)),
                _ => kind.read(default),
            };
            (name, (kind, value.unwrap_or(Expr::null(Type::Null))))
        });
        Self(each.collect())
    }

    pub fn get(&self, name: &str) -> Result<Expr> {
        let unknown = || {
            suggest(
                error!(UnknownVariable, "Unknown system variable '{name}'"),
                name,
                self.0.keys().copied(),
            )
        };
        self.0
            .get(name)
            .map(|(_, value)| value.clone())
            .ok_or_else(unknown)
    }

    fn value(&self, name: &str) -> &Value {
        self.0
            .get(name)
            .and_then(|(_, value)| value.as_literal())
            .unwrap_or(&Value::Null)
    }

    pub fn number(&self, name: &str) -> usize {
        self.value(name).as_i64().unwrap_or(0) as usize
    }

    pub fn share(&self, name: &str) -> f64 {
        if let Value::Float(share) = self.value(name) {
            *share
        } else {
            0.0
        }
    }

    /// Whether a comma-separated list has this item.
    pub fn lists(&self, name: &str, item: &str) -> bool {
        self.value(name)
            .as_bytes()
            .unwrap_or_default()
            .split(|&byte| byte == b',')
            .any(|own| own == item.as_bytes())
    }

    pub fn zone(&self) -> i64 {
        self.value("time_zone")
            .as_bytes()
            .and_then(temporal::parse_zone)
            .unwrap_or(temporal::DEFAULT_ZONE)
    }

    pub fn network(&self) -> Network {
        Network {
            bytes_per_second: self.number("shoal_network_speed"),
            latency_us: self.number("shoal_network_latency") as u64,
        }
    }

    /// Each name and value, as SHOW VARIABLES gives them.
    pub fn shown(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.0.iter().map(|(&name, (kind, value))| match kind {
            Kind::Switch => (
                name,
                if self.number(name) == 1 { "ON" } else { "OFF" }.into(),
            ),
            _ => (name, self.value(name).display(value.ty)),
        })
    }

    /// The settings that would change an answer in OceanBase, and do not here.
    fn unhonoured(&self) -> impl Iterator<Item = &'static str> {
        let text = |name: &str| self.value(name).display(Type::TEXT);
        let each = [
            (
                self.lists("sql_mode", "ONLY_FULL_GROUP_BY"),
                "ONLY_FULL_GROUP_BY is accepted and not enforced",
            ),
            (
                !Collation::is_utf8(&text("character_set_client")),
                "statements are read as UTF-8, whatever SET NAMES says; convert the script with iconv",
            ),
            (
                Collation::nearest(&text("collation_connection")) == Some(Collation::Bin),
                "literals compare as utf8mb4_general_ci, whatever the connection's collation",
            ),
        ];
        each.into_iter()
            .filter_map(|(holds, what)| holds.then_some(what))
    }

    fn set(&mut self, name: &str, value: &Expr) -> Result<()> {
        self.get(name)?;
        let (kind, own) = &mut self.0[name];
        let text = value.value()?.display(value.ty);
        let refused = text
            .split(',')
            .find(|mode| REFUSED_MODES.contains(&mode.trim().to_uppercase().as_str()));
        *own = match (*kind, kind.read(&text)) {
            (Kind::ReadOnly, _) => bail!(
                ReadOnlyVariable,
                "Variable '{name}' is a read only variable"
            ),
            (Kind::Mode, _) if let Some(mode) = refused => {
                return Err(Error::unsupported(format!("the SQL mode {mode}")));
            }
            (_, Some(value)) => value,
            (Kind::Zone, None) => bail!(
                UnknownTimeZone,
                "Unknown or incorrect time zone: '{text}'; give an offset such as '+08:00'"
            ),
            (kind, None) => bail!(
                WrongVariableValue,
                "Variable '{name}' can't be set to the value of '{text}'{}",
                kind.advice()
            ),
        };
        Ok(())
    }
}

impl Kind {
    fn read(self, text: &str) -> Option<Expr> {
        let upper = text.to_uppercase();
        let items = || {
            upper
                .split(',')
                .map(str::trim)
                .filter(|item| !item.is_empty())
        };
        Some(match self {
            Self::Switch => Expr::int(
                ["0", "1", "OFF", "ON", "FALSE", "TRUE"]
                    .iter()
                    .position(|word| *word == upper)? as i64
                    % 2,
            ),
            Self::Number(least, greatest) => Expr::int(
                text.parse()
                    .ok()
                    .filter(|value| (least..=greatest).contains(value))?,
            ),
            Self::Size => {
                let digits = upper.trim_end_matches(['B', 'I', 'K', 'M', 'G', 'T']);
                let power = " KMGT".find(
                    upper[digits.len()..]
                        .chars()
                        .next()
                        .filter(|&unit| unit != 'B')
                        .unwrap_or(' '),
                )?;
                let bytes = digits.trim().parse::<f64>().ok()? * 1024_f64.powi(power as i32);
                Expr::int((bytes >= 1.0).then_some(bytes as i64)?)
            }
            Self::Share => Expr::literal(
                Value::Float(
                    text.parse()
                        .ok()
                        .filter(|share| (0.0..=1.0).contains(share))?,
                ),
                Type::DOUBLE,
            ),
            Self::Zone if upper == "SYSTEM" => Expr::text(&upper),
            Self::Zone => temporal::parse_zone(text.as_bytes()).map(|_| Expr::text(text))?,
            Self::Mode => Expr::text(&items().join(",")),
            Self::Passes => {
                let known = |item: &str| {
                    PASSES
                        .iter()
                        .find(|pass| pass.optional && pass.name.eq_ignore_ascii_case(item))
                        .map(|pass| pass.name)
                };
                Expr::text(&items().map(known).collect::<Option<Vec<_>>>()?.join(","))
            }
            Self::Inert | Self::ReadOnly => {
                text.parse().map_or_else(|_| Expr::text(text), Expr::int)
            }
        })
    }

    fn advice(self) -> String {
        match self {
            Self::Number(least, greatest) => format!("; it is from {least} to {greatest}"),
            Self::Size => "; give a size such as '512M'".into(),
            Self::Share => "; it is from 0 to 1".into(),
            Self::Passes => format!(
                "; the passes are {}",
                PASSES
                    .iter()
                    .filter(|pass| pass.optional)
                    .map(|pass| pass.name)
                    .join(", ")
            ),
            _ => String::new(),
        }
    }
}

impl Run<'_> {
    /// All values are worked out before any is set, and none is set unless all can be.
    pub(super) fn set(&mut self, settings: Vec<(Variable, Option<ast::Expr>)>) -> Result<()> {
        let database = self.session.database.clone();
        let (mut session, mut users, mut globals) =
            (self.session.variables.clone(), Vec::new(), Vec::new());
        for (variable, value) in settings {
            let value = match (value, &variable) {
                (Some(value), _) => self.evaluate(&value)?,
                (None, Variable::Global(name)) => {
                    Variables::new(self.catalog.servers.count).get(name)?
                }
                (None, Variable::Session(name) | Variable::User(name)) => {
                    self.variable(&Variable::Global(name.clone()))?
                }
            };
            match variable {
                Variable::User(name) => users.push((name, held_by_variable(value))),
                Variable::Session(name) => session.set(&name, &value)?,
                Variable::Global(name) => {
                    session.clone().set(&name, &value)?;
                    globals.push((name, value));
                }
            }
        }
        let before = self.session.variables.unhonoured().collect_vec();
        session
            .unhonoured()
            .filter(|what| !before.contains(what))
            .for_each(|what| self.warn(error!(NotSupported, "{what}")));
        globals
            .iter()
            .try_for_each(|(name, value)| database.0.globals.lock().set(name, value))?;
        if session.number("autocommit") > self.session.variables.number("autocommit") {
            self.session.commit()?;
        }
        self.session.variables = session;
        self.session.user_variables.extend(users);
        Ok(())
    }
}

/// A user variable holds a number or a string, as in MySQL.
pub fn held_by_variable(value: Expr) -> Expr {
    match value.ty {
        Type::Bit(_) | Type::Year => value.into_number(),
        ty if ty.is_temporal() || matches!(ty, Type::Enum(_) | Type::Set(_) | Type::Json) => {
            value.into_text().retype(Type::TEXT)
        }
        _ => value,
    }
}
