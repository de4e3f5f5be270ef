//! Says why the advised design treats each table as it does, and what came second.

use itertools::Itertools;

use super::layout::partitioning;
use crate::advisor::profile::Step;
use crate::advisor::report::figures::{amount, amount_of, bytes, percentage};
use crate::advisor::report::{RunnerUp, ScoreTerm};
use crate::advisor::score::{Score, term};
use crate::advisor::search::{IndexPlace, Layout, Position, Search, ranged_column};
use crate::advisor::tables::{ColumnRef, TableId};
use crate::catalog::{Catalog, KeyKind, TableSchema};
use crate::error::Result;

/// A sentence names no more than this many tables.
const MAX_NAMED_TABLES: usize = 4;

/// A term of the score is named as a cause if it makes up this share of a loss.
const MIN_CAUSE_SHARE: f64 = 0.15;

/// Two scores are about the same if they differ by less than this share.
const NEAR_TIE: f64 = 0.02;

/// Explains one table of the design `position`, which makes `catalog`.
pub struct Explainer<'s, 'a> {
    pub search: &'s Search<'a>,
    pub position: &'s Position,
    pub catalog: &'s Catalog,
    pub table: TableId,
}

impl Explainer<'_, '_> {
    pub fn reason(&self) -> String {
        let mut sentences = Vec::new();
        let schema = self.advised();
        match self.hashed_column() {
            _ if schema.duplicate => sentences.push(self.on_duplicate()),
            Some(position) => sentences.push(self.on_key(position)),
            None if schema.scheme.len() == 1 => sentences.push(self.on_whole()),
            None => sentences.push(
                "No other partitioning is estimated to gain enough to move its rows for.".into(),
            ),
        }
        sentences.extend(self.on_group());
        sentences.extend(self.on_time());
        sentences.extend(self.on_size());
        sentences.extend(self.on_indexes());
        sentences.join(" ")
    }

    fn present(&self) -> &TableSchema {
        &self.search.evidence.tables[self.table].schema
    }

    fn advised(&self) -> &TableSchema {
        let present = self.present();
        let table = self.catalog.table(&present.database, &present.name);
        &table.expect("a design keeps every table").schema
    }

    fn layout(&self) -> Layout {
        self.position.choices[&self.table].layout
    }

    fn hashed_column(&self) -> Option<usize> {
        let scheme = &self.advised().scheme;
        let is_hashed = scheme.len() > 1
            && scheme
                .first_level
                .as_ref()
                .is_some_and(|rule| rule.method.is_hash_or_key());
        let kept_key = scheme
            .columns
            .iter()
            .copied()
            .exactly_one()
            .ok()
            .filter(|_| is_hashed);
        self.layout().key().or(kept_key)
    }

    fn column_name(&self, position: usize) -> &str {
        &self.present().columns[position].name
    }

    /// The weight of the statements for which `test` holds.
    fn weight_of(&self, test: impl Fn(&Step) -> bool) -> f64 {
        let steps = self.search.evidence.profile.steps();
        steps
            .filter(|(_, step)| test(step))
            .map(|(weight, _)| weight)
            .sum()
    }

    fn reads(&self, step: &Step) -> bool {
        step.touches
            .reads
            .iter()
            .any(|read| read.table == self.table)
    }

    fn writes(&self, step: &Step) -> bool {
        step.touches
            .writes
            .iter()
            .any(|write| write.table == self.table)
    }

    fn share_of_bytes(&self) -> f64 {
        let total: f64 = self.position.design.tables().map(|table| table.bytes).sum();
        self.position.design[self.table].bytes / total
    }

    fn on_key(&self, position: usize) -> String {
        let profile = self.search.evidence.profile;
        let column = ColumnRef {
            table: self.table,
            position,
        };
        let name = self.column_name(position);
        let reading = self.weight_of(|step| self.reads(step));
        if reading == 0.0 {
            return format!(
                "The workload never searches it, and hashing by {name} spreads its rows and its writes."
            );
        }

        let usage_of = |step: &Step| &profile.shapes[&step.shape].usage;
        let is_sought = |step: &Step| usage_of(step).sought.contains(&column);
        let is_joined = |step: &Step| {
            let usage = usage_of(step);
            usage.grouped.contains(&column)
                || usage.joined.iter().any(|pair| pair.contains(&column))
        };
        let sought = self.weight_of(is_sought) / reading;
        let joined = self.weight_of(|step| !is_sought(step) && is_joined(step)) / reading;
        match (sought > 0.0, joined > 0.0) {
            (true, false) => format!(
                "Of the statements that search it, {} give {name}.",
                percentage(sought)
            ),
            (true, true) => format!(
                "Of the statements that search it, {} give {name}, and {} more join or group by it.",
                percentage(sought),
                percentage(joined)
            ),
            (false, true) => format!(
                "Of the statements that search it, {} join or group by {name}.",
                percentage(joined)
            ),
            (false, false) => format!(
                "No statement searches it by {name}, but hashing by that spreads it, and it has {} of the bytes.",
                percentage(self.share_of_bytes())
            ),
        }
    }

