//! Finds changes to the application that would gain what no design can.
//!
//! | The application | The change |
//! |---|---|
//! | joins two tables that share a partition key, but not by that key | add the key to the join |
//! | looks a row up without its partition key | add the key to the WHERE |
//! | has generated ids that a global index must keep unique | let the counter alone keep them so |
//! | deletes old rows from a table that has ranges of time | drop partitions |

use std::collections::BTreeSet;

use itertools::Itertools;

use super::layout::partitioning;
use super::reasons::list;
use crate::advisor::profile::ShapeProfile;
use crate::advisor::refusal::unless_refused;
use crate::advisor::replay::known_database;
use crate::advisor::report::Suggestion;
use crate::advisor::report::figures::{amount, amount_of, bytes, percentage};
use crate::advisor::score::Work;
use crate::advisor::search::{IndexPlace, Position, Search};
use crate::advisor::tables::{ColumnRef, TableId};
use crate::advisor::values::{Outline, Role, UsedColumn};
use crate::error::Result;
use crate::session::{Sandbox, Session};
use crate::types::quote_name;
use crate::workload::{ShapeId, Statement, Workload};

/// A change is mentioned only if it saves this share of the score.
const MIN_SAVED_SHARE: f64 = 0.005;

const MAX_SUGGESTIONS: usize = 10;

/// A condition that could be added to a statement.
struct Addition {
    change: String,
    condition: String,
    /// The offset in the statement's text at which it goes.
    offset: usize,
}

struct Suggester<'s, 'a> {
    original: &'s Session,
    workload: &'s Workload,
    search: &'s mut Search<'a>,
    position: &'s Position,
    /// It has the real data, which tells whether an added condition would change an answer.
    sandbox: Sandbox,
}

pub fn suggestions(
    original: &Session,
    workload: &Workload,
    search: &mut Search,
    position: &Position,
) -> Result<Vec<Suggestion>> {
    let profile = search.evidence.profile;
    let mut suggester = Suggester {
        sandbox: original.sandbox(search.evidence.tables.catalog.clone())?,
        original,
        workload,
        search,
        position,
    };
    let mut found = Vec::new();
    for (&id, shape) in &profile.shapes {
        found.extend(suggester.add_a_key(id, shape)?);
    }
    found.extend(suggester.trust_counters()?);
    found.retain(|suggestion| suggestion.saved_share >= MIN_SAVED_SHARE);
    found.sort_by(|a, b| b.saved_share.total_cmp(&a.saved_share));
    found.truncate(MAX_SUGGESTIONS);

    // These are what the ranges are for, so they are given whatever they save.
    for (&id, shape) in &profile.shapes {
        found.extend(suggester.drop_partitions(id, shape));
    }
    found.sort_by(|a, b| b.saved_share.total_cmp(&a.saved_share));
    Ok(found)
}

impl Suggester<'_, '_> {
    /// The column that the design hashes a table by.
    fn key_of(&self, table: TableId) -> Option<ColumnRef> {
        let choice = self.position.choices.get(&table)?;
        let placed = &self.position.design[table];
        let scheme = &placed.table.schema.scheme;
        let only_column = scheme.columns.iter().copied().exactly_one().ok();
        let position = choice.layout.key().or(only_column)?;
        let column = ColumnRef { table, position };
        let is_key = scheme.len() > 1
            && !placed.is_duplicate()
            && self.search.evidence.tables.is_hashable(column);
        is_key.then_some(column)
    }

    /// Finds the one condition that would save a shape of statement the most.
    fn add_a_key(&mut self, id: ShapeId, shape: &ShapeProfile) -> Result<Option<Suggestion>> {
        let tables = self.search.evidence.tables;
        let example = &shape.example;
        let database = known_database(example, &tables.catalog).or(self.original.database());
        let outline = Outline::new(&example.sql, database.unwrap_or_default(), tables);
        let mut additions = self.join_additions(&outline, shape)?;
        additions.extend(self.lookup_addition(&outline, shape)?);
        if additions.is_empty() {
            return Ok(None);
        }

        let design = &self.position.design;
        let Some(before) = self.search.estimator.work_of(design, id, example)? else {
            return Ok(None);
        };
        let mut best: Option<(Addition, Work)> = None;
        for addition in additions {
            let (head, tail) = outline.sql.split_at(addition.offset);
            let changed = Statement {
                sql: format!("{head} AND {}{tail}", addition.condition),
                ..example.clone()
            };
            if let Some(after) = self.search.estimator.work_of(design, id, &changed)?
                && best
                    .as_ref()
                    .is_none_or(|(_, best)| after.points() < best.points())
            {
                best = Some((addition, after));
            }
        }
        Ok(best.map(|(addition, after)| Suggestion {
            change: addition.change,
            statement: Some(self.workload.shapes[id].text.clone()),
            origin: Some(self.workload.shapes[id].origin.clone()),
            gain: describe_gain(before, after),
            saved_share: shape.weight * (before.points() - after.points())
                / self.position.score.points(),
        }))
    }

