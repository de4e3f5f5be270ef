//! A set of a join graph's relations, as a bit for each.

use std::ops::BitOr;

/// Bit `n` is set if relation `n` is a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RelationSet(u128);

impl RelationSet {
    pub const EMPTY: Self = Self(0);

    /// The most relations that a set can hold.
    pub const CAPACITY: usize = u128::BITS as usize;

    pub fn single(relation: usize) -> Self {
        Self(1 << relation)
    }

    /// Every set of the first `count` relations but the empty one. Each comes after all its subsets.
    pub fn all_sets(count: usize) -> impl Iterator<Item = Self> {
        (1..1 << count).map(Self)
    }

    /// The set's position in a table that has a place for every set of a few relations.
    pub fn table_position(self) -> usize {
        self.0 as usize
    }

    pub fn insert(&mut self, relation: usize) {
        self.0 |= 1 << relation;
    }

    pub fn contains(self, relation: usize) -> bool {
        self.overlaps(Self::single(relation))
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn is_subset(self, other: Self) -> bool {
        self.0 & !other.0 == 0
    }

    /// The member of a set that has exactly one.
    pub fn only_member(self) -> Option<usize> {
        self.0
            .is_power_of_two()
            .then(|| self.0.trailing_zeros() as usize)
    }

    /// The members, in ascending order.
    pub fn members(self) -> impl Iterator<Item = usize> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            if rest == 0 {
                return None;
            }
            let lowest = rest.trailing_zeros() as usize;
            rest &= rest - 1;
            Some(lowest)
        })
    }

    /// Every way to cut the set into two parts that are not empty. The first part has the lowest
    /// member, so each cut comes once, and the larger first parts come first.
    pub fn splits(self) -> impl Iterator<Item = [Self; 2]> {
        let whole = self.0;
        let lowest_member = whole & whole.wrapping_neg();

        // Subtracting 1 and masking steps down to the next smaller subset.
        let next_subset = move |subset: &u128| Some((subset - 1) & whole).filter(|&next| next != 0);
        let proper_subsets = std::iter::successors(next_subset(&whole), next_subset);
        proper_subsets
            .filter(move |subset| subset & lowest_member != 0)
            .map(move |subset| [Self(subset), Self(whole ^ subset)])
    }
}

impl BitOr for RelationSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl FromIterator<usize> for RelationSet {
    fn from_iter<I: IntoIterator<Item = usize>>(relations: I) -> Self {
        relations
            .into_iter()
            .map(Self::single)
            .fold(Self::EMPTY, Self::bitor)
    }
}
