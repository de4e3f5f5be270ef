//! Binds FOR UPDATE, which locks the rows that a SELECT gives from the tables in its own FROM clause.
//!
//! As in OceanBase, it does not reach into subqueries or derived tables, and a shared lock, which
//! LOCK IN SHARE MODE and FOR SHARE ask for, is an exclusive one.

use std::sync::Arc;
use std::time::Duration;

use sqlparser::ast::{LockClause, NonBlock};

use super::scope::{Scope, ScopeTable};
use super::{Binder, last_identifier};
use crate::error::{Result, bail};
use crate::expr::Expr;
use crate::parser::lock_wait_limit;
use crate::plan::{LockAction, LockWait, LockedTable, Operator, Plan, RowLocks};
use crate::types::{Type, same_name};

/// One locking clause of a SELECT.
pub(super) struct Locking {
    tables: Vec<LockedTable>,
    wait: LockWait,
}

impl Binder<'_> {
    pub(super) fn locking(&self, clauses: &[LockClause], scope: &Scope) -> Result<Vec<Locking>> {
        let mut bound = Vec::new();
        for clause in clauses {
            let limit = lock_wait_limit(clause);
            let named = match limit {
                Some(_) => None,
                None => clause.of.as_ref().and_then(last_identifier),
            };
            let is_named =
                |table: &&ScopeTable| named.is_none_or(|name| same_name(&name.value, &table.alias));
            if let Some(name) = named
                && !scope.tables.iter().any(|table| is_named(&table))
            {
                bail!(
                    UnknownTableIn,
                    "Unknown table '{}' in FOR UPDATE",
                    name.value
                );
            }

            let stored = scope
                .tables
                .iter()
                .filter(is_named)
                .filter_map(|table| table.stored.as_ref());
            let tables: Vec<LockedTable> = stored
                .map(|stored| LockedTable {
                    table: stored.table.clone(),
                    row_id: Expr::column(stored.row_id, Type::BIGINT),
                })
                .collect();
            let wait = match clause.nonblock {
                None => limit.map_or(LockWait::Session, LockWait::AtMost),
                Some(NonBlock::Nowait) => LockWait::AtMost(Duration::ZERO),
                Some(NonBlock::SkipLocked) => LockWait::SkipLocked,
            };
            if !tables.is_empty() {
                bound.push(Locking { tables, wait });
            }
        }
        Ok(bound)
    }

    /// Drops the rows that SKIP LOCKED passes over. This comes before any LIMIT counts them.
    pub(super) fn skip_locked(&self, mut plan: Plan, clauses: &[Locking]) -> Plan {
        for clause in clauses
            .iter()
            .filter(|clause| clause.wait == LockWait::SkipLocked)
        {
            let held =
                |locked: &LockedTable| Arc::new(self.context.keys_locked_by_others(&locked.table));
            plan = plan.then(Operator::Lock(RowLocks {
                tables: clause.tables.clone(),
                action: LockAction::Skip(clause.tables.iter().map(held).collect()),
            }));
        }
        plan
    }
}

/// Locks the rows that `plan` gives. It takes the clauses, so that a second call adds nothing.
pub(super) fn lock_rows(mut plan: Plan, clauses: &mut Vec<Locking>) -> Plan {
    for Locking { tables, wait } in clauses.drain(..) {
        plan = plan.then(Operator::Lock(RowLocks {
            tables,
            action: LockAction::Take(wait),
        }));
    }
    plan
}
