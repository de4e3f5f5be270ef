//! Layouts: how an operator's rows are divided among tasks, and where those tasks run. This is the
//! physical property that other systems call a distribution or a partitioning.

use std::sync::Arc;

use crate::catalog::{ServerId, Table};
use crate::expr::Expr;
use crate::plan::{Distribution, Obstacle, Placement, Projection};

#[derive(Clone)]
pub enum Layout {
    /// One task, on this server, has all the rows.
    Single(ServerId),
    /// Any task can have all the rows without a further exchange. They are constants, a duplicate
    /// table or a broadcast.
    Replicated,
    Partitioned(Partitioning),
}

/// Rows that are divided into granules by a key, with a task for each granule.
#[derive(Clone)]
pub struct Partitioning {
    /// The table whose partitions the granules are. Without one, they are the buckets of a hash.
    pub table: Option<Arc<Table>>,
    /// The parts of the key that decides a row's granule.
    pub key: Vec<KeyPart>,
    pub placements: Arc<[Placement]>,
}

/// One part of a partitioning's key, as the expressions that are known to equal it. After a join on
/// `a.k = b.k`, both columns do. If none does, the rows are still divided, but by a value that no
/// operator above can use.
#[derive(Clone, Default, PartialEq)]
pub struct KeyPart(pub Vec<Expr>);

impl KeyPart {
    /// Adds an expression that equals the others, unless it is there already.
    pub fn add(&mut self, value: &Expr) {
        if !self.0.contains(value) {
            self.0.push(value.clone());
        }
    }

    /// Whether `value` is one of the expressions, and is stored, compared and hashed as that is.
    pub fn is(&self, value: &Expr) -> bool {
        self.0
            .iter()
            .any(|known| known.kind == value.kind && known.ty.encoding() == value.ty.encoding())
    }

    /// The same part above an operator that gives only `projections`: the columns that copy it.
    pub fn through(&self, projections: &[Projection]) -> Self {
        let copies = projections
            .iter()
            .filter(|projection| self.is(&projection.value));
        Self(copies.map(Projection::column).collect())
    }
}

impl Layout {
    /// Whether one task on `server` can have all the rows without an exchange.
    pub fn is_whole_on(&self, server: ServerId) -> bool {
        match self {
            Self::Single(holder) => *holder == server,
            Self::Replicated => true,
            Self::Partitioned(_) => false,
        }
    }

    /// Whether this layout serves any operator above as well as `other` would.
    pub fn can_replace(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Replicated, _) => true,
            (Self::Single(a), Self::Single(b)) => a == b,
            (Self::Partitioned(a), Self::Partitioned(b)) => {
                let is_same_table =
                    a.table.as_ref().map(Arc::as_ptr) == b.table.as_ref().map(Arc::as_ptr);
                is_same_table && a.key == b.key
            }
            _ => false,
        }
    }

    /// Where each granule is worked on, if `root` is the server that reads replicated rows.
    pub fn placements(&self, root: ServerId) -> Arc<[Placement]> {
        match self {
            Self::Single(server) => Arc::from([Placement::OnServer(*server)]),
            Self::Replicated => Arc::from([Placement::OnServer(root)]),
            Self::Partitioned(partitioning) => partitioning.placements.clone(),
        }
    }

    pub fn task_count(&self) -> usize {
        match self {
            Self::Single(_) | Self::Replicated => 1,
            Self::Partitioned(partitioning) => {
                let placements = partitioning.placements.iter();
                placements
                    .filter(|&&placement| placement != Placement::Pruned)
                    .count()
            }
        }
    }

    /// The layout as EXPLAIN describes it, where `root` is the server that reads replicated rows.
    pub fn distribution(&self, root: ServerId) -> Distribution {
        match self {
            Self::Single(server) => Distribution::OnServer(*server),
            Self::Replicated => Distribution::OnServer(root),
            Self::Partitioned(partitioning) => match &partitioning.table {
                Some(table) => Distribution::Partitioned(table.clone()),
                None => Distribution::Hashed,
            },
        }
    }
}

impl Partitioning {
    /// The position among `values` of each part of the key, if they are all there. Rows on which all
    /// of `values` are equal are then in the same granule.
    pub fn find_key<'a>(
        &self,
        values: impl Iterator<Item = &'a Expr> + Clone,
    ) -> Option<Vec<usize>> {
        let position_of = |part: &KeyPart| values.clone().position(|value| part.is(value));
        self.key.iter().map(position_of).collect()
    }

    /// The same partitioning above an operator that gives only `projections`.
    pub fn through(&self, projections: &[Projection]) -> Self {
        Self {
            table: self.table.clone(),
            key: self
                .key
                .iter()
                .map(|part| part.through(projections))
                .collect(),
            placements: self.placements.clone(),
        }
    }

    /// Whether both send equal keys to granules of the same number.
    pub fn divides_like(&self, other: &Self) -> bool {
        match (&self.table, &other.table) {
            (Some(a), Some(b)) => a.schema.scheme.routes_like(&b.schema.scheme),
            (None, None) => self.key.len() == other.key.len(),
            _ => false,
        }
    }

    /// Where the tasks run that read one granule of this and the same granule of `other`.
    ///
    /// `needs_task` is told whether each of the two still has the granule after pruning. The call
    /// fails if a task would have to scan partitions that two servers lead.
    pub fn placements_with(
        &self,
        other: &Self,
        needs_task: impl Fn(bool, bool) -> bool,
    ) -> Result<Arc<[Placement]>, Obstacle> {
        let mut placements = Vec::with_capacity(self.placements.len());
        for (granule, (&ours, &theirs)) in self
            .placements
            .iter()
            .zip(other.placements.iter())
            .enumerate()
        {
            if !needs_task(ours != Placement::Pruned, theirs != Placement::Pruned) {
                placements.push(Placement::Pruned);
                continue;
            }

            // The task goes where the more demanding of the two needs it.
            let placement = match (ours, theirs) {
                (Placement::OnServer(a), Placement::OnServer(b)) if a != b => {
                    let table = self
                        .table
                        .as_ref()
                        .expect("only a table's partitions are tied to servers");
                    let partition = table.schema.scheme.names[granule].clone();
                    return Err(Obstacle::LeadersApart {
                        partition,
                        servers: [a, b],
                    });
                }
                (Placement::OnServer(_), _) | (_, Placement::Pruned) => ours,
                _ => theirs,
            };
            placements.push(placement);
        }
        Ok(placements.into())
    }
}
