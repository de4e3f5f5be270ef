//! System variables: the settings that `SET` changes and `@@name` reads.
//!
//! A database has one set of global values, and each session starts with a copy of them. The engine
//! reads a setting through a typed accessor, such as [`Variables::batch_rows`]. A variable is
//! looked up by its name only when SQL names it.
//!
//! - `list.rs` declares every variable, with its name, kind and default.
//! - `kind.rs` checks and parses the values that each kind of variable accepts.
//! - `sql_mode.rs` reads the list of SQL modes.
//! - `user.rs` has the one rule about user variables (`@name`).
//!
//! To add a variable, add a line to `list.rs` and an accessor here.

mod kind;
mod list;
mod memory;
mod sql_mode;
mod user;

use std::sync::Arc;
use std::time::Duration;

use crate::binder::PlanLimits;
use crate::catalog::Model;
use crate::error::{Error, Result, error};
use crate::explain::Network;
use crate::expr::Expr;
use crate::types::{Charset, Collation, Value, temporal};
use kind::Kind;
use list::SystemVariable;
use sql_mode::SqlMode;

#[cfg(feature = "cli")]
pub use memory::USABLE_MEMORY;
pub use user::to_user_variable;

/// The most warnings that are kept for one statement. The variable `max_error_count` reports
/// this, and cannot change it.
pub const MAX_WARNINGS: usize = 64;

/// A value for every system variable.
#[derive(Clone, PartialEq)]
pub struct Variables {
    /// A literal for each variable, in the order of [`SystemVariable::ALL`].
    values: Vec<Expr>,
    servers: usize,
    /// Whether the degree of parallelism has been set. Until then it follows the model.
    has_chosen_degree: bool,
    /// What `sql_mode` says, which every statement asks.
    mode: SqlMode,
    /// The text of `version`, which every statement is given.
    version: Arc<str>,
}

impl Variables {
    /// Returns the defaults for a cluster of `servers` servers.
    pub fn new(servers: usize) -> Self {
        let values: Vec<Expr> = SystemVariable::ALL
            .iter()
            .map(|variable| variable.default_value(servers))
            .collect();
        let mut variables = Self {
            mode: SqlMode::new(&values[SystemVariable::SqlMode as usize]),
            version: Arc::default(),
            values,
            servers,
            has_chosen_degree: false,
        };
        variables.version = variables.text(SystemVariable::Version).into();
        variables
    }

    /// Whether the variable called `name` is the server's own, so that only SET GLOBAL may change it.
    pub fn is_global_only(name: &str) -> bool {
        name == SystemVariable::Version.name()
    }

    /// Returns the value of the variable called `name`, as a literal.
    pub fn get(&self, name: &str) -> Result<Expr> {
        let variable = SystemVariable::named(name)?;
        Ok(self.values[variable as usize].clone())
    }

    /// Sets the variable called `name`. It fails if the variable does not accept the value.
    pub fn set(&mut self, name: &str, value: &Expr) -> Result<()> {
        let variable = SystemVariable::named(name)?;
        let text = value.evaluate_once()?.display(value.ty);
        if !matches!(variable.kind(), Kind::Fixed) {
            self.values[variable as usize] = variable.kind().check_assignment(name, &text)?;
        }
        if variable == SystemVariable::SqlMode {
            self.mode = SqlMode::new(&self.values[variable as usize]);
        }
        if variable == SystemVariable::Version {
            self.version = text.into();
        }
        self.has_chosen_degree |= variable == SystemVariable::ObStmtParallelDegree;
        self.follow_model();
        Ok(())
    }

    /// Sets the variable called `name` to DEFAULT, which is the value that it has in `defaults`.
    pub fn reset(&mut self, name: &str, defaults: &Self) -> Result<()> {
        self.set(name, &defaults.get(name)?)?;
        if SystemVariable::named(name)? == SystemVariable::ObStmtParallelDegree {
            self.has_chosen_degree = defaults.has_chosen_degree;
            self.follow_model();
        }
        Ok(())
    }

    pub fn set_model(&mut self, model: Model) {
        self.values[SystemVariable::ShoalModel as usize] = Expr::text(model.name());
        self.follow_model();
    }

    /// Makes the degree of parallelism the model's starting one, unless it has been set.
    fn follow_model(&mut self) {
        if self.has_chosen_degree {
            return;
        }
        let degree = match self.model() {
            Model::Layered => self.servers,
            Model::Ob4 => 1,
        };
        self.values[SystemVariable::ObStmtParallelDegree as usize] = Expr::int(degree as i64);
    }

