//! Constructors of `Expr` that choose each operation's types as MySQL does, and cast the operands
//! to those types. All of MySQL's rules for implicit conversion by operators are here.
//!
//! | Module | Builds |
//! |---|---|
//! | `casts` | conversions to a type, or to a role such as a condition or a sort key |
//! | `logic` | AND, OR, NOT, IS NULL, IS TRUE, CASE and COALESCE |
//! | `comparisons` | `=`, `<` and the like, BETWEEN, IN and LIKE |
//! | `arithmetic` | `+`, `-`, `*`, `/`, DIV, `%` and unary minus |

mod arithmetic;
mod casts;
mod comparisons;
mod logic;
