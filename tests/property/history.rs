//! A run of random steps whose effects last: writes, transactions and writes beside them, changes of
//! definition, stopped servers and reopenings of the file.
//!
//! The reference takes each step too, or the nearest one that plain tables allow. After each, the tables
//! that it could have changed must equal the reference's, and their indexes must equal them.

use fastrand::Rng;
use itertools::Itertools;

use crate::audit::audit;
use crate::client::{Answer, Client, LOCK_WAIT_TIMEOUT, OUT_OF_MEMORY, failed_with, is_refused};
use crate::counts::Counts;
use crate::faults::Schedule;
use crate::partitioning::date_types;
use crate::query::{Generator, without_hints};
use crate::random::{COLUMNS, Choose};
use crate::table::{Definition, INDEX_NAMES, Index};
use crate::world::{Settings, World, set_random_zone};

pub struct History<'a> {
    rng: Rng,
    world: World,
    tested: &'a mut Client,
    reference: &'a mut Client,
    counts: &'a mut Counts,
    /// The open transaction's number of savepoints, or `None` if there is no transaction.
    savepoints: Option<usize>,
    /// The position of the table that was last written to.
    last_written: usize,
    /// The statement that last gave the tested cluster its `Settings`.
    settings: String,
    /// A point statement of the step before, with its table's position. Its plan may still be cached.
    repeated: Option<(usize, String)>,
}

impl<'a> History<'a> {
    pub fn new(
        rng: Rng,
        world: World,
        tested: &'a mut Client,
        reference: &'a mut Client,
        counts: &'a mut Counts,
    ) -> Self {
        Self {
            rng,
            world,
            tested,
            reference,
            counts,
            savepoints: None,
            last_written: 0,
            settings: String::new(),
            repeated: None,
        }
    }

    pub fn run(mut self, steps: u64) {
        self.set(&Settings::plain());
        self.change_zone();
        self.check_all();
        for _ in 0..steps {
            self.step();
            self.counts.add("steps of histories", 1_u8);
        }

        self.on_both("COMMIT");
        if self.world.tested.has_file {
            self.reopen();
        } else {
            self.check_all();
        }
    }

    fn step(&mut self) {
        let repeated = self.repeated.take();
        let table = match &repeated {
            Some((table, _)) => *table,
            None => self.rng.usize(..self.world.tables.len()),
        };
        let other = self.rng.usize(..self.world.tables.len());
        let in_transaction = self.savepoints.is_some();
        let choice = self.rng.u32(..42);
        match choice {
            0..=3 => self.control_transaction(),
            4..=11 if in_transaction && choice < 8 => self.control_transaction(),
            4..=11 if in_transaction => self.write_beside_transaction(other),
            4..=6 => self.change_indexes(table),
            7..=8 => self.change_partitions(table),
            9 => self.stop_or_start_server(),
            10 => self.change_column(table),
            11 => self.rebalance(),
            12..=14 if self.world.tested.has_file => self.reopen(),
            15 => self.change_zone(),
            16..=19 => self.repeat_point_statement(table),
            20..=25 => {
                for _ in 0..3 {
                    self.query(table, other);
                }
            }
            _ => self.write(table, other),
        }

        // A plan that was cached before the step must not be used with what the step has replaced.
        if let Some((table, statement)) = repeated {
            self.run_point_statements(table, &[statement]);
        }
    }

    fn write(&mut self, table: usize, other: usize) {
        let tables = &self.world.tables;
        let write =
            Generator::for_history(&mut self.rng).lasting_write(&tables[table], &tables[other]);
        let settings = if self.rng.bool() {
            Settings::new(&mut self.rng)
        } else {
            Settings::plain()
        };
        self.set(&settings);

        // Stopping a server may wait for an open transaction, which would then never end.
        let running = &self.world.running;
        let faulty = running.len() > 1 && self.savepoints.is_none() && self.rng.percent(15);
        let found = if faulty {
            let schedule = Schedule::new(&mut self.rng, running);
            self.tested.script += &format!("\n-- The next statement runs with {schedule:?}");
            schedule.during(self.tested, |client| apply_write(client, &write))
        } else {
            apply_write(self.tested, &write)
        };
        self.set(&Settings::plain());

        // A write that ran out of memory must have changed nothing, so the reference skips it.
        if !(settings.scarce_memory && failed_with(&found, OUT_OF_MEMORY)) {
            let expected = apply_write(self.reference, &without_hints(&write));
            self.require_agreement(&found, &expected);
        }
        for changed in [table, other].into_iter().dedup() {
            self.check(changed);
        }

        self.last_written = table;
        self.counts.add("writes", 1_u8);
        self.counts.add("writes that failed", found.is_err());
        self.counts.add(
            "writes that changed rows",
            found.is_ok_and(|count| count != ["0"]),
        );
        self.counts
            .add("writes in a transaction", self.savepoints.is_some());
        self.counts
            .add("writes with failing tasks", settings.failing_tasks);
        self.counts.add("writes with a fault schedule", faulty);
    }

