//! Cutting a file into blocks of whole records, in UTF-8.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::sync::Arc;

use arrow::buffer::Buffer;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::Syntax;
use crate::error::{Result, bail};
use crate::files::{Delimiters, open, unreadable};

/// Small in tests, so that every kind of field meets the end of a block.
const BLOCK_BYTES: usize = if cfg!(test) { 4 << 10 } else { 2 << 20 };

/// An unclosed quote makes one record of the rest of the file; this bounds the memory that it takes.
const MAX_RECORD_BYTES: usize = 256 << 20;

pub struct Block {
    pub data: Buffer,
    /// How many lines end in it.
    pub lines: usize,
    /// The encoding that it was decoded from, if U+FFFD in it can only mean a fault there.
    pub legacy_encoding: Option<&'static Encoding>,
    path: Arc<Path>,
    first_line: usize,
    line_mark: u8,
}

impl Block {
    /// The file and line of the byte at `offset`.
    pub fn place(&self, offset: usize) -> String {
        let line = self.first_line + count(self.line_mark, &self.data[..offset]);
        format!("{}, line {line}", self.path.display())
    }
}

pub struct Blocks {
    path: Arc<Path>,
    file: Arc<File>,
    reader: DecodeReaderBytes<Arc<File>, Vec<u8>>,
    legacy_encoding: Option<&'static Encoding>,
    /// Read and not yet handed out. It starts at a record, on line `line`.
    buffer: Vec<u8>,
    line: usize,
    ended: bool,
}

impl Blocks {
    pub fn open(path: &Path, delimiters: &Delimiters) -> Result<Self> {
        let encoding = delimiters.encoding()?;
        let file = Arc::new(open(path)?);
        let reader = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .utf8_passthru(encoding.is_none())
            .bom_sniffing(!delimiters.is_binary())
            .strip_bom(!delimiters.is_binary())
            .bom_override(true)
            .build(file.clone());
        let legacy_encoding = encoding.filter(|encoding| encoding.output_encoding() != UTF_8);
        Ok(Self {
            path: path.into(),
            file,
            reader,
            legacy_encoding,
            buffer: vec![],
            line: 1,
            ended: false,
        })
    }

    /// 0 for a pipe.
    pub fn file_size(&self) -> u64 {
        self.file.metadata().map_or(0, |metadata| metadata.len())
    }

    /// The bytes read from the file; 0 for a pipe.
    pub fn position(&self) -> u64 {
        self.file.as_ref().stream_position().unwrap_or(0)
    }

    /// The first block's worth of text, which stays to be read.
    pub fn head(&mut self) -> Result<&[u8]> {
        self.read_more()?;
        Ok(&self.buffer)
    }

    /// Whether the file has nothing beyond what has been read.
    pub fn ended(&self) -> bool {
        self.ended
    }

    /// At least doubles the buffer, so that a long record is not scanned over and over.
    fn read_more(&mut self) -> Result<()> {
        if self.buffer.len() >= MAX_RECORD_BYTES {
            bail!(
                FileRead,
                "The row at {}, line {} is longer than {} MiB: a quote is not closed, or lines end otherwise",
                self.path.display(),
                self.line,
                MAX_RECORD_BYTES >> 20
            );
        }
        let wanted = BLOCK_BYTES.max(self.buffer.len());
        self.buffer.reserve_exact(wanted);
        let read = self
            .reader
            .by_ref()
            .take(wanted as u64)
            .read_to_end(&mut self.buffer);
        self.ended = read.map_err(|cause| unreadable(&self.path, cause))? < wanted;
        Ok(())
    }

    /// Takes `length` bytes from the front of the buffer.
    fn cut(&mut self, length: usize, syntax: &Syntax) -> Block {
        let rest = self.buffer.split_off(length);
        let data = std::mem::replace(&mut self.buffer, rest);
        let (first_line, line_mark) = (self.line, syntax.line_mark());
        let lines = count(line_mark, &data);
        self.line += lines;
        let (path, legacy_encoding) = (self.path.clone(), self.legacy_encoding);
        Block {
            data: Buffer::from_vec(data),
            lines,
            legacy_encoding,
            path,
            first_line,
            line_mark,
        }
    }

    /// Passes over `records` records, blank ones too.
    pub fn skip(&mut self, syntax: &Syntax, mut records: u64) -> Result<()> {
        let mut at = 0;
        while records > 0 {
            if let Some(end) = syntax.record_end(&self.buffer, at) {
                (at, records) = (end, records - 1);
            } else if self.ended {
                let mut unclosed = false;
                let end = syntax.record(&self.buffer, at, |field| unclosed |= field.unclosed);
                if unclosed {
                    bail!(
                        FileRead,
                        "Unclosed quote at {}",
                        self.cut(at, syntax).place(at)
                    );
                }
                (at, records) = end.map_or((self.buffer.len(), 0), |end| (end, records - 1));
            } else {
                self.cut(std::mem::take(&mut at), syntax);
                self.read_more()?;
            }
        }
        if at > 0 {
            self.cut(at, syntax);
        }
        Ok(())
    }

    pub fn next(&mut self, syntax: &Syntax) -> Result<Option<Block>> {
        loop {
            match syntax.whole_records(&self.buffer) {
                0 if self.buffer.is_empty() && self.ended => return Ok(None),
                0 if self.ended => return Ok(Some(self.cut(self.buffer.len(), syntax))),
                0 => self.read_more()?,
                length => return Ok(Some(self.cut(length, syntax))),
            }
        }
    }
}

fn count(byte: u8, data: &[u8]) -> usize {
    memchr::memchr_iter(byte, data).count()
}
