//! Searches for good designs by iterated local search, with the estimated score as the cost.
//!
//! A *climb* goes through some tables, gives each the best of its layouts and of its indexes' places, and
//! goes round again until none changes. That alone gets stuck: a transaction commits in one phase only once
//! all its tables have changed. So a *jump* gives all the tables of one domain that domain's key, climbs
//! from there, and is kept if it ends lower. The result is a local optimum, and a better design may exist.
//!
//! | Module | Job |
//! |---|---|
//! | `choice` | what a design may do with one table |
//! | `candidates` | the layouts that are worth trying for each table |
//! | `hashing`, `periods` | the methods, counts and ranges of their partitions |
//! | `stand_ins` | the definition that a choice gives a table |
//! | this file | the search |

mod candidates;
mod choice;
mod hashing;
mod periods;
mod stand_ins;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use foldhash::HashMap;
use itertools::Itertools;

use super::estimate::{Design, Estimator, KindCost, Spread};
use super::score::{Score, Work};
use super::tables::{ColumnRef, TableId};
use crate::catalog::{Catalog, Table, TableSchema};
use crate::error::{Error, Result};
use crate::session::Session;

pub use candidates::{Candidates, Evidence, ranged_column};
pub use choice::{Choice, IndexPlace, Layout};
pub use stand_ins::StandIns;

/// To be worth moving rows for, a change must save this many points on each statement that uses its table.
const LAYOUT_MARGIN: f64 = 0.02;
const HASH_ON_TOP_MARGIN: f64 = 0.2;
const INDEX_MARGIN: f64 = 0.1;
const RANK_MARGIN: f64 = 0.005;

/// Deleting old rows one by one costs more than the score can see, in compactions and in slower scans. So
/// doing without ranges of time must save this many points on each statement that uses the table.
const PURGE_MARGIN: f64 = 10.0;

/// A table that grows will not stay small. Leaving it whole must save this many points for each new row.
const GROWTH_MARGIN: f64 = 1.5;

/// A climb goes round, and the jumps are all tried, at most this many times.
const MAX_CLIMB_ROUNDS: usize = 4;
const MAX_JUMP_ROUNDS: usize = 2;

/// The keys of this many of the largest tables decide what kind of design it is.
const DECISIVE_TABLES: usize = 2;

/// A design is a finalist only if its cost is at most this many times the best's.
const MAX_FINALIST_COST: f64 = 1.25;

/// A design, with its estimated cost.
#[derive(Clone)]
pub struct Position {
    pub choices: BTreeMap<TableId, Rc<Choice>>,
    pub design: Design,
    pub score: Score,
    /// The cost of each kind of transaction, and the sum of their loads.
    kinds: Vec<Rc<KindCost>>,
    load: Spread,
    /// The points that its changes have to save before they are worth making.
    pub margin: f64,
}

impl Position {
    fn cost(&self) -> f64 {
        self.score.points() + self.margin
    }

    /// Sums are kept up by subtraction, so a very small gain may be no more than rounding.
    fn is_better_than(&self, other: &Self) -> bool {
        self.cost() < other.cost() * (1.0 - 1e-9)
    }
}

/// New layouts for several tables.
type Jump = Vec<(TableId, Layout)>;

pub struct Search<'a> {
    original: &'a Session,
    pub evidence: &'a Evidence<'a>,
    pub candidates: &'a Candidates,
    pub stand_ins: StandIns<'a>,
    pub estimator: Estimator<'a>,
    /// For each table, the kinds of transaction that use it.
    kinds_of: BTreeMap<TableId, Vec<usize>>,
    /// The best places so far for a table's indexes under a layout. They hardly depend on other tables.
    best_choices: HashMap<(TableId, Layout), Rc<Choice>>,
    /// The tables whose generated primary keys need no index to stay unique.
    trusted_counters: BTreeSet<TableId>,
}

impl<'a> Search<'a> {
    pub fn new(
        original: &'a Session,
        evidence: &'a Evidence<'a>,
        candidates: &'a Candidates,
    ) -> Result<Self> {
        let mut kinds_of: BTreeMap<TableId, Vec<usize>> = BTreeMap::new();
        for (number, kind) in evidence.profile.kinds.iter().enumerate() {
            for &table in &kind.tables {
                kinds_of.entry(table).or_default().push(number);
            }
        }
        Ok(Self {
            original,
            evidence,
            candidates,
            stand_ins: StandIns::new(original, evidence, candidates)?,
            estimator: Estimator::new(original, evidence.tables, evidence.profile)?,
            kinds_of,
            best_choices: HashMap::default(),
            trusted_counters: BTreeSet::new(),
        })
    }

