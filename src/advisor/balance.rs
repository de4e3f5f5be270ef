//! Measures how evenly a design spreads the rows over the servers.
//!
//! The advisor ranks designs by balance before cost. Otherwise the winner would be a design that
//! puts every row on one server, since that moves no bytes at all. Only stored rows are counted, so
//! a partition that is read far more often than the others goes unnoticed.

use std::sync::Arc;

use crate::catalog::{Servers, Table};

/// A design is uneven if one server leads more than this many times its even share of the rows.
const MAX_SKEW: f64 = 1.5;

/// The load on the server that leads the most rows.
#[derive(Clone, Copy)]
pub struct Fullest {
    /// The server's share of all the rows, from 0 to 1.
    pub share: f64,
    /// How far `share` is above what [`MAX_SKEW`] allows. It is 0 for every design that is even
    /// enough, so that cost alone decides among those.
    pub excess: f64,
}

impl Fullest {
    /// Finds the server that leads the most rows of `tables`. The counts come from the tables'
    /// statistics, so this also works for stand-ins, whose partitions are empty.
    pub fn among(tables: &[Arc<Table>], servers: &Servers) -> Self {
        let mut server_rows = vec![0; servers.count];
        for table in tables {
            let statistics = table.statistics();
            for partition in 0..table.partition_count() {
                let leader = table.leader(partition, servers);
                server_rows[leader] += statistics.partition_rows(partition);
            }
        }

        let total_rows: usize = server_rows.iter().sum();
        let most_rows = server_rows.iter().max().expect("a cluster has a server");
        let share = *most_rows as f64 / total_rows.max(1) as f64;
        let allowed_share = MAX_SKEW / servers.running.len() as f64;
        Self {
            share,
            excess: (share - allowed_share).max(0.0),
        }
    }

    pub fn is_uneven(self) -> bool {
        self.excess > 0.0
    }
}
