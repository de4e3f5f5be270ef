//! Chooses among kinds of transaction when they do not all fit, without biasing the totals.
//!
//! 1. Kinds that together have every shape are kept, by a greedy set cover.
//! 2. The heaviest of the others are kept.
//! 3. The rest are drawn by systematic sampling, with probability proportional to weight. Those that
//!    are drawn share the weight of them all.

use super::ShapeId;

pub struct Candidate<'a> {
    pub shapes: &'a [ShapeId],
    /// It is above 0.
    pub weight: f64,
    /// What keeping it takes from the budget. It is above 0.
    pub cost: usize,
}

#[derive(Clone, Copy)]
pub struct Budget {
    pub total: usize,
    /// The most to spend on covering the shapes. If this is used up, it may break the total.
    pub for_cover: usize,
}

/// Returns the new weight of each candidate, or `None` if it is dropped. The sum does not change.
pub fn thin(
    candidates: &[Candidate],
    budget: Budget,
    random: &mut fastrand::Rng,
) -> Vec<Option<f64>> {
    if candidates.iter().map(|it| it.cost).sum::<usize>() <= budget.total {
        return candidates.iter().map(|it| Some(it.weight)).collect();
    }

    let mut weights = vec![None; candidates.len()];
    let mut spent = 0;
    for chosen in cover_shapes(candidates, budget.for_cover) {
        weights[chosen] = Some(candidates[chosen].weight);
        spent += candidates[chosen].cost;
    }

    // The others get some of the budget whatever the cover took, since they may be most of the weight.
    let mut room = budget.total.saturating_sub(spent).max(budget.total / 4);
    let mut others: Vec<usize> = (0..candidates.len()).collect();
    others.retain(|&other| weights[other].is_none());
    others.sort_by(|&a, &b| candidates[a].weight.total_cmp(&candidates[b].weight));

    // If each kind is drawn with a chance of weight / step, the expected cost is load / step. Keep the
    // heaviest for as long as the step that fills the room would make it certain.
    let mut loads = Vec::with_capacity(others.len());
    let mut load = 0.0;
    for &other in &others {
        load += candidates[other].weight * candidates[other].cost as f64;
        loads.push(load);
    }
    while let Some(&heaviest) = others.last() {
        let Candidate { weight, cost, .. } = candidates[heaviest];
        if weight * (room as f64) < loads[others.len() - 1] {
            break;
        }
        weights[heaviest] = Some(weight);
        room = room.saturating_sub(cost);
        others.pop();
    }
    let Some(last) = others.len().checked_sub(1) else {
        return weights;
    };

    // Lay the light kinds end to end, and draw those under evenly spaced points.
    let light_weight: f64 = others.iter().map(|&other| candidates[other].weight).sum();
    let mean_cost = loads[last] / light_weight;
    let points = ((room as f64 / mean_cost) as usize).clamp(1, others.len());
    let step = light_weight / points as f64;
    let offset = random.f64();
    let mut position = 0;
    let mut end = candidates[others[0]].weight;
    for point in 0..points {
        while position < last && end <= (point as f64 + offset) * step {
            position += 1;
            end += candidates[others[position]].weight;
        }
        *weights[others[position]].get_or_insert(0.0) += step;
    }
    weights
}

/// Returns candidates that together have every shape, or the heaviest shapes that `budget` allows.
fn cover_shapes(candidates: &[Candidate], budget: usize) -> Vec<usize> {
    // Find each shape's weight, and the candidates that have it.
    let all_shapes = candidates.iter().flat_map(|candidate| candidate.shapes);
    let shape_count = all_shapes.max().map_or(0, |last| last + 1);
    let mut holders = vec![Vec::new(); shape_count];
    let mut shape_weights = vec![0.0_f64; shape_count];
    for (position, candidate) in candidates.iter().enumerate() {
        for &shape in candidate.shapes {
            holders[shape].push(position);
            shape_weights[shape] += candidate.weight;
        }
    }
    let mut shapes: Vec<ShapeId> = (0..shape_count).collect();
    shapes.sort_by(|&a, &b| shape_weights[b].total_cmp(&shape_weights[a]));

    // For each shape that is still missing, take the candidate that adds the most shapes for its cost.
    let mut new_shapes: Vec<usize> = candidates.iter().map(|it| it.shapes.len()).collect();
    let mut is_covered = vec![false; shape_count];
    let mut chosen = Vec::new();
    let mut room = budget;
    for shape in shapes {
        if is_covered[shape] {
            continue;
        }
        let gain = |holder: usize| new_shapes[holder] as f64 / candidates[holder].cost as f64;
        let affordable = holders[shape]
            .iter()
            .filter(|&&it| candidates[it].cost <= room);
        let Some(&best) = affordable.max_by(|&&a, &&b| {
            let by_weight = candidates[a].weight.total_cmp(&candidates[b].weight);
            gain(a).total_cmp(&gain(b)).then(by_weight)
        }) else {
            continue;
        };

        chosen.push(best);
        room -= candidates[best].cost;
        for &covered in candidates[best].shapes {
            if !std::mem::replace(&mut is_covered[covered], true) {
                for &holder in &holders[covered] {
                    new_shapes[holder] -= 1;
                }
            }
        }
    }
    chosen
}
