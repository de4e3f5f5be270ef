//! The operators that only OceanBase 4's plans have. Each gives its input's rows unchanged.

use super::FilterId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PxOperator {
    /// The scans below are shared out among the job's workers by whole partitions.
    PartitionIterator,
    /// The one scan below is shared out by blocks of rows, so several workers can read one partition.
    BlockIterator,
    /// It holds all its rows until its input has ended, because its job has no reader before then.
    Material,
    /// A join filter is made from the rows that pass here.
    FilterCreate(FilterId),
    /// The scan below tests its rows against a join filter.
    FilterUse(FilterId),
}

impl PxOperator {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::PartitionIterator => "PX PARTITION ITERATOR",
            Self::BlockIterator => "PX BLOCK ITERATOR",
            Self::Material => "MATERIAL",
            Self::FilterCreate(_) => "JOIN FILTER CREATE",
            Self::FilterUse(_) => "JOIN FILTER USE",
        }
    }
}
