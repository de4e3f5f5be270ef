//! Gives a volatile call one value for each row, when several expressions have copies of it.
//!
//! In `SELECT RAND() AS r FROM t HAVING r < 0.5`, the alias puts a copy of the call in HAVING. In
//! `VARIANCE(RAND())`, each of the sums that the variance is made of gets one.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::Binder;
use super::user_variables::is_row_by_row;
use crate::expr::{CallId, Expr};
use crate::plan::{Plan, Projection};

impl Binder<'_> {
    /// Computes each volatile call that `exprs` repeat into a new column of `plan`, and makes them
    /// read that column. A call whose arguments `plan` does not give yet is left as it is.
    pub(super) fn compute_repeated_calls(&mut self, plan: Plan, exprs: Vec<&mut Expr>) -> Plan {
        let calls = exprs.iter().flat_map(|expr| expr.volatile_calls());
        let repeated: BTreeSet<CallId> = calls.duplicates().collect();
        if repeated.is_empty() {
            return plan;
        }

        let available = plan.columns();
        let mut computed: BTreeMap<CallId, Projection> = BTreeMap::new();
        for expr in exprs {
            expr.rewrite(&mut |node| {
                if let Some(call_id) = node.volatile_call_id()
                    && repeated.contains(&call_id)
                    && node.uses_only(&available)
                    && !is_row_by_row(node)
                {
                    let entry = computed.entry(call_id);
                    *node = entry
                        .or_insert_with(|| self.columns.project(node.clone()))
                        .column();
                }
            });
        }
        plan.compute(computed.into_values().collect())
    }
}
