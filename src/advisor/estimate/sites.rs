//! Where rows lie, in a form that does not depend on luck.
//!
//! OceanBase deals each table group's partitions to the servers in turn, and so those of each table or
//! global index outside any. Which of one group's partitions share a server is therefore known. Where the
//! deal starts is not, and may change at any balancing. So a *site* is a group and a *slot* in its deal:
//!
//! | Two sites | The chance that they are one server |
//! |---|---|
//! | the same group and slot | 1 |
//! | the same group, and different slots | 0 |
//! | different groups | 1 in the number of servers |
//!
//! A placement that is known is one group, [`FIXED`], whose slots are the servers.

use std::collections::BTreeMap;

/// What is dealt out as one.
pub type GroupId = usize;

/// The group whose slot `n` is server `n`.
pub const FIXED: GroupId = 0;

/// A set of this many sites is as good as sure to span servers, and takes no more unknown ones.
const MAX_SITES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Site {
    At {
        group: GroupId,
        slot: usize,
    },
    /// It is as likely to be any server as any other, whatever the other sites are.
    Unknown,
}

/// A set of sites.
#[derive(Clone, Default)]
pub struct Sites(Vec<Site>);

impl Sites {
    /// Adds a site, and returns whether it is a new one.
    pub fn insert(&mut self, site: Site) -> bool {
        let is_new = !self.contains(site);
        if is_new && (site != Site::Unknown || self.len() < MAX_SITES) {
            self.0.push(site);
        }
        is_new
    }

    pub fn contains(&self, site: Site) -> bool {
        site != Site::Unknown && self.0.contains(&site)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The number of servers that the sites are expected to be on.
    pub fn expected_servers(&self, servers: usize) -> f64 {
        // Each site takes one of the servers that its group has left, and may so miss any given one.
        let mut chance_missed = 1.0;
        for (place, site) in self.0.iter().enumerate() {
            let servers_left = servers - self.peers_before(place, site);
            chance_missed *= 1.0 - 1.0 / servers_left as f64;
        }
        servers as f64 * (1.0 - chance_missed)
    }

    /// Counts the sites before `place` that are in the group of `site`.
    fn peers_before(&self, place: usize, site: &Site) -> usize {
        let is_peer = |other: &&Site| match (site, other) {
            (Site::At { group, .. }, Site::At { group: other, .. }) => group == other,
            _ => false,
        };
        self.0[..place].iter().filter(is_peer).count()
    }

    /// The chance that all the sites are on one server.
    pub fn chance_together(&self, servers: usize) -> f64 {
        for (place, site) in self.0.iter().enumerate() {
            if self.peers_before(place, site) > 0 {
                return 0.0;
            }
        }
        (1.0 / servers as f64).powi(self.len().saturating_sub(1) as i32)
    }

    /// The chance that some site is on another server than `root`.
    pub fn chance_away_from(&self, root: Site, servers: usize) -> f64 {
        if self.is_empty() {
            return 0.0;
        }
        let mut all = self.clone();
        all.insert(root);
        1.0 - all.chance_together(servers)
    }
}

/// How an amount, of work or of bytes, is spread over the sites.
#[derive(Clone, Default)]
pub struct Spread {
    /// The part that every server has an equal share of.
    even: f64,
    /// The rest, by group and slot.
    placed: BTreeMap<GroupId, Vec<f64>>,
}

impl Spread {
    pub fn add_evenly(&mut self, amount: f64) {
        self.even += amount;
    }

    /// Returns the amounts of a group's slots, to be added to.
    pub fn slots_of(&mut self, group: GroupId, servers: usize) -> &mut [f64] {
        self.placed
            .entry(group)
            .or_insert_with(|| vec![0.0; servers])
    }

    pub fn add_times(&mut self, other: &Self, factor: f64) {
        self.even += factor * other.even;
        for (&group, amounts) in &other.placed {
            for (sum, amount) in self.slots_of(group, amounts.len()).iter_mut().zip(amounts) {
                *sum += factor * amount;
            }
        }
    }

    pub fn total(&self) -> f64 {
        self.even + self.placed.values().flatten().sum::<f64>()
    }

    /// The amount that the server with the most can be expected to have. Each group's greatest slot is
    /// some way above that group's mean. The groups' deals are independent, so those excesses add up as
    /// errors do, by the root of the sum of their squares.
    pub fn peak(&self, servers: usize) -> f64 {
        let mut squares = 0.0;
        for amounts in self.placed.values() {
            let mean = amounts.iter().sum::<f64>() / servers as f64;
            let excess = amounts.iter().copied().fold(mean, f64::max) - mean;
            squares += excess * excess;
        }
        self.total() / servers as f64 + squares.sqrt()
    }

    /// Each server's share, when the placement is known.
    pub fn server_shares(&self, servers: usize) -> Vec<f64> {
        let total = self.total().max(f64::MIN_POSITIVE);
        let fixed = self.placed.get(&FIXED);
        let amount_on = |server: usize| {
            self.even / servers as f64 + fixed.map_or(0.0, |amounts| amounts[server])
        };
        (0..servers)
            .map(|server| amount_on(server) / total)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chance(sites: &[(GroupId, usize)]) -> f64 {
        let mut set = Sites::default();
        for &(group, slot) in sites {
            set.insert(Site::At { group, slot });
        }
        set.chance_together(4)
    }

    #[test]
    fn only_a_group_is_sure_to_keep_rows_together() {
        assert_eq!(chance(&[(1, 2), (1, 2)]), 1.0);
        assert_eq!(chance(&[(1, 2), (1, 3)]), 0.0);
        assert_eq!(chance(&[(1, 2), (2, 2)]), 0.25);
        assert_eq!(chance(&[(1, 2), (2, 2), (3, 0)]), 0.0625);
    }

    #[test]
    fn the_peak_of_one_group_is_its_greatest_slot() {
        let mut spread = Spread::default();
        spread.slots_of(1, 4).copy_from_slice(&[7.0, 1.0, 0.0, 0.0]);
        spread.add_evenly(4.0);
        assert_eq!(spread.peak(4), 8.0);
    }
}
