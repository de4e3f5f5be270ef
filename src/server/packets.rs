//! The protocol's framing. A packet travels in frames, each of which has three bytes of length and one of
//! sequence. A frame of the greatest length says that another follows.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::time::Duration;

use super::limits::{Charge, LOGIN_PACKET_BYTES};
use super::stream::Stream;
use super::watchdog::Watch;
use crate::error::{Error, error};

const HEADER_BYTES: usize = 4;
const MAX_FRAME_BYTES: usize = (1 << 24) - 1;

/// A result is sent whenever this much of it has gathered. A larger buffer is freed after its use.
const BUFFER_BYTES: usize = 64 << 10;

/// A packet is read, and charged for, this much at a time. So a length that is only claimed costs nothing.
const READ_STEP_BYTES: usize = 1 << 20;

/// Why a connection cannot go on.
pub enum Fault {
    /// Nothing more can be read or written.
    Gone,
    /// The client is to be told of this, and is then cut off.
    Fatal(Error),
}

impl From<io::Error> for Fault {
    fn from(_: io::Error) -> Self {
        Self::Gone
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

/// How long the client may take.
#[derive(Clone, Copy)]
pub struct Timeouts {
    /// The wait for the first byte of a command, and then for each further step of it.
    pub idle: Duration,
    pub read: Duration,
    pub write: Duration,
}

pub struct Packets<'a> {
    input: BufReader<Stream>,
    output: Vec<u8>,
    sequence: u8,
    watch: &'a Watch,
    /// There are none during the login, which has one deadline for all its packets.
    pub timeouts: Option<Timeouts>,
    pub max_packet_bytes: usize,
    /// It is for the packet that was read last.
    charge: Charge,
}

impl<'a> Packets<'a> {
    pub fn new(stream: Stream, watch: &'a Watch, charge: Charge) -> Self {
        Self {
            input: BufReader::new(stream),
            output: Vec::new(),
            sequence: 0,
            watch,
            timeouts: None,
            max_packet_bytes: LOGIN_PACKET_BYTES,
            charge,
        }
    }

    pub fn stream(&mut self) -> &mut Stream {
        self.input.get_mut()
    }

    /// Waits for the packet that starts a new exchange.
    pub fn read_command(&mut self, packet: &mut Vec<u8>) -> Result<(), Fault> {
        if packet.capacity() > BUFFER_BYTES {
            *packet = Vec::new();
            self.charge.set(0)?;
        }
        if let Some(timeouts) = self.timeouts {
            self.watch.allow(timeouts.idle);
        }
        self.input.fill_buf()?;
        self.sequence = 0;
        self.read(packet)
    }

    /// Reads the next packet of an exchange into `packet`.
    pub fn read(&mut self, packet: &mut Vec<u8>) -> Result<(), Fault> {
        let timeout = self.timeouts.map(|timeouts| timeouts.read);
        let watch = self.watch;
        let charge = &mut self.charge;
        let mut before_step = |bytes: usize| {
            if let Some(timeout) = timeout {
                watch.allow(timeout);
            }
            charge.set(if bytes > BUFFER_BYTES { bytes } else { 0 })
        };
        read_packet(
            &mut self.input,
            &mut self.sequence,
            self.max_packet_bytes,
            packet,
            &mut before_step,
        )?;
        if timeout.is_some() {
            watch.start_running();
        }
        Ok(())
    }

    /// Reads a packet, and not one byte more, since what follows may be the start of TLS.
    pub fn read_unbuffered(&mut self, packet: &mut Vec<u8>) -> Result<(), Fault> {
        read_packet(
            self.input.get_mut(),
            &mut self.sequence,
            self.max_packet_bytes,
            packet,
            &mut |_| Ok(()),
        )
    }

    /// Adds a packet, whose bytes `fill` appends, to those that are to be sent.
    pub fn write(&mut self, fill: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        write_packet(&mut self.output, &mut self.sequence, fill);
        if self.output.len() >= BUFFER_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let stream = self.input.get_mut();
        for piece in self.output.chunks(READ_STEP_BYTES) {
            if let Some(timeouts) = self.timeouts {
                self.watch.allow(timeouts.write);
            }
            stream.write_all(piece)?;
        }
        stream.flush()?;
        if self.timeouts.is_some() {
            self.watch.start_running();
        }

        self.output.clear();
        self.output.shrink_to(2 * BUFFER_BYTES);
        Ok(())
    }
}

/// Reads one packet of at most `limit` bytes. `before_step` is told how large it is about to become.
pub fn read_packet(
    input: &mut impl Read,
    sequence: &mut u8,
    limit: usize,
    packet: &mut Vec<u8>,
    before_step: &mut impl FnMut(usize) -> Result<(), Error>,
) -> Result<(), Fault> {
    packet.clear();
    loop {
        before_step(packet.len())?;
        let mut header = [0; HEADER_BYTES];
        input.read_exact(&mut header)?;
        let [low, middle, high, number] = header;
        let length = u32::from_le_bytes([low, middle, high, 0]) as usize;
        if std::mem::replace(sequence, number.wrapping_add(1)) != number {
            return Err(error!(MalformedPacket, "Got packets out of order").into());
        }
        let end = packet.len() + length;
        if end > limit {
            return Err(error!(
                PacketTooLarge,
                "Got a packet bigger than 'max_allowed_packet' bytes, which is {limit}"
            )
            .into());
        }

        while packet.len() < end {
            let start = packet.len();
            let step_end = end.min(start + READ_STEP_BYTES);
            before_step(step_end)?;
            packet.resize(step_end, 0);
            input.read_exact(&mut packet[start..])?;
        }
        if length < MAX_FRAME_BYTES {
            return Ok(());
        }
    }
}

/// Appends to `output` the frames of the packet that `fill` appends the bytes of.
pub fn write_packet(output: &mut Vec<u8>, sequence: &mut u8, fill: impl FnOnce(&mut Vec<u8>)) {
    let mut next_header = |length: usize| {
        let [low, middle, high, _] = (length as u32).to_le_bytes();
        let number = std::mem::replace(sequence, sequence.wrapping_add(1));
        [low, middle, high, number]
    };

    // Nearly every packet is one frame, which is filled in place.
    let start = output.len();
    output.extend([0; HEADER_BYTES]);
    fill(output);
    let length = output.len() - start - HEADER_BYTES;
    if length < MAX_FRAME_BYTES {
        output[start..start + HEADER_BYTES].copy_from_slice(&next_header(length));
        return;
    }

    let packet = output.split_off(start + HEADER_BYTES);
    output.truncate(start);
    for frame in packet.chunks(MAX_FRAME_BYTES) {
        output.extend(next_header(frame.len()));
        output.extend(frame);
    }
    if length.is_multiple_of(MAX_FRAME_BYTES) {
        output.extend(next_header(0));
    }
}