    /// Finds the joins that leave out a partition key which both their tables have.
    fn join_additions(&mut self, outline: &Outline, shape: &ShapeProfile) -> Result<Vec<Addition>> {
        let evidence = self.search.evidence;
        let mut additions = Vec::new();
        let by_pair = outline.joins.iter().into_group_map_by(|join| {
            let [a, b] = join.sides.map(|side| side.table_use);
            [a.min(b), a.max(b)]
        });
        for (uses, joins) in by_pair.into_iter().sorted_by_key(|(uses, _)| *uses) {
            // One of the two tables must be partitioned by the column, and the other must have it.
            let pair = uses.map(|table_use| outline.tables[table_use].table);
            let in_domain = |key: ColumnRef, table: TableId| {
                let own_key = self.key_of(table).into_iter();
                let mut columns = own_key.chain(evidence.tables.columns_of(table));
                columns.find(|&column| evidence.domains.of(column) == evidence.domains.of(key))
            };
            let mut keys = pair.iter().filter_map(|&table| self.key_of(table));
            let Some([a, b]) =
                keys.find_map(|key| Some([in_domain(key, pair[0])?, in_domain(key, pair[1])?]))
            else {
                continue;
            };
            let is_joined = shape
                .usage
                .joined
                .iter()
                .any(|joined| joined.contains(&a) && joined.contains(&b));
            if is_joined
                || [a, b]
                    .iter()
                    .all(|column| shape.usage.sought.contains(column))
            {
                continue;
            }

            // The condition must already hold of every pair of rows that the join matches.
            let named = |side: UsedColumn| {
                let alias = if side.table_use == uses[0] { "a" } else { "b" };
                format!(
                    "{alias}.{}",
                    quote_name(&evidence.tables.column(side.column).name)
                )
            };
            let sides = [
                UsedColumn {
                    table_use: uses[0],
                    column: a,
                },
                UsedColumn {
                    table_use: uses[1],
                    column: b,
                },
            ];
            let counterexample = format!(
                "SELECT 1 FROM {} a JOIN {} b ON {} WHERE ({}) IS NOT TRUE LIMIT 1",
                evidence.tables.quoted_name(pair[0]),
                evidence.tables.quoted_name(pair[1]),
                joins
                    .iter()
                    .map(|join| join.sides.map(named).join(" = "))
                    .join(" AND "),
                sides.map(named).join(" = "),
            );
            if unless_refused(self.sandbox.rows_of(&counterexample))?
                .is_none_or(|rows| !rows.is_empty())
            {
                continue;
            }

            let qualified = |side: UsedColumn| {
                [
                    &outline.tables[side.table_use].alias,
                    &evidence.tables.column(side.column).name,
                ]
            };
            let shown = sides
                .map(|side| qualified(side).iter().join("."))
                .join(" = ");
            additions.push(Addition {
                change: format!(
                    "Add {shown} to this join. It holds for all the joined rows in this data."
                ),
                condition: sides
                    .map(|side| qualified(side).map(|name| quote_name(name)).join("."))
                    .join(" = "),
                offset: joins[0].end,
            });
        }
        Ok(additions)
    }

    /// Finds a search of the first table that lacks its partition key, though its rows all share one.
    fn lookup_addition(
        &mut self,
        outline: &Outline,
        shape: &ShapeProfile,
    ) -> Result<Option<Addition>> {
        let evidence = self.search.evidence;
        let tables = evidence.tables;
        let mut equalities = outline
            .slots
            .iter()
            .filter(|slot| slot.role == Role::Equal(0) && slot.function.is_none());
        let is_in_list = |end: usize| outline.sql[end..].trim_start().starts_with([',', ')']);
        let found = equalities.find_map(|slot| {
            let used = slot.column.filter(|_| !is_in_list(slot.range.end))?;
            let is_id =
                evidence.domains.is_linked(used.column) || tables.is_in_unique_key(used.column);
            Some((
                slot,
                used,
                self.key_of(used.column.table).filter(|_| is_id)?,
            ))
        });

        // An application can know the tenant or the customer, but hardly a row's own id.
        let Some((slot, used, key)) = found else {
            return Ok(None);
        };
        let is_own_id = matches!(tables[key.table].schema.primary_key(), [only] if only.position == key.position);
        if shape.usage.sought.contains(&key) || is_own_id || !evidence.domains.is_linked(key) {
            return Ok(None);
        }

        let definition = tables.column(key);
        let keys_of_rows = format!(
            "SELECT DISTINCT {} FROM {} WHERE {} = {} LIMIT 2",
            quote_name(&definition.name),
            tables.quoted_name(key.table),
            quote_name(&tables.column(used.column).name),
            outline.text_of(slot),
        );
        let rows = unless_refused(self.sandbox.rows_of(&keys_of_rows))?.unwrap_or_default();
        let [row] = &rows[..] else {
            return Ok(None);
        };
        if row[0].is_null() {
            return Ok(None);
        }
        let alias = quote_name(&outline.tables[used.table_use].alias);
        Ok(Some(Addition {
            change: format!(
                "Give {} in this statement's WHERE, if the application knows it there.",
                definition.name
            ),
            condition: format!(
                "{alias}.{} = {}",
                quote_name(&definition.name),
                row[0].to_sql(definition.ty)
            ),
            offset: slot.range.end,
        }))
    }

