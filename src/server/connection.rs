//! One client's connection, from its login to its end.

use std::io::{self, Write};
use std::sync::Arc;

use mysql_common::constants::{CapabilityFlags as Capabilities, StatusFlags};
use socket2::Socket;
use tempfile::NamedTempFile;

use super::Shared;
use super::command::{Command, StatementId};
use super::limits::{Charge, LOGIN_TIME, PACKET_BYTES, UPLOAD_BYTES};
use super::login::{self, Credentials, Nonce};
use super::packets::{Fault, Packets, Timeouts};
use super::recorder::Recorder;
use super::reply::{Reply, RowFormat};
use super::statements::Statements;
use super::stream::Stream;
use super::text::{self, Encodings};
use super::watchdog::Watch;
use crate::error::{Code, Error, error};
use crate::session::{Column, DiscardRows, Session, Summary};
use crate::types::{Type, quote_name};

pub struct Connection<'a> {
    shared: &'a Shared,
    session: Session,
    packets: Packets<'a>,
    watch: &'a Watch,
    /// What both the client and the server can do.
    capabilities: Capabilities,
    statements: Statements<'a>,
    /// The character set that the client connected in, to which a reset goes back.
    charset: &'static str,
}

impl<'a> Connection<'a> {
    pub fn new(
        shared: &'a Shared,
        session: Session,
        socket: Arc<Socket>,
        watch: &'a Watch,
    ) -> Self {
        let memory = shared.database.memory();
        Self {
            shared,
            session,
            packets: Packets::new(Stream::new(socket), watch, Charge::new(memory)),
            watch,
            capabilities: Capabilities::empty(),
            statements: Statements::new(&shared.prepared_count, memory),
            charset: "utf8mb4",
        }
    }

    /// Serves the client until it quits, goes away or breaks the protocol.
    pub fn serve(mut self) {
        if let Err(Fault::Fatal(error)) = self.converse() {
            // The client may well have gone.
            let _ = self
                .reply()
                .fail(&error)
                .and_then(|()| self.packets.flush());
        }
        self.record_event("Quit", "");
    }

    fn converse(&mut self) -> Result<(), Fault> {
        self.watch.allow(LOGIN_TIME);
        let nonce = login::new_nonce()?;
        let (capabilities, credentials) =
            login::greet(&mut self.packets, self.shared, &self.session, &nonce)?;
        self.capabilities = capabilities;
        self.log_in(&credentials, &nonce, "Connect")?;
        self.packets.max_packet_bytes = PACKET_BYTES;

        let mut packet = Vec::new();
        loop {
            let [idle, read, write] = self.session.variables().client_timeouts();
            self.packets.timeouts = Some(Timeouts { idle, read, write });
            self.packets.flush()?;
            self.packets.read_command(&mut packet)?;
            match Command::read(&packet, self.capabilities)? {
                Command::Quit => return Ok(()),
                command => self.carry_out(command, &nonce)?,
            }
        }
    }

    /// Checks who the client is, and gives the session its character set and its database.
    fn log_in(
        &mut self,
        credentials: &Credentials,
        nonce: &Nonce,
        event: &str,
    ) -> Result<(), Fault> {
        login::authenticate(&mut self.packets, self.shared, credentials, nonce)?;
        if let Some(id) = credentials.collation_id {
            self.charset = text::charset_name(id);
        }
        self.session.start_over(self.charset);
        self.statements.close_all();
        if !credentials.database.is_empty() {
            self.use_database(&credentials.database)?;
        }

        let database = self.session.database().unwrap_or_default();
        self.record_event(event, &format!("root@localhost on {database} using TCP/IP"));
        Ok(self.reply().ok()?)
    }

