//! A client that writes its packets itself, so that it can send what no driver would, and vanish at will.

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use mysql_common::constants::{CapabilityFlags as Capabilities, ColumnType, Command};
use mysql_common::io::ParseBuf;

use super::served::{Served, eventually};

/// A test fails, and does not hang, if the server is silent for this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// This is the code of a client's own error, for a connection that has ended.
pub const LOST: u16 = 2013;

pub const CAPABILITIES: Capabilities = Capabilities::CLIENT_PROTOCOL_41
    .union(Capabilities::CLIENT_SECURE_CONNECTION)
    .union(Capabilities::CLIENT_CONNECT_WITH_DB)
    .union(Capabilities::CLIENT_PLUGIN_AUTH)
    .union(Capabilities::CLIENT_LOCAL_FILES);

/// What the server answered, or the code of its error.
pub type Answer<T> = Result<T, u16>;

/// The reply to a command that has succeeded.
#[derive(Debug, Default)]
pub struct Outcome {
    pub rows: Vec<Vec<u8>>,
    pub status: u16,
}

/// Dropping it closes the socket without a word, as the death of a client's process does.
pub struct Wire {
    pub stream: BufReader<TcpStream>,
    pub greeting: Vec<u8>,
    sequence: u8,
}

impl Wire {
    /// Connects, and reads the greeting.
    pub fn connect(port: u16) -> Answer<Self> {
        let stream = TcpStream::connect(("127.0.0.1", port)).map_err(|_| LOST)?;
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut wire = Self {
            stream: BufReader::new(stream),
            greeting: Vec::new(),
            sequence: 0,
        };
        wire.greeting = wire.receive()?;
        Ok(wire)
    }

    /// Logs in to the database `test` of a server that has no password.
    #[track_caller]
    pub fn open(server: &Served) -> Self {
        let mut wire = Self::connect(server.port).unwrap();
        wire.send(&login_packet(CAPABILITIES, "mysql_native_password", &[]));
        wire.outcome().unwrap();
        wire
    }

    /// Sends bytes as they are. If the server has closed the connection, the next read tells.
    pub fn send_bytes(&mut self, bytes: &[u8]) {
        let _ = self.stream.get_mut().write_all(bytes);
    }

    /// Sends the next packet of an exchange.
    pub fn send(&mut self, packet: &[u8]) {
        self.send_bytes(&frame(self.sequence, packet));
        self.sequence = self.sequence.wrapping_add(1);
    }

    /// Starts an exchange, and does not wait for the reply.
    pub fn start(&mut self, command: Command, argument: impl AsRef<[u8]>) {
        self.sequence = 0;
        self.send(&[&[command as u8], argument.as_ref()].concat());
    }

    /// Reads a packet of less than 16 MB.
    pub fn receive(&mut self) -> Answer<Vec<u8>> {
        let mut header = [0; 4];
        self.fill(&mut header)?;
        let [low, middle, high, sequence] = header;
        self.sequence = sequence.wrapping_add(1);
        let mut packet = vec![0; u32::from_le_bytes([low, middle, high, 0]) as usize];
        self.fill(&mut packet)?;
        match packet[..] {
            [0xff, low, high, ..] => Err(u16::from_le_bytes([low, high])),
            _ => Ok(packet),
        }
    }

    fn fill(&mut self, buffer: &mut [u8]) -> Answer<()> {
        self.stream.read_exact(buffer).map_err(|cause| {
            let is_silent = cause.kind() == std::io::ErrorKind::WouldBlock;
            assert!(!is_silent, "The server neither answers nor hangs up.");
            LOST
        })
    }

    /// Reads an OK packet or a whole result set.
    pub fn outcome(&mut self) -> Answer<Outcome> {
        if let [0, rest @ ..] = &self.receive()?[..] {
            let mut input = ParseBuf(rest);
            let _affected_rows = input.eat_lenenc_int();
            let _insert_id = input.eat_lenenc_int();
            return Ok(Outcome {
                rows: Vec::new(),
                status: input.eat_u16_le(),
            });
        }
        let _columns = self.until_eof()?;
        self.until_eof()
    }

    pub fn until_eof(&mut self) -> Answer<Outcome> {
        let mut outcome = Outcome::default();
        loop {
            let packet = self.receive()?;
            if let [0xfe, _, _, low, high] = packet[..] {
                outcome.status = u16::from_le_bytes([low, high]);
                return Ok(outcome);
            }
            outcome.rows.push(packet);
        }
    }

    pub fn command(&mut self, command: Command, argument: impl AsRef<[u8]>) -> Answer<Outcome> {
        self.start(command, argument);
        self.outcome()
    }

    /// Runs a statement, and returns its rows as lines of values with commas between them.
    pub fn query(&mut self, sql: &str) -> Answer<String> {
        let outcome = self.command(Command::COM_QUERY, sql)?;
        let lines: Vec<String> = outcome.rows.iter().map(|row| text_row(row)).collect();
        Ok(lines.join("\n"))
    }

    /// Runs a statement that has to succeed.
    #[track_caller]
    pub fn run(&mut self, sql: &str) -> String {
        self.query(sql).expect(sql)
    }

    /// Waits until another connection is running a statement.
    pub fn await_statement(&mut self, sql: &str) {
        let running = "SELECT info FROM information_schema.processlist";
        eventually(|| self.run(running).lines().any(|line| line == sql));
    }

    /// Prepares a statement, and returns its id.
    pub fn prepare(&mut self, sql: &str) -> Answer<u32> {
        self.start(Command::COM_STMT_PREPARE, sql);
        let packet = self.receive()?;
        let mut input = ParseBuf(&packet[1..]);
        let id = input.eat_u32_le();
        for count in [input.eat_u16_le(), input.eat_u16_le()] {
            if count > 0 {
                self.until_eof()?;
            }
        }
        Ok(id)
    }
}

pub fn frame(sequence: u8, packet: &[u8]) -> Vec<u8> {
    let [low, middle, high, _] = (packet.len() as u32).to_le_bytes();
    [&[low, middle, high, sequence], packet].concat()
}

/// Returns the answer to the greeting of `root`, who wants the database `test`.
pub fn login_packet(capabilities: Capabilities, plugin: &str, scramble: &[u8]) -> Vec<u8> {
    const UTF8MB4: u8 = 45;

    let mut packet = capabilities.bits().to_le_bytes().to_vec();
    packet.extend([0, 0, 0, 1, UTF8MB4]);
    packet.extend([0; 23]);
    packet.extend(b"root\0");
    packet.push(scramble.len() as u8);
    packet.extend(scramble);
    packet.extend(format!("test\0{plugin}\0").bytes());
    packet
}

/// Returns the argument of a COM_STMT_EXECUTE with no NULLs, whose values are already in `bytes`.
pub fn execution(id: u32, types: &[ColumnType], bytes: &[u8]) -> Vec<u8> {
    let mut argument = id.to_le_bytes().to_vec();
    argument.extend([0, 1, 0, 0, 0]);
    argument.extend(vec![0; types.len().div_ceil(8)]);
    argument.push(1);
    argument.extend(types.iter().flat_map(|&code| [code as u8, 0]));
    argument.extend(bytes);
    argument
}

fn text_row(packet: &[u8]) -> String {
    let mut input = ParseBuf(packet);
    let mut values = Vec::new();
    while let Some(&first) = input.0.first() {
        if first == 0xfb {
            input.skip(1);
            values.push("NULL".into());
        } else {
            values.push(String::from_utf8_lossy(input.eat_lenenc_str()));
        }
    }
    values.join(",")
}
