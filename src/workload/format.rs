//! Tells a file's format from its first lines.

use super::export::{Header, HeaderSearch};
use super::lines::{is_banner, without_line_end};
use super::{general_log, slow_log};
use crate::error::{Result, bail};

/// The format is told from this many bytes. A log that was cut by size may start in a long statement.
pub const HEAD_BYTES: u64 = 256 << 10;

/// The first bytes of files that are packed by gzip, zstd, xz and zip. A workbook is a zip file.
const PACKED_STARTS: [&[u8]; 4] = [b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"PK\x03\x04"];

pub enum Format {
    Script,
    GeneralLog,
    SlowLog,
    Export(Header),
}

impl Format {
    pub fn detect(head: &[u8], name: &str) -> Result<Self> {
        if PACKED_STARTS.iter().any(|start| head.starts_with(start)) {
            bail!(
                BadFile,
                "{name} is compressed or is a workbook; unpack it, or save it as CSV"
            );
        }

        let lines = head.split(|&byte| byte == b'\n').map(without_line_end);
        let lines: Vec<&[u8]> = lines.collect();
        let mut search = HeaderSearch::default();
        let mut has_banner = false;
        for (position, line) in lines.iter().enumerate() {
            if slow_log::is_header(line) {
                return Ok(Self::SlowLog);
            }
            if general_log::starts_entry(line) {
                return Ok(Self::GeneralLog);
            }
            if let Some(header) = search.look_at(&lines, position) {
                return Ok(Self::Export(header));
            }
            has_banner |= is_banner(line);
        }

        // Both logs have the same banner, and with no entries it does not matter which this is.
        Ok(if has_banner {
            Self::GeneralLog
        } else {
            Self::Script
        })
    }
}
