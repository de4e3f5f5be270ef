//! Slices that do not fit in memory, as Arrow IPC streams in a temporary file. The file has no
//! name, so the system removes it however the process ends.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::error::{Error, Result, error};
use crate::vector::{Batch, ColumnId};

pub struct SpillFile {
    file: Mutex<File>,
    len: usize,
}

/// Where one batch lies in the file.
pub struct Spilled {
    start: usize,
    len: usize,
    ids: Arc<[ColumnId]>,
}

fn failed(cause: std::io::Error) -> Error {
    error!(
        FileWrite,
        "Cannot spill intermediate results to a temporary file: {cause}"
    )
}

impl SpillFile {
    pub fn create() -> Result<Self> {
        Ok(Self {
            file: Mutex::new(tempfile::tempfile().map_err(failed)?),
            len: 0,
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn write(&mut self, batch: &Batch) -> Result<Spilled> {
        let bytes = batch.to_ipc()?;
        self.file.get_mut().write_all(&bytes).map_err(failed)?;
        self.len += bytes.len();
        Ok(Spilled {
            start: self.len - bytes.len(),
            len: bytes.len(),
            ids: batch.ids.clone(),
        })
    }

    pub fn read(&self, place: &Spilled) -> Result<Batch> {
        let (mut bytes, mut file) = (vec![0; place.len], self.file.lock());
        file.seek(SeekFrom::Start(place.start as u64))
            .and_then(|_| file.read_exact(&mut bytes))
            .map_err(failed)?;
        Ok(Batch {
            ids: place.ids.clone(),
            ..Batch::from_ipc(bytes)?
        })
    }
}