    /// Returns the best design that it finds, and then those of other kinds that come close to it.
    pub fn finalists(&mut self) -> Result<Vec<Position>> {
        let mut start = self.current()?;
        for (&table, own) in &self.candidates.tables {
            if own.is_oversized {
                start = self
                    .with_layout(&start, table, own.layouts[0])?
                    .unwrap_or(start);
            }
        }
        let mut optima = self.explore(start, "designs tried")?;

        optima.sort_by(|a, b| a.cost().total_cmp(&b.cost()));
        let highest_cost = MAX_FINALIST_COST * optima[0].cost();
        let largest = self.largest(self.candidates.tables.keys().copied());
        let kind_of = |position: &Position| {
            largest
                .iter()
                .map(|table| position.choices[table].layout)
                .collect_vec()
        };
        optima.retain(|position| position.cost() <= highest_cost);
        Ok(optima.into_iter().unique_by(kind_of).collect())
    }

    /// Returns the best design near `start` if the generated ids of `tables` need no index to stay unique.
    pub fn trusting_counters(
        &mut self,
        start: &Position,
        tables: BTreeSet<TableId>,
    ) -> Result<Position> {
        self.best_choices
            .retain(|(table, _), _| !tables.contains(table));
        self.trusted_counters = tables;
        let mut optima = self.explore(start.clone(), "designs tried for a changed application")?;
        Ok(optima.pop().expect("the last optimum is the best"))
    }

    /// Lists the changes to one table that leave a design of the same kind: a global index made local,
    /// or a lesser table kept, duplicated or given its next best key. The likeliest come first.
    pub fn small_changes(&mut self, from: &Position) -> Result<Vec<(TableId, Rc<Choice>)>> {
        let decisive = self.largest(self.candidates.tables.keys().copied());
        let mut changes: Vec<(TableId, Position)> = Vec::new();
        for (&table, own) in &self.candidates.tables {
            let chosen = &from.choices[&table];
            let all_places = self.stand_ins.index_places(table, chosen.layout);
            for (index, places) in all_places.iter().enumerate() {
                if places.contains(&IndexPlace::Local)
                    && !matches!(
                        chosen.indexes[index],
                        IndexPlace::Local | IndexPlace::Unchanged
                    )
                {
                    let mut choice = Choice::clone(chosen);
                    choice.indexes[index] = IndexPlace::Local;
                    changes.extend(
                        self.with_choice(from, table, Rc::new(choice))?
                            .map(|changed| (table, changed)),
                    );
                }
            }

            let mut other_keys = Vec::new();
            let is_open =
                |&&layout: &&Layout| layout != chosen.layout && !decisive.contains(&table);
            for &layout in own.layouts.iter().filter(is_open) {
                let changed = self.with_layout(from, table, layout)?;
                match layout {
                    Layout::Keep | Layout::Duplicate => {
                        changes.extend(changed.map(|changed| (table, changed)))
                    }
                    Layout::Together => {}
                    _ => other_keys.extend(changed),
                }
            }
            let next_best = other_keys
                .into_iter()
                .min_by(|a, b| a.cost().total_cmp(&b.cost()));
            changes.extend(next_best.map(|changed| (table, changed)));
        }
        changes.sort_by(|a, b| a.1.cost().total_cmp(&b.1.cost()));
        Ok(changes
            .into_iter()
            .map(|(table, changed)| (table, changed.choices[&table].clone()))
            .collect())
    }

    /// Returns the local optima that the jumps from `start` lead to. The last is the best.
    fn explore(&mut self, start: Position, label: &str) -> Result<Vec<Position>> {
        let all_tables = self.candidates.tables.keys().copied().collect_vec();
        let jumps = self.jumps();
        let mut optima = Vec::new();
        let mut best = start;
        for round in 0..MAX_JUMP_ROUNDS {
            let before = best.clone();
            best = self.climb(best, &all_tables)?;
            for (number, jump) in jumps.iter().enumerate() {
                self.original.report_progress(
                    label,
                    round * jumps.len() + number,
                    MAX_JUMP_ROUNDS * jumps.len(),
                )?;
                let mut landed = self.jump(&best, jump)?;
                if landed.is_better_than(&best) {
                    std::mem::swap(&mut best, &mut landed);
                }
                if landed.cost() <= MAX_FINALIST_COST * best.cost() {
                    optima.push(landed);
                }
            }
            if !best.is_better_than(&before) {
                break;
            }
        }
        optima.push(self.climb(best, &all_tables)?);
        Ok(optima)
    }

