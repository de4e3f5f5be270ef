//! Tests of the database file as sessions see it: reopened, cut off in mid-write, and damaged.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::util::display::array_value_to_string;
use itertools::Itertools;
use parking_lot::Mutex;
use redb::{BackendError, StorageBackend};
use tempfile::TempDir;

use super::{Cluster, Database, DatabaseFile, Servers, Session};
use crate::catalog::{NamedRelation, Relation};
use crate::error::Result;

/// The script that `testdata/format-1.shoal` was made from.
const SAMPLE: &str = include_str!("../../../testdata/format-1.sql");
const FORMAT_1: &[u8] = include_bytes!("../../../testdata/format-1.shoal");

/// The same two tables with indexes, as `testdata/indexed.sql` left them in each format.
const INDEXED: [&[u8]; 2] = [
    include_bytes!("../../../testdata/indexed-1.shoal"),
    include_bytes!("../../../testdata/indexed-2.shoal"),
];

fn run(session: &mut Session, script: &str) {
    for sql in script.split_terminator(";\n") {
        session
            .query(sql)
            .unwrap_or_else(|error| panic!("{sql}: {error}"));
    }
}

fn rows(session: &mut Session, sql: &str) -> Vec<String> {
    let batches = session.query(sql).unwrap();
    let rows = batches.iter().flat_map(|batch| {
        (0..batch.num_rows()).map(|row| {
            batch
                .columns()
                .iter()
                .map(|column| array_value_to_string(column, row).unwrap())
                .join("|")
        })
    });
    rows.sorted().collect()
}

/// Describes all that a file must keep, as lines of text that can be compared.
fn contents(database: &Database) -> Vec<String> {
    let catalog = database.shared.snapshot();
    let mut lines = vec![format!("{:?}", catalog.table_groups)];
    lines.extend(
        catalog
            .databases
            .iter()
            .map(|(name, database)| database.create_statement(name)),
    );

    // Each table has a line for its definition and placement, and then one for each row.
    for NamedRelation {
        database: namespace,
        name,
        relation,
    } in catalog.relations()
    {
        let Relation::Table(table) = relation else {
            lines.push(format!("{namespace}.{name} {relation:?}"));
            continue;
        };
        lines.push(format!(
            "{namespace} {} {:?}",
            table.create_statement(),
            table.homes
        ));
        for (position, partition) in table.partitions.iter().enumerate() {
            for batch in partition.segments.iter().map(|segment| segment.batch()) {
                let row = |row| {
                    format!(
                        "{position} {:?}",
                        batch
                            .vectors
                            .iter()
                            .map(|values| values.value(row))
                            .format(" ")
                    )
                };
                lines.extend((0..batch.rows).map(row));
            }
        }
    }
    lines
}

fn file_of(bytes: &[u8]) -> (TempDir, PathBuf) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.shoal");
    std::fs::write(&path, bytes).unwrap();
    (directory, path)
}

/// Returns the message with which a file is refused, and checks that the file is left as it was.
fn refusal(path: &Path) -> String {
    let before = std::fs::read(path).unwrap();
    let error = Database::open(path, 1, 1)
        .err()
        .expect("the file was opened");
    assert!(std::fs::read(path).unwrap() == before);
    error.message().replace(path.to_str().unwrap(), "FILE")
}

/// Storage in memory that counts what is done to it, and can be made to fail.
#[derive(Clone, Debug)]
struct Disk(Arc<Mutex<DiskState>>);

#[derive(Debug, Default)]
struct DiskState {
    bytes: Vec<u8>,
    /// What a power cut would leave.
    synced: Vec<u8>,
    /// The number of bytes that have been written.
    written: usize,
    /// The number of writes, syncs and changes of length so far.
    steps: usize,
    syncs: usize,
    /// The step that fails, counting from 1.
    fails_at: Option<usize>,
}

impl Disk {
    fn holding(bytes: &[u8]) -> Self {
        Self(Arc::new(Mutex::new(DiskState {
            bytes: bytes.into(),
            synced: bytes.into(),
            ..Default::default()
        })))
    }

    fn open(&self) -> Result<Database> {
        let store = DatabaseFile::from_backend(self.clone(), "disk".into(), Servers::new(1))?;
        Ok(Database::from_file(Cluster::start(1, 1)?, store))
    }

    fn step(&self, change: impl FnOnce(&mut DiskState)) -> Result<(), BackendError> {
        let mut state = self.0.lock();
        state.steps += 1;
        if state.fails_at == Some(state.steps) {
            return Err(io::Error::from(io::ErrorKind::StorageFull).into());
        }
        change(&mut state);
        Ok(())
    }
}

