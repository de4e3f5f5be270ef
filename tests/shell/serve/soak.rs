//! Keeps 500 connections busy with transfers, cuts them off at random, and checks the data and the memory.
//!
//! `SHOAL_SERVE_SECONDS` sets the length of the run. `SHOAL_SERVER` names another binary to test, such as
//! an optimized one.

use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use mysql_common::constants::{ColumnType, Command};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use super::served::{Served, eventually};
use super::setting;
use super::wire::{Answer, LOST, Wire, execution, frame};

const CONNECTIONS: usize = 500;

/// Each of these threads takes its share of the connections in a random order.
const WORKERS: usize = 10;

const ACCOUNTS: i64 = 200;
const OPENING_BALANCE: i64 = 1000;

/// A client is cut off at one statement in this many.
const CUT_ODDS: u32 = 60;

/// However slow the machine, each worker starts this many transactions.
const LEAST_TRANSACTIONS: usize = 20;

/// A shorter run ends before the server's caches and histories have filled.
const SECONDS_TO_JUDGE_MEMORY: u64 = 120;

const DEADLOCK: u16 = 1213;

const TABLES: &str = "
    SET GLOBAL ob_query_timeout = 100000000;
    CREATE TABLE accounts (
        id INT PRIMARY KEY, balance BIGINT NOT NULL, note VARCHAR(40),
        KEY by_balance (balance) LOCAL, KEY by_note (note) GLOBAL
    ) PARTITION BY HASH (id) PARTITIONS 8;
    CREATE TABLE flows (id INT PRIMARY KEY, net BIGINT NOT NULL) PARTITION BY KEY (id) PARTITIONS 3;
    CREATE TABLE receipts (worker INT, slot INT, amount INT, PRIMARY KEY (worker, slot), KEY (amount))
        PARTITION BY HASH (slot) PARTITIONS 4;
    CREATE TABLE commits (worker INT PRIMARY KEY, total INT NOT NULL);";

/// A connection, with the ids of the statements that it has prepared.
struct Client {
    wire: Wire,
    prepared: Vec<(&'static str, u32)>,
}

/// What became of a worker's transactions.
#[derive(Debug, Default)]
struct Tally {
    committed: u64,
    /// The client sent their COMMIT, and was cut off before the answer.
    in_doubt: u64,
    cut_off: u64,
    deadlocked: u64,
}

impl Client {
    fn open(server: &Served) -> Self {
        Self {
            wire: Wire::open(server),
            prepared: Vec::new(),
        }
    }

    /// Runs a statement, either prepared or as text. It fails with `LOST` if the client is to vanish.
    fn run(&mut self, sql: &'static str, values: &[i64], random: &mut Rng) -> Answer<()> {
        let (command, argument) = if values.is_empty() || random.bool() {
            let fill = |text: String, value: &i64| text.replacen('?', &value.to_string(), 1);
            let text = values.iter().fold(sql.to_owned(), fill);
            (Command::COM_QUERY, text.into_bytes())
        } else {
            let types = vec![ColumnType::MYSQL_TYPE_LONGLONG; values.len()];
            let bytes: Vec<u8> = values.iter().copied().flat_map(i64::to_le_bytes).collect();
            let argument = execution(self.id_of(sql), &types, &bytes);
            (Command::COM_STMT_EXECUTE, argument)
        };

        // It vanishes before the packet, in the middle of it, or without reading the reply.
        if random.u32(..CUT_ODDS) == 0 {
            let bytes = frame(0, &[&[command as u8], &argument[..]].concat());
            let sent = [0, bytes.len() / 2, bytes.len(), bytes.len()][random.usize(..4)];
            self.wire.send_bytes(&bytes[..sent]);
            return Err(LOST);
        }
        let answer = self.wire.command(command, argument).map(drop);
        assert!(
            matches!(answer, Ok(()) | Err(DEADLOCK)),
            "{sql}: {answer:?}"
        );
        answer
    }

    fn id_of(&mut self, sql: &'static str) -> u32 {
        if let Some(&(_, id)) = self.prepared.iter().find(|(text, _)| *text == sql) {
            return id;
        }
        let id = self.wire.prepare(sql).unwrap();
        self.prepared.push((sql, id));
        id
    }