    /// Makes a jump for each domain that several tables could be hashed by, and for each set of small
    /// tables that could lie together. Those of the busiest tables come first.
    fn jumps(&self) -> Vec<Jump> {
        let mut by_domain: BTreeMap<_, Jump> = BTreeMap::new();
        let mut by_neighbourhood: BTreeMap<_, Jump> = BTreeMap::new();
        for (&table, own) in &self.candidates.tables {
            for &layout in &own.layouts {
                let jump = match layout {
                    Layout::Hash(position) | Layout::HashThenRange { key: position, .. } => {
                        let domain = self.evidence.domains.of(ColumnRef { table, position });
                        by_domain.entry(domain).or_default()
                    }
                    Layout::Together => by_neighbourhood.entry(&own.neighbourhood).or_default(),
                    _ => continue,
                };

                // A table with several columns in the domain takes the one that is used most.
                if jump.iter().all(|&(other, _)| other != table) {
                    jump.push((table, layout));
                }
            }
        }

        let weight_of = |jump: &Jump| {
            jump.iter()
                .map(|(table, _)| self.candidates.tables[table].weight)
                .sum::<f64>()
        };
        let jumps = by_domain
            .into_values()
            .chain(by_neighbourhood.into_values());
        let jumps = jumps.filter(|jump| jump.len() > 1);
        jumps
            .sorted_by(|a, b| weight_of(b).total_cmp(&weight_of(a)))
            .collect()
    }

    fn jump(&mut self, from: &Position, jump: &Jump) -> Result<Position> {
        let mut position = from.clone();
        for &(table, layout) in jump {
            position = self
                .with_layout(&position, table, layout)?
                .unwrap_or(position);
        }

        // The largest tables stay, or the climb would often lead straight back.
        let pinned = self.largest(jump.iter().map(|&(table, _)| table));
        for &table in &pinned {
            position = self.tune_indexes(position, table)?;
        }
        let others = jump
            .iter()
            .map(|&(table, _)| table)
            .filter(|table| !pinned.contains(table));
        self.climb(position, &others.collect_vec())
    }

    fn largest(&self, tables: impl Iterator<Item = TableId>) -> Vec<TableId> {
        let bytes_of = |table: &TableId| self.evidence.tables.bytes(*table);
        let by_size = tables.sorted_by(|a, b| bytes_of(b).total_cmp(&bytes_of(a)));
        by_size.take(DECISIVE_TABLES).collect()
    }

    fn climb(&mut self, mut position: Position, tables: &[TableId]) -> Result<Position> {
        for _ in 0..MAX_CLIMB_ROUNDS {
            let before = position.clone();
            for &table in tables {
                self.original.check_not_cancelled()?;
                for &layout in &self.candidates.tables[&table].layouts {
                    if let Some(next) = self.with_layout(&position, table, layout)?
                        && next.is_better_than(&position)
                    {
                        position = next;
                    }
                }
                position = self.tune_indexes(position, table)?;
            }
            if !position.is_better_than(&before) {
                break;
            }
        }
        Ok(position)
    }

    /// Gives a table a layout, with the best places for its indexes that are known. It returns `None` if
    /// the table does not accept the layout.
    pub fn with_layout(
        &mut self,
        from: &Position,
        table: TableId,
        layout: Layout,
    ) -> Result<Option<Position>> {
        if let Some(choice) = self.best_choices.get(&(table, layout)) {
            return self.with_choice(from, table, choice.clone());
        }
        let places = self.stand_ins.index_places(table, layout);
        let indexes = places.iter().map(|places| places[0]).collect();
        let Some(plain) = self.with_choice(from, table, Rc::new(Choice { layout, indexes }))?
        else {
            return Ok(None);
        };
        Ok(Some(self.tune_indexes(plain, table)?))
    }

    /// Gives each of a table's indexes in turn its best place.
    fn tune_indexes(&mut self, mut position: Position, table: TableId) -> Result<Position> {
        let layout = position.choices[&table].layout;
        let mut all_places = self.stand_ins.index_places(table, layout);
        if self.trusted_counters.contains(&table) && all_places[0][0] != IndexPlace::Unchanged {
            all_places[0].push(IndexPlace::Omitted);
        }
        for (index, places) in all_places.into_iter().enumerate() {
            for place in places {
                let mut choice = Choice::clone(&position.choices[&table]);
                choice.indexes[index] = place;
                if let Some(next) = self.with_choice(&position, table, Rc::new(choice))?
                    && next.is_better_than(&position)
                {
                    position = next;
                }
            }
        }
        self.best_choices
            .insert((table, layout), position.choices[&table].clone());
        Ok(position)
    }

