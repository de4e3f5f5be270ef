//! The expected cost of one sampled transaction under a design.
//!
//! The plan of a statement's shape says how much work finding its rows takes. The sample's own values say
//! at which sites they are, and so whether the writes commit in one phase. The rules are those of
//! `scheduler/footprint.rs` and `scheduler/commit.rs`, with chances in place of known servers.

use super::Design;
use super::placed::{PlacedStore, PlacedTable};
use super::plan_summary::{ENTRY_BYTES, PlanSummary, ScanSummary};
use super::sites::{FIXED, Site, Sites, Spread};
use crate::advisor::profile::{Check, Sample, Step, Write};
use crate::advisor::score::{TransactionCost, Work};
use crate::advisor::tables::TableId;
use crate::catalog::{Model, RowAction, Store};
use crate::scheduler::TWO_PHASE_ROUND_TRIPS;

pub struct TransactionEstimate<'a> {
    design: &'a Design,
    sample: &'a Sample,
    model: Model,
    servers: usize,
    /// The work of the servers, to which the sample's is added.
    load: &'a mut Spread,
    touched: Sites,
    written: Sites,
    writes_duplicate: bool,
    /// The site that the first statement went to, and that gets the COMMIT.
    home: Option<Site>,
    cost: TransactionCost,
}

/// One statement while it is being costed.
struct StatementEstimate<'a> {
    plan: &'a PlanSummary,
    work: Work,
    /// The site that runs it.
    root: Site,
    /// The points that go to the first site that it touches, for the statement itself and its tasks.
    overhead: f64,
    /// The sites that it has to send rows or locks to, and those that it has to ask about a key.
    sent_to: Sites,
    asked: Sites,
    /// The partitions that it has been counted as writing or asking.
    counted: Vec<(TableId, Option<usize>, Site)>,
}

impl<'a> TransactionEstimate<'a> {
    pub fn new(
        design: &'a Design,
        sample: &'a Sample,
        model: Model,
        servers: usize,
        load: &'a mut Spread,
    ) -> Self {
        Self {
            design,
            sample,
            model,
            servers,
            load,
            touched: Sites::default(),
            written: Sites::default(),
            writes_duplicate: false,
            home: None,
            cost: TransactionCost::default(),
        }
    }

    pub fn add_statement(&mut self, step: &Step, plan: &PlanSummary) {
        let own_work = Work {
            statements: 1.0,
            tasks: plan.work.tasks,
            ..Work::default()
        };
        let mut statement = StatementEstimate {
            plan,
            work: Work {
                statements: 1.0,
                ..plan.work
            },
            root: self.root_of(step, plan),
            overhead: own_work.server_points(),
            sent_to: Sites::default(),
            asked: Sites::default(),
            counted: Vec::new(),
        };
        let shared_before = self.shared_work();

        // A read of duplicate tables stays on the transaction's first server, and so may decide which that is.
        let reads_copies = |scan: &ScanSummary| self.design[scan.table].is_duplicate();
        if self.home.is_none()
            && step.touches.writes.is_empty()
            && plan.scans.iter().all(reads_copies)
        {
            self.touched.insert(statement.root);
        }
        self.home.get_or_insert(statement.root);

        for scan in &plan.scans {
            self.add_scan(&mut statement, step, scan);
        }
        for write in &step.touches.writes {
            self.add_write(&mut statement, write);
        }
        for check in &step.touches.checks {
            self.add_check(&mut statement, check);
        }

        let mut work = statement.work;
        work.round_trips += statement
            .sent_to
            .chance_away_from(statement.root, self.servers);
        work.round_trips += statement
            .asked
            .chance_away_from(statement.root, self.servers);
        work += self.shared_work();
        work += shared_before.times(-1.0);
        self.cost.statements.push((step.shape, work));
    }

    pub fn finish(mut self) -> TransactionCost {
        if !self.writes_duplicate {
            self.cost.on_one_server = self.touched.chance_together(self.servers);
        }
        if self.commits_writes() {
            self.cost.in_one_phase = Some(1.0 - self.commit_work().two_phase_commits);
        }
        self.cost
    }

    fn commits_writes(&self) -> bool {
        !self.sample.is_rolled_back && (self.writes_duplicate || !self.written.is_empty())
    }

