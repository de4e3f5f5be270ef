//! What CSV and Parquet tables share: naming columns, matching them between files, and choosing the
//! type of a string column.

use std::path::Path;

use foldhash::{HashMap, HashSet};

use crate::error::{Result, bail};
use crate::files::read_error;
use crate::types::{Collation, CollationOrigin, TextForm, TextType, Type};

const MAX_COLUMNS: usize = 4096;

/// The length of the shortest VARCHAR that a column is given.
const MIN_VARCHAR_LENGTH: usize = 255;

/// The length of the longest VARCHAR, in characters.
pub const MAX_VARCHAR_LENGTH: usize = 262_144;

pub fn check_column_count(path: &Path, count: usize) -> Result<()> {
    if count > MAX_COLUMNS {
        bail!(
            TooManyColumns,
            "Too many columns in '{}': the limit is {MAX_COLUMNS}",
            path.display()
        );
    }
    Ok(())
}

/// Turns a file's column names into names that SQL can tell apart. A third column with no name is
/// `column3`, and a third column that repeats the name `id` is `id_3`.
pub fn distinct_names(path: &Path, names: &[String]) -> Result<Vec<String>> {
    check_column_count(path, names.len())?;
    let mut taken = HashSet::default();
    let mut distinct = Vec::with_capacity(names.len());
    for (number, name) in (1_usize..).zip(names) {
        let mut name = if name.is_empty() {
            format!("column{number}")
        } else {
            name.clone()
        };
        while !taken.insert(name.to_lowercase()) {
            name = format!("{name}_{number}");
        }
        distinct.push(name);
    }
    Ok(distinct)
}

/// Finds the position of each of the table's columns among the fields of the file at `path`.
///
/// The table has the first file's columns. Every other file must have the same names, in any order
/// and any letter case.
pub fn field_positions(
    table_names: &[String],
    path: &Path,
    file_names: &[String],
) -> Result<Vec<usize>> {
    let position_by_name: HashMap<String, usize> = file_names
        .iter()
        .enumerate()
        .map(|(position, name)| (name.to_lowercase(), position))
        .collect();
    let positions: Option<Vec<usize>> = table_names
        .iter()
        .map(|name| position_by_name.get(&name.to_lowercase()).copied())
        .collect();
    if let Some(positions) = positions
        && table_names.len() == file_names.len()
    {
        return Ok(positions);
    }

    let cause = format!(
        "its columns are ({}), and the first file's are ({})",
        file_names.join(", "),
        table_names.join(", ")
    );
    Err(read_error(path, cause))
}

/// The type for strings of up to `longest` bytes. The length is rounded up, so that a table made by
/// `CREATE TABLE ... AS SELECT` has room for longer strings to be added.
pub fn string_type(collation: Collation, longest: usize) -> Type {
    let text = |form, length| {
        Type::Text(TextType {
            collation,
            length,
            form,
            origin: CollationOrigin::Column,
        })
    };
    if longest <= MIN_VARCHAR_LENGTH {
        text(TextForm::Varying, MIN_VARCHAR_LENGTH as u32)
    } else if longest <= MAX_VARCHAR_LENGTH {
        text(TextForm::Varying, longest.next_power_of_two() as u32)
    } else {
        text(TextForm::Lob, TextType::NO_LENGTH)
    }
}
