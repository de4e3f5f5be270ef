//! HyperLogLog, which estimates how many distinct values a column has in a few kilobytes.
//!
//! A hash's first bits pick a register, which keeps the longest run of trailing zeros that it has
//! seen. A run of `k` zeros turns up about once in `2^k` distinct hashes, so the runs tell the count.

use crate::vector::mix;

/// The sketch has 2^12 registers, for a standard error of about 1.6%.
const REGISTER_BITS: u32 = 12;

/// The constant that corrects the bias of the harmonic mean when there are many registers.
const BIAS_CORRECTION: f64 = 0.7213;

pub struct HyperLogLog {
    registers: Vec<u8>,
}

impl HyperLogLog {
    pub fn new() -> Self {
        Self {
            registers: vec![0; 1 << REGISTER_BITS],
        }
    }

    #[inline]
    pub fn add(&mut self, hash: u64) {
        // The hashes of consecutive integers are too regular until they are mixed once more.
        let hash = mix(hash, 0);
        let register = &mut self.registers[(hash >> (u64::BITS - REGISTER_BITS)) as usize];
        *register = (*register).max(hash.trailing_zeros() as u8 + 1);
    }

    pub fn estimate(&self) -> f64 {
        let count = self.registers.len() as f64;
        let harmonic_sum: f64 = self
            .registers
            .iter()
            .map(|&run| 0.5_f64.powi(run.into()))
            .sum();
        let estimate = BIAS_CORRECTION * count * count / harmonic_sum;

        // For few values, linear counting, which goes by the empty registers, is more exact.
        let empty = self.registers.iter().filter(|&&run| run == 0).count();
        if empty > 0 && estimate <= 2.5 * count {
            return count * (count / empty as f64).ln();
        }
        estimate
    }
}
