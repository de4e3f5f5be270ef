//! Says what the data and the workload could not show.

use itertools::Itertools;

use super::reasons::list;
use crate::advisor::report::figures::{amount_of, percentage};
use crate::advisor::search::Candidates;
use crate::advisor::study::Study;
use crate::advisor::tables::{ColumnRef, TableId};
use crate::advisor::trial::{Trial, is_scaled};
use crate::catalog::{Index, Table, TableSchema};
use crate::types::Type;
use crate::workload::Workload;

/// Advice that covers less than this share of the statements is in doubt.
pub const MIN_COVERED_SHARE: f64 = 0.9;

/// A key is well sampled if the data has this many of its values for each server.
const ENOUGH_VALUES_PER_SERVER: f64 = 2.0;

/// `candidates` are those of the search, if there was one.
pub fn caveats(
    study: &Study,
    workload: &Workload,
    best: &Trial,
    candidates: Option<&Candidates>,
) -> Vec<String> {
    let Study {
        tables, profile, ..
    } = study;
    let names = |tables_meant: &[TableId]| {
        list(
            tables_meant
                .iter()
                .map(|&table| tables.name(table))
                .collect(),
        )
    };
    let used_tables = |test: &dyn Fn(TableId) -> bool| {
        profile
            .tables
            .iter()
            .copied()
            .filter(|&table| test(table))
            .collect_vec()
    };
    let mut caveats = Vec::new();

    caveats.extend(candidates.and_then(|candidates| on_narrow_keys(study, candidates)));
    caveats.extend(on_thin_keys(study, best));

    // Sizes decide what is duplicated, and how many partitions there are.
    let undeclared = used_tables(&|table| !tables[table].statistics().is_declared());
    let empty = used_tables(&|table| tables[table].statistics().rows() == 0);
    if !is_scaled(tables, profile) {
        caveats.push("The tables are taken to be as large in production as they are here. If this is a sample, give production's sizes with DBMS_STATS.SET_TABLE_STATS, or take it with shoal pull.".into());
    } else if !undeclared.is_empty() {
        caveats.push(format!(
            "Production's statistics are missing for {}, for which the size here is taken.",
            names(&undeclared)
        ));
    }
    if !empty.is_empty() {
        caveats.push(format!(
            "There are no rows or statistics for {}, so the data cannot support the choice there.",
            names(&empty)
        ));
    }

    let rowless = used_tables(&|table| tables[table].rows() == 0 && !empty.contains(&table));
    if !rowless.is_empty() {
        caveats.push(format!("There are only statistics for {}. They cannot show skew, or how many rows a range of values has.", names(&rowless)));
    }

    if profile.has_markers {
        caveats.push("The values of ? were drawn from the data, one for each kind of key in a transaction. That hides how often a real transaction has several, such as two customers.".into());
    }
    if profile.has_redrawn_literals {
        caveats.push("A transaction that the workload has only a few times was also run with other keys from the data. If it really always names the same row, that hot spot is not seen.".into());
    }
    let writes_anything = profile
        .steps()
        .any(|(_, step)| !step.touches.writes.is_empty());
    if !writes_anything {
        caveats.push("The workload writes nothing, so no design is charged for its commits, its global indexes or its duplicate tables.".into());
    }
    if !study.missing_databases.is_empty() {
        let missing = list(study.missing_databases.iter().map(AsRef::as_ref).collect());
        caveats.push(format!("The data has no tables in {missing}, which the workload names, so those statements ran in the current database."));
    }

    let databases = profile
        .tables
        .iter()
        .map(|&table| &tables[table].schema.database)
        .unique()
        .collect_vec();
    let is_unused = |table: &TableId| {
        !profile.tables.contains(table) && databases.contains(&&tables[*table].schema.database)
    };
    let unused = (0..tables.len()).filter(is_unused).collect_vec();
    if !unused.is_empty() {
        caveats.push(format!(
            "No advice is given for {}, which the workload does not use.",
            names(&unused)
        ));
    }
    caveats.extend(workload.notes.iter().cloned());
    caveats
}

/// Finds the columns of one domain that might be the best keys, if only the data had more of their values.
pub fn doubtful_keys(study: &Study, candidates: &Candidates) -> Vec<ColumnRef> {
    let tables = &study.tables;
    let is_doubtful = |&column: &ColumnRef| {
        let table = &tables[column.table];
        let statistics = table.statistics();

        // A lookup table of three rows is as it is in production, and so is a flag.
        let leads_key = matches!(table.schema.primary_key(), [first, _, ..] if first.position == column.position);
        let is_key =
            leads_key || (study.domains.is_linked(column) && !tables.is_in_unique_key(column));
        is_key
            && tables.column(column).ty != Type::BOOL
            && !statistics.has_declared_distinct_values(column.position)
    };
    let doubtful = candidates.narrow_keys.iter().copied().filter(is_doubtful);
    let by_domain = doubtful.into_group_map_by(|&column| study.domains.of(column));
    let domains = by_domain.into_values().sorted();
    domains.max_by_key(Vec::len).unwrap_or_default()
}