    /// Changes one table, and estimates again the kinds of transaction that use it. It returns `None` if
    /// the table does not accept the choice.
    pub fn with_choice(
        &mut self,
        from: &Position,
        table: TableId,
        choice: Rc<Choice>,
    ) -> Result<Option<Position>> {
        if from.choices[&table] == choice {
            return Ok(Some(from.clone()));
        }
        let Some(placed) = self.stand_ins.get(table, &choice)? else {
            return Ok(None);
        };
        let mut position = from.clone();
        position.margin +=
            self.margin_of(table, &choice) - self.margin_of(table, &from.choices[&table]);
        position.choices.insert(table, choice);
        position.design.set(table, placed);

        let mut work = from.score.work;
        for &kind in &self.kinds_of[&table] {
            let cost = self.estimator.kind(&position.design, kind)?;
            work += cost.work;
            work += from.kinds[kind].work.times(-1.0);
            position.load.add_times(&cost.load, 1.0);
            position.load.add_times(&from.kinds[kind].load, -1.0);
            position.kinds[kind] = cost;
        }
        position.score =
            position
                .design
                .score(work, &position.load, self.evidence.tables.servers());
        Ok(Some(position))
    }

    fn margin_of(&self, table: TableId, choice: &Choice) -> f64 {
        // Of two layouts that are as good, the one with the ranges on top is the easier to keep up.
        let mut margin = match choice.layout {
            Layout::Keep => 0.0,
            Layout::HashThenRange { .. } => HASH_ON_TOP_MARGIN,
            _ => LAYOUT_MARGIN,
        };

        // The earlier of two candidates also wins a near tie.
        let mut layouts = self.candidates.tables[&table].layouts.iter();
        let rank = layouts.position(|&layout| layout == choice.layout);
        margin += RANK_MARGIN * rank.unwrap_or(0) as f64;

        for place in &choice.indexes {
            margin += match place {
                IndexPlace::Unchanged => 0.0,
                IndexPlace::Local if choice.layout != Layout::Keep => 0.0,
                _ => INDEX_MARGIN,
            };
        }

        let own = &self.candidates.tables[&table];
        if let Some((time, _)) = own.purge
            && !own.is_looked_up
        {
            let keeps_ranges = choice.layout == Layout::Keep
                && ranged_column(&self.evidence.tables[table].schema) == Some(time);
            if !keeps_ranges && choice.layout.time().is_none() {
                margin += PURGE_MARGIN;
            }
        }
        let stays_whole =
            choice.layout.key().is_none() && self.evidence.tables[table].partition_count() == 1;
        let unspread_rows = if stays_whole {
            own.growth.max(0.0)
        } else {
            0.0
        };
        margin * own.weight + GROWTH_MARGIN * unspread_rows
    }

    /// Estimates the design that changes nothing.
    pub fn current(&mut self) -> Result<Position> {
        let tables = self.evidence.tables;
        let mut choices = BTreeMap::new();
        let mut design = Design::new(tables);
        let mut margin = 0.0;
        for &table in self.candidates.tables.keys() {
            let choice = Choice {
                layout: Layout::Keep,
                indexes: vec![IndexPlace::Unchanged; tables[table].schema.indexes.len()],
            };
            let placed = self.stand_ins.get(table, &choice)?;
            design.set(
                table,
                placed.ok_or_else(|| Error::internal("a table cannot stay as it is"))?,
            );
            margin += self.margin_of(table, &choice);
            choices.insert(table, Rc::new(choice));
        }

        let mut kinds = Vec::new();
        let mut work = Work::default();
        let mut load = Spread::default();
        for kind in 0..self.evidence.profile.kinds.len() {
            let cost = self.estimator.kind(&design, kind)?;
            work += cost.work;
            load.add_times(&cost.load, 1.0);
            kinds.push(cost);
        }
        Ok(Position {
            score: design.score(work, &load, tables.servers()),
            choices,
            design,
            kinds,
            load,
            margin,
        })
    }

    /// Returns the catalog that a design makes, in which each table that it changes is empty.
    pub fn catalog_of(&self, position: &Position) -> Result<Catalog> {
        let tables = self.evidence.tables;
        let mut catalog = Catalog::clone(&tables.catalog);
        let group_of = |table: TableId| &position.design[table].table.schema.table_group;
        for (&id, choice) in &position.choices {
            let table = &position.design[id].table;
            let mut schema = TableSchema::clone(&table.schema);

            // A new table group gains nothing for a table that no transaction uses with another of it.
            let kinds = self.kinds_of[&id].iter();
            let mut used_with = kinds.flat_map(|&kind| &self.evidence.profile.kinds[kind].tables);
            let has_peer = used_with.any(|&other| other != id && group_of(other) == group_of(id));
            schema
                .table_group
                .take_if(|group| !has_peer && !tables.catalog.table_groups.contains_key(group));
            if let Some(group) = &schema.table_group {
                let sharding = self.stand_ins.sharding_of(id, choice.layout)?;
                catalog.table_groups.insert(group.clone(), sharding);
            }
            catalog.put_table(Table::new(
                schema,
                table.homes.to_vec(),
                table.next_auto_increment,
            ));
        }
        Ok(catalog)
    }
}