    /// Commits a write from a second session, most likely to a table that the open transaction has changed.
    /// Each session must then see indexes that equal its own version of the table.
    fn write_beside_transaction(&mut self, other: usize) {
        let table = self.last_written;
        let tables = &self.world.tables;
        let write =
            Generator::for_history(&mut self.rng).lasting_write(&tables[table], &tables[other]);
        let found = self.tested.in_second_session(&self.world.tested, |client| {
            let found = apply_write(client, &write);
            audit(client, &tables[table], self.counts);
            found
        });

        // The reference may come upon a lock before the row that the tested cluster has refused.
        if !failed_with(&found, LOCK_WAIT_TIMEOUT) && !is_refused(&found) {
            let expected = self
                .reference
                .in_second_session(&self.world.reference, |client| {
                    apply_write(client, &without_hints(&write))
                });
            self.require_agreement(&found, &expected);
        }
        for changed in [table, other].into_iter().dedup() {
            self.check(changed);
        }

        self.counts.add("writes beside a transaction", 1_u8);
        self.counts.add(
            "writes beside a transaction that met its locks",
            failed_with(&found, LOCK_WAIT_TIMEOUT),
        );
    }

    fn query(&mut self, table: usize, other: usize) {
        let tables = &self.world.tables;
        let case =
            Generator::for_history(&mut self.rng).keyed_query(&tables[table], &tables[other]);
        let plan = self
            .tested
            .run(&format!("EXPLAIN {}", case.tested))
            .concat();
        let found = self.tested.answer(&case.tested, case.form);
        let expected = self.reference.answer(&case.reference, case.form);
        assert!(
            found.is_ok() && found == expected,
            "{}\n{};\n-- gave {found:?}\n\n{}\n{};\n-- gave {expected:?}",
            self.tested.script,
            case.tested,
            self.reference.script,
            case.reference
        );

        self.counts.add("queries by a key", 1_u8);
        self.counts.add(
            "queries by a key that gave rows",
            found.is_ok_and(|rows| !rows.is_empty()),
        );
        self.counts
            .add("queries by a key that read an index", plan.contains("t(i"));
        self.counts.add(
            "queries by a key that looked rows up",
            plan.contains("to look up the keys"),
        );
    }

    /// Runs one statement with several sets of values, most often under the model that caches plans.
    fn repeat_point_statement(&mut self, table: usize) {
        let rows = self
            .reference
            .run(&format!("SELECT * FROM {}", self.world.tables[table].name));
        let statements = Generator::for_history(&mut self.rng)
            .point_statements(&self.world.tables[table], &rows);
        if self.rng.bool() {
            let model = self.rng.pick(&["ob4", "ob4", "ob4", "layered"]);
            self.on_tested(&format!("SET shoal_model = '{model}'"));
        }
        self.run_point_statements(table, &statements);
        self.repeated = Some((table, self.rng.pick(&statements)));
    }

    fn run_point_statements(&mut self, table: usize, statements: &[String]) {
        let first_query = self
            .tested
            .run("SELECT MAX(query_id) FROM sys.queries")
            .concat();

        for statement in statements {
            if statement.starts_with("SELECT") {
                self.on_both(statement);
            } else {
                let found = apply_write(self.tested, statement);
                let expected = apply_write(self.reference, statement);
                self.require_agreement(&found, &expected);
                self.check(table);
            }
        }

        let cached =
            format!("SELECT 1 FROM sys.queries WHERE plan_cached AND query_id > {first_query}");
        self.counts.add("point statements", statements.len() as u64);
        self.counts.add(
            "point statements with a cached plan",
            self.tested.run(&cached).len() as u64,
        );
    }

