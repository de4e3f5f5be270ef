//! The values of user variables (`@name`). The session keeps the variables themselves.

use crate::expr::Expr;
use crate::types::Type;

/// Converts a literal to what a user variable holds, which is a number or a string, as in MySQL.
/// After `SET @day = DATE '2024-01-31'`, for example, `@day` is the string `'2024-01-31'`.
pub fn to_user_variable(value: Expr) -> Expr {
    match value.ty {
        Type::Bit(_) | Type::Year => value.into_number(),
        Type::Date
        | Type::DateTime(_)
        | Type::Timestamp(_)
        | Type::Time(_)
        | Type::Enum(_)
        | Type::Set(_)
        | Type::Json => value.into_text().cast_exactly(Type::TEXT),
        _ => value,
    }
}
