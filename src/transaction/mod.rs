//! Concurrency control: READ COMMITTED with row locks, as OceanBase has it.
//!
//! A statement reads a *snapshot*: the last catalog that was committed, with its own transaction's
//! writes. Reading takes no lock and never waits. A write goes through these steps:
//!
//! 1. It runs on its snapshot, and notes the keys that it has to lock.
//! 2. It asks for those locks, and waits for any transaction that has one of them.
//! 3. If another transaction has committed one of the keys since the snapshot, the statement's work is
//!    stale. It starts again from a new snapshot, and keeps the locks so that this time it will last.
//! 4. Otherwise its changes join the transaction's [`Workspace`].
//!
//! No two transactions can so have changes to the same key. A workspace can therefore always be
//! *rebased*, or carried over to a later catalog, as it is for each statement and for the commit.
//!
//! | Module | Job |
//! |---|---|
//! | `locks` | [`LockManager`]: granting locks, waiting for them, and finding deadlocks |
//! | `lock_set` | the locks of one transaction, and whether two such sets conflict |
//! | `workspace` | a transaction's uncommitted writes |
//! | `versions` | [`Versions`]: the committed catalogs, and making them durable in groups |

mod lock_set;
mod locks;
mod versions;
mod workspace;

pub use locks::{Claim, Grant, LockHolder, LockManager, Watch};
pub use versions::{Snapshot, Version, Versions};
pub use workspace::Workspace;