    fn control_transaction(&mut self) {
        let Some(savepoints) = self.savepoints else {
            self.on_both("BEGIN");
            self.savepoints = Some(0);
            return;
        };
        match self.rng.u32(..8) {
            0..=3 if savepoints > 0 => {
                let kept = self.rng.usize(1..=savepoints);
                self.on_both(&format!("ROLLBACK TO SAVEPOINT s{kept}"));
                self.savepoints = Some(kept);
                self.counts.add("rollbacks to a savepoint", 1_u8);
            }
            0..=4 => {
                self.on_both(&format!("SAVEPOINT s{}", savepoints + 1));
                self.savepoints = Some(savepoints + 1);
                return;
            }
            _ => {
                let end = self.rng.pick(&["COMMIT", "ROLLBACK"]);
                self.on_both(end);
                self.savepoints = None;
                self.counts.add("transactions ended", 1_u8);
            }
        }
        self.check_all();
    }

    /// Drops one of the table's indexes, or adds one. The rows may break a unique one.
    fn change_indexes(&mut self, position: usize) {
        let table = &mut self.world.tables[position];
        let alter = format!("ALTER TABLE {}", table.name);
        let name = self.rng.pick(&INDEX_NAMES);

        if let Some(at) = table.indexes.iter().position(|index| index.name == name) {
            let drop = format!("{alter} DROP INDEX {name}");
            if table.indexes.remove(at).is_unique {
                self.on_both(&drop);
            } else {
                self.on_tested(&drop);
            }
            self.counts.add("indexes dropped", 1_u8);
        } else {
            let index = Index::new(&mut self.rng, name, table);
            let found = self
                .tested
                .apply(&format!("{alter} ADD {}", index.definition()));
            let expected = match index.constraint() {
                Some(constraint) => self.reference.apply(&format!("{alter} ADD {constraint}")),
                None => Ok(Vec::new()),
            };
            if found.is_ok() {
                table.indexes.push(index);
            }
            self.require_agreement(&found, &expected);
            self.counts.add("indexes added", found.is_ok());
        }
        self.check(position);
    }

    /// Gives a column another type, or shifts the columns' positions and shifts them back.
    fn change_column(&mut self, position: usize) {
        let table = &self.world.tables[position];
        let alter = format!("ALTER TABLE {}", table.name);
        let at = self.rng.usize(1..COLUMNS.len());
        let column = COLUMNS[at];

        if table.is_partitioned_by(column.name) {
            self.on_both(&format!("{alter} ADD COLUMN extra INT DEFAULT 1 FIRST"));
            self.on_both(&format!("{alter} DROP COLUMN extra"));
        } else {
            let required = table.primary_key.contains(&column.name);
            let definition = Definition::new(&mut self.rng, column, required, date_types(""));
            if self.on_both(&format!("{alter} MODIFY {}", definition.text)) {
                self.world.tables[position].columns[at] = definition;
            }
        }
        self.counts.add("columns changed", 1_u8);
        self.check(position);
    }

    fn rebalance(&mut self) {
        self.on_tested("ALTER SYSTEM REBALANCE");
        self.counts.add("rebalancings", 1_u8);
        self.check_all();
    }

    fn change_partitions(&mut self, position: usize) {
        let table = &self.world.tables[position];
        let choice = self.rng.u32(..8);
        if choice == 0 {
            self.on_both(&format!("TRUNCATE TABLE {}", table.name));
            self.counts.add("tables truncated", 1_u8);
        } else if choice < 5 && table.partitioning.as_ref().is_some_and(|it| it.has_bounds) {
            self.empty_partition(position);
        } else if !table.is_in_group {
            self.repartition(position);
        }
        self.check(position);
    }