    /// Does all of a transfer but its COMMIT.
    fn transfer(&mut self, worker: i64, random: &mut Rng) -> Answer<()> {
        let amount = random.i64(1..100_000);
        self.run("BEGIN", &[], random)?;
        for change in [-amount, amount] {
            let id = random.i64(0..ACCOUNTS);
            let update = "UPDATE accounts SET balance = balance + ?, note = MD5(?) WHERE id = ?";
            self.run(update, &[change, random.i64(0..i64::MAX), id], random)?;
            self.run(
                "UPDATE flows SET net = net + ? WHERE id = ?",
                &[change, id],
                random,
            )?;
        }

        let slot = random.i64(0..20);
        let delete = "DELETE FROM receipts WHERE worker = ? AND slot = ?";
        self.run(delete, &[worker, slot], random)?;
        self.run(
            "INSERT INTO receipts VALUES (?, ?, ?)",
            &[worker, slot, amount],
            random,
        )?;
        self.run(
            "UPDATE commits SET total = total + 1 WHERE worker = ?",
            &[worker],
            random,
        )
    }

    fn read(&mut self, random: &mut Rng) -> Answer<()> {
        let total = self.wire.query("SELECT SUM(balance) FROM accounts");
        assert_eq!(total, Ok((ACCOUNTS * OPENING_BALANCE).to_string()));

        let id = random.i64(0..ACCOUNTS);
        self.run("SELECT * FROM accounts WHERE id = ?", &[id], random)?;
        let range = "SELECT id FROM accounts WHERE balance > ? ORDER BY balance LIMIT 10";
        self.run(range, &[random.i64(-100_000..100_000)], random)?;
        let join = "SELECT * FROM accounts JOIN flows USING (id) WHERE id >= ?";
        self.run(join, &[id], random)
    }
}

fn work(server: &Served, worker: usize, clients: &mut [Client], end: Instant) -> Tally {
    let mut random = Rng::with_seed(setting("SHOAL_SEED").unwrap_or(0) * 1000 + worker as u64);
    let mut tally = Tally::default();
    let mut started = 0;
    while started < LEAST_TRANSACTIONS || Instant::now() < end {
        started += 1;
        let client = &mut clients[random.usize(..clients.len())];
        let answer = if random.u8(..4) == 0 {
            client.read(&mut random)
        } else {
            client.transfer(worker as i64, &mut random).and_then(|()| {
                let answer = client.run("COMMIT", &[], &mut random);
                tally.committed += u64::from(answer.is_ok());
                tally.in_doubt += u64::from(answer == Err(LOST));
                answer
            })
        };
        match answer {
            Ok(()) => {}
            Err(LOST) => {
                tally.cut_off += 1;
                *client = Client::open(server);
            }
            Err(_) => tally.deadlocked += 1,
        }
    }
    tally
}

fn resident_megabytes(server: &Served) -> u64 {
    let pid = Pid::from_u32(server.child.id());
    let mut system = System::new().unwrap();
    let only_memory = ProcessRefreshKind::nothing().with_memory().without_tasks();
    let _ = system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, only_memory);
    system.process(pid).unwrap().memory() >> 20
}

/// Returns the median of the server's memory in each tenth of the run.
fn watch_memory(server: &Served, length: Duration) -> Vec<u64> {
    const SAMPLES: u32 = 5;

    let mut tenths = Vec::new();
    for tenth in 1..=10 {
        let mut samples = Vec::new();
        for _ in 0..SAMPLES {
            thread::sleep(length / 10 / SAMPLES);
            samples.push(resident_megabytes(server));
        }
        samples.sort_unstable();
        let median = samples[samples.len() / 2];
        println!("tenth {tenth}: {median} MB resident");
        tenths.push(median);
    }
    tenths
}

