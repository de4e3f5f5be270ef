//! Writes expressions as text, for EXPLAIN. The text is for people: long lists are cut short and
//! some casts are hidden, so it cannot be parsed back.

use itertools::Itertools;

use super::{CastMode, Expr, ExprKind, ScalarOp};
use crate::vector::ColumnId;

/// A list with more items than this is cut short.
const SHOWN_ITEMS: usize = 12;

/// Gives the name to show for a column.
type ColumnNamer<'a> = &'a dyn Fn(ColumnId) -> String;

impl Expr {
    /// Writes the expression, calling each column what `name` returns for it.
    pub fn display(&self, name: &dyn Fn(ColumnId) -> String) -> String {
        match &self.kind {
            ExprKind::Column(id) => name(*id),
            ExprKind::Literal(value) if self.ty.is_temporal() => {
                value.to_sql(self.ty).replace(".000000", "")
            }
            ExprKind::Literal(value) => value.to_sql(self.ty),
            ExprKind::Call(op, args) => self.display_call(op, args, name),
        }
    }

    /// Writes this expression, which is a call of `op` on `args`.
    fn display_call(&self, op: &ScalarOp, args: &[Self], name: ColumnNamer) -> String {
        // Most calls take one of two forms: `a + b` or `f(a, b)`.
        let plain = |arg: &Self| arg.display(name);
        let operand = |arg: &Self| {
            if self.needs_parentheses_around(arg) {
                format!("({})", plain(arg))
            } else {
                plain(arg)
            }
        };
        let infix = |symbol: &str| abridged(args.iter().map(operand), &format!(" {symbol} "));
        let function = |name: &str| format!("{name}({})", abridged(args.iter().map(plain), ", "));

        // A kernel whose name is a symbol, such as `&`, is written as an operator.
        let is_symbol = |name: &str| !name.starts_with(char::is_alphabetic);
        match op {
            ScalarOp::And => infix("AND"),
            ScalarOp::Or => infix("OR"),
            ScalarOp::Not => format!("NOT {}", operand(&args[0])),
            ScalarOp::IsNull => format!("{} IS NULL", operand(&args[0])),
            ScalarOp::Compare(comparison) => infix(comparison.symbol()),
            ScalarOp::Arithmetic(arithmetic) => infix(arithmetic.symbol()),
            ScalarOp::Like(_) => infix("LIKE"),
            ScalarOp::In(list) => {
                let items = list.values.iter().map(|value| value.to_sql(args[0].ty));
                format!("{} IN ({})", operand(&args[0]), abridged(items, ", "))
            }
            ScalarOp::Case => display_case(args, name),
            ScalarOp::Coalesce => function("coalesce"),
            ScalarOp::Cast(_) if self.as_scale_cast().is_some() => plain(&args[0]),
            ScalarOp::DrawOnce => format!("({})", plain(&args[0])),
            ScalarOp::Cast(_) | ScalarOp::WatchedCast(..) => {
                format!("cast({} AS {})", plain(&args[0]), self.ty)
            }
            ScalarOp::Kernel(kernel) if args.len() == 2 && is_symbol(kernel.name) => {
                format!("({})", infix(kernel.name))
            }
            ScalarOp::Kernel(kernel) => function(kernel.name),
        }
    }

    /// Whether `operand` needs parentheses when it is written beside this expression's operator.
    fn needs_parentheses_around(&self, operand: &Self) -> bool {
        let is_connective = matches!(self.kind, ExprKind::Call(ScalarOp::And | ScalarOp::Or, _));
        match operand.without_scale_casts().as_call() {
            Some((ScalarOp::Arithmetic(_), _)) => !self.is_condition(),
            Some((ScalarOp::And | ScalarOp::Or, _)) => true,
            _ => operand.is_condition() && !is_connective,
        }
    }

    /// Returns the operand, if this is an implicit cast between exact numbers. Such a cast only
    /// lines up decimal points and tells a reader nothing, so it is not shown.
    fn as_scale_cast(&self) -> Option<&Self> {
        let (ScalarOp::Cast(CastMode::Implicit), [inner]) = self.as_call()? else {
            return None;
        };
        (inner.ty.is_exact_number() && self.ty.is_exact_number()).then_some(inner)
    }

    fn without_scale_casts(&self) -> &Self {
        self.as_scale_cast().map_or(self, Self::without_scale_casts)
    }
}

fn display_case(args: &[Expr], name: ColumnNamer) -> String {
    let branches = args.chunks(2).map(|branch| match branch {
        [when, then] => format!("WHEN {} THEN {}", when.display(name), then.display(name)),
        _ => format!("ELSE {}", branch[0].display(name)),
    });
    format!("CASE {} END", abridged(branches, " "))
}

/// Joins the first [`SHOWN_ITEMS`] items, and says how many more there are.
fn abridged(items: impl ExactSizeIterator<Item = String>, separator: &str) -> String {
    let hidden = items.len().saturating_sub(SHOWN_ITEMS);
    let shown = items.take(SHOWN_ITEMS).join(separator);
    if hidden == 0 {
        shown
    } else {
        format!("{shown}{separator}... {hidden} more")
    }
}
