//! Times `shoal advise` on a large log, and measures its peak memory. `make bench-advise` runs it.
//!
//! The inputs are generated from a fixed seed, and are left in `target/tmp/advise`:
//!
//! - `schema.sql` has 100 tables with their rows: 15 families of 6 tables, 9 lookup tables and an audit log.
//! - `general.log` is in the format of MySQL's general log. It has a million statements from 32 interleaved
//!   connections, in 300 shapes besides BEGIN and COMMIT. Each family has 20 of the shapes.
//!
//! No server ran the log. Its statements all succeed on the schema, though some find no row.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use fastrand::Rng;
use itertools::Itertools;

const FAMILIES: usize = 15;
const LOOKUP_TABLES: usize = 9;
const CONNECTIONS: usize = 32;
const ROWS_PER_INSERT: usize = 1000;

// These are the rows of one table. The last two are for each document and for each account.
const ACCOUNTS: usize = 1000;
const MEMBERS: usize = 2000;
const DOCUMENTS: usize = 4000;
const NOTES: usize = 2000;
const CODES: usize = 50;
const AUDIT_ROWS: usize = 20_000;
const LINES_PER_DOCUMENT: usize = 2;
const SETTINGS_PER_ACCOUNT: usize = 2;

#[derive(Parser)]
struct Options {
    /// The shoal command, if not the one that was built with this benchmark.
    #[arg(long, default_value = env!("CARGO_BIN_EXE_shoal"))]
    shoal: PathBuf,
    /// The number of statements in the log.
    #[arg(long, default_value_t = 1_000_000)]
    statements: usize,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("advise");
    fs::create_dir_all(&folder)?;
    let schema = folder.join("schema.sql");
    let log = folder.join("general.log");
    let advice = folder.join("advice.txt");

    let mut random = Rng::with_seed(1);
    let rows = write_schema(&schema, &mut random)?;
    let statements = write_log(&log, options.statements, &mut random)?;
    let log_megabytes = fs::metadata(&log)?.len() / 1_000_000;
    println!("The schema has {rows} rows.");
    println!("The log has {statements} statements, in {log_megabytes} MB.");

    let mut command = Command::new(&options.shoal);
    command.args(["advise", "--setup"]).arg(&schema).arg(&log);
    command.stdout(File::create(&advice)?);
    let usage = measure(&mut command)?;
    println!("Wall time: {:.1} s", usage.seconds);
    match usage.peak_bytes {
        Some(bytes) => println!("Peak memory: {} MB", bytes / 1_000_000),
        None => println!("Peak memory is measured only on Linux."),
    }
    println!("The advice is in {}.", advice.display());
    Ok(())
}

struct Usage {
    seconds: f64,
    peak_bytes: Option<u64>,
}

/// Runs a command to its end. Linux forgets a process's peak memory when it exits, so the figure is read
/// every 10 ms, and misses any growth after the last reading.
fn measure(command: &mut Command) -> Result<Usage> {
    let start = Instant::now();
    let mut child = command.spawn().context("cannot start shoal")?;
    let mut peak_bytes = None;
    loop {
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "shoal advise ended with {status}");
            return Ok(Usage {
                seconds: start.elapsed().as_secs_f64(),
                peak_bytes,
            });
        }
        peak_bytes = peak_bytes.max(peak_resident_bytes(child.id()));
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn peak_resident_bytes(process: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let figure = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?;
    let kibibytes: u64 = figure.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024)
}

/// Six tables whose rows all belong to accounts, and the ids that the log has yet to use in them.
struct Family {
    /// The tables' names start with this.
    prefix: String,
    /// The lookup table that the documents' codes refer to.
    codes: String,
    next_document: usize,
    next_note: usize,
}

impl Family {
    fn new(number: usize) -> Self {
        Self {
            prefix: format!("f{number}"),
            codes: format!("codes{}", number % LOOKUP_TABLES),
            next_document: DOCUMENTS,
            next_note: NOTES,
        }
    }
}

/// Gives the account that owns one of the schema's members, documents or notes.
fn owner(id: usize) -> usize {
    id % ACCOUNTS
}