    /// Truncates or drops a partition. The reference deletes the rows that were in it.
    fn empty_partition(&mut self, position: usize) {
        let table = &mut self.world.tables[position];
        let name = table.name;
        let partitioning = table
            .partitioning
            .as_mut()
            .expect("the table is partitioned");
        let at = self.rng.usize(..partitioning.names.len());
        let partition = partitioning.names[at].clone();
        let may_drop = !table.is_in_group && at + 1 < partitioning.names.len();
        let verb = if may_drop && self.rng.percent(70) {
            partitioning.names.remove(at);
            "DROP"
        } else {
            "TRUNCATE"
        };

        let values = COLUMNS.map(|column| format!("IFNULL(HEX(CONCAT({})), '-')", column.name));
        let whole_row = format!("CONCAT_WS(',', {})", values.join(", "));
        let rows = self.tested.run(&format!(
            "SELECT {whole_row} FROM {name} PARTITION ({partition})"
        ));
        let delete = format!(
            "DELETE FROM {name} WHERE {whole_row} IN ('{}')",
            rows.join("', '")
        );
        self.reference.apply(&delete).unwrap();
        self.on_tested(&format!("ALTER TABLE {name} {verb} PARTITION {partition}"));
        self.counts.add("partitions truncated or dropped", 1_u8);
    }

    /// Partitions a table anew, if one of a few draws suits its unique keys.
    fn repartition(&mut self, position: usize) {
        let table = &mut self.world.tables[position];
        for _ in 0..20 {
            let has_two_levels = self.rng.percent(25);
            let partitioning = table.draw_partitioning(&mut self.rng, has_two_levels);
            if table.keys_allow(&partitioning) {
                let alter = format!("ALTER TABLE {} {}", table.name, partitioning.clause);
                table.partitioning = Some(partitioning);
                self.on_tested(&alter);
                self.counts.add("tables repartitioned", 1_u8);
                return;
            }
        }
    }

    fn stop_or_start_server(&mut self) {
        let server = self.rng.usize(..self.world.tested.servers);
        let running = &mut self.world.running;
        if !running.contains(&server) {
            running.push(server);
            self.on_tested(&format!("ALTER SYSTEM START SERVER {server}"));
        } else if running.len() > 1 {
            running.retain(|&other| other != server);
            self.on_tested(&format!("ALTER SYSTEM STOP SERVER {server}"));
        } else {
            return;
        }
        self.counts
            .add("servers stopped or started between writes", 1_u8);
        self.check_all();
    }

    /// The file keeps neither an open transaction, nor the time zone, nor which servers are stopped.
    fn reopen(&mut self) {
        self.tested.reopen(&self.world.tested);
        self.reference.apply("ROLLBACK").unwrap();
        self.savepoints = None;
        self.world.running = (0..self.world.tested.servers).collect();
        self.change_zone();
        self.counts.add("reopenings of a file", 1_u8);
        self.check_all();
    }

    fn change_zone(&mut self) {
        let set_zone = set_random_zone(&mut self.rng);
        self.on_both(&set_zone);
    }

    /// A SET empties the plan cache, so one that would change nothing is left out.
    fn set(&mut self, settings: &Settings) {
        let statement = settings.statement();
        if statement != self.settings {
            self.on_tested(&statement);
            self.settings = statement;
        }
    }

    fn on_tested(&mut self, statement: &str) {
        if let Err(failure) = self.tested.apply(statement) {
            panic!("{}\n-- gave {failure:?}", self.tested.script);
        }
    }

    /// Returns whether the statement succeeded.
    fn on_both(&mut self, statement: &str) -> bool {
        let found = self.tested.apply(statement);
        let expected = self.reference.apply(statement);
        self.require_agreement(&found, &expected);
        found.is_ok()
    }

    fn check_all(&mut self) {
        for table in 0..self.world.tables.len() {
            self.check(table);
        }
    }

    /// Checks that a table's indexes equal it, and that it equals the reference's.
    fn check(&mut self, position: usize) {
        let table = &self.world.tables[position];
        let found = audit(self.tested, table, self.counts);
        let mut expected = self.reference.run(&format!("SELECT * FROM {}", table.name));
        expected.sort();
        self.require_agreement(&Ok(found), &Ok(expected));
    }

    /// A disagreement prints two scripts that reproduce it in the shell.
    fn require_agreement(&self, found: &Answer, expected: &Answer) {
        assert!(
            (found.is_ok() && found == expected) || (is_refused(found) && is_refused(expected)),
            "{}\n-- gave or left {found:?}\n\n{}\n-- gave or left {expected:?}",
            self.tested.script,
            self.reference.script,
        );
    }
}

/// Runs a write, and gives the number of rows that it affected.
fn apply_write(client: &mut Client, write: &str) -> Answer {
    client.apply(write)?;
    Ok(client.run("SELECT ROW_COUNT()"))
}
