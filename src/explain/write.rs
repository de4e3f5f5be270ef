//! What EXPLAIN says of a write operator: the tables and indexes that it writes, and where it runs.

use itertools::Itertools;

use super::details::Detail;
use crate::plan::{Write, WriteObstacle, WriteSite, WriteTarget};

/// The NAME of a write: its tables.
pub fn write_name(write: &Write) -> String {
    let targets = write.targets.iter();
    targets
        .map(|target| &target.table.schema.name)
        .unique()
        .join(",")
}

pub fn write_details(write: &Write) -> Vec<Detail> {
    let names = |is_global: bool| {
        let targets = write.targets.iter();
        targets
            .flat_map(|target| index_names(target, is_global))
            .collect()
    };
    vec![
        Detail::List("local_indexes", names(false)),
        Detail::List("global_indexes", names(true)),
    ]
}

fn index_names(target: &WriteTarget, is_global: bool) -> Vec<String> {
    let indexes = target
        .indexes
        .iter()
        .map(|&index| &target.table.indexes[index]);
    let wanted = indexes.filter(|index| index.layout.is_global == is_global);
    wanted.map(|index| index.name().to_owned()).collect()
}

/// Says where a write runs, and why.
pub fn write_site(write: &Write) -> String {
    let WriteSite::Root(obstacle) = write.site else {
        return "runs where the rows are, so none of them crosses servers".into();
    };
    let cause = match obstacle {
        WriteObstacle::NewRows => {
            return "sends each new row to the leader of its partition".into();
        }
        WriteObstacle::SeveralTables => "it writes several tables",
        WriteObstacle::ChangesPartitionKey => "it changes the partition key, which may move a row",
        WriteObstacle::GlobalIndex => "it has to keep up a global index",
        WriteObstacle::DuplicateTable => "the table has a copy on every server",
        WriteObstacle::RowsHaveMoved => "its rows have to come there to be found",
    };
    format!("runs in the root job, and sends each change to its partition's leader: {cause}")
}

/// Sentences on what else than its own partitions a write may bring into its transaction.
pub fn write_reach(write: &Write) -> Vec<String> {
    let mut sentences = Vec::new();
    for target in &write.targets {
        for name in index_names(target, true) {
            sentences.push(format!(
                "global index {name} may be on another server than the row, which makes the commit two-phase"
            ));
        }
        let schema = &target.table.schema;
        for child in &target.children {
            sentences.push(format!(
                "{} has a foreign key to {}, so giving up a key searches it, and a cascade writes it; \
                 only the trace shows on which servers",
                child.name, schema.name
            ));
        }
        if schema.duplicate {
            sentences.push(format!(
                "{} is a duplicate table, so the commit is always two-phase",
                schema.name
            ));
        }
    }
    sentences
}