/// Writes the tables and their rows, and returns the number of rows.
fn write_schema(path: &Path, random: &mut Rng) -> Result<usize> {
    let mut script = Script {
        file: BufWriter::new(File::create(path)?),
        rows: 0,
    };
    for number in 0..LOOKUP_TABLES {
        script.table(
            &format!("codes{number}"),
            "id INT PRIMARY KEY, label VARCHAR(40) NOT NULL",
            (0..CODES).map(|id| format!("{id}, 'code {id}'")),
        )?;
    }
    for number in 0..FAMILIES {
        write_family(&mut script, &Family::new(number), random)?;
    }
    script.table(
        "audit_log",
        "account_id INT NOT NULL, action VARCHAR(40) NOT NULL, logged_at DATETIME NOT NULL",
        (0..AUDIT_ROWS).map(|row| {
            let day = 1 + row * 28 / AUDIT_ROWS;
            format!("{}, 'created', '2025-05-{day:02} 12:00:00'", owner(row))
        }),
    )?;
    script.file.flush()?;
    Ok(script.rows)
}

fn write_family(script: &mut Script, family: &Family, random: &mut Rng) -> Result<()> {
    let Family { prefix, codes, .. } = family;
    let to_account = format!("FOREIGN KEY (account_id) REFERENCES {prefix}_accounts (id)");
    let to_document = format!(
        "FOREIGN KEY (account_id, document_id) REFERENCES {prefix}_documents (account_id, id)"
    );

    // The primary keys of these tables start with the account.
    script.table(
        &format!("{prefix}_accounts"),
        "id INT PRIMARY KEY, name VARCHAR(40) NOT NULL, balance BIGINT NOT NULL",
        (0..ACCOUNTS).map(|id| format!("{id}, 'account {id}', {}", random.u32(..100_000))),
    )?;
    script.table(
        &format!("{prefix}_members"),
        &format!(
            "account_id INT, id INT, email VARCHAR(60) NOT NULL, visits INT NOT NULL, \
             PRIMARY KEY (account_id, id), UNIQUE KEY by_email (email), {to_account}"
        ),
        (0..MEMBERS).map(|id| format!("{}, {id}, 'user{id}@example.com', 0", owner(id))),
    )?;
    script.table(
        &format!("{prefix}_settings"),
        &format!(
            "account_id INT, name VARCHAR(20), choice INT NOT NULL, \
             PRIMARY KEY (account_id, name), {to_account}"
        ),
        (0..ACCOUNTS)
            .cartesian_product(0..SETTINGS_PER_ACCOUNT)
            .map(|(account, setting)| format!("{account}, 'setting {setting}', 0")),
    )?;
    script.table(
        &format!("{prefix}_documents"),
        &format!(
            "account_id INT, id INT, code_id INT NOT NULL, reference VARCHAR(20) NOT NULL, \
             total INT NOT NULL, PRIMARY KEY (account_id, id), KEY by_reference (reference), \
             {to_account}, FOREIGN KEY (code_id) REFERENCES {codes} (id)"
        ),
        (0..DOCUMENTS).map(|id| {
            let code = random.usize(..CODES);
            let total = random.u32(..1000);
            format!("{}, {id}, {code}, 'R-{id}', {total}", owner(id))
        }),
    )?;
    script.table(
        &format!("{prefix}_lines"),
        &format!(
            "account_id INT, document_id INT, seq INT, amount INT NOT NULL, \
             PRIMARY KEY (account_id, document_id, seq), {to_document}"
        ),
        (0..DOCUMENTS)
            .cartesian_product(0..LINES_PER_DOCUMENT)
            .map(|(id, seq)| format!("{}, {id}, {seq}, {}", owner(id), random.u32(..500))),
    )?;

    // A note has an id of its own, so partitioning by account would take a global index.
    script.table(
        &format!("{prefix}_notes"),
        &format!(
            "id INT PRIMARY KEY, account_id INT NOT NULL, document_id INT NOT NULL, \
             body VARCHAR(200) NOT NULL, KEY by_document (account_id, document_id), {to_document}"
        ),
        (0..NOTES).map(|id| format!("{id}, {}, {id}, 'note {id}'", owner(id))),
    )
}

struct Script {
    file: BufWriter<File>,
    rows: usize,
}

impl Script {
    fn table(
        &mut self,
        name: &str,
        columns: &str,
        rows: impl Iterator<Item = String>,
    ) -> Result<()> {
        writeln!(self.file, "CREATE TABLE {name} ({columns});")?;
        for chunk in &rows.chunks(ROWS_PER_INSERT) {
            let values = chunk.collect_vec();
            self.rows += values.len();
            writeln!(
                self.file,
                "INSERT INTO {name} VALUES ({});",
                values.join("), (")
            )?;
        }
        Ok(())
    }
}

