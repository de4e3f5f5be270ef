//! A set of bytes, for the loops that look for the next delimiter or the next byte to escape.

/// A table with an entry for each byte, so that a test is a single load.
#[derive(Clone, Debug)]
pub struct ByteSet([bool; 256]);

impl ByteSet {
    /// Makes a set of the bytes that are present. Most delimiters are optional, hence the `Option`.
    pub fn of(bytes: &[Option<u8>]) -> Self {
        let mut members = [false; 256];
        for &byte in bytes.iter().flatten() {
            members[usize::from(byte)] = true;
        }
        Self(members)
    }

    #[inline]
    pub fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte)]
    }
}
