//! What the list in `sql_mode` means.

use super::kind::UNSUPPORTED_SQL_MODES;
use crate::expr::Expr;
use crate::types::Value;

#[derive(Clone, PartialEq)]
pub struct SqlMode {
    pub strict: bool,
    pub no_zero_in_date: bool,
    pub no_zero_date: bool,
    pub no_auto_value_on_zero: bool,
    pub only_full_group_by: bool,
    /// The modes that are on, and under which shoal would misread some statements.
    pub unsupported: Vec<&'static str>,
}

impl SqlMode {
    /// Reads the variable's value, which is in upper case.
    pub fn new(value: &Expr) -> Self {
        let list = value.as_literal().and_then(Value::as_bytes);
        let list = list.expect("the SQL mode is text");
        let has = |mode: &str| {
            list.split(|&byte| byte == b',')
                .any(|listed| listed == mode.as_bytes())
        };
        let traditional = has("TRADITIONAL");
        Self {
            strict: traditional || has("STRICT_ALL_TABLES") || has("STRICT_TRANS_TABLES"),
            no_zero_in_date: traditional || has("NO_ZERO_IN_DATE"),
            no_zero_date: traditional || has("NO_ZERO_DATE"),
            no_auto_value_on_zero: has("NO_AUTO_VALUE_ON_ZERO"),
            only_full_group_by: has("ONLY_FULL_GROUP_BY"),
            unsupported: UNSUPPORTED_SQL_MODES
                .iter()
                .copied()
                .filter(|mode| has(mode))
                .collect(),
        }
    }
}