    fn carry_out(&mut self, command: Command, nonce: &Nonce) -> Result<(), Fault> {
        match command {
            Command::Query(bytes) => self.query(bytes)?,
            Command::Prepare(bytes) => self.prepare(bytes)?,
            Command::Execute(id, bytes) => self.execute(id, bytes)?,

            // These two have no reply, even if they fail.
            Command::CloseStatement(id) => self.statements.close(id),
            Command::LongData {
                statement,
                parameter,
                bytes,
            } => {
                if let Ok(statement) = self.statements.get(statement) {
                    statement.add_long_data(parameter, bytes);
                }
            }

            Command::ResetStatement(id) => {
                let found = self.statements.get(id).map(|statement| statement.reset());
                self.acknowledge(found)?;
            }
            Command::Ping => self.reply().ok()?,
            Command::UseDatabase(name) => {
                let used = self.use_database(name);
                if used.is_ok() {
                    self.record_event("Init DB", self.session.database().unwrap_or_default());
                }
                self.acknowledge(used)?;
            }
            Command::Kill(id) => {
                let killed = self.session.run(&format!("KILL {id}"), &mut DiscardRows);
                self.acknowledge(killed.map(drop))?;
            }
            Command::Reset => {
                self.session.start_over(self.charset);
                self.statements.close_all();
                self.record_event("Reset Connection", "");
                self.reply().ok()?;
            }
            Command::ChangeUser(credentials) => {
                self.session.leave_database();
                self.log_in(&credentials, nonce, "Change user")?;
            }
            Command::MultiStatements(is_on) => {
                self.capabilities
                    .set(Capabilities::CLIENT_MULTI_STATEMENTS, is_on);
                self.reply().end_of_rows(0)?;
            }
            Command::FieldList(table) => self.field_list(table)?,
            Command::Statistics => {
                let uptime = self.shared.started.elapsed().as_secs();
                let threads = self.shared.watchdog.connection_count();
                self.packets.write(|out| {
                    out.extend(format!("Uptime: {uptime}  Threads: {threads}").as_bytes())
                })?;
            }
            Command::Unknown(number) => self
                .reply()
                .fail(&error!(UnknownCommand, "Unknown command {number}"))?,
            Command::Quit => unreachable!("a connection ends before it would carry out a quit"),
        }
        Ok(())
    }

    fn use_database(&mut self, name: &[u8]) -> Result<(), Error> {
        let name = self.encodings().decode(name).unwrap_or_default();
        self.session
            .run(&format!("USE {}", quote_name(&name)), &mut DiscardRows)?;
        Ok(())
    }

    /// Runs the statements of a query, as far as the first that fails.
    fn query(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        let query = match self.encodings().decode_query(bytes) {
            Ok(query) if query.trim_ascii().is_empty() => {
                Err(error!(EmptyQuery, "Query was empty"))
            }
            decoded => decoded,
        };
        let query = match query {
            Ok(query) => query,
            Err(error) => return Ok(self.reply().fail(&error)?),
        };

        let mut remaining = Some(&*query);
        while let Some(mut sql) = remaining.take() {
            if self
                .capabilities
                .contains(Capabilities::CLIENT_MULTI_STATEMENTS)
            {
                (sql, remaining) = text::first_statement(sql);
            }
            if !self.run_statement(sql, remaining.is_some())? {
                break;
            }
        }
        Ok(())
    }

    /// Runs one statement of a query, and returns whether it succeeded.
    fn run_statement(&mut self, sql: &str, has_more: bool) -> Result<bool, Fault> {
        #[cfg(test)]
        assert_ne!(sql, super::tests::PANICKING_STATEMENT);

        let may_upload = self.capabilities.contains(Capabilities::CLIENT_LOCAL_FILES);
        let mut upload = None;
        if let Some(name) = text::local_file_of(sql).filter(|_| may_upload) {
            upload = Some((self.receive_file(&name)?, name));
        }

        let mut more = StatusFlags::empty();
        more.set(StatusFlags::SERVER_MORE_RESULTS_EXISTS, has_more);
        let encodings = self.encodings();
        let mut reply = Reply::new(
            &mut self.packets,
            self.capabilities,
            encodings,
            status_of(&self.session) | more,
            RowFormat::Text,
        );
        let result = match upload {
            Some((file, name)) => file.and_then(|file| {
                self.session
                    .load_uploaded(sql, &name, file.path(), &mut reply)
            }),
            None => self.session.run(sql, &mut reply),
        };
        if let Some(recorder) = &self.shared.recorder {
            match &result {
                Ok(_) => recorder.add_query(self.session.id(), sql),
                Err(error) => record_failure(recorder, &self.session, error),
            }
        }
        end_reply(reply, sql, &result, status_of(&self.session) | more)?;
        Ok(result.is_ok())
    }

