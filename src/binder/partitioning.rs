//! Checks a PARTITION BY clause, with OceanBase's errors, and makes the table's partition scheme.
//!
//! A scheme has up to two levels: partitions, and subpartitions within each of them. Both levels
//! are described by a [`PartitionRule`], so the same code binds both. In a rule's key expressions, a
//! column's id is its position in the table.

use std::cmp::Ordering;
use std::sync::Arc;

use itertools::Itertools;

use super::define::is_large_object;
use super::from::column_in_zone;
use super::partition_function::{check_partition_function, not_deterministic};
use super::{Binder, RowScope};
use crate::catalog::{
    DeclaredPartition, MAX_PARTITIONS, PartitionBound, PartitionMethod, PartitionRule,
    PartitionScheme, TableSchema,
};
use crate::error::{Error, Result, bail, error};
use crate::expr::{CastMode, Expr, convert};
use crate::parser::{
    LevelDefinition, PartitionByClause, PartitionDefinition, PartitionValues, parse_expression,
};
use crate::types::temporal::DEFAULT_ZONE;
use crate::types::{Family, Type, Value, quote_name};
use crate::vector::{ColumnId, Vector};

/// The most digits before the point in a bound of an integer or decimal key.
const BOUND_WHOLE_DIGITS: u8 = 35;

/// What one level is partitioned by.
struct BoundPartitionKey {
    /// One integer expression, or the columns of KEY, RANGE COLUMNS or LIST COLUMNS.
    exprs: Vec<Expr>,
    /// The same as SQL text.
    text: String,
}