    /// Returns the warning for setting the variable called `name`, if it will keep a different value.
    pub fn warning_if_fixed(&self, name: &str, value: &Expr) -> Result<Option<Error>> {
        let variable = SystemVariable::named(name)?;
        if !matches!(variable.kind(), Kind::Fixed) {
            return Ok(None);
        }
        let wanted = value.evaluate_once()?.display(value.ty);
        let kept = self.text(variable);
        let as_switch = Kind::Switch.parse(&wanted);
        if wanted.eq_ignore_ascii_case(&kept)
            || as_switch.as_ref() == Some(&self.values[variable as usize])
        {
            return Ok(None);
        }
        Ok(Some(error!(
            NotSupported,
            "{name} stays {kept}, whatever it is set to"
        )))
    }

    /// Lists each variable's name and value, as SHOW VARIABLES prints them.
    pub fn listing(&self) -> impl Iterator<Item = (&'static str, String)> {
        SystemVariable::ALL.iter().map(|&variable| {
            let text = match variable.kind() {
                Kind::Switch => if self.is_on(variable) { "ON" } else { "OFF" }.into(),
                _ => self.text(variable),
            };
            (variable.name(), text)
        })
    }

    /// Describes each current setting that would change an answer in OceanBase and has no effect
    /// in shoal. SET warns about these.
    pub fn unenforced_settings(&self) -> Vec<&'static str> {
        let mut messages = Vec::new();
        if self.mode.only_full_group_by {
            messages.push("ONLY_FULL_GROUP_BY is accepted and not enforced");
        }
        if Charset::named(&self.text(SystemVariable::CharacterSetClient)) != Some(Charset::Utf8) {
            messages.push(
                "a session takes and returns UTF-8, whatever SET NAMES says; only a script is decoded",
            );
        }
        let collation = Collation::nearest(&self.text(SystemVariable::CollationConnection));
        if collation.is_some_and(|collation| !collation.is_default()) {
            messages.push(
                "literals compare as utf8mb4_general_ci, whatever the connection's collation",
            );
        }
        messages
    }
}

/// The typed accessors, through which the engine reads its settings.
impl Variables {
    /// The version that the server claims to be.
    pub fn version(&self) -> &Arc<str> {
        &self.version
    }

    /// Whether a statement outside BEGIN commits by itself.
    pub fn autocommit(&self) -> bool {
        self.is_on(SystemVariable::Autocommit)
    }

    /// Whether a transaction may not write, unless it is started READ WRITE.
    pub fn transaction_read_only(&self) -> bool {
        self.is_on(SystemVariable::TransactionReadOnly)
    }

    /// The most rows that a SELECT with no LIMIT returns, if that is limited.
    pub fn select_limit(&self) -> Option<usize> {
        let limit = self.number(SystemVariable::SqlSelectLimit);
        (limit < i64::MAX as usize).then_some(limit)
    }

