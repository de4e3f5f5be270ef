//! Spilling: slices that do not fit in memory go to a temporary file, as Arrow IPC streams. The file
//! has no name, so the system removes it however the process ends.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::error::{Error, Result, error};
use crate::vector::{Batch, ColumnId};

/// A file that one task writes from start to end, and that any number of tasks then read.
pub struct SpillFile {
    file: Mutex<File>,
    len: usize,
}

/// Where one batch lies in a spill file.
pub struct SpilledBatch {
    start: usize,
    len: usize,
    /// The batch's column ids, which are not stored with it.
    ids: Arc<[ColumnId]>,
}

fn spill_error(cause: std::io::Error) -> Error {
    error!(
        FileWrite,
        "Cannot spill intermediate results to a temporary file: {cause}"
    )
}

impl SpillFile {
    pub fn create() -> Result<Self> {
        let file = tempfile::tempfile().map_err(spill_error)?;
        Ok(Self {
            file: Mutex::new(file),
            len: 0,
        })
    }

    /// The bytes that have been written.
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn write(&mut self, batch: &Batch) -> Result<SpilledBatch> {
        let bytes = batch.to_ipc()?;
        self.file.get_mut().write_all(&bytes).map_err(spill_error)?;

        let start = self.len;
        self.len += bytes.len();
        Ok(SpilledBatch {
            start,
            len: bytes.len(),
            ids: batch.ids.clone(),
        })
    }

    pub fn read(&self, spilled: &SpilledBatch) -> Result<Batch> {
        let mut bytes = vec![0; spilled.len];
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(spilled.start as u64))
            .map_err(spill_error)?;
        file.read_exact(&mut bytes).map_err(spill_error)?;
        drop(file);

        Ok(Batch {
            ids: spilled.ids.clone(),
            ..Batch::from_ipc(bytes)?
        })
    }
}