    fn on_duplicate(&self) -> String {
        let size = bytes(self.position.design[self.table].bytes);
        let written = self.weight_of(|step| self.writes(step));
        if written == 0.0 {
            return format!(
                "It has {size} and this workload never writes it, so each server can read a copy of its own."
            );
        }
        let read = self.search.candidates.tables[&self.table].weight - written;
        format!(
            "It has {size} and is read {} for each write, so each server can read a copy of its own. A write waits for every copy.",
            amount_of(read / written, "time")
        )
    }

    fn on_whole(&self) -> String {
        let layouts = &self.search.candidates.tables[&self.table].layouts;
        let conclusion = if layouts.iter().any(|layout| layout.key().is_some()) {
            "Partitioning it is not estimated to gain."
        } else {
            "None of its columns could be tried as a key."
        };
        let all_statements = self.weight_of(|_| true);
        let used = self.search.candidates.tables[&self.table].weight / all_statements;
        format!(
            "It has {} of the bytes, and {} of the statements use it. {conclusion}",
            percentage(self.share_of_bytes()),
            percentage(used.min(1.0))
        )
    }

    fn on_group(&self) -> Option<String> {
        let group = self.advised().table_group.as_ref()?;
        let profile = self.search.evidence.profile;
        let tables = self.search.evidence.tables;
        let is_peer = |&other: &TableId| {
            other != self.table
                && self.position.design[other]
                    .table
                    .schema
                    .table_group
                    .as_ref()
                    == Some(group)
        };

        let mut written_with = Vec::new();
        for sample in profile
            .samples()
            .filter(|sample| sample.steps.iter().any(|step| self.writes(step)))
        {
            let writes = sample.steps.iter().flat_map(|step| &step.touches.writes);
            written_with.extend(writes.map(|write| write.table).filter(is_peer));
        }
        let shapes = profile.shapes.values().map(|shape| &shape.usage.scanned);
        let joined_with = shapes
            .filter(|scanned| scanned.contains(&self.table))
            .flatten()
            .copied()
            .filter(is_peer);

        let names = |peers: Vec<TableId>| {
            list(
                peers
                    .into_iter()
                    .sorted()
                    .dedup()
                    .map(|peer| tables.name(peer))
                    .collect(),
            )
        };
        let joined_with = joined_with.collect_vec();
        if !written_with.is_empty() {
            Some(format!(
                "Its table group keeps it beside {}, which the same transactions write.",
                names(written_with)
            ))
        } else if !joined_with.is_empty() {
            Some(format!(
                "Its table group keeps it beside {}, to which it is joined.",
                names(joined_with)
            ))
        } else {
            Some("Its table group keeps it beside the other tables that have this key.".into())
        }
    }

    fn on_time(&self) -> Option<String> {
        let purge = self.search.candidates.tables[&self.table].purge.as_ref();
        if let Some(time) = self.layout().time() {
            let (_, periods) = purge?;
            let mut text = format!(
                "Its old rows go by {}, so each {} has a range that can be dropped, up to {}. The hash keeps new rows from all going to one partition.",
                self.column_name(time),
                periods.period.name(),
                periods.end()
            );
            if self.search.evidence.tables[self.table].rows() == 0 {
                text +=
                    " No rows show how far back they go, so check the ranges against production's.";
            }
            return Some(text);
        }
        if ranged_column(self.advised()).is_none() {
            if let Some(position) = ranged_column(self.present()) {
                return Some(format!(
                    "It loses its ranges of {}, so none can be dropped to remove old rows.",
                    self.column_name(position)
                ));
            }
            let (time, _) = purge?;
            return Some(format!(
                "Its old rows are deleted by {}, but ranges of that would cost its other statements too much.",
                self.column_name(*time)
            ));
        }

        // A range that is kept may have that very fault.
        let scheme = &self.advised().scheme;
        let is_plain_range =
            scheme.second_level.is_empty() && scheme.first_level.as_ref()?.method.is_range();
        let key = &self.present().columns[*scheme.columns.first()?];
        let grows = key.ty.has_date() || key.auto_increment;
        (is_plain_range && grows).then(|| {
            format!(
                "Its ranges of {} send all new rows to one partition, and so to one server.",
                key.name
            )
        })
    }

    fn on_size(&self) -> Option<String> {
        let placed = &self.position.design[self.table];
        let count = self.advised().scheme.len();
        let each = bytes(placed.bytes / count as f64);
        if self.search.candidates.tables[&self.table].is_oversized {
            return Some(format!(
                "It is too large to stay as it is, and each of its {count} partitions gets an estimated {each}."
            ));
        }
        let is_declared = self.search.evidence.tables[self.table]
            .statistics()
            .is_declared();
        (is_declared && count > 1).then(|| {
            format!("Each of its {count} partitions holds an estimated {each} in production.")
        })
    }

