//! Sorts more records than fit in memory, by an external merge sort. A record is a list of fields.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

/// Records are ordered by their first fields' bytes, then by their second fields', and so on.
pub type Record<const N: usize> = [Vec<u8>; N];

pub struct Sorter<const N: usize> {
    /// The records that are still in memory.
    records: Vec<Record<N>>,
    bytes: usize,
    max_bytes: usize,
    /// Each of these temporary files holds a sorted run.
    runs: Vec<File>,
}

impl<const N: usize> Sorter<N> {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            records: Vec::new(),
            bytes: 0,
            max_bytes,
            runs: Vec::new(),
        }
    }

    pub fn push(&mut self, record: Record<N>) -> io::Result<()> {
        self.bytes += size_of::<Record<N>>() + record.iter().map(Vec::len).sum::<usize>();
        self.records.push(record);
        if self.bytes > self.max_bytes {
            self.write_run()?;
        }
        Ok(())
    }

    fn write_run(&mut self) -> io::Result<()> {
        self.records.sort_unstable();
        let mut writer = BufWriter::new(tempfile::tempfile()?);
        for field in self.records.drain(..).flatten() {
            writer.write_all(&field.len().to_ne_bytes())?;
            writer.write_all(&field)?;
        }
        self.bytes = 0;

        let mut run = writer.into_inner()?;
        run.rewind()?;
        self.runs.push(run);
        Ok(())
    }

    /// Calls `take` for each record, in order.
    pub fn finish(mut self, mut take: impl FnMut(Record<N>)) -> io::Result<()> {
        if self.runs.is_empty() {
            self.records.sort_unstable();
            self.records.into_iter().for_each(take);
            return Ok(());
        }
        self.write_run()?;
        drop(self.records);

        // The heap has the next record of each run, with the run's position.
        let mut runs: Vec<_> = self.runs.into_iter().map(BufReader::new).collect();
        let mut heap = BinaryHeap::new();
        for (position, run) in runs.iter_mut().enumerate() {
            if let Some(record) = read_record(run)? {
                heap.push(Reverse((record, position)));
            }
        }
        while let Some(Reverse((record, position))) = heap.pop() {
            take(record);
            if let Some(next) = read_record(&mut runs[position])? {
                heap.push(Reverse((next, position)));
            }
        }
        Ok(())
    }
}

fn read_record<const N: usize>(run: &mut BufReader<File>) -> io::Result<Option<Record<N>>> {
    if run.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut record = [const { Vec::new() }; N];
    for field in &mut record {
        let mut length = [0; size_of::<usize>()];
        run.read_exact(&mut length)?;
        field.resize(usize::from_ne_bytes(length), 0);
        run.read_exact(field)?;
    }
    Ok(Some(record))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_on_disk_are_merged_in_order() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut sorter = Sorter::new(2000);
        let mut expected = Vec::new();
        for _ in 0..500 {
            let record = [vec![random.u8(..4)], vec![random.u8(..); random.usize(..5)]];
            expected.push(record.clone());
            sorter.push(record).unwrap();
        }
        assert!(sorter.runs.len() > 5);

        let mut sorted = Vec::new();
        sorter.finish(|record| sorted.push(record)).unwrap();
        expected.sort();
        assert_eq!(sorted, expected);
    }
}
