//! Notices text that is read as a number and is not one, as in `'n/a' * 2`.
//!
//! Such a cast gives the number at the start of the text, or 0. That is a wrong answer waiting to
//! happen, so a query gets warning 1292, and a write in strict mode fails.
//!
//! A plain [`ScalarOp::Cast`] is silent, which lets the optimizer try it on a sample. The casts that
//! will really run are turned into [`ScalarOp::WatchedCast`]s, which report to the statement.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;

use super::{CastMode, Expr, ExprKind, ScalarOp};
use crate::error::{Error, Result, error};
use crate::types::number::{self, NumberExtent};
use crate::types::{CollationOrigin, Family, Type};
use crate::vector::Vector;

/// A statement keeps this many warnings of this kind, and only counts the rest.
const MAX_KEPT_WARNINGS: usize = 64;

/// The most characters of a value that its warning quotes.
const QUOTED_CHARACTERS: usize = 128;

/// The values that one statement has changed or cut. All of its tasks share this.
#[derive(Debug, Default)]
pub struct Truncations {
    are_errors: AtomicBool,
    count: AtomicU64,
    warnings: Mutex<Vec<Error>>,
}

impl Truncations {
    /// Makes text that is not a number fail the statement from now on.
    pub fn make_errors(&self) {
        self.are_errors.store(true, Relaxed);
    }

    /// Counts values that were changed or cut elsewhere, such as on their way into a column.
    pub fn add_to_count(&self, values: usize) {
        self.count.fetch_add(values as u64, Relaxed);
    }

    pub fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }

    pub fn take_warnings(&self) -> Vec<Error> {
        std::mem::take(&mut self.warnings.lock())
    }

    /// Reports each of `texts` that is not wholly a number of the type `ty`.
    pub(super) fn check(&self, texts: &Vector, ty: Type) -> Result<()> {
        let mut warnings = self.warnings.lock();
        for row in (0..texts.len()).filter(|&row| !texts.is_null(row)) {
            let text = texts.bytes(row);
            if is_wholly_a_number(text, ty) {
                continue;
            }
            if self.are_errors.load(Relaxed) {
                return Err(truncation_error(text, ty));
            }
            self.add_to_count(1);
            if warnings.len() < MAX_KEPT_WARNINGS {
                warnings.push(truncation_error(text, ty));
            }
        }
        Ok(())
    }
}

/// Where a cast reports is no part of what it computes, so it plays no part in comparing expressions.
impl PartialEq for Truncations {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Truncations {}

impl Hash for Truncations {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// Blank text passes as a DOUBLE or a DECIMAL, but not as an integer. That is OceanBase's rule.
fn is_wholly_a_number(text: &[u8], ty: Type) -> bool {
    let text = text.trim_ascii();
    if ty.is_integer() {
        let digits = match text {
            [b'-' | b'+', rest @ ..] => rest,
            _ => text,
        };
        return !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
    }
    let (_, extent) = number::parse_float(text);
    text.is_empty() || extent == NumberExtent::Whole
}

fn truncation_error(text: &[u8], ty: Type) -> Error {
    let kind = if ty.is_integer() {
        "INTEGER"
    } else if ty.family() == Family::Float {
        "DOUBLE"
    } else {
        "DECIMAL"
    };
    let text = String::from_utf8_lossy(text);
    let quoted: String = text.chars().take(QUOTED_CHARACTERS).collect();
    error!(WrongValue, "Truncated incorrect {kind} value: '{quoted}'")
}

impl Expr {
    /// Whether the top of this expression is a silent cast that reads text as a number. A cast into a
    /// column is not one, since the write has its own errors for that.
    pub(super) fn reads_text_as_number(&self) -> bool {
        let Some((ScalarOp::Cast(CastMode::Implicit | CastMode::Explicit), [text])) =
            self.as_call()
        else {
            return false;
        };
        let is_text =
            matches!(text.ty, Type::Text(text) if text.origin != CollationOrigin::HexLiteral);
        is_text
            && matches!(
                self.ty,
                Type::Int { .. } | Type::Decimal { .. } | Type::Float { .. }
            )
    }

    /// Has every cast from text to a number report to `truncations`.
    pub fn watch_casts(&mut self, truncations: &Arc<Truncations>) {
        self.rewrite(&mut |node| {
            if node.reads_text_as_number()
                && let ExprKind::Call(op, _) = &mut node.kind
                && let ScalarOp::Cast(mode) = *op
            {
                *op = ScalarOp::WatchedCast(mode, truncations.clone());
            }
        });
    }

    /// Folds the casts of constant text that folding has so far left, because they have something to
    /// report. Each so reports once, and not for every row.
    ///
    /// A cast that would fail the statement stays, since it must do so only if a row reaches it.
    pub fn fold_truncating_casts(&mut self, truncations: &Arc<Truncations>) -> Result<()> {
        if truncations.are_errors.load(Relaxed) {
            return Ok(());
        }
        if let ExprKind::Call(_, args) = &mut self.kind {
            for arg in args {
                arg.fold_truncating_casts(truncations)?;
            }
        }
        if self.reads_text_as_number() && self.args()[0].constant_value().is_some() {
            self.watch_casts(truncations);
            *self = Self::literal(self.evaluate_once()?, self.ty);
        }
        Ok(())
    }
}
