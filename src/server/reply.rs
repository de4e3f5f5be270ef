//! The server's replies: OK, an error, or a result set.
//!
//! ```text
//! a result set:   the count of columns | a description of each | (EOF) | rows ... | EOF or OK
//! ```
//!
//! An error may take the place of any row. A client that has `CLIENT_DEPRECATE_EOF` gets no EOF after the
//! descriptions, and an OK with the header of an EOF at the end.

use std::io;

use mysql_common::constants::{CapabilityFlags as Capabilities, StatusFlags};
use mysql_common::io::BufMutExt;

use super::columns::{WireType, write_description};
use super::packets::{Packets, write_packet};
use super::text::{Encodings, starts_with_word};
use crate::error::Error;
use crate::session::{Column, Rows, Sink, Summary};

const OK_HEADER: u8 = 0x00;
const EOF_HEADER: u8 = 0xfe;
const ERROR_HEADER: u8 = 0xff;
const LOCAL_FILE_HEADER: u8 = 0xfb;
const NULL_VALUE: u8 = 0xfb;

/// The bits for a binary row's NULLs start at this one.
const FIRST_NULL_BIT: usize = 2;

/// Clients keep no more of an error's message than this many bytes.
const MAX_MESSAGE_BYTES: usize = 511;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RowFormat {
    Text,
    /// The rows of a prepared statement have numbers and times in binary.
    Binary,
}

/// Writes the reply to one statement or command.
pub struct Reply<'r, 'a> {
    packets: &'r mut Packets<'a>,
    capabilities: Capabilities,
    encodings: Encodings,
    /// The session's status as the statement began.
    status: StatusFlags,
    format: RowFormat,
    /// The types of the columns, once a result set has begun.
    types: Option<Vec<WireType>>,
}

impl<'r, 'a> Reply<'r, 'a> {
    pub fn new(
        packets: &'r mut Packets<'a>,
        capabilities: Capabilities,
        encodings: Encodings,
        status: StatusFlags,
        format: RowFormat,
    ) -> Self {
        Self {
            packets,
            capabilities,
            encodings,
            status,
            format,
            types: None,
        }
    }

    /// Ends the reply to a statement that has succeeded, after which the session has `status`.
    pub fn finish(mut self, sql: &str, summary: &Summary, status: StatusFlags) -> io::Result<()> {
        self.status = status;
        let warnings = u16::try_from(summary.warnings.len()).unwrap_or(u16::MAX);
        if self.types.is_some() {
            return self.end_of_rows(warnings);
        }

        let wants_found_rows = self.capabilities.contains(Capabilities::CLIENT_FOUND_ROWS);
        self.packets.write(|out| {
            out.push(OK_HEADER);
            out.put_lenenc_int(if wants_found_rows {
                summary.matched_rows
            } else {
                summary.affected_rows
            });
            out.put_lenenc_int(summary.insert_id);
            out.extend(status.bits().to_le_bytes());
            out.extend(warnings.to_le_bytes());

            // Some drivers read the number of changed rows from this text.
            if starts_with_word(sql, "update") {
                let matched = summary.matched_rows;
                let changed = summary.affected_rows;
                let info =
                    format!("Rows matched: {matched}  Changed: {changed}  Warnings: {warnings}");
                out.put_lenenc_str(info.as_bytes());
            }
        })
    }

    pub fn ok(self) -> io::Result<()> {
        let status = self.status;
        self.finish("", &Summary::default(), status)
    }