    /// The current SQL modes that would change what a statement means, and that shoal lacks.
    pub fn unsupported_sql_modes(&self) -> impl Iterator<Item = &'static str> {
        self.mode.unsupported.iter().copied()
    }

    /// The name of the character set that a client's statements are in.
    #[cfg(feature = "cli")]
    pub fn client_charset(&self) -> &[u8] {
        self.bytes(SystemVariable::CharacterSetClient)
    }

    /// The name of the one that it wants results in.
    #[cfg(feature = "cli")]
    pub fn results_charset(&self) -> &[u8] {
        self.bytes(SystemVariable::CharacterSetResults)
    }

    /// How long a server waits for a client's next command, for the rest of a packet, and for room to write.
    #[cfg(feature = "cli")]
    pub fn client_timeouts(&self) -> [Duration; 3] {
        let variables = [
            SystemVariable::WaitTimeout,
            SystemVariable::NetReadTimeout,
            SystemVariable::NetWriteTimeout,
        ];
        variables.map(|variable| Duration::from_secs(self.number(variable) as u64))
    }

    /// Whether each statement that reads a table returns its trace.
    pub fn show_trace(&self) -> bool {
        self.is_on(SystemVariable::ObEnableShowTrace)
    }

    /// How long a statement may run.
    pub fn query_timeout(&self) -> Duration {
        Duration::from_micros(self.number(SystemVariable::ObQueryTimeout) as u64)
    }

    /// How many of a statement's tasks may run at once, unless a hint says otherwise.
    pub fn parallel_degree(&self) -> usize {
        self.number(SystemVariable::ObStmtParallelDegree)
    }

    pub fn model(&self) -> Model {
        let name = self.values[SystemVariable::ShoalModel as usize].as_literal();
        match name.and_then(Value::as_bytes) {
            Some(b"ob4") => Model::Ob4,
            _ => Model::Layered,
        }
    }

    /// How long a statement may wait for a lock. At -1, only the query's own timeout limits that.
    pub fn lock_timeout(&self) -> Duration {
        let micros = self.values[SystemVariable::ObTrxLockTimeout as usize].as_literal();
        let micros = micros
            .and_then(Value::as_i64)
            .and_then(|micros| micros.try_into().ok());
        micros.map_or(Duration::MAX, Duration::from_micros)
    }

    /// Whether writes check foreign keys, and carry out their actions.
    pub fn foreign_key_checks(&self) -> bool {
        self.is_on(SystemVariable::ForeignKeyChecks)
    }

    /// The most rows in a batch.
    pub fn batch_rows(&self) -> usize {
        self.number(SystemVariable::ShoalBatchRows)
    }

    /// The most bytes of memory that a statement may hold.
    pub fn memory_limit(&self) -> usize {
        self.number(SystemVariable::ShoalMemoryLimit)
    }

    /// Whether the optimizer must skip the pass called `pass`.
    pub fn is_pass_disabled(&self, pass: &str) -> bool {
        self.list_contains(SystemVariable::ShoalDisabledPasses, pass)
    }

    /// Whether the scheduler may prune tasks while a query runs.
    pub fn dynamic_pruning(&self) -> bool {
        self.is_on(SystemVariable::ShoalDynamicPruning)
    }

    /// The batches that a PX worker's channel holds before its senders have to wait.
    pub fn channel_batches(&self) -> usize {
        self.number(SystemVariable::ShoalChannelBatches)
    }

    /// The PX workers that a server may have before further statements queue.
    pub fn parallel_servers_target(&self) -> usize {
        self.number(SystemVariable::ParallelServersTarget)
    }

    /// Whether plans may have runtime filters.
    pub fn runtime_filters(&self) -> bool {
        self.is_on(SystemVariable::ShoalRuntimeFilters)
    }

    /// The probability, from 0 to 1, with which a task is made to fail.
    pub fn task_failure_rate(&self) -> f64 {
        match self.value(SystemVariable::ShoalTaskFailureRate) {
            Value::Float(rate) => *rate,
            _ => unreachable!("a fraction is stored as a double"),
        }
    }

    /// The limits that the binder puts into a plan.
    pub fn plan_limits(&self) -> PlanLimits {
        PlanLimits {
            group_concat_max_len: self.number(SystemVariable::GroupConcatMaxLen),
            cte_max_recursion_depth: self.number(SystemVariable::CteMaxRecursionDepth),
        }
    }

    /// The network that traces use to model the time spent on sending data.
    pub fn network(&self) -> Network {
        Network {
            bytes_per_second: self.number(SystemVariable::ShoalNetworkSpeed),
            latency_us: self.number(SystemVariable::ShoalNetworkLatency) as u64,
        }
    }

    /// The session's time zone, in microseconds east of Greenwich.
    pub fn time_zone(&self) -> i64 {
        // The only accepted value that does not parse as a zone is SYSTEM.
        temporal::parse_zone(self.bytes(SystemVariable::TimeZone)).unwrap_or(temporal::DEFAULT_ZONE)
    }

    /// Whether the SQL mode refuses a partly zero date, such as 1990-06-00.
    pub fn no_zero_in_date(&self) -> bool {
        self.mode.no_zero_in_date
    }

    /// Whether the SQL mode refuses to store the zero date.
    pub fn no_zero_date(&self) -> bool {
        self.mode.no_zero_date
    }

    /// Whether the SQL mode is strict, so that a value that does not fit its column is an error.
    pub fn strict_mode(&self) -> bool {
        self.mode.strict
    }

    /// Whether an AUTO_INCREMENT column stores a 0 as it is, and does not replace it with a number.
    pub fn no_auto_value_on_zero(&self) -> bool {
        self.mode.no_auto_value_on_zero
    }
}

/// The readers of stored values. Each expects a variable of the matching [`Kind`].
impl Variables {
    fn value(&self, variable: SystemVariable) -> &Value {
        self.values[variable as usize]
            .as_literal()
            .expect("a system variable holds a literal")
    }

    fn text(&self, variable: SystemVariable) -> String {
        let ty = self.values[variable as usize].ty;
        self.value(variable).display(ty)
    }

    fn bytes(&self, variable: SystemVariable) -> &[u8] {
        self.value(variable)
            .as_bytes()
            .expect("the variable holds a string")
    }

    fn number(&self, variable: SystemVariable) -> usize {
        let number = self.value(variable).as_i64();
        number.expect("the variable holds an integer") as usize
    }

    fn is_on(&self, variable: SystemVariable) -> bool {
        self.number(variable) == 1
    }

    fn list_contains(&self, variable: SystemVariable, item: &str) -> bool {
        self.bytes(variable)
            .split(|&byte| byte == b',')
            .any(|listed| listed == item.as_bytes())
    }
}
