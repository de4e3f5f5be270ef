//! Binds the frame of a window, such as `ROWS BETWEEN 2 PRECEDING AND CURRENT ROW`.
//!
//! A ROWS frame counts rows from the current one. A RANGE frame measures a distance in the value of
//! the sort key, so rows that tie on the key are all inside it or all outside.

use sqlparser::ast::{self, WindowFrameBound, WindowFrameUnits, WindowSpec};

use super::Binder;
use super::expression::Interval;
use super::window::constant_integer;
use crate::error::{Error, Result, bail};
use crate::expr::{ArithmeticOp, Comparison, Expr};
use crate::function::on_calendar;
use crate::plan::{FrameEdge, SortKey};
use crate::types::{Type, Value};

/// The frame of a window that gives none: `RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW`.
pub(super) const DEFAULT_FRAME: [FrameEdge; 2] = [FrameEdge::Unbounded, FrameEdge::Peers];

/// The digits of a DECIMAL that holds any 64-bit integer, signed or not.
const INTEGER_DIGITS: u8 = 20;

/// The side of the current row on which a frame's edge is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Preceding,
    Following,
}

impl Binder<'_> {
    /// Binds the start and the end of a window's frame. `order` is the window's bound ORDER BY.
    pub(super) fn frame(&mut self, spec: &WindowSpec, order: &[SortKey]) -> Result<[FrameEdge; 2]> {
        let Some(frame) = &spec.window_frame else {
            return Ok(DEFAULT_FRAME);
        };
        let start = &frame.start_bound;
        let end = frame
            .end_bound
            .as_ref()
            .unwrap_or(&WindowFrameBound::CurrentRow);
        if *start == WindowFrameBound::Following(None) || *end == WindowFrameBound::Preceding(None)
        {
            bail!(
                WindowFrame,
                "A frame cannot start at UNBOUNDED FOLLOWING or end at UNBOUNDED PRECEDING"
            );
        }

        match frame.units {
            WindowFrameUnits::Rows => Ok([self.rows_edge(start)?, self.rows_edge(end)?]),
            WindowFrameUnits::Range => Ok([
                self.range_edge(start, spec, order)?,
                self.range_edge(end, spec, order)?,
            ]),
            WindowFrameUnits::Groups => {
                Err(Error::unsupported("GROUPS frames, and nor does OceanBase"))
            }
        }
    }

    fn rows_edge(&mut self, bound: &WindowFrameBound) -> Result<FrameEdge> {
        let mut row_count = |offset| constant_integer(&self.expr(offset)?, 0, "a frame");
        Ok(match bound {
            WindowFrameBound::CurrentRow => FrameEdge::Rows(0),
            WindowFrameBound::Preceding(None) | WindowFrameBound::Following(None) => {
                FrameEdge::Unbounded
            }
            WindowFrameBound::Preceding(Some(offset)) => FrameEdge::Rows(-row_count(offset)?),
            WindowFrameBound::Following(Some(offset)) => FrameEdge::Rows(row_count(offset)?),
        })
    }

    fn range_edge(
        &mut self,
        bound: &WindowFrameBound,
        spec: &WindowSpec,
        order: &[SortKey],
    ) -> Result<FrameEdge> {
        match bound {
            WindowFrameBound::CurrentRow => Ok(FrameEdge::Peers),
            WindowFrameBound::Preceding(None) | WindowFrameBound::Following(None) => {
                Ok(FrameEdge::Unbounded)
            }
            WindowFrameBound::Preceding(Some(offset)) => {
                self.range_offset(offset, Direction::Preceding, spec, order)
            }
            WindowFrameBound::Following(Some(offset)) => {
                self.range_offset(offset, Direction::Following, spec, order)
            }
        }
    }

    /// Binds `offset PRECEDING` or `offset FOLLOWING` in a RANGE frame. With `ORDER BY a`, the edge
    /// `5 PRECEDING` is where the key reaches the current row's `a - 5`.
    fn range_offset(
        &mut self,
        offset: &ast::Expr,
        direction: Direction,
        spec: &WindowSpec,
        order: &[SortKey],
    ) -> Result<FrameEdge> {
        let [key] = order else {
            bail!(
                WindowFrame,
                "A RANGE frame with an offset needs exactly one ORDER BY expression"
            );
        };
        self.check_range_offset(offset, key.value.ty)?;

        // The following rows have greater keys in ascending order, and lesser keys in descending.
        let is_added = (direction == Direction::Following) != key.descending;

        // Compute the value of the key at the edge.
        let edge_value = if let Some(interval) = Interval::of(offset) {
            let mut args = self.date_and_interval(&spec.order_by[0].expr, interval)?;
            args[0] = on_calendar(args[0].clone());
            self.builtin(if is_added { "date_add" } else { "date_sub" }, args)?
        } else {
            // An integer key is widened to a decimal, so that an unsigned one can go below zero.
            let mut ty = key.value.ty;
            if ty.is_integer() {
                ty = Type::decimal(INTEGER_DIGITS, 0);
            }
            let op = if is_added {
                ArithmeticOp::Add
            } else {
                ArithmeticOp::Subtract
            };
            Expr::arithmetic(op, key.value.clone().cast_exactly(ty), self.expr(offset)?)
        };

        let (key_value, edge_value) = Expr::comparable(key.value.clone(), edge_value);
        Ok(FrameEdge::Range {
            sort_key: key_value,
            bound: edge_value,
        })
    }

    /// Checks that the offset of a RANGE frame is a constant, is not negative, and suits the key.
    fn check_range_offset(&mut self, offset: &ast::Expr, key_type: Type) -> Result<()> {
        let (amount, suits_key) = match Interval::of(offset) {
            Some(interval) => (interval.amount, key_type.is_temporal()),
            None => (offset, key_type.is_number()),
        };
        let is_negative = Expr::compare(Comparison::Lt, self.expr(amount)?, Expr::int(0));
        let is_valid_amount = is_negative.constant_value() == Some(Value::int(0));
        if !suits_key || !is_valid_amount {
            bail!(
                WindowFrame,
                "A RANGE frame's offset is a constant number for numbers, or an INTERVAL for dates"
            );
        }
        Ok(())
    }
}