impl Binder<'_> {
    /// Binds the partitioning of a table whose columns and keys are already in `schema`.
    pub fn define_scheme(
        &mut self,
        schema: &TableSchema,
        partitioning: &PartitionByClause,
    ) -> Result<PartitionScheme> {
        let PartitionByClause { first, second, .. } = partitioning;
        let rule = self.define_rule(schema, first, &first.partitions)?;

        // Either each partition lists its own subpartitions, or all of them follow one template.
        let lists_subpartitions = first
            .partitions
            .iter()
            .any(|part| !part.subpartitions.is_empty());
        let subrules = match second {
            Some(second) if lists_subpartitions => {
                self.listed_subrules(schema, &rule, &first.partitions, second)?
            }
            Some(second) => {
                let template = Arc::new(self.define_rule(schema, second, &second.partitions)?);
                vec![template; rule.parts.len()]
            }
            None if lists_subpartitions => {
                bail!(
                    NotPartitioned,
                    "Subpartitions are listed, but there is no SUBPARTITION BY"
                )
            }
            None => Vec::new(),
        };
        let subpartition_count: usize = subrules.iter().map(|rule| rule.parts.len()).sum();
        if subpartition_count > MAX_PARTITIONS {
            return Err(too_many_partitions());
        }

        let scheme = PartitionScheme::new(Some(rule), subrules, !lists_subpartitions);
        check_distinct_partition_names(&scheme)?;
        Ok(scheme)
    }

    /// Makes a second-level rule for each partition of `rule`, from the subpartitions that the
    /// partition lists in `written`.
    fn listed_subrules(
        &mut self,
        schema: &TableSchema,
        rule: &PartitionRule,
        written: &[PartitionDefinition],
        second: &LevelDefinition,
    ) -> Result<Vec<Arc<PartitionRule>>> {
        let mut subrules = Vec::new();
        for partition in &rule.parts {
            // The partitions of a LIST rule have been sorted, so find the definition by name.
            let position = (0..written.len())
                .find(|&position| written[position].name_at(position) == partition.name)
                .expect("each partition is named after its definition");
            let subrule = self.define_rule(schema, second, &written[position].subpartitions)?;
            subrules.push(Arc::new(subrule));
        }
        Ok(subrules)
    }

    /// Binds one level, with the partitions that are `written` for it. HASH and KEY need none.
    fn define_rule(
        &mut self,
        schema: &TableSchema,
        level: &LevelDefinition,
        written: &[PartitionDefinition],
    ) -> Result<PartitionRule> {
        let method = level.method;
        let key = if method.takes_columns() {
            key_of_columns(schema, level)?
        } else {
            self.key_of_expression(schema, &level.keys[0])?
        };

        let has_unicode_weights =
            |key: &Expr| matches!(key.ty, Type::Text(text) if text.collation.strength().is_some());
        if method == PartitionMethod::Key && key.exprs.iter().any(has_unicode_weights) {
            self.context.warn(error!(
                NotSupported,
                "under a Unicode collation, KEY may put a string in another partition than OceanBase does"
            ));
        }

        // Make each partition. Those that only `PARTITIONS n` asks for are named p0, p1 and so on.
        let mut partitions = Vec::new();
        for position in 0..partition_count(level, written)? {
            partitions.push(match written.get(position) {
                Some(definition) => DeclaredPartition {
                    name: definition.name_at(position),
                    bound: self.partition_bound(&definition.values, method, &key.exprs)?,
                },
                None => DeclaredPartition {
                    name: PartitionDefinition::default_name(position),
                    bound: PartitionBound::Hashed,
                },
            });
        }

        // Check the partitions against each other.
        check_partition_order(&partitions, &key.exprs)?;
        if is_list(method) {
            sort_list_partitions(&mut partitions, &key.exprs)?;
        }
        Ok(PartitionRule::new(method, key.exprs, key.text, partitions))
    }

    /// Binds the expression of HASH, RANGE or LIST, which must give an integer.
    fn key_of_expression(&mut self, schema: &TableSchema, text: &str) -> Result<BoundPartitionKey> {
        // TIMESTAMP columns are shifted to a fixed zone, because UNIX_TIMESTAMP undoes that shift.
        // It would take an unshifted column for local time.
        let row = RowScope::for_schema(schema, DEFAULT_ZONE);
        let key = self.bind_stored_expression(text, &row)?;
        check_partition_function(&parse_expression(text)?, schema)?;
        let Some(first_column) = key.columns().pop_first() else {
            return Err(not_deterministic());
        };

        // A bare column of the wrong type has an error of its own. A bare TIMESTAMP column is bound
        // as a call, because of the shift.
        let is_bare_column = key.as_column().is_some() || matches!(key.ty, Type::Timestamp(_));
        if is_bare_column && !key.ty.is_integer() {
            return Err(wrong_column_type(
                &schema.columns[first_column.0 as usize].name,
            ));
        }
        if !holds_integers(key.ty) {
            bail!(
                PartitionFunctionType,
                "The PARTITION function returns the wrong type"
            );
        }

        Ok(BoundPartitionKey {
            exprs: vec![key],
            text: text.into(),
        })
    }

    /// Binds the VALUES clause of one partition.
    fn partition_bound(
        &mut self,
        values: &PartitionValues,
        method: PartitionMethod,
        keys: &[Expr],
    ) -> Result<PartitionBound> {
        match values {
            PartitionValues::None if method.is_hash_or_key() => Ok(PartitionBound::Hashed),
            PartitionValues::LessThan(row) if method.is_range() => {
                self.range_bound(row, method, keys)
            }
            PartitionValues::In(rows) if is_list(method) => self.list_bound(rows, method, keys),
            PartitionValues::Default if is_list(method) => Ok(PartitionBound::Default),
            _ => bail!(
                PartitionWrongValues,
                "The VALUES clause does not suit {} partitioning",
                method.name().to_uppercase()
            ),
        }
    }

    /// Binds `VALUES LESS THAN (row)`, in which `None` is MAXVALUE.
    fn range_bound(
        &mut self,
        row: &[Option<String>],
        method: PartitionMethod,
        keys: &[Expr],
    ) -> Result<PartitionBound> {
        check_value_count(row.len(), keys)?;
        let mut values = Vec::new();
        for (text, key) in row.iter().zip(keys) {
            values.push(match text {
                Some(text) => Some(self.partition_value(text, method, key.ty)?),
                None => None,
            });
        }
        if values.contains(&Some(Value::Null)) {
            bail!(
                NullInRangeBound,
                "Not allowed to use NULL value in VALUES LESS THAN"
            );
        }
        Ok(PartitionBound::LessThan(values))
    }

    /// Binds `VALUES IN (rows)`.
    fn list_bound(
        &mut self,
        rows: &[Vec<String>],
        method: PartitionMethod,
        keys: &[Expr],
    ) -> Result<PartitionBound> {
        // `VALUES IN (1, 'a')` is parsed as two rows. With a key of several columns, it is one.
        let is_one_row = keys.len() > 1 && rows.iter().all(|row| row.len() == 1);
        let rows = if is_one_row { &[rows.concat()] } else { rows };

        let mut listed = Vec::new();
        for row in rows {
            check_value_count(row.len(), keys)?;
            let mut values = Vec::new();
            for (text, key) in row.iter().zip(keys) {
                values.push(self.partition_value(text, method, key.ty)?);
            }
            listed.push(values);
        }
        Ok(PartitionBound::Listed(listed))
    }

    /// Evaluates a constant of a VALUES clause, in the encoding of the key's type.
    fn partition_value(
        &mut self,
        text: &str,
        method: PartitionMethod,
        key_type: Type,
    ) -> Result<Value> {
        let constant = self.bind_stored_expression(text, &RowScope::default())?;
        let value = constant.evaluate_once()?;

        // The value may be outside the key's range, as `LESS THAN (1000)` is for a TINYINT. So it
        // is converted to a wider type of the same encoding.
        let wide_type = match key_type {
            Type::Text(text) => Type::text(text.collation, text.origin),
            ty if ty.is_exact_number() => Type::decimal(BOUND_WHOLE_DIGITS, ty.scale()),
            ty => ty,
        };
        let vector = Vector::constant(&value, constant.ty.family(), 1);
        let (converted, conversion_error) =
            convert(&vector, constant.ty, wide_type, CastMode::Store)?;

        // It must also be written as the right kind of value: `'1'` does not suit an integer key.
        let suits_key = if key_type.is_integer() {
            holds_integers(constant.ty)
        } else {
            key_type.is_number() == constant.ty.is_number()
        };
        if conversion_error.is_none() && (suits_key || value.is_null()) {
            return Ok(converted.value(0));
        }
        if method.takes_columns() {
            bail!(
                PartitionValueType,
                "Partition column values of incorrect type"
            );
        }
        bail!(
            PartitionValueNotInteger,
            "VALUES value for a partition must have type INT"
        )
    }
}