fn start_bank() -> Served {
    let binary = std::env::var("SHOAL_SERVER").unwrap_or(crate::SHOAL.into());
    let mut command = std::process::Command::new(binary);
    command.env_remove("SHOAL_PASSWORD");
    let server = Served::spawn(command.args(["serve", "--port", "0"]));

    let accounts: Vec<_> = (0..ACCOUNTS)
        .map(|id| format!("({id}, {OPENING_BALANCE}, '')"))
        .collect();
    server.query(&format!(
        "{TABLES} INSERT INTO accounts VALUES {};
         INSERT INTO flows SELECT id, 0 FROM accounts;
         INSERT INTO commits SELECT id, 0 FROM accounts WHERE id < {WORKERS};",
        accounts.join(",")
    ));
    server
}

fn check_data(wire: &mut Wire, tallies: &[Tally]) {
    let mut ask = |sql: &str| wire.query(sql).expect(sql);

    // No transfer was kept by half.
    assert_eq!(
        ask("SELECT SUM(balance), SUM(balance - net = 1000) FROM accounts JOIN flows USING (id)"),
        format!("{},{ACCOUNTS}", ACCOUNTS * OPENING_BALANCE)
    );

    // Each index has what its table has.
    for (index, column, condition) in [
        ("by_balance", "balance", "> -1000000000000"),
        ("by_note", "note", ">= ''"),
    ] {
        let [indexed, stored] = [index, "PRIMARY"].map(|index| {
            ask(&format!(
                "SELECT id, {column} FROM accounts FORCE INDEX ({index}) WHERE {column} {condition} ORDER BY id"
            ))
        });
        assert_eq!(indexed, stored);
        assert_eq!(indexed.lines().count(), ACCOUNTS as usize);
    }

    // All that was acknowledged is there, and nothing that had no COMMIT.
    for (worker, tally) in tallies.iter().enumerate() {
        let total = ask(&format!(
            "SELECT total FROM commits WHERE worker = {worker}"
        ));
        let possible = tally.committed..=tally.committed + tally.in_doubt;
        assert!(
            possible.contains(&total.parse().unwrap()),
            "{total} for {tally:?}"
        );
    }

    // No lock is left.
    ask("SET ob_trx_lock_timeout = 0");
    for table in ["accounts", "flows", "receipts", "commits"] {
        ask(&format!("DELETE FROM {table}"));
    }
}

#[test]
fn clients_that_are_cut_off_leave_the_data_consistent_and_the_memory_flat() {
    rlimit::increase_nofile_limit(4096).unwrap();
    let seconds = setting("SHOAL_SERVE_SECONDS").unwrap_or(2);
    let length = Duration::from_secs(seconds);
    let server = &start_bank();
    let mut clients: Vec<Client> = (0..CONNECTIONS).map(|_| Client::open(server)).collect();

    let end = Instant::now() + length;
    let (tenths, tallies) = thread::scope(|scope| {
        let shares = clients.chunks_mut(CONNECTIONS / WORKERS).enumerate();
        let workers: Vec<_> = shares
            .map(|(worker, share)| scope.spawn(move || work(server, worker, share, end)))
            .collect();
        let tenths = watch_memory(server, length);
        let tallies = workers.into_iter().map(|worker| worker.join().unwrap());
        (tenths, tallies.collect::<Vec<_>>())
    });
    let sum = |count: fn(&Tally) -> u64| tallies.iter().map(count).sum::<u64>();
    let committed = sum(|tally| tally.committed);
    let cut_off = sum(|tally| tally.cut_off);
    let deadlocked = sum(|tally| tally.deadlocked);
    println!("{committed} transfers committed, {cut_off} clients cut off, {deadlocked} deadlocks");
    assert!(committed > 0 && cut_off > 0);

    // Only the connections that are open still have sessions.
    let wire = &mut clients[0].wire;
    eventually(|| {
        wire.query("SELECT COUNT(*) FROM information_schema.processlist")
            == Ok(CONNECTIONS.to_string())
    });
    check_data(wire, &tallies);

    // The first tenths are the warm-up. After them, the allocator's ups and downs are allowed a tenth.
    if seconds >= SECONDS_TO_JUDGE_MEMORY {
        let middle = tenths[3..6].iter().max().unwrap();
        let last = tenths[8..].iter().min().unwrap();
        assert!(*last <= middle + middle / 10, "Memory grows: {tenths:?}");
    }
}
