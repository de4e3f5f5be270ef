//! Each test makes the tables before and after in two databases, and runs the scripts in shoal.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::{alter_script, create_script};
use crate::catalog::{Catalog, Table};
use crate::error::Code;
use crate::script::Script;
use crate::session::{Database, Session};

fn statements(script: &str) -> Vec<String> {
    let script = Script::new(script.as_bytes());
    script.map(|statement| statement.unwrap().text).collect()
}

#[track_caller]
fn run(session: &mut Session, script: &str) {
    for statement in statements(script) {
        if let Err(error) = session.query(&statement) {
            panic!("{statement}\nfailed with: {error}\nin:\n{script}");
        }
    }
}

/// Starts a database, and runs a script in its database `d`.
#[track_caller]
fn session_with(script: &str) -> Session {
    let mut session = Database::new(2, 1).unwrap().session();
    run(&mut session, "CREATE DATABASE d; USE d");
    run(&mut session, script);
    session
}

/// Returns each table's definition, with its indexes and foreign keys in order of name.
fn definitions(catalog: &Catalog) -> Vec<String> {
    let mut definitions = Vec::new();
    for table in catalog.tables() {
        let mut table = Table::clone(table);
        table.next_auto_increment = 1;
        let schema = Arc::make_mut(&mut table.schema);
        schema
            .indexes
            .sort_by_key(|key| (key.kind, key.name.clone()));
        schema.foreign_keys.sort_by_key(|key| key.name.clone());

        // A key's expression is kept as it was written, with or without backticks.
        definitions.push(table.create_statement().replace('`', ""));
    }
    definitions
}

fn row_counts(catalog: &Catalog) -> BTreeMap<String, usize> {
    let count = |table: &Arc<Table>| (table.schema.name.clone(), table.rows());
    catalog.tables().map(count).collect()
}

/// Checks that both scripts give the tables of `after`, and returns the one that alters `before`. Each
/// statement in `duplicates` must be refused as a duplicate after each of that script's statements.
#[track_caller]
fn migrate(before: &str, after: &str, duplicates: &str) -> String {
    let mut session = session_with(before);
    let old = session.snapshot();
    let new = session_with(after).snapshot();
    let script = alter_script(&old, &new);

    run(&mut session, "USE test");
    for statement in statements(&script) {
        run(&mut session, &statement);
        for duplicate in statements(duplicates) {
            let outcome = session.query(&duplicate).map_err(|error| error.kind());
            assert_eq!(
                outcome.err(),
                Some(Code::DuplicateEntry),
                "{duplicate} after {statement}"
            );
        }
    }
    let migrated = session.snapshot();
    assert_eq!(definitions(&migrated), definitions(&new), "{script}");
    assert_eq!(migrated.table_groups, new.table_groups);
    assert_eq!(row_counts(&migrated), row_counts(&old));
    assert_eq!(alter_script(&migrated, &new), "");
    assert_placement_has_its_own_lines(&script);

    let (creation, created) = create(&new, &["d"]);
    assert_eq!(
        definitions(&created.snapshot()),
        definitions(&new),
        "{creation}"
    );
    script
}

/// Writes the script that creates some databases, and runs it on an empty cluster.
#[track_caller]
fn create(catalog: &Catalog, databases: &[&str]) -> (String, Session) {
    let names = databases.iter().map(|&name| name.to_owned()).collect_vec();
    let script = create_script(catalog, &names).unwrap();
    assert_placement_has_its_own_lines(&script);

    let mut session = Database::new(2, 1).unwrap().session();
    run(&mut session, &script);
    (script, session)
}

#[track_caller]
fn assert_placement_has_its_own_lines(script: &str) {
    for line in script.lines() {
        if line.contains("TABLEGROUP") || line.contains("DUPLICATE_SCOPE") {
            let starts = line.starts_with("ALTER TABLE") || line.starts_with("CREATE TABLEGROUP");
            assert!(starts && line.ends_with(';'), "{line}");
        }
    }
}

