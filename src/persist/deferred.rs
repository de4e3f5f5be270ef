//! Leaves the file untouched until there is something to commit.
//!
//! redb writes to a file as it opens it, before we can tell whether the file is ours. Those writes
//! are queued in memory, so that a refused file, or one that is only read, keeps every byte.

use std::sync::Arc;

use parking_lot::RwLock;
use redb::{BackendError, StorageBackend};

/// Storage whose writes wait in memory until [`Self::release`]. Reads see the waiting writes.
#[derive(Clone, Debug)]
pub struct DeferredStorage {
    storage: Arc<dyn StorageBackend>,
    /// The operations that are waiting, oldest first. It is `None` once they have been released.
    queue: Arc<RwLock<Option<Vec<Operation>>>>,
}

#[derive(Debug)]
enum Operation {
    Write { offset: u64, bytes: Vec<u8> },
    Sync,
}

impl DeferredStorage {
    pub fn new(storage: impl StorageBackend) -> Self {
        Self {
            storage: Arc::new(storage),
            queue: Arc::new(RwLock::new(Some(Vec::new()))),
        }
    }

    /// Performs the waiting operations in order, and lets all later ones go straight to storage.
    pub fn release(&self) -> Result<(), BackendError> {
        let mut queue = self.queue.write();
        for operation in queue.iter().flatten() {
            match operation {
                Operation::Write { offset, bytes } => self.storage.write(*offset, bytes)?,
                Operation::Sync => self.storage.sync_data()?,
            }
        }
        *queue = None;
        Ok(())
    }
}

impl StorageBackend for DeferredStorage {
    fn len(&self) -> Result<u64, BackendError> {
        self.storage.len()
    }

    fn read(&self, read_offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.storage.read(read_offset, out)?;
        for operation in self.queue.read().iter().flatten() {
            if let Operation::Write { offset, bytes } = operation {
                copy_overlap(bytes, *offset, out, read_offset);
            }
        }
        Ok(())
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        // Before the first commit, redb resizes the file only as it closes it, and nothing that it
        // writes then is wanted.
        if self.queue.read().is_some() {
            return Err(BackendError::Unsupported);
        }
        self.storage.set_len(len)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        if let Some(queue) = self.queue.write().as_mut() {
            queue.push(Operation::Sync);
            return Ok(());
        }
        self.storage.sync_data()
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        if let Some(queue) = self.queue.write().as_mut() {
            let bytes = data.to_vec();
            queue.push(Operation::Write { offset, bytes });
            return Ok(());
        }
        self.storage.write(offset, data)
    }
}

/// Copies the part of `source` that overlaps `target`, given the offset of each in the file.
fn copy_overlap(source: &[u8], source_offset: u64, target: &mut [u8], target_offset: u64) {
    let source_end = source_offset + source.len() as u64;
    let target_end = target_offset + target.len() as u64;
    let start = source_offset.max(target_offset);
    let end = source_end.min(target_end);
    if start < end {
        let relative_to = |offset: u64| (start - offset) as usize..(end - offset) as usize;
        target[relative_to(target_offset)].copy_from_slice(&source[relative_to(source_offset)]);
    }
}