/// Binds the column list of KEY, RANGE COLUMNS or LIST COLUMNS.
fn key_of_columns(schema: &TableSchema, level: &LevelDefinition) -> Result<BoundPartitionKey> {
    let positions = key_positions(schema, &level.keys)?;
    let mut exprs = Vec::new();
    for &position in &positions {
        exprs.push(key_column_expr(schema, position, level.method)?);
    }
    let text = positions
        .iter()
        .map(|&position| quote_name(&schema.columns[position].name))
        .join(",");
    Ok(BoundPartitionKey { exprs, text })
}

/// Finds the named columns in the table. An empty list, as in `KEY ()`, means the primary key.
fn key_positions(schema: &TableSchema, names: &[String]) -> Result<Vec<usize>> {
    let mut positions = Vec::new();
    for name in names {
        let Some(position) = schema.column_position(name) else {
            bail!(
                NoPartitionField,
                "Field '{name}' in list of fields for partition function not found in table"
            );
        };
        positions.push(position);
    }
    if names.is_empty() {
        positions.extend(schema.primary_key().iter().map(|column| column.position));
    }

    if positions.is_empty() {
        bail!(
            NoPartitionField,
            "Field in list of fields for partition function not found in table"
        );
    }
    if !positions.iter().all_unique() {
        bail!(DuplicatePartitionField, "Duplicate partition field name");
    }
    Ok(positions)
}

/// Returns the expression by which `method` reads one of its key columns.
fn key_column_expr(schema: &TableSchema, position: usize, method: PartitionMethod) -> Result<Expr> {
    let column = &schema.columns[position];
    let id = ColumnId(position as u32);
    if is_large_object(column.ty) {
        return Err(wrong_column_type(&column.name));
    }
    if method == PartitionMethod::Key {
        return Ok(Expr::column(id, column.ty));
    }
    if column.ty.family() == Family::Bytes && !matches!(column.ty, Type::Text(_)) {
        return Err(wrong_column_type(&column.name));
    }
    // A bound must mean the same in every session, so a TIMESTAMP is read in a fixed zone.
    Ok(column_in_zone(id, column.ty, DEFAULT_ZONE))
}

/// Returns how many partitions a level has, and checks that `PARTITIONS n` agrees with the list.
fn partition_count(level: &LevelDefinition, written: &[PartitionDefinition]) -> Result<usize> {
    let count = level
        .count
        .map_or(written.len().max(1), |count| count as usize);
    if count == 0 {
        bail!(
            NoPartitions,
            "Number of partitions = 0 is not an allowed value"
        );
    }
    if count > MAX_PARTITIONS {
        return Err(too_many_partitions());
    }

    if written.is_empty() && !level.method.is_hash_or_key() {
        bail!(
            PartitionsMustBeDefined,
            "For {} partitions each partition must be defined",
            level.method.name().to_uppercase()
        );
    }
    if !written.is_empty() && written.len() != count {
        bail!(Syntax, "Wrong number of partitions defined");
    }
    Ok(count)
}

fn check_value_count(count: usize, keys: &[Expr]) -> Result<()> {
    if count != keys.len() {
        bail!(
            PartitionColumnList,
            "Inconsistency in usage of column lists for partitioning"
        );
    }
    Ok(())
}

