//! The database file as the operating system sees it: creating it atomically, and locking it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;

use redb::backends::FileBackend;

use super::FileError;

/// Opens and locks the file at `path`.
///
/// If the file is absent or empty, `initialize` fills a temporary file, which is then renamed over
/// it. A crash therefore cannot leave half a database.
pub fn open(
    path: &Path,
    initialize: impl FnOnce(FileBackend) -> Result<(), FileError>,
) -> Result<FileBackend, FileError> {
    let file = open_locked(path)?;
    if file.metadata()?.len() > 0 {
        return Ok(FileBackend::new(file));
    }

    // Another process may have replaced the empty file just before we locked it, so the length is
    // checked again by name.
    let path = fs::canonicalize(path)?;
    if fs::metadata(&path)?.len() == 0 {
        let directory = path.parent().unwrap_or(&path);
        let temporary = tempfile::Builder::new()
            .prefix(".shoal")
            .tempfile_in(directory)?;
        let permissions = file.metadata()?.permissions();
        temporary.as_file().set_permissions(permissions)?;
        initialize(FileBackend::new(temporary.reopen()?))?;

        // A rename is durable only once its directory is synced.
        temporary.persist(&path).map_err(io::Error::from)?;
        #[cfg(unix)]
        File::open(directory)?.sync_all()?;
    }

    // The lock that we hold is on the empty file, which no longer has this name.
    Ok(FileBackend::new(open_locked(&path)?))
}

/// Opens or creates a regular file, and takes an exclusive lock on it without waiting.
fn open_locked(path: &Path) -> Result<File, FileError> {
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return Err(FileError::NotADatabase);
    }
    let file = File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(FileError::Locked),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}