/// Writes at least `wanted` statements, and returns their number. Each comes from a connection that is
/// picked at random, so transactions overlap. Those that are open at the end are finished.
fn write_log(path: &Path, wanted: usize, random: &mut Rng) -> Result<usize> {
    let mut log = Log {
        file: BufWriter::new(File::create(path)?),
        micros: 0,
    };
    log.header()?;
    for connection in 0..CONNECTIONS {
        log.entry(connection, "Connect", "app@localhost on test using Socket")?;
    }

    let mut families = (0..FAMILIES).map(Family::new).collect_vec();
    let mut pending = vec![VecDeque::new(); CONNECTIONS];
    let mut statements = 0;
    while statements < wanted {
        let connection = random.usize(..CONNECTIONS);
        if let Some(statement) = pending[connection].pop_front() {
            log.entry(connection, "Query", statement)?;
        } else {
            // The lesser of two draws makes the first families the busiest.
            let family = random.usize(..FAMILIES).min(random.usize(..FAMILIES));
            let request = request(&mut families[family], random);
            statements += request.len();
            pending[connection].extend(request);
        }
    }

    for (connection, rest) in pending.into_iter().enumerate() {
        for statement in rest {
            log.entry(connection, "Query", statement)?;
        }
        log.entry(connection, "Quit", "")?;
    }
    log.file.flush()?;
    Ok(statements)
}

struct Log {
    file: BufWriter<File>,
    /// The time of the last entry, in microseconds since midnight.
    micros: u64,
}

impl Log {
    fn header(&mut self) -> Result<()> {
        self.file.write_all(
            b"/usr/sbin/mysqld, Version: 8.4.0 (Source distribution). started with:\n\
              Tcp port: 3306  Unix socket: /run/mysqld/mysqld.sock\n\
              Time                 Id Command    Argument\n",
        )?;
        Ok(())
    }

    fn entry(&mut self, connection: usize, command: &str, argument: impl AsRef<str>) -> Result<()> {
        self.micros += 250;
        let seconds = self.micros / 1_000_000;
        writeln!(
            self.file,
            "2025-06-01T{:02}:{:02}:{:02}.{:06}Z\t{:>5} {command}\t{}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60,
            self.micros % 1_000_000,
            connection + 1,
            argument.as_ref(),
        )?;
        Ok(())
    }
}

/// Gives the statements of one of the application's requests.
fn request(family: &mut Family, random: &mut Rng) -> Vec<String> {
    match random.u32(..100) {
        0..15 => sign_in(family, random),
        15..45 => view_document(family, random),
        45..60 => list_documents(family, random),
        60..66 => search(family, random),
        66..68 => view_note(family, random),
        68..86 => create_document(family, random),
        86..96 => amend_document(family, random),
        _ => transfer(family, random),
    }
}

fn sign_in(family: &Family, random: &mut Rng) -> Vec<String> {
    let prefix = &family.prefix;
    let member = random.usize(..MEMBERS);
    let account = owner(member);
    vec![
        format!(
            "SELECT account_id, id FROM {prefix}_members WHERE email = 'user{member}@example.com'"
        ),
        format!(
            "UPDATE {prefix}_members SET visits = visits + 1 WHERE account_id = {account} AND id = {member}"
        ),
        format!("SELECT name, choice FROM {prefix}_settings WHERE account_id = {account}"),
    ]
}

fn view_document(family: &Family, random: &mut Rng) -> Vec<String> {
    let Family { prefix, codes, .. } = family;
    let document = random.usize(..DOCUMENTS);
    let account = owner(document);
    let of_document = format!("account_id = {account} AND document_id = {document}");
    vec![
        format!(
            "SELECT d.reference, d.total, c.label FROM {prefix}_documents d \
             JOIN {codes} c ON c.id = d.code_id WHERE d.account_id = {account} AND d.id = {document}"
        ),
        format!("SELECT seq, amount FROM {prefix}_lines WHERE {of_document} ORDER BY seq"),
        format!("SELECT id, body FROM {prefix}_notes WHERE {of_document}"),
    ]
}

fn list_documents(family: &Family, random: &mut Rng) -> Vec<String> {
    let prefix = &family.prefix;
    let account = random.usize(..ACCOUNTS);
    vec![format!(
        "SELECT d.id, COUNT(*), SUM(l.amount) FROM {prefix}_documents d \
         JOIN {prefix}_lines l ON l.account_id = d.account_id AND l.document_id = d.id \
         WHERE d.account_id = {account} GROUP BY d.id ORDER BY d.id DESC LIMIT 20"
    )]
}

