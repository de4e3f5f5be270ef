//! Kills a server that has a database file while several clients write. `SHOAL_KILL_ROUNDS` says how often.

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use super::served::{Served, eventually};
use super::setting;
use super::wire::{Answer, LOST, Wire};
use crate::Scratch;

const WRITERS: usize = 4;

/// The log keeps the rows of this many of a writer's transactions.
const KEPT: u64 = 20;

const TABLES: &str = "
    CREATE TABLE log (writer INT, n INT, k INT, PRIMARY KEY (writer, n, k), KEY by_n (n) GLOBAL)
        PARTITION BY HASH (k) PARTITIONS 3;
    CREATE TABLE latest (writer INT PRIMARY KEY, n INT);
    INSERT INTO latest VALUES (0, 0), (1, 0), (2, 0), (3, 0);";

/// Commits numbered transactions until the server dies, and notes each that is acknowledged.
fn write(mut wire: Wire, writer: usize, acknowledged: &AtomicU64) -> Answer<()> {
    loop {
        let n = acknowledged.load(Ordering::SeqCst) + 1;
        wire.query("BEGIN")?;
        wire.query(&format!(
            "INSERT INTO log VALUES ({writer}, {n}, 0), ({writer}, {n}, 1), ({writer}, {n}, 2)"
        ))?;
        wire.query(&format!(
            "DELETE FROM log WHERE writer = {writer} AND n = {n} - {KEPT}"
        ))?;
        wire.query(&format!(
            "UPDATE latest SET n = {n} WHERE writer = {writer}"
        ))?;
        wire.query("COMMIT")?;
        acknowledged.store(n, Ordering::SeqCst);
    }
}

#[test]
fn a_kill_of_the_server_loses_no_acknowledged_commit() {
    let scratch = Scratch::new();
    let path = scratch.database("a.shoal", TABLES);
    let mut random = fastrand::Rng::with_seed(setting("SHOAL_SEED").unwrap_or(0));
    let acknowledged: [AtomicU64; WRITERS] = Default::default();
    let total = || {
        acknowledged
            .iter()
            .map(|n| n.load(Ordering::SeqCst))
            .sum::<u64>()
    };

    let mut server = Served::start(&["--db", &path]);
    for round in 0..setting("SHOAL_KILL_ROUNDS").unwrap_or(4) {
        let awaited = total() + random.u64(1..30);
        thread::scope(|scope| {
            for (writer, acknowledged) in acknowledged.iter().enumerate() {
                let wire = Wire::open(&server);
                scope.spawn(move || assert_eq!(write(wire, writer, acknowledged), Err(LOST)));
            }
            eventually(|| total() >= awaited);
            thread::sleep(Duration::from_micros(random.u64(..5000)));
            drop(server);
        });

        // The file has each writer's last acknowledged transaction or the next, and all of it.
        server = Served::start(&["--db", &path]);
        let mut wire = Wire::open(&server);
        for (writer, acknowledged) in acknowledged.iter().enumerate() {
            let latest = wire.query(&format!("SELECT n FROM latest WHERE writer = {writer}"));
            let latest: u64 = latest.unwrap().parse().unwrap();
            let last = acknowledged.swap(latest, Ordering::SeqCst);
            assert!(
                latest == last || latest == last + 1,
                "round {round}: {latest} for {last}"
            );
            for index in ["PRIMARY", "by_n"] {
                let found = wire.query(&format!(
                    "SELECT COALESCE(MAX(n), 0), COUNT(*) FROM log FORCE INDEX ({index})
                     WHERE writer = {writer} AND n > 0"
                ));
                assert_eq!(
                    found,
                    Ok(format!("{latest},{}", 3 * latest.min(KEPT))),
                    "round {round}"
                );
            }
        }
    }
}
