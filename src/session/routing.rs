//! Chooses the server that a statement goes to.
//!
//! Under the layered model that is always the first. Under `ob4` it is OBProxy's choice: the proxy looks
//! for the statement's first table and for `key = constant`, and sends the statement to the leader of
//! that partition. Where it finds none, it picks a server without knowing where the rows are. If all of
//! the statement's rows are then on one other server, the statement is forwarded there as a whole.

use std::sync::atomic::Ordering;

use itertools::Itertools;

use super::RunningStatement;
use crate::catalog::{Model, ServerId, Table};
use crate::plan::{Arrival, Operator, Plan, Query, Routing, Scan, Write, WriteObstacle, WriteSite};
use crate::vector::mix;

/// Where a statement arrives, and where its root job runs.
pub struct Route {
    pub arrival: Arrival,
    pub root: ServerId,
}

impl RunningStatement<'_> {
    /// Routes an optimized query, which `write` tops if it is given.
    pub fn route(&self, query: &Query, write: Option<&Write>) -> Route {
        let mut scans = Vec::new();
        let temp_plans = query.temp_tables.iter().map(|table| &table.plan);
        for plan in temp_plans.chain([&query.plan]) {
            plan.visit(&mut |plan: &Plan| {
                if let Operator::Scan(scan) = &plan.operator {
                    scans.push(scan);
                }
            });
        }
        self.route_scans(&scans, write)
    }

    /// Routes a statement that has these scans.
    pub fn route_scans(&self, scans: &[&Scan], write: Option<&Write>) -> Route {
        if self.session.variables.model() == Model::Layered {
            let server = self.catalog.servers.root();
            let routing = Routing::Fixed;
            return Route {
                arrival: Arrival { server, routing },
                root: server,
            };
        }

        let arrival = self.arrival(scans, write);
        let root = self.only_server(scans, write).unwrap_or(arrival.server);
        Route { arrival, root }
    }

    fn arrival(&self, scans: &[&Scan], write: Option<&Write>) -> Arrival {
        let servers = &self.catalog.servers;
        let first_scan = scans.iter().min_by_key(|scan| scan.identity);
        let leader = match (write, first_scan) {
            (Some(write), _) if write.site == WriteSite::Root(WriteObstacle::NewRows) => {
                self.leader_of(&write.targets[0].table, write.first_partition)
            }
            (None, Some(scan)) if scan.table.schema.duplicate => None,
            (_, Some(scan)) => self.leader_of(&scan.table, named_partition(scan)),
            (_, None) => None,
        };
        if let Some(server) = leader {
            let routing = Routing::Leader;
            return Arrival { server, routing };
        }

        // A statement that can run anywhere stays with its transaction, and so uses up no draw.
        let runs_anywhere = write.is_none() && scans.iter().all(|scan| scan.table.schema.duplicate);
        let home = self.session.transaction.trace.home;
        let home = home.filter(|&server| servers.is_running(server));
        if runs_anywhere && (home.is_some() || scans.is_empty()) {
            let server = home.unwrap_or(servers.root());
            let routing = Routing::Transaction;
            return Arrival { server, routing };
        }

        let draws = &self.session.database.shared.routing_draws;
        let seed = mix(0, draws.fetch_add(1, Ordering::Relaxed));
        Arrival {
            server: servers.running[fastrand::Rng::with_seed(seed).usize(..servers.running.len())],
            routing: Routing::Drawn,
        }
    }

    /// The leader of a partition, or of a table that has only one.
    fn leader_of(&self, table: &Table, partition: Option<usize>) -> Option<ServerId> {
        let partition = if table.partition_count() == 1 {
            Some(0)
        } else {
            partition
        };
        Some(table.leader(partition?, &self.catalog.servers))
    }

    /// The server that has all of a statement's rows, if each scan reads one partition there.
    fn only_server(&self, scans: &[&Scan], write: Option<&Write>) -> Option<ServerId> {
        if write.is_some_and(|write| !write.is_in_place()) {
            return None;
        }
        let leader_of_scan = |scan: &&Scan| match scan.partitions[..] {
            [only] if !scan.path.is_distributed => {
                Some(scan.partitioned_table().leader(only, &self.catalog.servers))
            }
            _ => None,
        };
        let tied = scans.iter().filter(|scan| !scan.table.schema.duplicate);
        tied.map(leader_of_scan).all_equal_value().ok()?
    }
}

/// The partition that a scan's statement names, or fixes by an equality on each column of the key.
fn named_partition(scan: &Scan) -> Option<usize> {
    let key = &scan.table.schema.scheme.columns;
    let is_fixed = key
        .iter()
        .all(|&position| scan.constant_at(position).is_some());
    match scan.partitions[..] {
        [only] if (is_fixed || scan.pruning.named) && !scan.store().is_global_index() => Some(only),
        _ => None,
    }
}
