//! The member list of an ENUM or a SET.

use std::fmt;
use std::sync::LazyLock;

use itertools::Itertools;
use parking_lot::Mutex;

use super::Collation;
use super::value::quote;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Members {
    pub names: Vec<String>,
    pub collation: Collation,
}

impl Members {
    /// Each distinct list is kept for the life of the process, so that `Type` can be `Copy`.
    pub fn intern(names: Vec<String>, collation: Collation) -> &'static Self {
        static KNOWN: LazyLock<Mutex<foldhash::HashSet<&'static Members>>> =
            LazyLock::new(Mutex::default);
        let (members, mut known) = (Self { names, collation }, KNOWN.lock());
        known.get(&members).copied().unwrap_or_else(|| {
            let members: &'static Self = Box::leak(Box::new(members));
            known.insert(members);
            members
        })
    }

    pub fn position(&self, text: &[u8]) -> Option<usize> {
        self.names
            .iter()
            .position(|name| self.collation.compare(name.as_bytes(), text).is_eq())
    }

    /// A bit for each member in a comma-separated list; `None` if it holds anything else.
    pub fn mask(&self, list: &[u8]) -> Option<u64> {
        list.split(|&c| c == b',')
            .filter(|name| !name.is_empty())
            .try_fold(0, |mask, name| Some(mask | 1 << self.position(name)?))
    }

    pub fn list(&self, mask: u64) -> String {
        let chosen = self
            .names
            .iter()
            .enumerate()
            .filter(|(bit, _)| mask >> bit & 1 == 1);
        chosen.map(|(_, name)| name).join(",")
    }
}

impl fmt::Display for Members {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.names.iter().map(|name| quote(name)).format(",").fmt(f)
    }
}
