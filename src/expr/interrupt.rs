//! Tells long work that its statement has been cancelled or has timed out.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::error::{Error, Result, bail, error};

/// How often a thread that waits for another looks for a reason to stop.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The two reasons for which a statement is stopped from outside.
#[derive(Clone, Debug)]
pub struct Interrupt {
    pub started: Instant,
    pub timeout: Duration,
    /// The user sets this from another thread, as with Ctrl-C.
    pub cancelled: Arc<AtomicBool>,
}

/// The default never fires.
impl Default for Interrupt {
    fn default() -> Self {
        Self {
            started: Instant::now(),
            timeout: Duration::MAX,
            cancelled: Arc::default(),
        }
    }
}

impl Interrupt {
    /// Fails if the statement must stop.
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) {
            bail!(Interrupted, "Query execution was interrupted");
        }
        if self.started.elapsed() > self.timeout {
            bail!(
                Timeout,
                "Timeout, query has reached the maximum query timeout: {}(us); see ob_query_timeout",
                self.timeout.as_micros()
            );
        }
        Ok(())
    }

    /// Runs `work` on a thread of its own, and waits until it ends or the statement must stop. This is
    /// for a library's call that cannot be stopped. An abandoned thread runs on until `work` returns.
    pub fn abandon_if_fired<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = mpsc::channel();
        std::thread::Builder::new()
            .spawn(move || {
                // Nobody is listening if the statement has stopped.
                let _ = sender.send(work());
            })
            .map_err(|cause| error!(OutOfMemory, "Cannot start a thread: {cause}"))?;

        loop {
            match receiver.recv_timeout(POLL_INTERVAL) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => self.check()?,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::internal("a thread panicked"));
                }
            }
        }
    }
}