impl StorageBackend for Disk {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.0.lock().bytes.len() as u64)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let state = self.0.lock();
        Ok(io::Read::read_exact(
            &mut state.bytes.get(offset as usize..).unwrap_or_default(),
            out,
        )?)
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.step(|state| {
            let added = vec![0; (len as usize).saturating_sub(state.bytes.len())];
            state.bytes.extend_from_slice(&added);
            state.bytes.truncate(len as usize);
        })
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        self.step(|state| {
            state.synced.clone_from(&state.bytes);
            state.syncs += 1;
        })
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.step(|state| {
            state.bytes[offset as usize..][..data.len()].copy_from_slice(data);
            state.written += data.len();
        })
    }
}

#[test]
fn format_1_opens_on_any_cluster_and_reading_leaves_it_alone() {
    let (_directory, path) = file_of(FORMAT_1);
    let database = Database::new(4, 1).unwrap();
    run(&mut database.session(), SAMPLE);
    let mut fresh = database.session();
    let mut opened = Database::open(&path, 2, 1).unwrap().session();

    // The file has what its script makes.
    for table in ["kinds", "shop.orders", "shop.totals"] {
        for sql in [
            format!("SELECT * FROM {table}"),
            format!("SHOW CREATE TABLE {table}"),
        ] {
            assert_eq!(rows(&mut opened, &sql), rows(&mut fresh, &sql));
        }
    }
    assert_eq!(
        rows(&mut opened, "SELECT * FROM shop.totals"),
        ["new|12", "paid|3"]
    );
    assert_eq!(
        rows(&mut opened, "SELECT state FROM shop.orders WHERE id = 5"),
        ["paid"]
    );
    let leaders = "SELECT partition_name, server FROM sys.partitions WHERE table_name = 'orders'";
    assert_eq!(rows(&mut opened, leaders), ["p0|1", "p1|1"]);

    // Reading has not changed a byte of it.
    drop(opened);
    assert!(std::fs::read(&path).unwrap() == FORMAT_1);
}

#[test]
fn the_indexes_of_a_file_in_either_format_are_searched_and_kept_up() {
    let in_lima = "SELECT id FROM member FORCE INDEX (by_city) WHERE city = 'LIMA'";
    let of_email = "SELECT id FROM member FORCE INDEX (by_email) WHERE email = 'e@example.com'";
    let on_day = "SELECT member_id FROM visit FORCE INDEX (by_day) WHERE day = '2024-03-02'";
    for bytes in INDEXED {
        let (_directory, path) = file_of(bytes);
        let mut session = Database::open(&path, 4, 1).unwrap().session();
        for query in [in_lima, of_email, on_day] {
            let plan = rows(&mut session, &format!("EXPLAIN {query}")).concat();
            assert!(plan.contains("(by_"), "{plan}");
        }
        assert_eq!(rows(&mut session, in_lima), ["2", "8"]);
        assert_eq!(rows(&mut session, of_email), ["5"]);
        assert_eq!(rows(&mut session, on_day), ["5", "5"]);
        let duplicate = session.query("INSERT INTO member VALUES (9, 'A@example.com', NULL)");
        assert_eq!(duplicate.unwrap_err().code(), 1062);

        // A commit to one table must store the other's new indexes and row numbers too.
        run(
            &mut session,
            "UPDATE member SET city = 'Lima' WHERE id = 5;\n",
        );
        drop(session);
        let mut session = Database::open(&path, 4, 1).unwrap().session();
        assert_eq!(rows(&mut session, in_lima), ["2", "5", "8"]);
        run(
            &mut session,
            "INSERT INTO visit VALUES (8, '2024-03-02');\n",
        );
        run(
            &mut session,
            "DELETE FROM visit WHERE member_id = 5 LIMIT 1;\n",
        );
        assert_eq!(rows(&mut session, on_day), ["5", "8"]);
    }
}

#[test]
fn each_kind_of_change_is_kept() {
    let changes = "\
        INSERT INTO shop.orders (state) VALUES ('new');
        RENAME TABLE shop.orders TO orders, kinds TO shop.orders;
        DELETE FROM orders WHERE id = 7;
        ALTER TABLE orders ADD COLUMN note LONGTEXT;
        UPDATE orders SET note = REPEAT('long', 200000) WHERE id = 9;
        CREATE TABLE r (a INT) PARTITION BY RANGE(a) (PARTITION x VALUES LESS THAN (5), PARTITION y VALUES LESS THAN (99));
        INSERT INTO r SELECT id FROM orders;
        ALTER TABLE r DROP PARTITION x;
        TRUNCATE TABLE orders;
        DROP DATABASE shop;
        DROP TABLE orders;
        DROP TABLEGROUP sales;\n";
    let (_directory, path) = file_of(b"");
    let expected = Database::new(4, 1).unwrap();
    for script in [SAMPLE].into_iter().chain(changes.split_inclusive(";\n")) {
        run(&mut Database::open(&path, 4, 1).unwrap().session(), script);
        run(&mut expected.session(), script);
        assert!(
            contents(&Database::open(&path, 4, 1).unwrap()) == contents(&expected),
            "{script}"
        );
    }
}

