//! The member list of an ENUM or a SET.

use std::fmt;
use std::sync::LazyLock;

use itertools::Itertools;
use parking_lot::Mutex;

use super::{Collation, quote};

/// Every distinct member list that this process has seen.
static INTERNED: LazyLock<Mutex<foldhash::HashSet<&'static Members>>> =
    LazyLock::new(Mutex::default);

/// The members of an ENUM or a SET, in declared order.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Members {
    pub names: Vec<String>,
    /// The collation by which a string is matched to a member.
    pub collation: Collation,
}

impl Members {
    /// Returns the one shared copy of a member list. Each distinct list is kept for the life of the
    /// process, so that `Type` can refer to it and still be `Copy`.
    pub fn intern(names: Vec<String>, collation: Collation) -> &'static Self {
        let members = Self { names, collation };
        let mut interned = INTERNED.lock();
        if let Some(&existing) = interned.get(&members) {
            return existing;
        }

        let leaked: &'static Self = Box::leak(Box::new(members));
        interned.insert(leaked);
        leaked
    }

    /// Returns the position, from 0, of the member that equals `text`.
    pub fn position(&self, text: &[u8]) -> Option<usize> {
        self.names
            .iter()
            .position(|name| self.collation.compare(name.as_bytes(), text).is_eq())
    }

    /// Converts a SET's comma-separated list to a bit mask, or returns `None` if it names anything
    /// that is not a member. In `SET('a','b','c')`, the list `a,c` has the mask `0b101`.
    pub fn list_to_mask(&self, list: &[u8]) -> Option<u64> {
        let mut mask = 0;
        for name in list.split(|&byte| byte == b',') {
            if !name.is_empty() {
                mask |= 1 << self.position(name)?;
            }
        }
        Some(mask)
    }

    /// Converts a SET's bit mask to a comma-separated list, in declared order.
    pub fn mask_to_list(&self, mask: u64) -> String {
        self.names
            .iter()
            .enumerate()
            .filter(|(bit, _)| (mask >> bit) & 1 == 1)
            .map(|(_, name)| name)
            .join(",")
    }
}

/// The members display as they are written between the parentheses of a column definition.
impl fmt::Display for Members {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.names.iter().map(|name| quote(name)).format(",").fmt(f)
    }
}