    /// The work that belongs to the transaction as a whole, if it were to end here.
    fn shared_work(&self) -> Work {
        let mut servers = self.touched.expected_servers(self.servers);
        if self.writes_duplicate {
            servers = self.servers as f64;
        }
        Work {
            further_servers: (servers - 1.0).max(0.0),
            ..self.commit_work()
        }
    }

    /// The work of committing what has been written so far.
    fn commit_work(&self) -> Work {
        let mut work = Work::default();
        if !self.commits_writes() {
            return work;
        }
        if self.writes_duplicate {
            work.two_phase_commits = 1.0;
            work.duplicate_copies = self.servers as f64;
        } else {
            work.two_phase_commits = 1.0 - self.written.chance_together(self.servers);

            // A server that has no part in the commit has to pass it on.
            if !self.home.is_some_and(|home| self.written.contains(home)) {
                work.round_trips =
                    (1.0 - 1.0 / self.servers as f64).powi(self.written.len() as i32);
            }
        }
        work.round_trips += TWO_PHASE_ROUND_TRIPS as f64 * work.two_phase_commits;
        work
    }

    /// Returns the site that the proxy sends a statement to.
    fn root_of(&self, step: &Step, plan: &PlanSummary) -> Site {
        if self.model == Model::Layered {
            return Site::At {
                group: FIXED,
                slot: 0,
            };
        }
        if let Some(given) = &step.touches.given
            && let Some(write) = step.touches.writes.first()
        {
            let table = &self.design[write.table];
            let mut key = table.table.schema.scheme.columns.iter();
            let can_tell =
                table.table.partition_count() == 1 || key.all(|position| given.contains(position));
            return if can_tell {
                table.stores[0].site_of(write.row)
            } else {
                Site::Unknown
            };
        }
        match plan.scans.first() {
            Some(scan)
                if plan.is_routed
                    && let [slot] = self.slots_read(step, scan)[..] =>
            {
                self.design[scan.table].store(scan.index).site_at(slot)
            }
            _ => Site::Unknown,
        }
    }

    /// Returns the slots that a scan reads in this sample. If its values do not tell, they are the example's.
    fn slots_read(&self, step: &Step, scan: &ScanSummary) -> Vec<usize> {
        let store = self.design[scan.table].store(scan.index);
        let mut reads = step.touches.reads.iter();
        let read = reads.find(|read| read.scan == scan.identity && read.table == scan.table);
        let own_slots =
            read.and_then(|read| read.rows.iter().map(|&row| store.slot_of(row)).collect());
        own_slots.unwrap_or_else(|| scan.slots.clone())
    }

    fn add_scan(&mut self, statement: &mut StatementEstimate, step: &Step, scan: &ScanSummary) {
        let table = &self.design[scan.table];
        let store = table.store(scan.index);
        let slots = self.slots_read(step, scan);
        self.add_load(statement, table, store, &slots, scan.work);
        if table.is_duplicate() {
            return;
        }

        for &slot in &slots {
            self.touched.insert(store.site_at(slot));
        }
        if slots.is_empty() && scan.work.partitions > 0.0 {
            self.touched.insert(Site::Unknown);
        }

        // The rows that a write fetches are known, and are added with it.
        if scan.fetches_elsewhere && step.touches.writes.is_empty() {
            self.touched.insert(Site::Unknown);
        }
    }