#[test]
fn a_query_decompresses_only_the_columns_that_it_reads() {
    let database = Disk::holding(FORMAT_1).open().unwrap();
    assert_eq!(
        rows(
            &mut database.session(),
            "SELECT small FROM kinds WHERE big > 1"
        ),
        ["300"]
    );
    let catalog = database.shared.snapshot();
    let chunk = &catalog.table("test", "kinds").unwrap().partitions[0].segments[0].chunk;
    assert_eq!(
        (0..chunk.column_count())
            .filter(|&position| chunk.is_produced(position))
            .collect_vec(),
        [1, 3]
    );
}

#[test]
fn only_what_is_committed_is_kept() {
    let disk = Disk::holding(FORMAT_1);
    let script = "BEGIN;\nDELETE FROM kinds;\nCOMMIT;\nBEGIN;\nDELETE FROM shop.orders";
    run(&mut disk.open().unwrap().session(), script);
    let counts = "SELECT (SELECT COUNT(*) FROM kinds), (SELECT COUNT(*) FROM shop.orders)";
    assert_eq!(rows(&mut disk.open().unwrap().session(), counts), ["0|15"]);
}

#[test]
fn commits_that_wait_for_the_disk_share_a_sync() {
    const WRITERS: u64 = 8;
    let disk = Disk::holding(FORMAT_1);
    let database = disk.open().unwrap();
    let mut session = database.session();
    run(&mut session, "CREATE TABLE t (k INT PRIMARY KEY)");
    let syncs = || disk.0.lock().syncs;
    let at_start = syncs();
    run(&mut session, "INSERT INTO t VALUES (-1)");
    let syncs_per_commit = syncs() - at_start;

    // The disk is held up until every commit has reached the head. None is visible before then.
    let versions = &database.shared.versions;
    let last_version = versions.head_version() + WRITERS;
    let before = syncs();
    std::thread::scope(|scope| {
        let _busy = disk.0.lock();
        for k in 0..WRITERS {
            let mut writer = database.session();
            scope.spawn(move || run(&mut writer, &format!("INSERT INTO t VALUES ({k})")));
        }
        while versions.head_version() < last_version {
            std::thread::yield_now();
        }
        assert_eq!(rows(&mut session, "SELECT k FROM t"), ["-1"]);
    });

    // The first to come may have had a sync to itself, and a file that is resized is synced too.
    let shared = syncs() - before;
    let unshared = WRITERS as usize * syncs_per_commit;
    assert!(shared <= unshared / 2, "{shared} syncs, and not {unshared}");

    // A power cut would lose none of the commits.
    let synced = Disk::holding(&disk.0.lock().synced);
    let mut reopened = synced.open().unwrap().session();
    assert_eq!(rows(&mut reopened, "SELECT COUNT(*) FROM t"), ["9"]);
}

#[test]
fn a_table_that_would_not_read_back_is_refused() {
    let mut session = Disk::holding(FORMAT_1).open().unwrap().session();
    let error = session
        .query("CREATE TABLE t (a INT DEFAULT (@@autocommit))")
        .unwrap_err();
    assert_eq!(error.code(), 1235);
    run(&mut session, "CREATE TABLE t (a INT)");
}

#[test]
fn a_write_costs_what_it_changes_and_space_is_reused() {
    let disk = Disk::holding(FORMAT_1);
    let mut session = disk.open().unwrap().session();
    run(
        &mut session,
        "CREATE TABLE t (id INT AUTO_INCREMENT, s LONGTEXT) PARTITION BY HASH(id) PARTITIONS 8192",
    );
    // Random text does not compress away.
    let text = String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(50_000));
    run(&mut session, &format!("SET @text = '{text}'"));
    let load = "INSERT INTO t (s) SELECT CONCAT(id, @text) FROM shop.orders";
    run(&mut session, load);
    let before = disk.0.lock().written;
    run(&mut session, "INSERT INTO t (s) VALUES ('one')");
    assert!(disk.0.lock().written - before < 64 << 10);
    for _ in 0..20 {
        run(&mut session, &format!("DELETE FROM t;\n{load}"));
    }
    let state = disk.0.lock();
    assert!(state.bytes.len() < state.written / 3);
}

