//! Co-location: whether every two rows that a join would match are in the same task, and how the
//! join's rows are then laid out.

use super::layout::{KeyPart, Layout, Partitioning};
use crate::catalog::ServerId;
use crate::plan::{Join, Obstacle, Side};

/// The layout of a join that runs on inputs of these layouts, or what keeps it from doing so.
pub fn join_layout(join: &Join, layouts: [&Layout; 2], root: ServerId) -> Result<Layout, Obstacle> {
    let colocated = match layouts {
        // Replicated rows are wherever the other side is.
        [Layout::Replicated, Layout::Replicated] => Some(Layout::Single(root)),
        [Layout::Replicated, Layout::Single(server)]
        | [Layout::Single(server), Layout::Replicated] => Some(Layout::Single(*server)),
        [Layout::Replicated, Layout::Partitioned(right)] => beside_copies(join, Side::Right, right),
        [Layout::Partitioned(left), Layout::Replicated] => beside_copies(join, Side::Left, left),

        // Otherwise the sides must be in the same task, or be divided into tasks in the same way.
        [Layout::Single(left), Layout::Single(right)] if left == right => {
            Some(Layout::Single(*left))
        }
        [Layout::Partitioned(left), Layout::Partitioned(right)] => {
            partition_wise(join, left, right)?
        }
        _ => None,
    };
    colocated.ok_or_else(|| obstacle(join, layouts, root))
}

/// The layout when one `side` is partitioned, and each of its tasks has a copy of the other.
fn beside_copies(join: &Join, side: Side, partitioning: &Partitioning) -> Option<Layout> {
    // No task could tell whether a copied row has a match in some other task.
    if join.kind.tracks_matches(side.other()) {
        return None;
    }
    Some(Layout::Partitioned(Partitioning {
        table: partitioning.table.clone(),
        key: key_after_join(join, &[(side, partitioning)]),
        placements: partitioning.placements.clone(),
    }))
}

/// The layout of a partition-wise join, in which each task joins one granule of each side. It is
/// `None` unless the sides are divided alike, by keys that the join equates part for part.
fn partition_wise(
    join: &Join,
    left: &Partitioning,
    right: &Partitioning,
) -> Result<Option<Layout>, Obstacle> {
    if join.keys.is_empty() {
        return Err(Obstacle::NoEquality);
    }
    let are_equated = |(left_part, right_part): (&KeyPart, &KeyPart)| {
        join.keys
            .iter()
            .any(|key| left_part.is(key.side(Side::Left)) && right_part.is(key.side(Side::Right)))
    };
    if !left.divides_like(right) || !left.key.iter().zip(&right.key).all(are_equated) {
        return Ok(None);
    }

    let needs_task =
        |left_has_rows, right_has_rows| join.kind.may_give_rows(left_has_rows, right_has_rows);
    Ok(Some(Layout::Partitioned(Partitioning {
        table: left.table.clone(),
        key: key_after_join(join, &[(Side::Left, left), (Side::Right, right)]),
        placements: left.placements_with(right, needs_task)?,
    })))
}

/// The expressions that still tell a row's granule after the join, given its partitioned sides.
fn key_after_join(join: &Join, sides: &[(Side, &Partitioning)]) -> Vec<KeyPart> {
    let part_count = sides
        .iter()
        .map(|(_, partitioning)| partitioning.key.len())
        .max()
        .expect("at least one side is partitioned");
    let mut key = vec![KeyPart::default(); part_count];

    for &(side, partitioning) in sides {
        // A side's key says nothing of the other side's unmatched rows, if the join keeps those.
        if join.kind.keeps_unmatched(side.other()) {
            continue;
        }
        for (joined_part, part) in key.iter_mut().zip(&partitioning.key) {
            for value in &part.0 {
                joined_part.add(value);
            }

            // What the join equates with the part equals it too, unless it may be padded with NULL.
            if join.kind.pads(side.other()) {
                continue;
            }
            for join_key in &join.keys {
                if part.is(join_key.side(side)) {
                    joined_part.add(join_key.side(side.other()));
                }
            }
        }
    }
    key
}

/// Says why inputs of these layouts cannot be joined where they are.
fn obstacle(join: &Join, layouts: [&Layout; 2], root: ServerId) -> Obstacle {
    let mut not_on_keys = Vec::new();
    for (side, layout) in Side::BOTH.into_iter().zip(layouts) {
        if let Layout::Partitioned(partitioning) = layout
            && partitioning.find_key(join.keys_of(side)).is_none()
        {
            not_on_keys.push(layout.distribution(root));
        }
    }

    if not_on_keys.is_empty() || join.keys.is_empty() {
        return Obstacle::DifferentDistributions(layouts.map(|layout| layout.distribution(root)));
    }
    Obstacle::NotOnKeys(not_on_keys)
}
