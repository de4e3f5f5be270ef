//! The tables of `information_schema` about what the server offers: its engine, collations, keywords
//! and privileges.

use super::CATALOG_NAME;
use crate::parser::keywords;
use crate::system::SystemState;
use crate::system::table::{SystemTable, TableRows, number, text};
use crate::types::Collation;

/// The privileges that stand for statements which shoal runs.
const PRIVILEGES: &[&str] = &[
    "ALTER",
    "CREATE",
    "CREATE VIEW",
    "DELETE",
    "DROP",
    "INDEX",
    "INSERT",
    "PROCESS",
    "REFERENCES",
    "SELECT",
    "SHOW DATABASES",
    "SHOW VIEW",
    "SUPER",
    "UPDATE",
];

/// Lists shoal's one engine twice, since tools look for InnoDB to learn whether there are transactions.
pub const ENGINES: SystemTable = SystemTable {
    name: "engines",
    columns: &[
        text("ENGINE"),
        text("SUPPORT"),
        text("COMMENT"),
        text("TRANSACTIONS"),
        text("XA"),
        text("SAVEPOINTS"),
    ],
    fill: fill_engines,
};

fn fill_engines(_: &SystemState, rows: &mut TableRows) {
    let engines = [
        ("InnoDB", "DEFAULT", "Another name for shoal"),
        ("shoal", "YES", "Supports transactions and foreign keys"),
    ];
    for (name, support, comment) in engines {
        rows.add(&[&name, &support, &comment, &"YES", &"NO", &"YES"]);
    }
}

/// Has a row for each character set in which text is stored.
pub const CHARACTER_SETS: SystemTable = SystemTable {
    name: "character_sets",
    columns: &[
        text("CHARACTER_SET_NAME"),
        text("DEFAULT_COLLATE_NAME"),
        text("DESCRIPTION"),
        number("MAXLEN"),
    ],
    fill: fill_character_sets,
};

fn fill_character_sets(_: &SystemState, rows: &mut TableRows) {
    for collation in Collation::ALL {
        if collation.is_default() {
            let description = match collation {
                Collation::Binary => "Binary pseudo charset",
                _ => "UTF-8 Unicode",
            };
            rows.add(&[
                &collation.charset(),
                &collation.name(),
                &description,
                &max_character_bytes(collation),
            ]);
        }
    }
}

pub fn max_character_bytes(collation: Collation) -> u64 {
    if collation == Collation::Binary { 1 } else { 4 }
}

/// Has a row for each collation.
pub const COLLATIONS: SystemTable = SystemTable {
    name: "collations",
    columns: &[
        text("COLLATION_NAME"),
        text("CHARACTER_SET_NAME"),
        number("ID"),
        text("IS_DEFAULT"),
        text("IS_COMPILED"),
        number("SORTLEN"),
        text("PAD_ATTRIBUTE"),
    ],
    fill: fill_collations,
};

fn fill_collations(_: &SystemState, rows: &mut TableRows) {
    for collation in Collation::ALL {
        rows.add(&[
            &collation.name(),
            &collation.charset(),
            &u64::from(collation.id()),
            &if collation.is_default() { "Yes" } else { "" },
            &"Yes", // IS_COMPILED
            &1_u64, // SORTLEN
            &if collation.pads() {
                "PAD SPACE"
            } else {
                "NO PAD"
            },
        ]);
    }
}

/// Gives each collation's character set.
pub const COLLATION_CHARACTER_SET_APPLICABILITY: SystemTable = SystemTable {
    name: "collation_character_set_applicability",
    columns: &[text("COLLATION_NAME"), text("CHARACTER_SET_NAME")],
    fill: |_, rows| {
        for collation in Collation::ALL {
            rows.add(&[&collation.name(), &collation.charset()]);
        }
    },
};

/// Has a row for each keyword of queries. A reserved one needs backticks to be a name.
pub const KEYWORDS: SystemTable = SystemTable {
    name: "keywords",
    columns: &[text("WORD"), number("RESERVED")],
    fill: |_, rows| {
        for (word, is_reserved) in keywords() {
            rows.add(&[&word, &u64::from(is_reserved)]);
        }
    },
};

/// Has a row for each privilege of the only user.
pub const USER_PRIVILEGES: SystemTable = SystemTable {
    name: "user_privileges",
    columns: &[
        text("GRANTEE"),
        text("TABLE_CATALOG"),
        text("PRIVILEGE_TYPE"),
        text("IS_GRANTABLE"),
    ],
    fill: |_, rows| {
        for privilege in PRIVILEGES {
            rows.add(&[&"'root'@'localhost'", &CATALOG_NAME, privilege, &"NO"]);
        }
    },
};
