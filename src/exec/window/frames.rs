//! The structure of a window's sorted rows: its partitions, its runs of peers, and each row's frame.
//! Peers are rows of one partition that tie in the window's ORDER BY.

use std::cmp::Ordering;
use std::ops::Range;

use crate::error::Result;
use crate::expr::{Comparison, Expr, compare_vectors, evaluate};
use crate::plan::FrameEdge;
use crate::vector::{Batch, SortColumn, rows_in_mask};

/// Where the partitions and the runs of peers lie among the sorted rows.
pub struct Boundaries {
    /// The first row of each partition, and then the number of rows.
    partition_starts: Vec<u32>,
    /// The same for each run of peers.
    peer_starts: Vec<u32>,
    /// Whether the last sort key is descending. A RANGE offset needs exactly one, which is that key.
    descending: bool,
}

/// A row, and the ranges of rows that it belongs to.
pub struct RowPosition {
    pub row: usize,
    pub partition: Range<usize>,
    pub peers: Range<usize>,
}

/// Which end of a frame is being found. A frame's end is the row after its last.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FrameSide {
    Start,
    End,
}

impl FrameSide {
    fn of(self, rows: Range<usize>) -> usize {
        match self {
            Self::Start => rows.start,
            Self::End => rows.end,
        }
    }
}

impl Boundaries {
    /// Finds the boundaries in at least one row, sorted by `keys`. The first `partition_key_count` of
    /// those are the PARTITION BY, and the rest are the ORDER BY.
    pub fn new(keys: &[SortColumn], partition_key_count: usize, rows: usize) -> Self {
        Self {
            partition_starts: run_starts(&keys[..partition_key_count], rows),
            peer_starts: run_starts(keys, rows),
            descending: keys.last().is_some_and(|key| key.descending),
        }
    }

    /// Each row, with its partition.
    pub fn partitions(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        rows_with_runs(&self.partition_starts)
    }

    /// Each row, with its partition and its peers.
    pub fn positions(&self) -> impl Iterator<Item = RowPosition> {
        let both = self.partitions().zip(rows_with_runs(&self.peer_starts));
        both.map(|((row, partition), (_, peers))| RowPosition {
            row,
            partition,
            peers,
        })
    }

    /// Each row's frame, which may be empty. From one row to the next, neither end ever moves back.
    pub fn frames(&self, [start, end]: &[FrameEdge; 2], rows: &Batch) -> Result<Vec<Range<usize>>> {
        let starts = self.edges(start, FrameSide::Start, rows)?;
        let ends = self.edges(end, FrameSide::End, rows)?;
        Ok(starts
            .into_iter()
            .zip(ends)
            .map(|(start, end)| start..end.max(start))
            .collect())
    }

    /// One end of each row's frame.
    fn edges(&self, edge: &FrameEdge, side: FrameSide, rows: &Batch) -> Result<Vec<usize>> {
        Ok(match edge {
            FrameEdge::Unbounded => self
                .partitions()
                .map(|(_, partition)| side.of(partition))
                .collect(),
            FrameEdge::Peers => rows_with_runs(&self.peer_starts)
                .map(|(_, peers)| side.of(peers))
                .collect(),
            FrameEdge::Rows(offset) => {
                let edge_of = |(row, partition): (usize, Range<usize>)| {
                    let moved = side
                        .of(row..row + 1)
                        .saturating_add_signed(*offset as isize);
                    moved.clamp(partition.start, partition.end)
                };
                self.partitions().map(edge_of).collect()
            }
            FrameEdge::Range { sort_key, bound } => {
                self.range_edges(sort_key, bound, side, rows)?
            }
        })
    }

    /// For each row, the place where the sort key reaches that row's `bound`. The bounds are in the
    /// same order as the keys, so one cursor that only moves forward finds them all.
    fn range_edges(
        &self,
        sort_key: &Expr,
        bound: &Expr,
        side: FrameSide,
        rows: &Batch,
    ) -> Result<Vec<usize>> {
        let keys = evaluate(sort_key, rows)?;
        let bounds = evaluate(bound, rows)?;
        let collation = sort_key.ty.collation();

        let mut edges = Vec::with_capacity(rows.rows);
        let mut cursor = 0;
        for (row, partition) in self.partitions() {
            // A row whose key equals the bound is in the frame: after its start, and before its end.
            let bound = bounds.value(row);
            let is_before_edge = |other: usize| match keys.value(other).compare(&bound, collation) {
                Ordering::Less => !self.descending,
                Ordering::Equal => side == FrameSide::End,
                Ordering::Greater => self.descending,
            };
            cursor = cursor.max(partition.start);
            while cursor < partition.end && is_before_edge(cursor) {
                cursor += 1;
            }
            edges.push(cursor);
        }
        Ok(edges)
    }
}

/// The first row of each run of rows that are equal in all `keys`, and then the number of rows.
fn run_starts(keys: &[SortColumn], rows: usize) -> Vec<u32> {
    let equals_next_row = |key: &SortColumn| {
        let this_row = key.values.slice(0, rows - 1);
        let next_row = key.values.slice(1, rows - 1);
        compare_vectors(Comparison::NullSafeEq, &this_row, &next_row, key.collation).true_mask()
    };

    let mut starts = vec![0];
    if let Some(all_equal) = keys
        .iter()
        .map(equals_next_row)
        .reduce(|all, equal| &all & &equal)
    {
        let last_rows = rows_in_mask(&!&all_equal);
        starts.extend(last_rows.into_iter().map(|last_row| last_row + 1));
    }
    starts.push(rows as u32);
    starts
}

/// Each row, with the run that it is in.
fn rows_with_runs(starts: &[u32]) -> impl Iterator<Item = (usize, Range<usize>)> {
    let runs = starts
        .windows(2)
        .map(|pair| pair[0] as usize..pair[1] as usize);
    runs.flat_map(|run| run.clone().map(move |row| (row, run.clone())))
}
