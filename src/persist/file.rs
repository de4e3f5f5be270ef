//! The file itself: creating it whole, keeping other processes out, and leaving it untouched
//! until there is something to commit.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
use std::sync::Arc;

use parking_lot::RwLock;
use redb::backends::FileBackend;
use redb::{BackendError, StorageBackend};

use super::Fault;

/// Opens and locks the file. If it is absent or empty, `format` fills a temporary file that then
/// takes its place, so that a crash cannot leave half a database.
pub fn open(
    path: &Path,
    format: impl FnOnce(FileBackend) -> Result<(), Fault>,
) -> Result<FileBackend, Fault> {
    let file = lock(path)?;
    if file.metadata()?.len() > 0 {
        return Ok(FileBackend::new(file));
    }
    let path = fs::canonicalize(path)?;
    // Another process may have replaced the empty file just before we locked it.
    if fs::metadata(&path)?.len() == 0 {
        let directory = path.parent().unwrap_or(&path);
        let fresh = tempfile::Builder::new()
            .prefix(".shoal")
            .tempfile_in(directory)?;
        fresh
            .as_file()
            .set_permissions(file.metadata()?.permissions())?;
        format(FileBackend::new(fresh.reopen()?))?;
        fresh.persist(&path).map_err(io::Error::from)?;
        #[cfg(unix)]
        File::open(directory)?.sync_all()?;
    }
    Ok(FileBackend::new(lock(&path)?))
}

fn lock(path: &Path) -> Result<File, Fault> {
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return Err(Fault::Foreign);
    }
    let file = File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Fault::InUse),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

/// Storage whose writes wait in memory until it is released. redb writes to a file as it opens it,
/// before we can tell whether the file is ours.
#[derive(Clone, Debug)]
pub struct Gate {
    storage: Arc<dyn StorageBackend>,
    /// `None` once released.
    waiting: Arc<RwLock<Option<Vec<Step>>>>,
}

#[derive(Debug)]
enum Step {
    Write(u64, Vec<u8>),
    Sync,
}

impl Gate {
    pub fn new(storage: impl StorageBackend) -> Self {
        Self {
            storage: Arc::new(storage),
            waiting: Arc::new(RwLock::new(Some(Vec::new()))),
        }
    }

    pub fn release(&self) -> Result<(), BackendError> {
        let mut waiting = self.waiting.write();
        for step in waiting.iter().flatten() {
            match step {
                Step::Write(offset, bytes) => self.storage.write(*offset, bytes)?,
                Step::Sync => self.storage.sync_data()?,
            }
        }
        *waiting = None;
        Ok(())
    }

    /// Whether the step has to wait.
    fn holds(&self, step: impl FnOnce() -> Step) -> bool {
        self.waiting
            .write()
            .as_mut()
            .map(|steps| steps.push(step()))
            .is_some()
    }
}

impl StorageBackend for Gate {
    fn len(&self) -> Result<u64, BackendError> {
        self.storage.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.storage.read(offset, out)?;
        for step in self.waiting.read().iter().flatten() {
            let Step::Write(at, bytes) = step else {
                continue;
            };
            let (start, end) = (
                offset.max(*at),
                (offset + out.len() as u64).min(at + bytes.len() as u64),
            );
            if start < end {
                let from = |base: u64| (start - base) as usize..(end - base) as usize;
                out[from(offset)].copy_from_slice(&bytes[from(*at)]);
            }
        }
        Ok(())
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        // Before a commit only closing resizes the file, and nothing that it writes is wanted.
        if self.waiting.read().is_some() {
            return Err(BackendError::Unsupported);
        }
        self.storage.set_len(len)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        if self.holds(|| Step::Sync) {
            Ok(())
        } else {
            self.storage.sync_data()
        }
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        if self.holds(|| Step::Write(offset, data.into())) {
            Ok(())
        } else {
            self.storage.write(offset, data)
        }
    }
}