    /// Estimates the gain if no index had to keep generated ids unique.
    fn trust_counters(&mut self) -> Result<Option<Suggestion>> {
        let evidence = self.search.evidence;
        let generating = evidence
            .profile
            .tables
            .iter()
            .copied()
            .filter(|&table| evidence.gets_new_ids(table));
        let generating: BTreeSet<TableId> = generating.collect();
        if generating.is_empty() {
            return Ok(None);
        }
        let relaxed = self.search.trusting_counters(self.position, generating)?;
        let omitting = relaxed
            .choices
            .iter()
            .filter(|(_, choice)| choice.indexes.contains(&IndexPlace::Omitted));
        let layouts = omitting.map(|(&table, _)| {
            let schema = &relaxed.design[table].table.schema;
            format!("{} by {}", schema.name, partitioning(schema))
        });
        let layouts = layouts.collect_vec();
        if layouts.is_empty() {
            return Ok(None);
        }

        let before = self
            .search
            .estimator
            .totals(&self.position.design)?
            .one_phase_share();
        let after = self
            .search
            .estimator
            .totals(&relaxed.design)?
            .one_phase_share();
        Ok(Some(Suggestion {
            change: format!(
                "Rely on how new ids are made, by AUTO_INCREMENT or otherwise, to keep them unique. Then {} would need no global index on the id, only the partition key in the primary key and in the foreign keys to it. Ask for advice again with those keys.",
                list(layouts.iter().map(String::as_str).collect())
            ),
            statement: None,
            origin: None,
            gain: format!(
                "An estimated {} of the writing transactions would commit on one server, in place of {}.",
                percentage(after.unwrap_or(1.0)),
                percentage(before.unwrap_or(1.0))
            ),
            saved_share: 1.0 - relaxed.score.points() / self.position.score.points(),
        }))
    }

    fn drop_partitions(&self, id: ShapeId, shape: &ShapeProfile) -> Option<Suggestion> {
        let column = shape.usage.purged_by?;
        let table = &self.position.design[column.table].table;
        let scheme = &table.schema.scheme;
        let is_on_top = scheme.first_level.as_ref()?.method.is_range();
        if !scheme.columns.contains(&column.position)
            || !(is_on_top || scheme.second_level.first()?.method.is_range())
        {
            return None;
        }

        let mut deleted = Work::default();
        for (weight, step) in self
            .search
            .evidence
            .profile
            .steps()
            .filter(|(_, step)| step.shape == id)
        {
            deleted.rows_written += weight
                * step
                    .touches
                    .writes
                    .iter()
                    .map(|write| write.count)
                    .sum::<f64>();
        }
        let mut gain = format!(
            "It would spare the {} that this workload deletes one by one.",
            amount_of(deleted.rows_written, "row")
        );
        if table.indexes.iter().any(|index| index.layout.is_global) {
            gain +=
                " Each drop rebuilds the table's global indexes, which the score does not count.";
        }
        let command = if is_on_top {
            "DROP PARTITION"
        } else {
            "DROP SUBPARTITION"
        };
        Some(Suggestion {
            change: format!(
                "Replace this DELETE by ALTER TABLE {} {command} for each range that has expired.",
                table.schema.name
            ),
            statement: Some(self.workload.shapes[id].text.clone()),
            origin: Some(self.workload.shapes[id].origin.clone()),
            gain,
            saved_share: (deleted.points() / self.position.score.points()).min(1.0),
        })
    }
}

fn describe_gain(before: Work, after: Work) -> String {
    let mut gains = Vec::new();
    if after.partitions < before.partitions {
        gains.push(format!(
            "probe {} in place of {}",
            amount_of(after.partitions, "partition"),
            amount(before.partitions)
        ));
    }
    if after.round_trips < before.round_trips {
        gains.push(format!(
            "make {} in place of {}",
            amount_of(after.round_trips, "round trip"),
            amount(before.round_trips)
        ));
    }
    if gains.len() < 2 && after.bytes < before.bytes {
        gains.push(format!(
            "move {} in place of {}",
            bytes(after.bytes),
            bytes(before.bytes)
        ));
    }
    if gains.is_empty() {
        gains.push(format!(
            "read {} in place of {}",
            amount_of(after.rows_read, "row"),
            amount(before.rows_read)
        ));
    }
    format!("By estimate, each run would {}.", gains.join(", and "))
}
