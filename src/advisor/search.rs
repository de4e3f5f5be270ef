//! Ranks designs by the planner's cost, without moving a row: each is planned over sketches, which
//! are tables with the design's partitions and the real table's statistics.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::clues::Clues;
use super::design::{Choice, Design};
use super::trial::Fullest;
use super::workload::Workload;
use crate::catalog::{Catalog, Table};
use crate::error::Result;
use crate::session::Session;

/// A change must save this share of the cost, or it is not worth moving rows for.
const LEAST_GAIN: f64 = 0.002;
/// The families from which a search starts: those that have most rows.
const STARTS: usize = 6;

/// New choices for some tables.
type Move = BTreeMap<usize, Choice>;

#[derive(Clone, Copy)]
struct Rank {
    excess: f64,
    cost: f64,
}

impl Rank {
    /// Balance comes first, since one server that holds everything moves no bytes at all.
    fn beats(self, other: Self) -> bool {
        self.excess < other.excess
            || (self.excess == other.excess && self.cost < other.cost * (1.0 - LEAST_GAIN))
    }
}

struct Search<'a> {
    original: &'a Session,
    planner: Session,
    catalog: Arc<Catalog>,
    workload: &'a Workload,
    clues: &'a Clues,
    sketches: HashMap<(usize, Choice), Table>,
    /// By the statement, and the choices for the tables that it reads.
    costs: HashMap<(usize, Vec<Choice>), f64>,
}

/// Designs that no one move improves, the cheapest first.
pub fn cheapest(original: &Session, workload: &Workload, clues: &Clues) -> Result<Vec<Design>> {
    let (planner, catalog) = (original.sandbox()?, original.snapshot());
    let mut search = Search {
        original,
        planner,
        catalog,
        workload,
        clues,
        sketches: HashMap::default(),
        costs: HashMap::default(),
    };
    let singles = search.sketch_all();
    let possible = |step: Move| {
        step.into_iter()
            .filter(|pair| search.sketches.contains_key(pair))
            .collect::<Move>()
    };
    let rows = |step: &Move| {
        step.keys()
            .map(|&at| clues.tables[at].rows())
            .sum::<usize>()
    };
    let families = clues
        .families
        .iter()
        .map(|family| possible(clues.by_family(family)));
    let families = families
        .sorted_by_key(|step| std::cmp::Reverse(rows(step)))
        .collect_vec();
    let (current, moves) = (
        Design(vec![Choice::Keep; clues.tables.len()]),
        [families.clone(), singles].concat(),
    );

    let mut found = Vec::new();
    // A start's own choices are held, or every search would end at the same design.
    for held in families.into_iter().take(STARTS).chain([Move::new()]) {
        let largest = held
            .keys()
            .sorted_by_key(|&&at| clues.tables[at].rows())
            .rev()
            .take(2)
            .collect_vec();
        let free = moves.iter().map(|step| {
            step.iter()
                .filter(|(at, _)| !largest.contains(at))
                .map(|(&at, &choice)| (at, choice))
                .collect()
        });
        found.push(search.descend(moved(&current, &held), &free.collect_vec()));
    }
    found.sort_by(|(_, a), (_, b)| {
        a.excess
            .total_cmp(&b.excess)
            .then(a.cost.total_cmp(&b.cost))
    });
    let designs = found
        .into_iter()
        .map(|(design, _)| design)
        .filter(|design| !design.script(clues).is_empty());
    Ok(designs.unique_by(|design| design.script(clues)).collect())
}

fn moved(design: &Design, step: &Move) -> Design {
    Design(
        design
            .0
            .iter()
            .enumerate()
            .map(|(at, own)| *step.get(&at).unwrap_or(own))
            .collect(),
    )
}

impl Search<'_> {
    /// Sketches each choice that its table accepts, and gives those as moves.
    fn sketch_all(&mut self) -> Vec<Move> {
        let all = self
            .clues
            .choices
            .iter()
            .enumerate()
            .flat_map(|(at, own)| own.iter().map(move |&choice| (at, choice)));
        let accepted = all.filter_map(|(at, choice)| {
            let sketch = self.sketch(&self.clues.tables[at], choice).ok()?;
            self.sketches.insert((at, choice), sketch);
            Some(Move::from([(at, choice)]))
        });
        accepted.collect()
    }

    /// The choice's statements are run on an emptied table, which checks them as for a real one.
    fn sketch(&mut self, table: &std::sync::Arc<Table>, choice: Choice) -> Result<Table> {
        if choice == Choice::Keep {
            return Ok(Table::clone(table));
        }
        let (mut schema, mut catalog) = ((*table.schema).clone(), (*self.catalog).clone());
        schema.table_group = None;
        catalog.put_table(Table::new(
            schema,
            (0..table.partitions.len()).collect(),
            table.next_auto_increment,
        ));
        self.planner.set_catalog(catalog.into());
        let change = choice.change(table, self.clues.partitions);
        for sql in change.division.iter().chain(&change.placement) {
            self.planner.run_for_trace(sql)?;
        }
        table.stand_in(
            self.planner
                .snapshot()
                .table(&table.schema.database, &table.schema.name)?,
        )
    }

    fn descend(&mut self, mut design: Design, moves: &[Move]) -> (Design, Rank) {
        let mut rank = self.rank(&design);
        // Balance may be bought with cost, and cost never with balance, so no design comes twice.
        loop {
            let mut best: Option<(Design, Rank)> = None;
            for neighbour in moves
                .iter()
                .map(|step| moved(&design, step))
                .filter(|other| *other != design)
            {
                let own = self.rank(&neighbour);
                if own.beats(best.as_ref().map_or(rank, |(_, best)| *best)) {
                    best = Some((neighbour, own));
                }
            }
            let Some(better) = best else {
                return (design, rank);
            };
            (design, rank) = better;
        }
    }

    fn rank(&mut self, design: &Design) -> Rank {
        let tables = design
            .0
            .iter()
            .enumerate()
            .map(|(at, &choice)| &self.sketches[&(at, choice)]);
        let (excess, mut catalog) = (
            Fullest::among(tables.clone(), &self.catalog).excess,
            (*self.catalog).clone(),
        );
        tables.for_each(|table| catalog.put_table(table.clone()));
        self.planner.copy_settings_from(self.original);
        self.planner.set_catalog(catalog.into());
        let mut cost = 0.0;
        for (number, (step, read)) in self.workload.0.iter().zip(&self.clues.read).enumerate() {
            if step.prepares {
                // One that reads a table finds no rows in a sketch, which changes no cost much.
                self.planner.run_for_trace(&step.sql).ok();
            } else if !read.is_empty() {
                let key = (number, read.iter().map(|&at| design.0[at]).collect());
                // A statement on a table that the workload itself makes cannot be planned here.
                cost += step.weight
                    * *self
                        .costs
                        .entry(key)
                        .or_insert_with(|| self.planner.estimate_cost(&step.sql).unwrap_or(0.0));
            }
        }
        Rank { excess, cost }
    }
}