    fn add_write(&mut self, statement: &mut StatementEstimate, write: &Write) {
        let table = &self.design[write.table];
        let entries_each = match write.action {
            RowAction::Lock => 0.0,
            RowAction::Insert | RowAction::Delete => write.count,
            RowAction::Update => 2.0 * write.count,
        };
        let is_written = |store: Store| match (store.index, write.action) {
            (None, _) | (_, RowAction::Insert | RowAction::Delete) => true,
            (Some(_), _) => write
                .changed
                .iter()
                .any(|&position| store.slot_of(position).is_some()),
        };

        // A local index is written along with its row.
        let local = table
            .table
            .stores()
            .filter(|store| !store.is_global_index());
        let local_stores = local.filter(|&store| is_written(store)).count() as f64;
        for store in &table.stores {
            let (rows_written, bytes) = match store.index {
                None => (entries_each * local_stores, entries_each * table.row_bytes),
                Some(_) if is_written(table.table.store(store.index)) => {
                    (entries_each, entries_each * ENTRY_BYTES)
                }
                Some(_) => continue,
            };
            let mut work = Work {
                rows_written,
                ..Work::default()
            };
            if table.is_duplicate() {
                self.writes_duplicate = true;
                work.bytes = bytes * (self.servers - 1) as f64;
                self.load.add_evenly(
                    self.sample.weight * work.server_points() * (self.servers - 1) as f64,
                );
            }

            // An update moves a row only if it changes the key that the row is partitioned by.
            let mut key = table.table.store(store.index).partition_key();
            let moved = write
                .updated
                .filter(|_| key.any(|position| write.changed.contains(&position)));
            let is_scanned = |scan: &ScanSummary| {
                scan.table == write.table && (store.index.is_none() || scan.index == store.index)
            };
            for row in [write.row].into_iter().chain(moved) {
                let site = store.site_of(row);
                if row != write.row || !statement.plan.scans.iter().any(is_scanned) {
                    work.partitions += statement.count_once(write.table, store, site);
                }
                self.touched.insert(site);
                self.written.insert(site);

                let is_in_place =
                    statement.plan.writes_in_place && statement.plan.scans.iter().any(is_scanned);
                if !is_in_place && (site != statement.root || site == Site::Unknown) {
                    statement.sent_to.insert(site);
                    work.bytes += bytes * (1.0 - 1.0 / self.servers as f64);
                }
            }
            statement.work += work;
            self.add_load(
                statement,
                table,
                store,
                store.slot_of(write.row).as_slice(),
                work,
            );
        }
    }

    /// Adds a foreign key's search. It asks one partition if its columns tell which, and otherwise all.
    fn add_check(&mut self, statement: &mut StatementEstimate, check: &Check) {
        let table = &self.design[check.table];
        let fits = |store: &&PlacedStore| {
            let store = table.table.store(store.index);
            let leads_with_key = store
                .definition()
                .is_some_and(|index| index.starts_with(&check.columns));
            (store.index.is_none() || leads_with_key)
                && store
                    .partition_key()
                    .all(|position| check.columns.contains(&position))
        };

        // A design that leaves the referenced key unenforced has the partition key in its foreign keys.
        let primary_key = table.table.schema.primary_key();
        let is_widened = primary_key.len() > check.columns.len()
            && table.table.schema.indexes[0].starts_with(&check.columns);
        let widened =
            Some(&table.stores[0]).filter(|store| is_widened && store.slot_of(check.row).is_some());

        let mut work = Work::default();
        let mut slots = Vec::new();
        let mut sites = Vec::new();
        let store = table.stores.iter().find(fits).or(widened);
        if let Some(store) = store {
            slots.extend(store.slot_of(check.row));
            sites.push(store.site_of(check.row));
            work.partitions = statement.count_once(check.table, store, sites[0]);
        } else {
            slots.clone_from(&table.stores[0].slots);
            sites.extend(slots.iter().map(|&slot| table.stores[0].site_at(slot)));
            work.partitions = slots.len() as f64;
        }

        statement.work += work;
        self.add_load(
            statement,
            table,
            store.unwrap_or(&table.stores[0]),
            &slots,
            work,
        );
        if !table.is_duplicate() {
            for site in sites {
                self.touched.insert(site);
                statement.asked.insert(site);
            }
        }
    }

    /// Adds work that is done in some slots of a store, or in unknown ones if there are none.
    fn add_load(
        &mut self,
        statement: &mut StatementEstimate,
        table: &PlacedTable,
        store: &PlacedStore,
        slots: &[usize],
        work: Work,
    ) {
        let points =
            self.sample.weight * (work.server_points() + std::mem::take(&mut statement.overhead));
        if table.is_duplicate() {
            return self.load.add_evenly(points);
        }
        let load = self.load.slots_of(store.group, self.servers);
        if store.spreads_load || slots.is_empty() {
            for (sum, share) in load.iter_mut().zip(&store.shares) {
                *sum += points * share;
            }
            return;
        }

        // A slot that has no rows yet still takes its part of the work.
        let size_of = |slot: usize| store.shares[slot] + f64::EPSILON;
        let total: f64 = slots.iter().map(|&slot| size_of(slot)).sum();
        for &slot in slots {
            load[slot] += points * size_of(slot) / total;
        }
    }
}

impl StatementEstimate<'_> {
    /// Returns 1 the first time that the statement touches a store at a site, and 0 after that.
    fn count_once(&mut self, table: TableId, store: &PlacedStore, site: Site) -> f64 {
        let partition = (table, store.index, site);
        if self.counted.contains(&partition) {
            return 0.0;
        }
        self.counted.push(partition);
        1.0
    }
}
