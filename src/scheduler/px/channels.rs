//! The bounded channels by which rows stream from a job's workers to those of its parent.
//!
//! Each reading worker has one channel for each `EXCHANGE IN`, which all the senders share. A sender
//! waits while it is full, which is back-pressure: so the rows in flight are few, whatever their total.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, RecvTimeoutError, SendTimeoutError, Sender, bounded};

use crate::catalog::ServerId;
use crate::cluster::ReadMeter;
use crate::exec::{Coalescer, Consumer, Flow, Halt, Reservation, StatementLimits};
use crate::plan::{JobGraph, JobId, OperatorId, QueryColumns, Route, Share};
use crate::vector::Batch;

/// How often a worker that waits checks whether its statement has ended.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Clone)]
struct Packet {
    rows: Batch,
    sender: ServerId,
    /// The logical size of the rows, which is what they would take on a network.
    bytes: usize,
    _memory: Arc<Reservation>,
}

/// One worker's ends of all its channels.
#[derive(Default)]
pub struct Ports {
    pub inbox: Inbox,
    pub outbox: Outbox,
}

/// Makes the channels of a whole plan, and returns the ports of each worker of each job.
pub fn connect(graph: &JobGraph, shares: &[Vec<Share>], capacity: usize) -> Vec<Vec<Ports>> {
    let no_ports = |workers: &Vec<Share>| workers.iter().map(|_| Ports::default()).collect();
    let mut ports: Vec<Vec<Ports>> = shares.iter().map(no_ports).collect();

    for (parent, job) in graph.jobs.iter().enumerate() {
        for child in &job.children {
            // Workers that build one hash table share one channel, which the first of them reads.
            let is_shared = job.shares_build_from(child.exchange_in);
            let mut channels: Vec<(Sender<Packet>, Receiver<Packet>)> = Vec::new();
            for reader in &mut ports[parent] {
                if channels.is_empty() || !is_shared {
                    channels.push(bounded(capacity));
                }
                let (_, receiver) = channels.last().expect("the reader has a channel");
                reader
                    .inbox
                    .channels
                    .get_mut()
                    .insert(child.exchange_in, receiver.clone());
            }

            let readers = readers_by_slice(graph, child.job, &shares[parent], channels.len());
            for writer in &mut ports[child.job] {
                writer.outbox.channels = channels
                    .iter()
                    .map(|(sender, _)| Some(sender.clone()))
                    .collect();
                writer.outbox.readers = readers.clone();
            }
        }
    }
    ports
}

/// For each slice of a job's exchange, lists the channels that its rows go to.
fn readers_by_slice(
    graph: &JobGraph,
    job: JobId,
    readers: &[Share],
    channels: usize,
) -> Arc<[Vec<usize>]> {
    let route = &graph.jobs[job]
        .exchange()
        .expect("a child job ends in an exchange")
        .route;
    if matches!(route, Route::Gather | Route::Broadcast) {
        return Arc::from([(0..channels).collect()]);
    }

    // A granule that was pruned has no reader.
    let mut by_slice = vec![Vec::new(); route.slices()];
    for (reader, share) in readers.iter().enumerate() {
        for &granule in &share.granules {
            by_slice[granule].push(reader);
        }
    }
    by_slice.into()
}

#[derive(Default)]
pub struct Inbox {
    /// The channels that are still open, by their `EXCHANGE IN`.
    channels: RefCell<BTreeMap<OperatorId, Receiver<Packet>>>,
    pub meter: RefCell<ReadMeter>,
    pub waited: Cell<Duration>,
}

impl Inbox {
    /// Closes the channel of each `EXCHANGE IN` whose id is below `operator`.
    pub fn close_before(&self, operator: OperatorId) {
        self.channels
            .borrow_mut()
            .retain(|&exchange, _| exchange >= operator);
    }

    /// Pushes an exchange's rows to `consumer` as they arrive, until all its senders have ended. Its
    /// channel is then closed, however this ends.
    pub fn read(&self, exchange: OperatorId, limits: &StatementLimits, consumer: Consumer) -> Flow {
        let channel = self.channels.borrow_mut().remove(&exchange);
        let channel = channel.expect("an exchange is read once, and before any later one");
        let mut coalescer = Coalescer::new(limits.batch_rows / 4);
        loop {
            let started = Instant::now();
            let received = channel.recv_timeout(POLL_INTERVAL);
            self.waited.set(self.waited.get() + started.elapsed());

            // A sender that fails ends the statement first, so its end is not taken for that of its rows.
            limits.check()?;
            let packet = match received {
                Ok(packet) => packet,
                Err(RecvTimeoutError::Timeout) => {
                    coalescer.flush(consumer)?;
                    continue;
                }
                Err(RecvTimeoutError::Disconnected) => return coalescer.flush(consumer),
            };

            let mut meter = self.meter.borrow_mut();
            meter.rows += packet.rows.rows;
            *meter.bytes.entry((exchange, packet.sender)).or_default() += packet.bytes;
            drop(meter);
            coalescer.push(packet.rows, consumer)?;
        }
    }
}

#[derive(Default)]
pub struct Outbox {
    /// A channel is `None` once its reader has closed it.
    channels: Vec<Option<Sender<Packet>>>,
    readers: Arc<[Vec<usize>]>,
    pub bytes: usize,
    pub waited: Duration,
}

/// Who sends rows, and what it takes to measure them.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub server: ServerId,
    pub columns: &'a QueryColumns,
    pub limits: &'a Arc<StatementLimits>,
}

impl Outbox {
    /// Sends rows to the readers of a slice, and waits while a channel is full. It halts the worker
    /// once no reader of any slice is left.
    pub fn send(&mut self, slice: usize, rows: Batch, origin: Origin) -> Flow {
        let bytes = origin.columns.logical_bytes(&rows);
        self.bytes += bytes;
        let mut memory = origin.limits.reserve_in_flight();
        memory.grow(rows.memory_bytes())?;
        let packet = Packet {
            rows,
            sender: origin.server,
            bytes,
            _memory: Arc::new(memory),
        };

        let started = Instant::now();
        for &reader in &self.readers[slice] {
            let mut unsent = packet.clone();
            while let Some(channel) = &self.channels[reader] {
                match channel.send_timeout(unsent, POLL_INTERVAL) {
                    Ok(()) => break,
                    Err(SendTimeoutError::Timeout(packet)) => unsent = packet,
                    Err(SendTimeoutError::Disconnected(_)) => {
                        self.channels[reader] = None;
                        break;
                    }
                }
                origin.limits.check()?;
            }
        }
        self.waited += started.elapsed();

        if self.channels.iter().all(Option::is_none) {
            return Err(Halt::Unwanted);
        }
        Ok(())
    }
}