/// Returns a script's comments as one line.
fn prose(script: &str) -> String {
    let comments = script.lines().filter_map(|line| line.strip_prefix("--"));
    comments.flat_map(str::split_whitespace).join(" ")
}

#[test]
fn the_same_design_needs_no_script() {
    let script = migrate(
        "CREATE TABLE t (id INT PRIMARY KEY) PARTITION BY HASH(id) PARTITIONS 2",
        "CREATE TABLE t (id INT PRIMARY KEY) PARTITION BY HASH(`id`) (PARTITION p0, PARTITION p1)",
        "",
    );
    assert_eq!(script, "");
}

#[test]
fn unique_keys_are_taken_over_before_the_rewrites_and_other_indexes_follow_them() {
    let script = migrate(
        "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k INT, code VARCHAR(20), n INT,
           UNIQUE KEY code (code(3)), KEY n (n) STORING (k));
         INSERT INTO t VALUES (1, 1, 'abcd', 1), (2, 2, 'xyz', 1)",
        "CREATE TABLE t (id INT AUTO_INCREMENT, k INT NOT NULL, code VARCHAR(20), n INT,
           PRIMARY KEY (id, k), UNIQUE KEY former (id) GLOBAL PARTITION BY HASH(id) PARTITIONS 2,
           UNIQUE KEY code (code(3)) GLOBAL,
           KEY n (n) STORING (k) GLOBAL PARTITION BY KEY(n) PARTITIONS 3
         ) PARTITION BY HASH(k) PARTITIONS 4",
        "INSERT INTO d.t VALUES (1, 3, 'new', 1); INSERT INTO d.t VALUES (9, 3, 'abcz', 1)",
    );
    let actions = statements(&script)
        .join("\n")
        .replace("ALTER TABLE `d`.`t` ", "");
    assert_eq!(
        actions.lines().collect_vec(),
        [
            "MODIFY `k` int(11) NOT NULL",
            "ADD UNIQUE KEY `former` (`id`) GLOBAL PARTITION BY HASH(`id`) PARTITIONS 2",
            "ADD UNIQUE KEY `code_new` (`code`(3)) GLOBAL",
            "DROP INDEX `code`, RENAME INDEX `code_new` TO `code`",
            "DROP PRIMARY KEY, ADD PRIMARY KEY (`id`, `k`)",
            "PARTITION BY HASH(`k`) PARTITIONS 4",
            "ADD KEY `n_new` (`n`) STORING (`k`) GLOBAL PARTITION BY KEY(`n`) PARTITIONS 3",
            "DROP INDEX `n`, RENAME INDEX `n_new` TO `n`",
        ]
    );

    let prose = prose(&script);
    assert!(prose.contains("`d`.`t`: twice"));
    assert!(prose.contains("SELECT COUNT(*) FROM `d`.`t` WHERE `k` IS NULL"));
    for needless in ["Balancing", "Ranges", "Foreign keys", "4.2"] {
        assert!(!prose.contains(needless), "{needless}");
    }
}

#[test]
fn an_index_becomes_local_only_once_the_table_is_partitioned_by_it() {
    let script = migrate(
        "CREATE TABLE t (a INT, b INT, c INT, PRIMARY KEY (a, b), UNIQUE KEY u (b, c) GLOBAL,
           UNIQUE KEY u_new (a, c), KEY c (c) GLOBAL INVISIBLE) PARTITION BY HASH(a) PARTITIONS 2;
         INSERT INTO t VALUES (1, 1, 1)",
        "CREATE TABLE t (a INT, b INT, c INT, PRIMARY KEY (a, b), UNIQUE KEY u (b, c),
           UNIQUE KEY u_new (a, c) GLOBAL, KEY c (c) INVISIBLE) PARTITION BY HASH(b) PARTITIONS 2",
        "INSERT INTO d.t VALUES (2, 1, 1); INSERT INTO d.t VALUES (1, 2, 1)",
    );
    assert!(script.contains("ALTER INDEX `c_new` INVISIBLE"));
}

