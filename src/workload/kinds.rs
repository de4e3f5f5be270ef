//! Groups transactions into kinds, and keeps samples of them within a fixed amount of memory.

use indexmap::IndexMap;
use itertools::Itertools;

use super::action::Ending;
use super::reservoir::{Reservoir, Sample};
use super::thinning::{self, Budget, Candidate};
use super::{SEED, ShapeId};

/// The most samples of one kind.
const MAX_SAMPLES: usize = 8192;

/// The samples of all the kinds may take this much memory.
pub const MAX_SAMPLE_BYTES: usize = 48 << 20;

/// Room is made by dropping rare kinds, and not samples, if the kinds' first samples take more than
/// this. Otherwise many rare kinds would leave the common ones a single sample each.
const MAX_FIRST_SAMPLE_BYTES: usize = MAX_SAMPLE_BYTES / 2;

/// What the transactions of a kind have in common.
#[derive(PartialEq, Eq, Hash)]
pub struct Signature {
    /// The distinct shapes in the order of their first use, so that a loop's length does not count.
    pub shapes: Vec<ShapeId>,
    pub ending: Ending,
}

#[derive(Default)]
pub struct Kind {
    pub weight: f64,
    pub reservoir: Reservoir,
}

pub struct Kinds {
    kinds: IndexMap<Signature, Kind, foldhash::fast::RandomState>,
    /// The most samples of one kind. It falls as memory fills.
    capacity: usize,
    bytes: usize,
    random: fastrand::Rng,
    was_thinned: bool,
}

impl Default for Kinds {
    fn default() -> Self {
        Self {
            kinds: IndexMap::default(),
            capacity: MAX_SAMPLES,
            bytes: 0,
            random: fastrand::Rng::with_seed(SEED),
            was_thinned: false,
        }
    }
}

impl Kinds {
    /// Returns the kinds, in the order of their first transactions.
    pub fn iter(&self) -> impl Iterator<Item = (&Signature, &Kind)> {
        self.kinds.iter()
    }

    /// Returns whether kinds have been dropped since this was last asked.
    pub fn take_was_thinned(&mut self) -> bool {
        std::mem::take(&mut self.was_thinned)
    }

    pub fn add(&mut self, sample: Sample, ending: Ending) {
        let shapes = match &sample.steps[..] {
            [(only, _)] => vec![*only],
            steps => steps.iter().map(|(shape, _)| *shape).unique().collect(),
        };
        let signature = Signature { shapes, ending };
        let overhead = signature.overhead();
        let kind = self.kinds.entry(signature).or_insert_with(|| {
            self.bytes += overhead;
            Kind::default()
        });

        kind.weight += sample.weight;
        let chance = 1.0 - self.random.f64();
        self.bytes -= kind.reservoir.bytes();
        kind.reservoir.offer(sample, chance, self.capacity);
        self.bytes += kind.reservoir.bytes();

        if self.bytes > MAX_SAMPLE_BYTES {
            self.make_room();
        }
    }

    /// Frees at least a quarter of the memory.
    fn make_room(&mut self) {
        self.thin();
        self.count_bytes();
        while self.bytes > MAX_SAMPLE_BYTES / 4 * 3 && self.capacity > 1 {
            self.capacity = self.capacity * 3 / 4;
            for kind in self.kinds.values_mut() {
                kind.reservoir.shrink_to(self.capacity);
            }
            self.count_bytes();
        }
    }

    /// Drops some of the light kinds if there are too many, and gives their weight to the others.
    fn thin(&mut self) {
        let mut candidates = Vec::new();
        for (signature, kind) in &self.kinds {
            candidates.push(Candidate {
                shapes: &signature.shapes,
                weight: kind.weight,
                cost: signature.overhead() + kind.reservoir.ranked()[0].sample.bytes,
            });
        }
        let budget = Budget {
            total: MAX_FIRST_SAMPLE_BYTES,
            for_cover: MAX_FIRST_SAMPLE_BYTES / 2,
        };
        let mut weights = thinning::thin(&candidates, budget, &mut self.random).into_iter();

        self.kinds.retain(|_, kind| {
            let Some(weight) = weights.next().flatten() else {
                self.was_thinned = true;
                return false;
            };
            kind.weight = weight;
            true
        });
    }

    fn count_bytes(&mut self) {
        let bytes =
            |(signature, kind): (&Signature, &Kind)| signature.overhead() + kind.reservoir.bytes();
        self.bytes = self.kinds.iter().map(bytes).sum();
    }
}

impl Signature {
    /// Returns about how much memory a kind takes apart from its samples, with its collections' slack.
    fn overhead(&self) -> usize {
        512 + size_of_val(&self.shapes[..])
    }
}
