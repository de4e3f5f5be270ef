//! What EXPLAIN says of a scan's access path: its ranges, and why each index was or was not used.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use itertools::Itertools;

use super::details::Detail;
use super::names::Names;
use super::wording::{counted, possessive};
use crate::catalog::Store;
use crate::expr::Expr;
use crate::plan::{Basis, Hints, KeySelection, RejectedIndex, Rejection, Scan};
use crate::storage::{Direction, KeyRange};
use crate::types::{Type, Value};

/// At most this many of a scan's ranges are listed.
const MAX_LISTED_RANGES: usize = 8;

/// The NAME of a scan, as in `t`, `t(i)` or `t(i,Reverse)`.
pub fn scan_name(scan: &Scan) -> String {
    let is_reverse = scan
        .path
        .first_rows
        .is_some_and(|first| first.direction == Direction::Descending);
    let index = scan.store().index.map(|index| index.name());
    let qualifiers = index
        .into_iter()
        .chain(is_reverse.then_some("Reverse"))
        .join(",");
    if qualifiers.is_empty() {
        return scan.alias.clone();
    }
    format!("{}({qualifiers})", scan.alias)
}

/// The details of an access path. A full scan of a table has none.
pub fn path_details(scan: &Scan) -> Vec<Detail> {
    let path = &scan.path;
    let store = scan.store();
    let mut details = Vec::new();
    if let Some(first_rows) = path.first_rows {
        details.push(Detail::Count("limit", first_rows.count));
    }
    if path.index.is_some() {
        details.push(Detail::Setting("is_index_back", path.index_back));
        details.push(Detail::Setting("is_global_index", store.is_global_index()));
    }

    let key_columns = |count: usize| {
        let name = |position| format!("{}.{}", scan.alias, scan.table.schema.stored_name(position));
        let columns = store.sort_key().take(count);
        Detail::List(
            "range_key",
            columns.map(|column| name(column.position)).collect(),
        )
    };
    match &path.keys {
        KeySelection::All => {}
        KeySelection::Lookup(lookup) => details.push(key_columns(lookup.key.len())),
        KeySelection::Ranges(ranges) => {
            details.push(key_columns(
                ranges.iter().map(KeyRange::column_count).max().unwrap_or(0),
            ));
            let listed = ranges.iter().take(MAX_LISTED_RANGES);
            let mut listed = listed
                .map(|range| describe_range(range, store))
                .collect_vec();
            if ranges.len() > MAX_LISTED_RANGES {
                listed.push(format!("{} more", ranges.len() - MAX_LISTED_RANGES));
            }
            details.push(Detail::Text("range", listed.join(", ")));
        }
    }
    details
}

/// Spells a range by its two ends, as in `[1,5 ; 1,MAX)`. A square bracket includes its end.
fn describe_range(range: &KeyRange, store: Store) -> String {
    let types = store
        .sort_key()
        .map(|column| store.table.schema.stored_type(column.position));
    let types: Vec<Type> = types.collect();
    let end = |bound: &Bound<Value>, open_end: &str| {
        let mut values = range
            .equal
            .iter()
            .zip(&types)
            .map(|(value, &ty)| brief(value, ty))
            .collect_vec();
        match bound {
            Included(value) | Excluded(value) => {
                values.push(brief(value, types[range.equal.len()]))
            }
            Unbounded if range.has_bounds() => values.push(open_end.into()),
            Unbounded => {}
        }
        values.join(",")
    };
    let includes = |bound: &Bound<Value>| matches!(bound, Included(_)) || !range.has_bounds();
    let opening = if includes(&range.low) { '[' } else { '(' };
    let closing = if includes(&range.high) { ']' } else { ')' };
    format!(
        "{opening}{} ; {}{closing}",
        end(&range.low, "MIN"),
        end(&range.high, "MAX")
    )
}

/// Spells a bound. That of a LIKE ends in a long run of the least or the greatest character.
fn brief(value: &Value, ty: Type) -> String {
    let text = value.to_sql(ty);
    let filler = ['\0', '\t', '\u{FFFF}', char::MAX];
    match text.find(filler).or_else(|| text.find("\\0\\0")) {
        Some(end) => format!("{}...'", &text[..end]),
        None => text,
    }
}

/// Sentences on how a scan finds its rows, and on each index that it passes over.
pub fn path_reasons(scan: &Scan, hints: &Hints, names: &Names) -> Vec<String> {
    let mut sentences = Vec::from_iter(chosen_path(scan, hints, names));
    sentences.extend(probes(scan));
    for rejected in &scan.path.rejected {
        let index = scan.table.indexes[rejected.index].name();
        sentences.push(format!(
            "index {index} is not used: {}",
            why_not(rejected, scan, hints, names)
        ));
    }
    sentences
}