#[test]
fn foreign_keys_stay_while_a_primary_key_is_widened() {
    let child = "CREATE TABLE c (id INT PRIMARY KEY, p INT, KEY p (p) SCOPE,
        CONSTRAINT to_p FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE)";
    let columns = "id INT AUTO_INCREMENT, k INT NOT NULL, boss INT,
        CONSTRAINT to_self FOREIGN KEY (boss) REFERENCES p (id)";
    let script = migrate(
        &format!(
            "CREATE TABLE p ({columns}, PRIMARY KEY (id)) PARTITION BY HASH(id) PARTITIONS 2; {};
             INSERT INTO p VALUES (1, 1, NULL), (2, 2, 1); INSERT INTO c VALUES (1, 2)",
            child.replace("SCOPE", "LOCAL")
        ),
        &format!(
            "CREATE TABLE p ({columns}, PRIMARY KEY (id, k), UNIQUE KEY former (id) GLOBAL)
             PARTITION BY HASH(k) PARTITIONS 2; {} PARTITION BY HASH(id) PARTITIONS 2",
            child.replace("SCOPE", "GLOBAL")
        ),
        "INSERT INTO d.p VALUES (1, 2, NULL)",
    );
    assert!(!script.contains("FOREIGN KEY"), "{script}");
}

#[test]
fn a_key_to_a_primary_key_that_has_no_successor_is_suspended() {
    let columns = "a INT, b INT, k INT NOT NULL, x INT, y INT,
        CONSTRAINT up FOREIGN KEY (x, y) REFERENCES t (a, b), UNIQUE KEY a (a) GLOBAL";
    let script = migrate(
        &format!("CREATE TABLE t ({columns}, PRIMARY KEY (a, b))"),
        &format!(
            "CREATE TABLE t ({columns}, PRIMARY KEY (a, b, k)) PARTITION BY HASH(k) PARTITIONS 2"
        ),
        "",
    );
    assert!(script.contains("DROP FOREIGN KEY `up`"));
}

#[test]
fn keys_at_both_ends_are_suspended_while_a_primary_key_is_dropped() {
    let tables = |key: &str, partitioning: &str| {
        format!(
            "CREATE TABLE p (id INT PRIMARY KEY);
             CREATE TABLE t (id INT AUTO_INCREMENT, p INT, boss INT, {key},
               CONSTRAINT up FOREIGN KEY (p) REFERENCES p (id) ON DELETE SET NULL,
               CONSTRAINT own FOREIGN KEY (boss) REFERENCES t (id)) {partitioning};
             CREATE TABLE c (t INT, CONSTRAINT down FOREIGN KEY (t) REFERENCES t (id));
             INSERT INTO p VALUES (1); INSERT INTO t VALUES (1, NULL, NULL), (2, 1, 1);
             INSERT INTO c VALUES (2)"
        )
    };
    let before = tables("PRIMARY KEY (id)", "");
    let after = tables(
        "UNIQUE KEY former (id) GLOBAL",
        "PARTITION BY HASH(p) PARTITIONS 2",
    );
    let script = migrate(&before, &after, "INSERT INTO d.t VALUES (1, 1, NULL)");
    assert_eq!(script.matches("DROP FOREIGN KEY").count(), 3);
    assert!(prose(&script).contains("`down` of `d`.`c`"));

    // The session's checks end as they began.
    for (setting, refuses_orphans) in [(0, false), (1, true)] {
        let mut session = session_with(&before);
        run(&mut session, &format!("SET foreign_key_checks = {setting}"));
        run(&mut session, &script);
        let orphan = session.query("INSERT INTO c VALUES (7)");
        assert_eq!(orphan.is_err(), refuses_orphans);
    }
}

