//! Expressions as text, for EXPLAIN.

use itertools::Itertools;

use super::{CastMode, Expr, Kind, Op};
use crate::vector::ColumnId;

/// Lists longer than this are cut short.
const SHOWN_ITEMS: usize = 12;

fn abridged(items: impl ExactSizeIterator<Item = String>, separator: &str) -> String {
    let more = items.len().saturating_sub(SHOWN_ITEMS);
    items
        .take(SHOWN_ITEMS)
        .chain((more > 0).then(|| format!("... {more} more")))
        .join(separator)
}

impl Expr {
    pub fn display(&self, name: &dyn Fn(ColumnId) -> String) -> String {
        let (op, args) = match &self.kind {
            Kind::Column(id) => return name(*id),
            Kind::Literal(value) if self.ty.is_temporal() => {
                return value.sql(self.ty).replace(".000000", "");
            }
            Kind::Literal(value) => return value.sql(self.ty),
            Kind::Call(op, args) => (op, args),
        };
        let plain = |arg: &Self| arg.display(name);
        let operand = |arg: &Self| match arg.bare().as_call() {
            Some((Op::Arithmetic(_), _)) if self.is_condition() => plain(arg),
            Some((Op::Arithmetic(_) | Op::And | Op::Or, _)) => format!("({})", plain(arg)),
            _ if arg.is_condition() && !matches!(op, Op::And | Op::Or) => {
                format!("({})", plain(arg))
            }
            _ => plain(arg),
        };
        let infix = |symbol: &str| abridged(args.iter().map(operand), &format!(" {symbol} "));
        let function = |name: &str| format!("{name}({})", abridged(args.iter().map(plain), ", "));
        match op {
            Op::And => infix("AND"),
            Op::Or => infix("OR"),
            Op::Not => format!("NOT {}", infix("")),
            Op::IsNull => format!("{} IS NULL", infix("")),
            Op::Compare(comparison) => infix(comparison.symbol()),
            Op::Arithmetic(op) => infix(op.symbol()),
            Op::Like(_) => infix("LIKE"),
            Op::In(list) => {
                format!(
                    "{} IN ({})",
                    infix(""),
                    abridged(list.values.iter().map(|v| v.sql(args[0].ty)), ", ")
                )
            }
            Op::Case => {
                let branches = args.chunks(2).map(|branch| match branch {
                    [when, then] => format!("WHEN {} THEN {}", plain(when), plain(then)),
                    _ => format!("ELSE {}", plain(&branch[0])),
                });
                format!("CASE {} END", abridged(branches, " "))
            }
            Op::Coalesce => function("coalesce"),
            Op::Cast(_) if !std::ptr::eq(self.bare(), self) => plain(&args[0]),
            Op::Cast(_) => format!("cast({} AS {})", plain(&args[0]), self.ty),
            Op::Kernel(kernel)
                if args.len() == 2 && !kernel.name.starts_with(char::is_alphabetic) =>
            {
                format!("({})", infix(kernel.name))
            }
            Op::Kernel(kernel) => function(kernel.name),
        }
    }

    /// Without the casts that only line up decimal points, which tell a reader nothing.
    fn bare(&self) -> &Self {
        match self.as_call() {
            Some((Op::Cast(CastMode::Implicit), [inner]))
                if inner.ty.is_exact_number() && self.ty.is_exact_number() =>
            {
                inner.bare()
            }
            _ => self,
        }
    }
}
