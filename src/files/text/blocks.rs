//! Decodes a file to UTF-8 and cuts it into blocks of whole records, which can be split in parallel.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::sync::Arc;

use arrow::buffer::Buffer;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::Syntax;
use crate::error::{Result, bail};
use crate::files::{Delimiters, open, read_error};

/// The usual size of a block. It is small in tests, so that every kind of field meets the end of one.
const BLOCK_BYTES: usize = if cfg!(test) { 4 << 10 } else { 2 << 20 };

/// An unclosed quote makes one record of the rest of the file. This limit bounds the memory that
/// such a record takes.
const MAX_RECORD_BYTES: usize = 256 << 20;

/// The text of some consecutive, whole records.
pub struct Block {
    pub data: Buffer,
    /// How many lines end in the block.
    pub line_count: usize,
    /// The encoding that the text was decoded from, if it is a legacy one such as GBK. The decoder
    /// puts U+FFFD in place of invalid bytes, and after such an encoding it means nothing else.
    pub legacy_encoding: Option<&'static Encoding>,
    path: Arc<Path>,
    /// The number of the line on which the block starts, counting from 1.
    first_line: usize,
    line_end_byte: u8,
}

impl Block {
    /// The file and line of the byte at `offset`, as in "data.csv, line 7".
    pub fn location(&self, offset: usize) -> String {
        let line = self.first_line + count_byte(self.line_end_byte, &self.data[..offset]);
        format!("{}, line {line}", self.path.display())
    }
}

/// Reads a file or a pipe from start to end, a block at a time.
pub struct BlockReader {
    path: Arc<Path>,
    /// The file under `decoder`, which is asked only for its size and position.
    file: Arc<File>,
    decoder: DecodeReaderBytes<Arc<File>, Vec<u8>>,
    legacy_encoding: Option<&'static Encoding>,
    /// The text that has been read and not yet handed out. It starts at the start of a record.
    buffer: Vec<u8>,
    /// The number of the line on which `buffer` starts.
    line: usize,
    reached_end: bool,
}

impl BlockReader {
    pub fn open(path: &Path, delimiters: &Delimiters) -> Result<Self> {
        let encoding = delimiters.encoding()?;
        let legacy_encoding = encoding.filter(|encoding| encoding.output_encoding() != UTF_8);
        let file = Arc::new(open(path)?);

        // A byte order mark overrides the stated character set and is dropped, unless the file is
        // binary. Text that needs no conversion passes through unchecked, and is checked by block.
        let honors_bom = !delimiters.is_binary();
        let decoder = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .utf8_passthru(encoding.is_none())
            .bom_sniffing(honors_bom)
            .strip_bom(honors_bom)
            .bom_override(true)
            .build(file.clone());

        Ok(Self {
            path: path.into(),
            file,
            decoder,
            legacy_encoding,
            buffer: Vec::new(),
            line: 1,
            reached_end: false,
        })
    }

    /// The file's size in bytes, which is 0 for a pipe.
    pub fn file_size(&self) -> u64 {
        self.file.metadata().map_or(0, |metadata| metadata.len())
    }

    /// How many bytes have been read from the file. It stays 0 for a pipe.
    pub fn bytes_read(&self) -> u64 {
        self.file.as_ref().stream_position().unwrap_or(0)
    }

    /// Reads the first block's worth of text and shows it to the caller. The text stays in the
    /// buffer, to be handed out as blocks.
    pub fn read_head(&mut self) -> Result<&[u8]> {
        self.read_more()?;
        Ok(&self.buffer)
    }

    /// Whether the file has nothing beyond what has been read.
    pub fn reached_end(&self) -> bool {
        self.reached_end
    }

    /// Skips `count` records, blank ones included, or as many as the file has.
    pub fn skip_records(&mut self, syntax: &Syntax, count: u64) -> Result<()> {
        let mut remaining = count;
        let mut offset = 0;
        while remaining > 0 {
            if let Some(end) = syntax.certain_record_end(&self.buffer, offset) {
                offset = end;
                remaining -= 1;
            } else if !self.reached_end {
                // The record may go on. Drop those before it, to keep the buffer small.
                self.take_block(offset, syntax);
                offset = 0;
                self.read_more()?;
            } else if let Some(end) = self.final_record_end(syntax, offset)? {
                offset = end;
                remaining -= 1;
            } else {
                offset = self.buffer.len();
                break;
            }
        }

        if offset > 0 {
            self.take_block(offset, syntax);
        }
        Ok(())
    }

    /// Finds the end of the record at `start`, once the buffer holds all the rest of the file.
    /// Returns `None` if the record has no terminator.
    fn final_record_end(&mut self, syntax: &Syntax, start: usize) -> Result<Option<usize>> {
        let mut unclosed = false;
        let end = syntax.scan_record(&self.buffer, start, |field| unclosed |= field.unclosed);
        if unclosed {
            let location = self.take_block(start, syntax).location(start);
            bail!(FileRead, "Unclosed quote at {location}");
        }
        Ok(end)
    }

    /// Returns the next block, or `None` at the end of the file.
    pub fn next_block(&mut self, syntax: &Syntax) -> Result<Option<Block>> {
        loop {
            let length = syntax.whole_records_length(&self.buffer);
            if length > 0 {
                return Ok(Some(self.take_block(length, syntax)));
            }
            if self.reached_end {
                break;
            }
            self.read_more()?;
        }

        // Whatever is left is the last block. The file's last record needs no terminator.
        if self.buffer.is_empty() {
            return Ok(None);
        }
        Ok(Some(self.take_block(self.buffer.len(), syntax)))
    }

    /// Appends more of the file to the buffer. The buffer at least doubles, so that a long record is
    /// scanned only a logarithmic number of times.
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
        let mut limited = self.decoder.by_ref().take(wanted as u64);
        let received = limited
            .read_to_end(&mut self.buffer)
            .map_err(|cause| read_error(&self.path, cause))?;
        self.reached_end = received < wanted;
        Ok(())
    }

    /// Removes the first `length` bytes from the buffer, and returns them as a block.
    fn take_block(&mut self, length: usize, syntax: &Syntax) -> Block {
        // The block keeps the allocation, so that only the short remainder is copied.
        let mut data = std::mem::take(&mut self.buffer);
        self.buffer = data.split_off(length);

        let line_end_byte = syntax.line_end_byte();
        let block = Block {
            line_count: count_byte(line_end_byte, &data),
            data: Buffer::from_vec(data),
            legacy_encoding: self.legacy_encoding,
            path: self.path.clone(),
            first_line: self.line,
            line_end_byte,
        };
        self.line += block.line_count;
        block
    }
}

fn count_byte(byte: u8, data: &[u8]) -> usize {
    memchr::memchr_iter(byte, data).count()
}