#[test]
fn only_the_keys_that_use_a_replaced_index_of_their_parent_are_suspended() {
    let tables = |scope: &str, partitioning: &str| {
        format!(
            "CREATE TABLE p (id INT PRIMARY KEY, u INT, n INT, UNIQUE KEY u (u) {scope},
               KEY n (n, u) {scope}) {partitioning};
             CREATE TABLE c (id INT, u INT, n INT,
               CONSTRAINT by_id FOREIGN KEY (id) REFERENCES p (id),
               CONSTRAINT by_u FOREIGN KEY (u) REFERENCES p (u) ON UPDATE CASCADE,
               CONSTRAINT by_n FOREIGN KEY (n) REFERENCES p (n));
             INSERT INTO p VALUES (1, 1, 1); INSERT INTO c VALUES (1, 1, 1)"
        )
    };
    let script = migrate(
        &tables("LOCAL", ""),
        &tables("GLOBAL", "PARTITION BY HASH(id) PARTITIONS 2"),
        "INSERT INTO d.p VALUES (2, 1, 1)",
    );
    assert!(
        script.contains("DROP FOREIGN KEY `by_u`") && script.contains("DROP FOREIGN KEY `by_n`")
    );
    assert!(!script.contains("by_id"));
}

#[test]
fn ranges_of_time_come_with_a_note_on_their_upkeep() {
    let before =
        "CREATE TABLE t (id INT PRIMARY KEY, k VARCHAR(9) NOT NULL, at TIMESTAMP NULL, day DATE);
        INSERT INTO t VALUES (1, 'a', '2024-01-05', '2024-01-05')";
    let duplicate = "INSERT INTO d.t VALUES (1, 'b', '2023-01-05', '2023-01-05')";
    let after = |time: &str, partitioning: &str| {
        format!(
            "CREATE TABLE t (id INT, k VARCHAR(9) NOT NULL, at TIMESTAMP NULL, day DATE,
               PRIMARY KEY (id, {time}, k), UNIQUE KEY former (id) GLOBAL) PARTITION BY {partitioning}"
        )
    };

    let open_ended = after(
        "at",
        "RANGE(UNIX_TIMESTAMP(`at`)) SUBPARTITION BY KEY(k) SUBPARTITIONS 2
         (PARTITION old VALUES LESS THAN (1700000000), PARTITION rest VALUES LESS THAN (MAXVALUE))",
    );
    let script = migrate(before, &open_ended, duplicate);
    assert!(script.contains("SUBPARTITION BY KEY(`k`) SUBPARTITIONS 2 (\n"));
    assert!(prose(&script).contains("end in a MAXVALUE range"));
    assert!(prose(&script).contains("rebuilds the global indexes"));

    let beneath = after(
        "day",
        "KEY(k) SUBPARTITION BY RANGE COLUMNS(day) SUBPARTITION TEMPLATE
         (SUBPARTITION a VALUES LESS THAN ('2024-01-01'), SUBPARTITION b VALUES LESS THAN ('2025-01-01'))
         PARTITIONS 2",
    );
    let prose = prose(&migrate(before, &beneath, duplicate));
    assert!(prose.contains("`day` below '2025-01-01'") && prose.contains("ADD SUBPARTITION"));
    assert!(!prose.contains("MAXVALUE"));
}

#[test]
fn tables_leave_groups_first_and_are_placed_last() {
    let script = migrate(
        "CREATE TABLEGROUP g;
         CREATE TABLE a (id INT) TABLEGROUP = g PARTITION BY HASH(id) PARTITIONS 2;
         CREATE TABLE b (id INT) TABLEGROUP = g PARTITION BY HASH(id) PARTITIONS 2;
         CREATE TABLE c (id INT) TABLEGROUP = g PARTITION BY HASH(id) PARTITIONS 2;
         CREATE TABLE e (id INT) DUPLICATE_SCOPE = 'cluster';
         INSERT INTO c VALUES (1), (2)",
        "CREATE TABLEGROUP g; CREATE TABLEGROUP h SHARDING = 'NONE';
         CREATE TABLE a (id INT) TABLEGROUP = g PARTITION BY HASH(id) PARTITIONS 4;
         CREATE TABLE b (id INT) TABLEGROUP = h PARTITION BY HASH(id) PARTITIONS 2;
         CREATE TABLE c (id INT) DUPLICATE_SCOPE = 'cluster' PARTITION BY KEY(id) PARTITIONS 1;
         CREATE TABLE e (id INT) TABLEGROUP = h",
        "",
    );
    assert_eq!(
        statements(&script),
        [
            "ALTER TABLE `d`.`a` TABLEGROUP = ''",
            "ALTER TABLE `d`.`b` TABLEGROUP = ''",
            "ALTER TABLE `d`.`c` TABLEGROUP = ''",
            "ALTER TABLE `d`.`a` PARTITION BY HASH(`id`) PARTITIONS 4",
            "ALTER TABLE `d`.`c` PARTITION BY KEY(`id`) PARTITIONS 1",
            "CREATE TABLEGROUP IF NOT EXISTS `h` SHARDING = 'NONE'",
            "ALTER TABLE `d`.`a` TABLEGROUP = 'g'",
            "ALTER TABLE `d`.`b` TABLEGROUP = 'h'",
            "ALTER TABLE `d`.`e` DUPLICATE_SCOPE = 'none'",
            "ALTER TABLE `d`.`e` TABLEGROUP = 'h'",
            "ALTER TABLE `d`.`c` DUPLICATE_SCOPE = 'cluster'",
        ]
    );
    for needed in [
        "4.2 or later",
        "only in CREATE TABLE",
        "ALTER SYSTEM REBALANCE",
    ] {
        assert!(prose(&script).contains(needed), "{needed}");
    }
}