fn chosen_path(scan: &Scan, hints: &Hints, names: &Names) -> Option<String> {
    let path = &scan.path;
    let store = scan.store();
    let key = match store.index {
        Some(index) if index.layout.is_global => format!("global index {}", index.name()),
        Some(index) => format!("local index {}", index.name()),
        None => "the primary key".into(),
    };

    let mut uses = Vec::new();
    match &path.keys {
        KeySelection::Lookup(_) => uses.push("to look up the keys of the join's other side".into()),
        KeySelection::Ranges(_) if path.range_conditions.is_empty() => {
            uses.push("to go straight to one row".into())
        }
        KeySelection::Ranges(_) => {
            let mut conditions = path
                .range_conditions
                .iter()
                .map(|condition| names.expr(condition));
            uses.push(format!("for {}", conditions.join(" AND ")));
        }
        KeySelection::All => {}
    }
    if let Some(first_rows) = path.first_rows {
        uses.push(format!(
            "for its order, so each partition stops after {}",
            counted(first_rows.count, "row")
        ));
    }
    if uses.is_empty() {
        store.index?;
        uses.push("as a whole".into());
    }

    let mut text = format!("{key} is used {}", uses.join(", and "));
    match path.basis {
        _ if path.lookup().is_some() => {}
        Basis::Hint(hint) => text += &format!(", as {} asks", hints.0[hint].text),
        Basis::WholeKey if store.index.is_some() => text += ", since that fixes its whole key",
        Basis::WholeKey => {}
        Basis::FewRows | Basis::Cost => {
            let rows = counted(scan.rows_before_filters().max(1), "row");
            text += &format!(", which reads about {rows}");

            // In a small table, this rule takes an index that its cost would not.
            let is_large_share = scan.rows_before_filters() > scan.statistics.rows() / 10;
            if matches!(path.basis, Basis::FewRows) && path.index_back && is_large_share {
                text += " (with so few, OceanBase does not weigh a full scan)";
            }
        }
    }
    if store.index.is_some() && !path.index_back {
        text += "; it has every column that is needed";
    } else if path.index_back && store.is_global_index() {
        text += "; each row is then fetched from its own partition, on whichever server that is";
    } else if path.index_back {
        text += "; each row is then fetched from the same partition";
    }
    Some(text)
}

/// Says that a search has to be repeated in several partitions, if it has.
fn probes(scan: &Scan) -> Option<String> {
    let count = scan.partitions.len();
    let is_repeated = match &scan.path.keys {
        KeySelection::All => false,
        KeySelection::Ranges(_) => !scan.path.is_get,
        KeySelection::Lookup(lookup) => lookup.partition_key.is_none(),
    };
    let store = scan.store();
    let index = store.index?;
    if !is_repeated || count < 2 || store.is_global_index() {
        return None;
    }
    let which = if count == scan.table.partition_count() {
        format!("every partition, all {count}")
    } else {
        format!("each of the {count} partitions that are left")
    };
    Some(format!(
        "a local index has a piece beside each partition, so {} probes {which}; \
         an equality on {} partition key, or a global index, would need fewer",
        index.name(),
        possessive(&scan.table.schema.name)
    ))
}

fn why_not(rejected: &RejectedIndex, scan: &Scan, hints: &Hints, names: &Names) -> String {
    let store = scan.table.store(Some(rejected.index));
    let first_column = scan.table.schema.stored_name(store.position_at(0));
    let first_id = scan.id_of(store.position_at(0));
    let mut filtered = scan.filters.iter().flat_map(Expr::columns);
    let is_filtered = filtered.any(|id| Some(id) == first_id);
    match &rejected.reason {
        Rejection::Outranked if is_filtered => "equalities fix the whole of a better key".into(),
        Rejection::Invisible => "it is INVISIBLE".into(),
        Rejection::Hint(hint) => format!("{} rules it out", hints.0[*hint].text),
        Rejection::PartitionClause => "it is global, and the statement names partitions".into(),
        Rejection::NoFilter | Rejection::Outranked => {
            format!("no filter is on its first column, {first_column}")
        }
        Rejection::NoRange(filter) => {
            format!(
                "{} gives no range of its first column, {first_column}",
                names.expr(filter)
            )
        }
        Rejection::Dearer {
            entries,
            index_back,
        } => {
            let entries = entries.ceil();
            let noun = if entries == 1.0 { "entry" } else { "entries" };
            let fetching = if *index_back {
                ", and fetching the row of each,"
            } else {
                ""
            };
            format!("reading about {entries} {noun}{fetching} would cost more")
        }
    }
}
