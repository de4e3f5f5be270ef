//! The limits that keep one client from taking all of the server. `docs/serve.md` states them.

use std::sync::Arc;
use std::time::Duration;

use crate::error::Result;
use crate::exec::MemoryPool;

pub const DEFAULT_MAX_CONNECTIONS: usize = 1000;

/// The connections that may wait to be accepted.
pub const BACKLOG: i32 = 1024;

/// The time from connecting to having logged in.
pub const LOGIN_TIME: Duration = Duration::from_secs(10);

/// The most bytes in a client's packet before it has logged in, and afterwards. The second is also the
/// most that the long parameters of one prepared statement may have.
pub const LOGIN_PACKET_BYTES: usize = 64 << 10;
pub const PACKET_BYTES: usize = 64 << 20;

/// The most prepared statements of all connections together.
pub const PREPARED_STATEMENTS: usize = 16_382;

/// The most bytes in the file of a LOAD DATA LOCAL, which is kept on disk while it is loaded.
pub const UPLOAD_BYTES: u64 = 16 << 30;

/// A client's bytes that count against the server's memory until this is dropped.
pub struct Charge {
    pool: Arc<MemoryPool>,
    bytes: usize,
}

impl Charge {
    pub fn new(pool: &Arc<MemoryPool>) -> Self {
        Self {
            pool: pool.clone(),
            bytes: 0,
        }
    }

    /// Fails if the server has no room for `bytes`.
    pub fn set(&mut self, bytes: usize) -> Result<()> {
        self.pool
            .resize(std::mem::replace(&mut self.bytes, bytes), bytes)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.pool.release(self.bytes);
    }
}