#[test]
fn a_failed_write_or_sync_leaves_the_old_state_or_the_new() {
    let script = [
        "CREATE TABLE t AS SELECT * FROM shop.orders",
        "UPDATE shop.orders SET state = 'paid' WHERE id < 4",
        "DROP DATABASE shop",
    ];

    // Record the contents before and after each statement, on a disk that does not fail.
    let sound = Disk::holding(FORMAT_1).open().unwrap();
    let mut states = vec![contents(&sound)];
    for sql in script {
        run(&mut sound.session(), sql);
        states.push(contents(&sound));
    }

    // Make each step of the disk's work fail in turn, until the script ends before the failure.
    for step in 1.. {
        let disk = Disk::holding(FORMAT_1);
        disk.0.lock().fails_at = Some(step);
        let database = disk.open().unwrap();
        let done = script
            .iter()
            .take_while(|sql| database.session().query(sql).is_ok())
            .count();
        assert_eq!(contents(&database), states[done]);
        if done < script.len() {
            for sql in [script[done], "DELETE FROM shop.orders", "DROP TABLE kinds"] {
                let error = database.session().query(sql).unwrap_err();
                assert_eq!(error.code(), 1026, "{sql}: {error}");
            }
        }
        drop(database);

        // Reopen what was written, and what a power cut would have left of it.
        let state = disk.0.lock();
        for bytes in [&state.bytes, &state.synced] {
            let found = contents(&Disk::holding(bytes).open().unwrap());
            assert!(
                states[done..].iter().take(2).contains(&found),
                "step {step}"
            );
        }
        if state.steps < step {
            assert!(step > 20);
            break;
        }
    }
}

#[test]
fn a_flipped_bit_is_refused_or_harmless() {
    let expected = contents(&Disk::holding(FORMAT_1).open().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let used = FORMAT_1.iter().positions(|&byte| byte != 0).collect_vec();

    // Try every byte of the header, and then random bytes of the pages.
    let mut offsets = (0..320).collect_vec();
    for _ in 0..1000 {
        offsets.push(used[random.usize(..used.len())]);
    }

    let mut refused = 0;
    for offset in offsets {
        let disk = Disk::holding(FORMAT_1);
        disk.0.lock().bytes[offset] ^= 1 << random.u8(..8);
        match disk.open() {
            Ok(database) => assert_eq!(contents(&database), expected, "byte {offset}"),
            Err(error) => {
                assert_eq!(error.code(), 1033, "byte {offset}: {error}");
                refused += 1;
            }
        }
        assert_eq!(disk.0.lock().steps, 0);
    }
    assert!(refused > 100);
}

#[test]
fn a_file_that_cannot_be_used_is_refused_and_untouched() {
    assert_eq!(
        refusal(&file_of(b"id,name\n1,one\n").1),
        "'FILE' is not a shoal database file"
    );
    for length in [100, FORMAT_1.len() / 2] {
        assert!(
            refusal(&file_of(&FORMAT_1[..length]).1).starts_with("Database file 'FILE' is damaged")
        );
    }

    let (_directory, path) = file_of(b"");
    let mark = |table: &str| {
        let database = redb::Database::create(&path).unwrap();
        let transaction = database.begin_write().unwrap();
        let table = redb::TableDefinition::<&[u8], u64>::new(table);
        transaction
            .open_table(table)
            .unwrap()
            .insert(&b"format"[..], 3)
            .unwrap();
        transaction.commit().unwrap();
    };
    mark("other");
    assert_eq!(refusal(&path), "'FILE' is not a shoal database file");
    mark("shoal");
    assert!(refusal(&path).starts_with("'FILE' is from a newer shoal: it has format 3"));

    let (_directory, path) = file_of(FORMAT_1);
    let _first = Database::open(&path, 1, 1).unwrap();
    let error = Database::open(&path, 1, 1).err().unwrap();
    assert!(error.message().ends_with("is already open"));
}

#[test]
fn a_view_from_an_older_file_keeps_its_columns() {
    // Older files hold a view's star as it was written.
    let mut session = Database::new(1, 1).unwrap().session();
    run(
        &mut session,
        "CREATE TABLE t (a INT, b INT);\nINSERT INTO t VALUES (1, 2)",
    );
    let view = crate::catalog::View {
        columns: vec!["x".into(), "y".into()],
        query: "SELECT * FROM t".into(),
        default_database: Some("test".into()),
    };
    let mut catalog = (*session.snapshot()).clone();
    catalog.set_relation("test", "v", Some(Relation::View(Arc::new(view))));
    let versions = &session.database.shared.versions;
    versions
        .commit_definition(&versions.latest(), Arc::new(catalog))
        .unwrap();

    run(
        &mut session,
        "ALTER TABLE t ADD c INT FIRST, MODIFY a INT AFTER b",
    );
    assert_eq!(rows(&mut session, "SELECT x, y FROM v"), ["1|2"]);
}
