//! Searches for good designs by steepest-ascent hill climbing, from several starts.
//!
//! A climb estimates every design that is one *move* away, goes to the best of them, and ends when
//! none is better. A move changes one table, or hashes all the tables of an equivalence class by
//! their join columns. The second kind is needed because a join gains most when both its tables
//! change, which moves of one table at a time may never reach.
//!
//! One climb starts from the current design, and one from each of the largest classes. Each ends at
//! a local optimum, so the best of all designs can be missed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use super::candidates::{Candidates, TableId};
use super::design::{Choice, Design};
use super::what_if::{Estimate, WhatIf};
use super::workload::Workload;
use crate::error::Result;
use crate::session::Session;

/// A move must save this share of the estimated cost, or it is not worth moving rows for.
const MIN_MOVE_GAIN: f64 = 0.002;

/// At most this many equivalence classes get a climb of their own.
const MAX_CLASS_STARTS: usize = 6;

/// The keys of this many of the largest tables decide what kind of design it is. A climb that starts
/// from a class may not change so many of the class's.
const DECISIVE_TABLES: usize = 2;

/// New choices for some of the tables.
type Move = BTreeMap<TableId, Choice>;

struct EstimatedDesign {
    design: Design,
    estimate: Estimate,
}

/// Returns the designs at which the climbs end, in the order in which to try them. They all differ from each other, and
/// from the current design.
pub fn best_designs(
    original: &Session,
    workload: &Workload,
    candidates: &Candidates,
) -> Result<Vec<Design>> {
    let mut what_if = WhatIf::new(original, workload, candidates)?;
    let class_moves = class_moves(candidates, &what_if);
    let mut moves = class_moves.clone();
    moves.extend(single_table_moves(candidates, &what_if));

    // Climb from each of the largest classes, and then from the current design.
    let current = Design::current(candidates);
    let mut optima = Vec::new();
    for first_move in class_moves.iter().take(MAX_CLASS_STARTS) {
        // Without pinned tables, the climbs would tend to end at the same design, and leave the
        // trials nothing to compare.
        let pinned = largest_tables(first_move.keys().copied(), candidates);
        let start = apply(first_move, &current);
        optima.push(climb(&mut what_if, start, &leaving_alone(&pinned, &moves))?);
    }
    optima.push(climb(&mut what_if, current, &moves)?);

    // Balance comes before cost.
    optima.sort_by(|a, b| {
        let by_balance = a.estimate.excess.total_cmp(&b.estimate.excess);
        by_balance.then(a.estimate.cost.total_cmp(&b.estimate.cost))
    });

    // Designs are told apart by their scripts, because different choices can come to the same
    // thing: hashing a table by the key that it already has is the same as keeping it.
    let designs = optima
        .into_iter()
        .map(|optimum| optimum.design)
        .filter(|design| !design.script(candidates).is_empty())
        .unique_by(|design| design.script(candidates))
        .collect();
    Ok(variants_last(designs, candidates))
}

/// Moves back each design that treats the largest tables as an earlier one does. There are few trials,
/// and one of such a variant would show little that is new.
fn variants_last(designs: Vec<Design>, candidates: &Candidates) -> Vec<Design> {
    let largest = largest_tables(0..candidates.tables.len(), candidates);
    let mut seen = HashSet::new();
    let (distinct, variants): (Vec<Design>, Vec<Design>) =
        designs.into_iter().partition(|design| {
            let choices: Vec<Choice> = largest.iter().map(|&table| design.choices[table]).collect();
            seen.insert(choices)
        });
    distinct.into_iter().chain(variants).collect()
}

/// Makes a move for each equivalence class. Those whose tables have the most rows come first.
fn class_moves(candidates: &Candidates, what_if: &WhatIf) -> Vec<Move> {
    let mut moves = Vec::new();
    for class in &candidates.equivalence_classes {
        // A table with several columns in the class is hashed by the first that is a candidate.
        let mut class_move = Move::new();
        for column in class {
            let choice = Choice::Hash(column.position);
            if candidates.choices[column.table].contains(&choice) {
                class_move.entry(column.table).or_insert(choice);
            }
        }
        class_move.retain(|&table, &mut choice| what_if.allows(table, choice));
        moves.push(class_move);
    }

    let rows_of = |&table: &TableId| candidates.tables[table].rows();
    moves.sort_by_key(|class_move| Reverse(class_move.keys().map(rows_of).sum::<usize>()));
    moves
}

fn single_table_moves(candidates: &Candidates, what_if: &WhatIf) -> Vec<Move> {
    let mut moves = Vec::new();
    for (table, choices) in candidates.choices.iter().enumerate() {
        for &choice in choices {
            if what_if.allows(table, choice) {
                moves.push(Move::from([(table, choice)]));
            }
        }
    }
    moves
}

fn largest_tables(tables: impl Iterator<Item = TableId>, candidates: &Candidates) -> Vec<TableId> {
    tables
        .sorted_by_key(|&table| candidates.tables[table].rows())
        .rev()
        .take(DECISIVE_TABLES)
        .collect()
}

/// Returns the moves without their changes to the pinned tables.
fn leaving_alone(pinned: &[TableId], moves: &[Move]) -> Vec<Move> {
    let mut moves = moves.to_vec();
    for changes in &mut moves {
        changes.retain(|table, _| !pinned.contains(table));
    }
    moves
}

fn apply(changes: &Move, design: &Design) -> Design {
    let mut changed = design.clone();
    for (&table, &choice) in changes {
        changed.choices[table] = choice;
    }
    changed
}

/// Makes the best move again and again, until no move is an improvement. That must happen, because
/// each step lowers the excess, or keeps it and lowers the cost, so no design is reached twice.
fn climb(what_if: &mut WhatIf, start: Design, moves: &[Move]) -> Result<EstimatedDesign> {
    let mut position = EstimatedDesign {
        estimate: what_if.estimate(&start)?,
        design: start,
    };
    while let Some(better) = best_neighbour(what_if, &position, moves)? {
        position = better;
    }
    Ok(position)
}

/// Returns the best design that is one move from `position`, if any is an improvement on it.
fn best_neighbour(
    what_if: &mut WhatIf,
    position: &EstimatedDesign,
    moves: &[Move],
) -> Result<Option<EstimatedDesign>> {
    let mut best = None;
    let mut estimate_to_beat = position.estimate;
    for changes in moves {
        let design = apply(changes, &position.design);
        if design == position.design {
            continue;
        }
        let estimate = what_if.estimate(&design)?;
        if is_improvement(estimate, estimate_to_beat) {
            estimate_to_beat = estimate;
            best = Some(EstimatedDesign { design, estimate });
        }
    }
    Ok(best)
}

/// Better balance is an improvement at any cost. With equal balance, the cost decides.
fn is_improvement(new: Estimate, old: Estimate) -> bool {
    if new.excess != old.excess {
        return new.excess < old.excess;
    }
    new.cost < old.cost * (1.0 - MIN_MOVE_GAIN)
}