fn on_narrow_keys(study: &Study, candidates: &Candidates) -> Option<String> {
    let tables = &study.tables;
    let columns = doubtful_keys(study, candidates);
    let first = *columns.first()?;
    let names = columns
        .iter()
        .map(|&column| qualified_name(study, column))
        .collect_vec();
    Some(format!(
        "This data cannot support a choice of {}, which most statements give: it has only {}, too few for {}. If production has more, give its statistics with DBMS_STATS.SET_COLUMN_STATS, since the advice may then change.",
        list(names.iter().map(String::as_str).collect()),
        amount_of(study.evidence().values_of(first), "value"),
        amount_of(tables.servers() as f64, "server"),
    ))
}

/// Names the keys of the best design that the data has few values of.
fn on_thin_keys(study: &Study, best: &Trial) -> Option<String> {
    let tables = &study.tables;
    let hashed_column = |table: TableId| {
        let advised: &Table = &best.design[table].table;
        let scheme = &advised.schema.scheme;
        let is_hashed = scheme.len() > 1 && scheme.first_level.as_ref()?.method.is_hash_or_key();
        let name = &advised.schema.columns[*scheme.columns.first().filter(|_| is_hashed)?].name;
        let position = tables[table].schema.column_position(name)?;
        Some(ColumnRef { table, position })
    };
    let values_here = |column: ColumnRef| {
        tables[column.table]
            .statistics()
            .stored_distinct_values(column.position)
    };
    let keys = study
        .profile
        .tables
        .iter()
        .filter_map(|&table| hashed_column(table));
    let thin = keys.filter(|&column| {
        (1.0..ENOUGH_VALUES_PER_SERVER * tables.servers() as f64).contains(&values_here(column))
    });
    let thin = thin.collect_vec();

    let first = *thin.first()?;
    let names = thin
        .iter()
        .map(|&column| qualified_name(study, column))
        .collect_vec();
    let consequence = if tables.distinct_values(first) > values_here(first) {
        "That they spread evenly rests on production's statistics, and the data cannot show it."
    } else {
        "So few cannot spread evenly over more servers, unless production has more of them."
    };
    Some(format!(
        "The data has only {} of {}. {consequence}",
        amount_of(values_here(first), "value"),
        list(names.iter().map(String::as_str).collect())
    ))
}

pub fn qualified_name(study: &Study, column: ColumnRef) -> String {
    format!(
        "{}.{}",
        study.tables.name(column.table),
        study.tables.column(column).name
    )
}

/// Names the unique keys that a user's design no longer enforces.
pub fn lost_keys(study: &Study, trial: &Trial) -> Vec<String> {
    let key_names = |schema: &TableSchema| {
        let names_of = |key: &Index| {
            key.columns
                .iter()
                .map(|part| schema.columns[part.position].name.to_lowercase())
                .collect_vec()
        };
        schema.unique_keys().map(names_of).collect_vec()
    };
    let mut lost = Vec::new();
    for &table in &study.profile.tables {
        let kept = key_names(&trial.design[table].table.schema);
        for key in key_names(&study.tables[table].schema) {
            if !kept
                .iter()
                .any(|other| other.iter().all(|name| key.contains(name)))
            {
                lost.push(format!("{}({})", study.tables.name(table), key.join(", ")));
            }
        }
    }
    lost
}

/// Says where the figures come from. It also returns whether they are mostly estimates.
pub fn basis(study: &Study, trials: &[Trial], best: &Trial, copy: &str) -> (String, bool) {
    let measured_share = best.measured.transactions / best.totals.transactions;
    if is_scaled(&study.tables, &study.profile) {
        let mut basis = "The figures are estimates, scaled to production's statistics.".to_owned();
        let has_rows = study
            .profile
            .tables
            .iter()
            .all(|&table| study.tables[table].rows() > 0);
        if has_rows && measured_share > 0.0 {
            basis += &format!(
                " Measured on {copy} of the rows here, {} of transactions run on one server now, and {} under the best design.",
                percentage(trials[0].measured.one_server_share()),
                percentage(best.measured.one_server_share())
            );
        }
        return (basis, true);
    }

    let mut basis = format!(
        "The figures were measured by running sampled transactions on {copy} of the data, and multiplied by their weights. Commits, round trips and load are modelled from those runs."
    );
    if study.profile.samples().any(|sample| !sample.is_measurable) {
        basis += &format!(
            " The {} of transactions that need rows which the data lacks are estimated.",
            percentage(1.0 - measured_share)
        );
    }
    (basis, measured_share < 0.5)
}
