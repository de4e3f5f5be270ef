//! The shape of a window's sorted rows: its partitions, its ties, and each row's frame.

use std::ops::Range;

use crate::error::Result;
use crate::expr::{Comparison, compare_vectors, evaluate};
use crate::plan::FrameEdge;
use crate::vector::{Batch, SortColumn, set_rows};

pub struct Shape {
    /// Where each partition starts, and then the number of rows.
    partitions: Vec<u32>,
    /// The same for each run of rows that tie.
    peers: Vec<u32>,
    descending: bool,
}

fn runs(starts: &[u32]) -> impl Iterator<Item = Range<usize>> {
    starts
        .windows(2)
        .map(|pair| pair[0] as usize..pair[1] as usize)
}

/// Each row, with the run that it is in.
fn rows_in(starts: &[u32]) -> impl Iterator<Item = (usize, Range<usize>)> {
    runs(starts).flat_map(|run| run.clone().map(move |row| (row, run.clone())))
}

impl Shape {
    /// `keys` are sorted, and the first `partitioning` of them are the partition's. There is a row.
    pub fn new(keys: &[SortColumn], partitioning: usize, rows: usize) -> Self {
        let starts = |keys: &[SortColumn]| {
            let ties = keys.iter().map(|key| {
                compare_vectors(
                    Comparison::NullSafeEq,
                    &key.values.slice(0, rows - 1),
                    &key.values.slice(1, rows - 1),
                    key.collation,
                )
                .truth()
            });
            let changes = ties
                .reduce(|all, tie| &all & &tie)
                .map(|tie| set_rows(&!&tie))
                .unwrap_or_default();
            [0].into_iter()
                .chain(changes.into_iter().map(|before| before + 1))
                .chain([rows as u32])
                .collect()
        };
        Self {
            partitions: starts(&keys[..partitioning]),
            peers: starts(keys),
            descending: keys.last().is_some_and(|key| key.descending),
        }
    }

    /// Each row, with its partition.
    pub fn partitions(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        rows_in(&self.partitions)
    }

    /// Each row's partition, and the rows that tie with it.
    pub fn peers(&self) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        self.partitions()
            .zip(rows_in(&self.peers))
            .map(|((_, partition), (_, peers))| (partition, peers))
    }

    /// Each row's frame. Neither of its ends ever moves back.
    pub fn frames(&self, [start, end]: &[FrameEdge; 2], rows: &Batch) -> Result<Vec<Range<usize>>> {
        let (starts, ends) = (
            self.edges(start, false, rows)?,
            self.edges(end, true, rows)?,
        );
        Ok(starts
            .into_iter()
            .zip(ends)
            .map(|(start, end)| start..end.max(start))
            .collect())
    }

    fn edges(&self, edge: &FrameEdge, end: bool, rows: &Batch) -> Result<Vec<usize>> {
        let side = |run: Range<usize>| if end { run.end } else { run.start };
        Ok(match edge {
            FrameEdge::Unbounded => self
                .partitions()
                .map(|(_, partition)| side(partition))
                .collect(),
            FrameEdge::Peers => rows_in(&self.peers).map(|(_, peers)| side(peers)).collect(),
            FrameEdge::Rows(offset) => {
                let moved =
                    |row: usize| (row + usize::from(end)).saturating_add_signed(*offset as isize);
                self.partitions()
                    .map(|(row, partition)| moved(row).clamp(partition.start, partition.end))
                    .collect()
            }
            FrameEdge::Value(key, reach) => {
                let (keys, reaches, mut at) = (evaluate(key, rows)?, evaluate(reach, rows)?, 0);
                let each = self.partitions().map(|(row, partition)| {
                    let (reach, collation) = (reaches.value(row), key.ty.collation());
                    let before = |at: usize| {
                        let order = keys.value(at).compare(&reach, collation);
                        if order.is_eq() {
                            end
                        } else {
                            order.is_gt() == self.descending
                        }
                    };
                    at = at.max(partition.start);
                    while at < partition.end && before(at) {
                        at += 1;
                    }
                    at
                });
                each.collect()
            }
        })
    }
}
