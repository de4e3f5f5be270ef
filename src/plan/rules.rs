//! The rules that a query is planned by. There is one planner, and the models differ only in these.

use crate::catalog::Model;

/// PX gives a job at most this many workers, whatever the degree.
const MAX_WORKERS_PER_JOB: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PlanRules {
    /// Every method is allowed, the cheapest wins, and the degree has no say.
    #[default]
    Layered,
    /// OceanBase 4 at degree 1, which never broadcasts, hashes both sides or builds a join filter.
    Serial,
    /// OceanBase 4 at a higher degree, which gives each job this many workers.
    Parallel { workers: usize },
}

impl PlanRules {
    pub fn new(model: Model, degree: usize) -> Self {
        match (model, degree) {
            (Model::Layered, _) => Self::Layered,
            (Model::Ob4, 1) => Self::Serial,
            (Model::Ob4, _) => Self::Parallel {
                workers: degree.min(MAX_WORKERS_PER_JOB),
            },
        }
    }

    pub fn is_ob4(self) -> bool {
        self != Self::Layered
    }

    pub fn is_parallel(self) -> bool {
        matches!(self, Self::Parallel { .. })
    }

    /// The workers that share a job. It is `None` if each granule has a task of its own instead.
    pub fn workers(self) -> Option<usize> {
        match self {
            Self::Layered => None,
            Self::Serial => Some(1),
            Self::Parallel { workers } => Some(workers),
        }
    }
}