#[test]
fn names_stay_text_in_comments() {
    let table = "CREATE TABLE `é\nselect 1;\rselect 2` (`a``\nselect 3;` INT";
    let script = migrate(
        &format!("{table})"),
        &format!("{table} NOT NULL) PARTITION BY KEY(`a``\nselect 3;`) PARTITIONS 2"),
        "",
    );
    let statements = statements(&script);
    assert_eq!(statements.len(), 3, "{script}");
    assert_eq!(statements[0], "SET NAMES utf8mb4");
}

#[test]
fn creation_orders_cyclic_keys_and_views_across_databases() {
    let source = session_with(
        "CREATE DATABASE e COLLATE utf8mb4_bin;
         CREATE TABLE a (id INT PRIMARY KEY, z INT);
         CREATE TABLE e.z (id INT PRIMARY KEY, a INT, FOREIGN KEY (a) REFERENCES d.a (id));
         ALTER TABLE a ADD FOREIGN KEY (z) REFERENCES e.z (id);
         CREATE VIEW e.inner_view AS SELECT id FROM a;
         CREATE VIEW a_view AS SELECT * FROM e.inner_view;
         USE test;
         CREATE TABLE a (id INT);
         CREATE VIEW d.in_full AS SELECT id FROM d.a;
         CREATE VIEW d.elsewhere AS SELECT id FROM a",
    );
    let catalog = source.snapshot();

    let (script, mut session) = create(&catalog, &["d", "e"]);
    run(
        &mut session,
        "SELECT * FROM d.a_view; SELECT * FROM d.in_full",
    );
    assert_eq!(script.matches("FOREIGN KEY").count(), 2);
    assert!(
        prose(&script).contains("the view `d`.`elsewhere`"),
        "{script}"
    );

    // Without the second database, all that needs it is left out.
    let (script, _) = create(&catalog, &["d"]);
    assert!(!script.contains("FOREIGN KEY"));
    assert!(prose(&script).contains("the foreign key `a_ibfk_1` of `d`.`a`"));
    assert!(prose(&script).contains("the view `d`.`a_view`"));

    assert!(create_script(&catalog, &["missing".into()]).is_err());
}

#[test]
fn creation_says_what_oceanbase_would_refuse() {
    let source = session_with(
        "CREATE TABLE notes (body TEXT, title VARCHAR(9), PRIMARY KEY (title(3)));
         CREATE TABLE odd (`__pk_increment` INT PRIMARY KEY);
         CREATE VIEW v AS SELECT * FROM odd",
    );
    let (script, session) = create(&source.snapshot(), &["d"]);
    let prose = prose(&script);
    assert!(prose.contains("`d`.`notes`: the primary key becomes a unique key"));
    assert!(prose.contains("the table `d`.`odd`: OceanBase refuses the column name"));
    assert!(prose.contains("the view `d`.`v`"));
    assert_eq!(session.snapshot().relations().count(), 1);
}