    fn on_indexes(&self) -> Vec<String> {
        let present = self.present();
        let advised = self.advised();
        let mut sentences = Vec::new();
        for (index, place) in present
            .indexes
            .iter()
            .zip(&self.position.choices[&self.table].indexes)
        {
            let name = &index.name;
            let columns = index
                .columns
                .iter()
                .map(|part| self.column_name(part.position))
                .join(", ");
            let how = match place {
                IndexPlace::Partitioned(position) => {
                    format!("global and partitioned by {}", self.column_name(*position))
                }
                IndexPlace::Global => "global".into(),
                IndexPlace::Local if index.global => {
                    sentences.push(format!("The index {name} becomes local, so that a write reaches it on its row's server."));
                    continue;
                }
                _ => continue,
            };
            let former = self.search.stand_ins.former_key_name(self.table);
            sentences.push(match index.kind {
                KeyKind::Primary if advised.has_row_numbers() => format!(
                    "A primary key would have to take in the partition key, and cannot hold its NULLs. So the index {former}, {how}, takes that key's place."
                ),
                KeyKind::Primary => format!("The primary key takes in the partition key, and the index {former}, {how}, keeps ({columns}) unique."),
                KeyKind::Unique if !advised.is_partition_local(&index.columns) => format!("The unique index {name} lacks the partition key, and so is {how}."),
                _ => format!("The index {name} is {how}, since its searches would otherwise probe every partition."),
            });
        }

        for (before, after) in present.columns.iter().zip(&advised.columns) {
            if before.nullable && !after.nullable {
                sentences.push(format!(
                    "{} becomes NOT NULL, since no NULL was seen in it.",
                    before.name
                ));
            }
        }
        sentences
    }
}

/// Finds the best other key for a table, or else its best other layout, and says why that lost.
pub fn runner_up(
    search: &mut Search,
    position: &Position,
    table: TableId,
) -> Result<Option<RunnerUp>> {
    let chosen = &position.design[table].table.schema;
    let mut others: Vec<Position> = Vec::new();
    for &layout in &search.candidates.tables[&table].layouts {
        let is_same_key = layout
            .key()
            .is_some_and(|key| chosen.scheme.columns.contains(&key) && !chosen.duplicate);
        let drops_ranges =
            position.choices[&table].layout.time().is_some() && layout.time().is_none();
        if (!is_same_key || drops_ranges)
            && let Some(other) = search.with_layout(position, table, layout)?
            && partitioning(&other.design[table].table.schema) != partitioning(chosen)
        {
            others.push(other);
        }
    }

    let has_key = |other: &Position| other.design[table].table.partition_count() > 1;
    if !chosen.duplicate && others.iter().any(has_key) {
        others.retain(has_key);
    }
    let best = others
        .iter()
        .min_by(|a, b| a.score.points().total_cmp(&b.score.points()));
    Ok(best.map(|other| RunnerUp {
        layout: partitioning(&other.design[table].table.schema),
        reason: why_it_lost(
            position.score,
            other.score,
            search.evidence.tables.servers() as f64,
        ),
    }))
}

fn why_it_lost(winner: Score, loser: Score, servers: f64) -> String {
    let loss = loser.points() - winner.points();
    if loss < -NEAR_TIE * winner.points() {
        return format!(
            "Its estimated score is {} lower, but it did no better when the best designs were built, or would leave a growing table whole or without its ranges.",
            percentage(-loss / winner.points())
        );
    }
    if loss <= 1e-6 * winner.points() {
        return "It is estimated to do about as well.".into();
    }

    let terms = loser.terms().into_iter().zip(winner.terms());
    let rises = terms.map(|(theirs, ours)| ScoreTerm {
        amount: theirs.amount - ours.amount,
        ..theirs
    });
    let rises = rises
        .sorted_by(|a, b| b.points().total_cmp(&a.points()))
        .collect_vec();
    let causes = rises
        .iter()
        .take(2)
        .filter(|rise| rise.points() >= MIN_CAUSE_SHARE * rises[0].points());
    let mut causes = causes.map(|rise| match rise.name {
        term::UNEVEN_LOAD => format!(
            "{} of the work on one server",
            percentage(loser.load_skew / servers)
        ),
        term::UNEVEN_STORAGE => format!(
            "{} of the data on one server",
            percentage(loser.storage_skew / servers)
        ),
        term::BYTES => format!("{} more across servers", bytes(rise.amount)),
        name => format!("{} more {name}", amount(rise.amount)),
    });
    format!(
        "With the other tables as advised, it would raise the score by an estimated {}, through {}.",
        percentage_of(loss / winner.points()),
        causes.join(" and ")
    )
}

/// Spells a share that may be more than the whole.
fn percentage_of(share: f64) -> String {
    if share < 0.99 {
        percentage(share)
    } else {
        format!("{}%", amount((100.0 * share).round()))
    }
}

/// Lists names as in `a, b and c`, or `a, b, c and 5 more`.
pub fn list(mut names: Vec<&str>) -> String {
    let more = format!("{} more", names.len().saturating_sub(MAX_NAMED_TABLES - 1));
    if names.len() > MAX_NAMED_TABLES {
        names.truncate(MAX_NAMED_TABLES - 1);
        return format!("{} and {more}", names.join(", "));
    }
    match names.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => names.concat(),
    }
}
