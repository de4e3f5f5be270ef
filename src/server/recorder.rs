//! Writes the statements that clients have run, in the format of MySQL's general log, which the advisor reads.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use parking_lot::Mutex;

use crate::expr::Expr;
use crate::scanner::{LexemeKind, Scanner, VersionComments};
use crate::session::PreparedStatement;

/// MySQL starts a log with such lines, and readers know the format by them.
const BANNER: &str = concat!(
    "shoal, Version: ",
    env!("CARGO_PKG_VERSION"),
    " (shoal serve). started with:\nTcp port: 0  Unix socket: (none)\nTime                 Id Command    Argument\n"
);

/// It has no file once a write has failed.
pub struct Recorder(Mutex<Option<BufWriter<File>>>);

impl Recorder {
    /// Opens a log to add to. Only its owner may read a new one, since statements hold users' data.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options.read(true).append(true).create(true).open(path)?;

        // A slip of the name must not spoil a dump or a database.
        let mut start = Vec::new();
        let (opening, _) = BANNER.split_once(':').expect("the banner names a version");
        if file.metadata()?.is_file() {
            (&file).take(opening.len() as u64).read_to_end(&mut start)?;
        }
        if !start.is_empty() && start != opening.as_bytes() {
            return Err(io::Error::other(
                "it has something in it that is not a recording",
            ));
        }

        // A server that was killed may have left half of an entry, which could pass for a whole one.
        if !start.is_empty() {
            let whole = length_of_whole_lines(&mut file)?;
            OpenOptions::new().write(true).open(path)?.set_len(whole)?;
        }
        file.write_all(BANNER.as_bytes())?;
        Ok(Self(Mutex::new(Some(BufWriter::new(file)))))
    }

    /// Adds an entry whose argument is not SQL.
    pub fn add_event(&self, connection: u64, command: &str, argument: &str) {
        self.add(connection, command, &argument.replace(['\n', '\r'], " "));
    }

    pub fn add_query(&self, connection: u64, sql: &str) {
        self.add(connection, "Query", &on_one_line(sql));
    }

    /// Adds a prepared statement, with its values in place of its markers.
    pub fn add_execution(&self, connection: u64, prepared: &PreparedStatement, values: &[Expr]) {
        let mut sql = String::new();
        let mut copied = 0;
        for (&marker, value) in prepared.markers.iter().zip(values) {
            let literal = value
                .as_literal()
                .expect("a parameter is a literal")
                .to_sql(value.ty);
            sql += &prepared.sql[copied..marker];
            copied = marker + 1;

            // A marker may touch a word, as in `LIMIT?`, and a literal may not.
            if sql.ends_with(is_in_word) {
                sql.push(' ');
            }
            sql += &literal;
            if prepared.sql[copied..].starts_with(is_in_word) {
                sql.push(' ');
            }
        }
        sql += &prepared.sql[copied..];
        self.add(connection, "Execute", &on_one_line(&sql));
    }

    fn add(&self, connection: u64, command: &str, argument: &str) {
        let time = chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Micros, true);
        self.with_file(|file| writeln!(file, "{time}\t{connection:5} {command}\t{argument}"));
    }

    pub fn flush(&self) {
        self.with_file(BufWriter::flush);
    }

    /// Clients go on being served if the log cannot be written, as when its disk is full.
    fn with_file(&self, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) {
        let mut file = self.0.lock();
        if let Some(Err(cause)) = file.as_mut().map(write) {
            *file = None;
            let _ = writeln!(
                io::stderr(),
                "Warning: the recording has stopped, since its file cannot be written: {cause}"
            );
        }
    }
}

/// Returns the length of a file as far as its last line break.
fn length_of_whole_lines(file: &mut File) -> io::Result<u64> {
    const BLOCK_BYTES: u64 = 64 << 10;

    let mut end = file.metadata()?.len();
    while end > 0 {
        let start = file.seek(SeekFrom::Start(end.saturating_sub(BLOCK_BYTES)))?;
        let mut block = vec![0; (end - start) as usize];
        file.read_exact(&mut block)?;
        if let Some(position) = memchr::memrchr(b'\n', &block) {
            return Ok(start + position as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Respells a statement without line breaks, so that no text in it can pass for an entry of the log.
fn on_one_line(sql: &str) -> String {
    let sql = sql.trim();
    if !sql.contains(['\n', '\r']) {
        return sql.into();
    }
    let mut line = String::with_capacity(sql.len());
    for lexeme in Scanner::new(VersionComments::ReadUpTo(u32::MAX)).lexemes(sql.as_bytes()) {
        let text = &sql[lexeme.range()];
        match lexeme.kind {
            LexemeKind::String { .. } => push_escaped(text, &mut line),
            LexemeKind::Comment | LexemeKind::Space => line.push(' '),
            _ => line += &text.replace(['\n', '\r'], " "),
        }
    }
    line
}

/// Appends a quoted string, with an escape for each line break. One may have its backslash already.
fn push_escaped(string: &str, line: &mut String) {
    let mut is_escaped = false;
    for character in string.chars() {
        if matches!(character, '\n' | '\r') && !is_escaped {
            line.push('\\');
        }
        line.push(match character {
            '\n' => 'n',
            '\r' => 'r',
            other => other,
        });
        is_escaped = character == '\\' && !is_escaped;
    }
}