/// Finds a document without knowing its account.
fn search(family: &Family, random: &mut Rng) -> Vec<String> {
    let prefix = &family.prefix;
    let document = random.usize(..DOCUMENTS);
    vec![format!(
        "SELECT a.name, d.id FROM {prefix}_documents d \
         JOIN {prefix}_accounts a ON a.id = d.account_id WHERE d.reference = 'R-{document}'"
    )]
}

fn view_note(family: &Family, random: &mut Rng) -> Vec<String> {
    let prefix = &family.prefix;
    let note = random.usize(..NOTES);
    vec![format!("SELECT body FROM {prefix}_notes WHERE id = {note}")]
}

fn create_document(family: &mut Family, random: &mut Rng) -> Vec<String> {
    let prefix = &family.prefix;
    let account = random.usize(..ACCOUNTS);
    let code = random.usize(..CODES);
    let amounts = (0..random.u32(1..=8))
        .map(|_| random.i32(1..500))
        .collect_vec();
    let total: i32 = amounts.iter().sum();
    let document = family.next_document;
    family.next_document += 1;

    let mut statements = vec![
        "BEGIN".to_string(),
        lock_account(prefix, account),
        format!(
            "INSERT INTO {prefix}_documents VALUES ({account}, {document}, {code}, 'R-{document}', {total})"
        ),
    ];
    for (seq, amount) in amounts.iter().enumerate() {
        statements.push(format!(
            "INSERT INTO {prefix}_lines VALUES ({account}, {document}, {seq}, {amount})"
        ));
    }
    if random.u32(..4) == 0 {
        let note = family.next_note;
        family.next_note += 1;
        statements.push(format!(
            "INSERT INTO {prefix}_notes VALUES ({note}, {account}, {document}, 'note {note}')"
        ));
    }
    statements.push(debit(prefix, account, total));

    // Every family writes the audit log, each in a shape of its own.
    if random.u32(..10) == 0 {
        statements.push(format!(
            "INSERT INTO audit_log SELECT id, 'created', NOW() FROM {prefix}_accounts WHERE id = {account}"
        ));
    }
    statements.push("COMMIT".to_string());
    statements
}

fn amend_document(family: &Family, random: &mut Rng) -> Vec<String> {
    let prefix = &family.prefix;
    let document = random.usize(..DOCUMENTS);
    let account = owner(document);
    let amount = random.u32(1..500);

    let mut statements = vec!["BEGIN".to_string()];
    for seq in 0..random.usize(1..=LINES_PER_DOCUMENT) {
        statements.push(format!(
            "UPDATE {prefix}_lines SET amount = amount + {amount} \
             WHERE account_id = {account} AND document_id = {document} AND seq = {seq}"
        ));
    }
    statements.push(format!(
        "UPDATE {prefix}_documents SET total = total + {amount} WHERE account_id = {account} AND id = {document}"
    ));
    if random.u32(..5) == 0 {
        statements.push(format!(
            "DELETE FROM {prefix}_notes WHERE account_id = {account} AND document_id = {document}"
        ));
    }
    if random.u32(..5) == 0 {
        statements.push(format!(
            "UPDATE {prefix}_settings SET choice = {amount} WHERE account_id = {account} AND name = 'setting 0'"
        ));
    }
    statements.push("COMMIT".to_string());
    statements
}

/// Writes two accounts, which are seldom in one partition.
fn transfer(family: &Family, random: &mut Rng) -> Vec<String> {
    let prefix = &family.prefix;
    let payer = random.usize(..ACCOUNTS);
    let payee = random.usize(..ACCOUNTS);
    let amount = random.i32(1..500);
    vec![
        "BEGIN".to_string(),
        lock_account(prefix, payer),
        lock_account(prefix, payee),
        debit(prefix, payer, amount),
        format!("UPDATE {prefix}_accounts SET balance = balance + {amount} WHERE id = {payee}"),
        "COMMIT".to_string(),
    ]
}

fn lock_account(prefix: &str, account: usize) -> String {
    format!("SELECT balance FROM {prefix}_accounts WHERE id = {account} FOR UPDATE")
}

fn debit(prefix: &str, account: usize, amount: i32) -> String {
    format!("UPDATE {prefix}_accounts SET balance = balance - {amount} WHERE id = {account}")
}