    /// Has the client send a file, and keeps it on disk. The client sends all of it whatever goes wrong
    /// here, and is told only then.
    fn receive_file(&mut self, name: &str) -> Result<Result<NamedTempFile, Error>, Fault> {
        self.reply().request_file(name)?;
        let mut file = NamedTempFile::with_prefix("shoal-upload-");
        let mut received = 0;
        let mut packet = Vec::new();
        loop {
            self.packets.read(&mut packet)?;
            if packet.is_empty() {
                return Ok(file.map_err(|cause| {
                    error!(
                        FileWrite,
                        "Cannot keep the file '{name}' on the server: {cause}"
                    )
                }));
            }
            received += packet.len() as u64;
            if received > UPLOAD_BYTES {
                return Err(error!(
                    PacketTooLarge,
                    "The file '{name}' has more than {UPLOAD_BYTES} bytes"
                )
                .into());
            }
            file = file.and_then(|mut file| file.write_all(&packet).map(|()| file));
        }
    }

    fn prepare(&mut self, bytes: &[u8]) -> io::Result<()> {
        let sql = self.encodings().decode_query(bytes);
        let prepared = sql.and_then(|sql| self.session.prepare(sql.into_owned()));
        match prepared.and_then(|prepared| Ok((self.statements.add(prepared.clone())?, prepared))) {
            Ok((id, prepared)) => {
                let columns = self.session.describe(&prepared);
                let parameters = vec![Column::new("?", Type::TEXT); prepared.markers.len()];
                self.reply().prepared(id, &parameters, &columns)
            }
            Err(error) => self.reply().fail(&error),
        }
    }

    fn execute(&mut self, id: StatementId, bytes: &[u8]) -> Result<(), Fault> {
        let encodings = self.encodings();
        let mut reply = Reply::new(
            &mut self.packets,
            self.capabilities,
            encodings,
            status_of(&self.session),
            RowFormat::Binary,
        );
        let statement = match self.statements.get(id) {
            Ok(statement) => statement,
            Err(error) => return Ok(reply.fail(&error)?),
        };
        let values = match statement.take_values(bytes, encodings) {
            Ok(values) => values,
            Err(error) if error.kind() == Code::MalformedPacket => return Err(error.into()),
            Err(error) => return Ok(reply.fail(&error)?),
        };

        let recording = self
            .shared
            .recorder
            .as_ref()
            .map(|recorder| (recorder, values.clone()));
        let result = self
            .session
            .execute(&statement.prepared, values, &mut reply);
        if let Some((recorder, values)) = recording {
            match &result {
                Ok(_) => recorder.add_execution(self.session.id(), &statement.prepared, &values),
                Err(error) => record_failure(recorder, &self.session, error),
            }
        }
        let sql = &statement.prepared.sql;
        Ok(end_reply(reply, sql, &result, status_of(&self.session))?)
    }

    fn field_list(&mut self, table: &[u8]) -> io::Result<()> {
        let table = self.encodings().decode(table).unwrap_or_default();
        match self
            .session
            .prepare(format!("SELECT * FROM {}", quote_name(&table)))
        {
            Ok(prepared) => {
                let columns = self.session.describe(&prepared);
                self.reply().field_list(&columns)
            }
            Err(error) => self.reply().fail(&error),
        }
    }

    fn encodings(&self) -> Encodings {
        Encodings::of(self.session.variables())
    }

    fn reply(&mut self) -> Reply<'_, 'a> {
        let encodings = self.encodings();
        Reply::new(
            &mut self.packets,
            self.capabilities,
            encodings,
            status_of(&self.session),
            RowFormat::Text,
        )
    }

    fn acknowledge(&mut self, result: Result<(), Error>) -> io::Result<()> {
        match result {
            Ok(()) => self.reply().ok(),
            Err(error) => self.reply().fail(&error),
        }
    }

    fn record_event(&self, command: &str, argument: &str) {
        if let Some(recorder) = &self.shared.recorder {
            recorder.add_event(self.session.id(), command, argument);
        }
    }
}

fn status_of(session: &Session) -> StatusFlags {
    let mut status = StatusFlags::empty();
    status.set(
        StatusFlags::SERVER_STATUS_AUTOCOMMIT,
        session.variables().autocommit(),
    );
    status.set(
        StatusFlags::SERVER_STATUS_IN_TRANS,
        session.is_in_transaction(),
    );
    status
}

fn end_reply(
    reply: Reply,
    sql: &str,
    result: &Result<Summary, Error>,
    status: StatusFlags,
) -> io::Result<()> {
    match result {
        Ok(summary) => reply.finish(sql, summary, status),
        Err(error) => reply.fail(error),
    }
}

/// A statement that fails is not recorded. But a deadlock ends its transaction, which the log has to show.
fn record_failure(recorder: &Recorder, session: &Session, error: &Error) {
    if error.kind() == Code::Deadlock {
        recorder.add_query(session.id(), "ROLLBACK");
    }
}