    pub fn fail(self, error: &Error) -> io::Result<()> {
        let message = error.message();
        let message = &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)];
        self.packets.write(|out| {
            out.push(ERROR_HEADER);
            out.extend(error.code().to_le_bytes());
            out.push(b'#');
            out.extend(error.sqlstate().as_bytes());
            out.extend_from_slice(&self.encodings.encode(message.as_bytes()));
        })
    }

    /// Asks the client to send a file of its own.
    pub fn request_file(self, name: &str) -> io::Result<()> {
        self.packets.write(|out| {
            out.push(LOCAL_FILE_HEADER);
            out.extend_from_slice(&self.encodings.encode(name.as_bytes()));
        })?;
        self.packets.flush()
    }

    /// Tells the client of a statement that has been prepared.
    pub fn prepared(
        mut self,
        id: u32,
        parameters: &[Column],
        columns: &[Column],
    ) -> io::Result<()> {
        self.packets.write(|out| {
            out.push(OK_HEADER);
            out.extend(id.to_le_bytes());
            out.extend((columns.len() as u16).to_le_bytes());
            out.extend((parameters.len() as u16).to_le_bytes());
            out.extend([0, 0, 0]);
        })?;
        for described in [parameters, columns] {
            if !described.is_empty() {
                self.describe(described)?;
            }
        }
        Ok(())
    }

    /// Lists a table's columns, each with no default value.
    pub fn field_list(mut self, columns: &[Column]) -> io::Result<()> {
        for column in columns {
            self.packets.write(|out| {
                write_description(column, WireType::of(column), self.encodings, out);
                out.push(NULL_VALUE);
            })?;
        }
        self.end_of_rows(0)
    }

    fn describe(&mut self, columns: &[Column]) -> io::Result<Vec<WireType>> {
        let types: Vec<WireType> = columns.iter().map(WireType::of).collect();
        for (column, &wire) in columns.iter().zip(&types) {
            self.packets
                .write(|out| write_description(column, wire, self.encodings, out))?;
        }
        if !self
            .capabilities
            .contains(Capabilities::CLIENT_DEPRECATE_EOF)
        {
            self.end_of_rows(0)?;
        }
        Ok(types)
    }

    pub fn end_of_rows(&mut self, warnings: u16) -> io::Result<()> {
        let status = self.status.bits().to_le_bytes();
        let warnings = warnings.to_le_bytes();
        let is_ok = self
            .capabilities
            .contains(Capabilities::CLIENT_DEPRECATE_EOF);
        self.packets.write(|out| {
            out.push(EOF_HEADER);
            if is_ok {
                out.extend([[0, 0], status, warnings].as_flattened());
            } else {
                out.extend([warnings, status].as_flattened());
            }
        })
    }
}

impl Sink for Reply<'_, '_> {
    fn start(&mut self, columns: &[Column]) -> io::Result<()> {
        self.packets
            .write(|out| out.put_lenenc_int(columns.len() as u64))?;
        self.types = Some(self.describe(columns)?);
        Ok(())
    }

    fn rows(&mut self, rows: &Rows) -> io::Result<()> {
        let types = self
            .types
            .as_ref()
            .expect("a result's columns come before its rows");
        let encodings = self.encodings;
        let mut text = Vec::new();
        let mut write_text = |row: usize, column: usize, out: &mut Vec<u8>| {
            text.clear();
            if !rows.write(row, column, &mut text) {
                out.push(NULL_VALUE);
            } else if types[column].is_text {
                out.put_lenenc_str(&encodings.encode(&text));
            } else {
                out.put_lenenc_str(&text);
            }
        };

        for row in 0..rows.len() {
            self.packets.write(|out| {
                if self.format == RowFormat::Text {
                    for column in 0..types.len() {
                        write_text(row, column, out);
                    }
                    return;
                }

                // A binary row has a bit for each NULL, and then the other values.
                out.push(OK_HEADER);
                let nulls = out.len();
                out.resize(nulls + (FIRST_NULL_BIT + types.len()).div_ceil(8), 0);
                for (column, values) in rows.vectors.iter().enumerate() {
                    if values.is_null(row) {
                        let bit = FIRST_NULL_BIT + column;
                        out[nulls + bit / 8] |= 1 << (bit % 8);
                    } else if !types[column].write_binary(values, row, rows.columns[column].ty, out)
                    {
                        write_text(row, column, out);
                    }
                }
            })?;
        }
        Ok(())
    }
}

/// Returns the packet that refuses a client in place of the greeting. It has no SQLSTATE.
pub fn lone_error_packet(error: &Error) -> Vec<u8> {
    let mut packet = Vec::new();
    write_packet(&mut packet, &mut 0, |out| {
        out.push(ERROR_HEADER);
        out.extend(error.code().to_le_bytes());
        out.extend(error.message().as_bytes());
    });
    packet
}