/// Checks that range bounds increase, and that a DEFAULT partition is the last.
fn check_partition_order(partitions: &[DeclaredPartition], keys: &[Expr]) -> Result<()> {
    for (partition, next) in partitions.iter().tuple_windows() {
        match (&partition.bound, &next.bound) {
            (PartitionBound::LessThan(a), PartitionBound::LessThan(b))
                if compare_range_bounds(a, b, keys).is_ge() =>
            {
                bail!(
                    RangeNotIncreasing,
                    "VALUES LESS THAN value must be strictly increasing for each partition"
                )
            }
            (PartitionBound::Default, _) => bail!(
                DefaultPartitionNotLast,
                "DEFAULT partition must be the last partition specified"
            ),
            _ => {}
        }
    }
    Ok(())
}

/// Checks that no two partitions or subpartitions have the same name, ignoring case.
fn check_distinct_partition_names(scheme: &PartitionScheme) -> Result<()> {
    // With two levels, `scheme.names` holds only the names of the subpartitions.
    let mut names: Vec<&String> = Vec::new();
    if let Some(first) = &scheme.first_level
        && !scheme.second_level.is_empty()
    {
        names.extend(first.parts.iter().map(|partition| &partition.name));
    }
    names.extend(&scheme.names);

    if let Some(name) = names
        .iter()
        .duplicates_by(|name| name.to_lowercase())
        .next()
    {
        bail!(DuplicatePartitionName, "Duplicate partition name {name}");
    }
    Ok(())
}

/// Puts LIST partitions in OceanBase's order, and checks that no value is listed twice.
fn sort_list_partitions(partitions: &mut [DeclaredPartition], keys: &[Expr]) -> Result<()> {
    // Sort the values within each partition.
    for partition in partitions.iter_mut() {
        if let PartitionBound::Listed(rows) = &mut partition.bound {
            rows.sort_by(|a, b| compare_list_rows(a, b, keys));
        }
    }

    // Equal values are neighbours once the values of all the partitions are sorted together.
    let mut all_rows: Vec<&Vec<Value>> = partitions
        .iter()
        .flat_map(DeclaredPartition::listed_values)
        .collect();
    all_rows.sort_by(|a, b| compare_list_rows(a, b, keys));
    let mut neighbours = all_rows.iter().tuple_windows();
    if neighbours.any(|(a, b)| compare_list_rows(a, b, keys).is_eq()) {
        bail!(
            DuplicateListValue,
            "Multiple definition of same constant in list partitioning"
        );
    }

    // Longer lists come first, and the least value breaks a tie. DEFAULT lists nothing, so it
    // stays last.
    partitions.sort_by(|a, b| {
        let by_length = b.listed_values().len().cmp(&a.listed_values().len());
        match (a.listed_values().first(), b.listed_values().first()) {
            (Some(a), Some(b)) => by_length.then(compare_list_rows(a, b, keys)),
            _ => by_length,
        }
    });
    Ok(())
}

/// Orders two range bounds column by column. `None` is MAXVALUE, which is above every value.
fn compare_range_bounds(a: &[Option<Value>], b: &[Option<Value>], keys: &[Expr]) -> Ordering {
    let orders = a.iter().zip(b).zip(keys).map(|(pair, key)| match pair {
        (Some(a), Some(b)) => a.compare(b, key.ty.collation()),
        (a, b) => a.is_none().cmp(&b.is_none()),
    });
    orders.fold(Ordering::Equal, Ordering::then)
}

/// Orders two rows of `VALUES IN` column by column.
fn compare_list_rows(a: &[Value], b: &[Value], keys: &[Expr]) -> Ordering {
    let pairs = a.iter().zip(b).zip(keys);
    let orders = pairs.map(|((a, b), key)| a.compare(b, key.ty.collation()));
    orders.fold(Ordering::Equal, Ordering::then)
}

fn is_list(method: PartitionMethod) -> bool {
    matches!(method, PartitionMethod::List | PartitionMethod::ListColumns)
}

/// Whether the type is an integer, or a decimal with no fraction.
fn holds_integers(ty: Type) -> bool {
    ty.is_exact_number() && ty.scale() == 0
}

fn too_many_partitions() -> Error {
    error!(
        TooManyPartitions,
        "Too many partitions (including subpartitions) were defined: the limit is {MAX_PARTITIONS}"
    )
}

fn wrong_column_type(column: &str) -> Error {
    error!(
        PartitionFieldType,
        "Field '{column}' is of a not allowed type for this type of partitioning"
    )
}
