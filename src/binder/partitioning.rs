//! Checks a PARTITION BY clause, with OceanBase's errors, and makes its scheme.

use std::cmp::Ordering;
use std::sync::Arc;

use itertools::Itertools;

use super::from::as_seen;
use super::{Binder, RowScope, partition_function};
use crate::catalog::{Bound, MAX_PARTITIONS, Method, Part, Rule, Schema, Scheme};
use crate::error::{Result, bail, error};
use crate::expr::{CastMode, Expr, convert};
use crate::parser::{LevelDefinition, PartDefinition, PartValues, Partitioning, parse_expression};
use crate::types::temporal::DEFAULT_ZONE;
use crate::types::{Family, Text, TextForm, Type, Value, quote_name};
use crate::vector::{ColumnId, Vector};

fn too_many<T>() -> Result<T> {
    bail!(
        TooManyPartitions,
        "Too many partitions (including subpartitions) were defined: the limit is {MAX_PARTITIONS}"
    )
}

/// Orders rows of values, in which `None` is MAXVALUE.
fn compare<'a>(
    a: impl Iterator<Item = Option<&'a Value>>,
    b: impl Iterator<Item = Option<&'a Value>>,
    keys: &[Expr],
) -> Ordering {
    let orders = a.zip(b).zip(keys).map(|(pair, key)| match pair {
        (Some(a), Some(b)) => a.compare(b, key.ty.collation()),
        (a, b) => a.is_none().cmp(&b.is_none()),
    });
    orders.fold(Ordering::Equal, Ordering::then)
}

impl Binder<'_> {
    pub(super) fn define_scheme(
        &mut self,
        schema: &Schema,
        partitioning: &Partitioning,
    ) -> Result<Scheme> {
        let Partitioning { first, second } = partitioning;
        let rule = self.rule(schema, first, &first.parts)?;
        let explicit = first.parts.iter().any(|part| !part.subparts.is_empty());
        let rules: Vec<Arc<Rule>> = match second {
            None if explicit => {
                bail!(
                    NotPartitioned,
                    "Subpartitions are listed, but there is no SUBPARTITION BY"
                )
            }
            None => Vec::new(),
            Some(level) if !explicit => {
                let template = Arc::new(self.rule(schema, level, &level.parts)?);
                vec![template; rule.parts.len()]
            }
            Some(level) => {
                // Sorting a LIST's partitions has changed their order.
                let written = |part: &Part| {
                    first
                        .parts
                        .iter()
                        .enumerate()
                        .find(|(at, own)| part_name(own, *at) == part.name)
                };
                let subparts = rule
                    .parts
                    .iter()
                    .filter_map(written)
                    .map(|(_, part)| &part.subparts);
                subparts
                    .map(|subparts| self.rule(schema, level, subparts).map(Arc::new))
                    .collect::<Result<_>>()?
            }
        };
        if rules.iter().map(|rule| rule.parts.len()).sum::<usize>() > MAX_PARTITIONS {
            return too_many();
        }
        let scheme = Scheme::new(Some(rule), rules, !explicit);
        let upper = scheme
            .first
            .iter()
            .filter(|_| second.is_some())
            .flat_map(|rule| &rule.parts)
            .map(|part| &part.name);
        if let Some(name) = upper
            .chain(&scheme.names)
            .duplicates_by(|name| name.to_lowercase())
            .next()
        {
            bail!(DuplicatePartitionName, "Duplicate partition name {name}");
        }
        Ok(scheme)
    }

    fn rule(
        &mut self,
        schema: &Schema,
        level: &LevelDefinition,
        written: &[PartDefinition],
    ) -> Result<Rule> {
        let (method, count) = (
            level.method,
            level.count.unwrap_or(written.len().max(1) as u64) as usize,
        );
        let (keys, text) = if method.takes_columns() {
            key_columns(schema, level)?
        } else {
            self.key_expression(schema, &level.keys[0])?
        };
        match count {
            0 => bail!(
                NoPartitions,
                "Number of partitions = 0 is not an allowed value"
            ),
            _ if count > MAX_PARTITIONS => return too_many(),
            _ if written.is_empty() && !method.hashes() => {
                bail!(
                    PartitionsMustBeDefined,
                    "For {} partitions each partition must be defined",
                    method.name().to_uppercase()
                )
            }
            _ if !written.is_empty() && written.len() != count => {
                bail!(Syntax, "Wrong number of partitions defined")
            }
            _ => {}
        }
        let part = |at: usize| match written.get(at) {
            Some(part) => Ok(Part {
                name: part_name(part, at),
                bound: self.bound(&part.values, method, &keys)?,
            }),
            None => Ok(Part {
                name: format!("p{at}"),
                bound: Bound::Hashed,
            }),
        };
        let mut parts: Vec<Part> = (0..count).map(part).collect::<Result<_>>()?;
        for pair in parts.windows(2) {
            match (&pair[0].bound, &pair[1].bound) {
                (Bound::Below(a), Bound::Below(b))
                    if compare(
                        a.iter().map(Option::as_ref),
                        b.iter().map(Option::as_ref),
                        &keys,
                    )
                    .is_ge() =>
                {
                    bail!(
                        RangeNotIncreasing,
                        "VALUES LESS THAN value must be strictly increasing for each partition"
                    )
                }
                (Bound::Default, _) => {
                    bail!(
                        DefaultPartitionNotLast,
                        "DEFAULT partition must be the last partition specified"
                    )
                }
                _ => {}
            }
        }
        if !method.hashes() && !method.is_range() {
            sort_lists(&mut parts, &keys)?;
        }
        Ok(Rule::new(method, keys, text, parts))
    }

    fn key_expression(&mut self, schema: &Schema, text: &str) -> Result<(Vec<Expr>, String)> {
        let columns = schema
            .columns
            .iter()
            .map(|column| (column.name.as_str(), column.ty));
        // UNIX_TIMESTAMP undoes a column's shift to a zone. It would take an unshifted one for local time.
        let key =
            self.bind_stored_expression(text, &RowScope::of(&schema.name, columns, DEFAULT_ZONE))?;
        partition_function::check(&parse_expression(text)?, schema)?;
        let bare = key.as_column().is_some() || matches!(key.ty, Type::Timestamp(_));
        match key.columns().first() {
            Some(id) if bare && !key.ty.is_integer() => {
                Err(wrong_type(&schema.columns[id.0 as usize].name))
            }
            None => partition_function::unsteady(),
            _ if !key.ty.is_exact_number() || key.ty.scale() > 0 => {
                bail!(
                    PartitionFunctionType,
                    "The PARTITION function returns the wrong type"
                )
            }
            _ => Ok((vec![key], text.into())),
        }
    }

    fn bound(&mut self, values: &PartValues, method: Method, keys: &[Expr]) -> Result<Bound> {
        let sized = |count: usize| match count == keys.len() {
            true => Ok(()),
            false => bail!(
                PartitionColumnList,
                "Inconsistency in usage of column lists for partitioning"
            ),
        };
        Ok(match values {
            PartValues::None if method.hashes() => Bound::Hashed,
            PartValues::LessThan(bound) if method.is_range() => {
                sized(bound.len())?;
                let each = bound.iter().zip(keys).map(|(text, key)| {
                    text.as_ref()
                        .map(|text| self.limit(text, method, key.ty))
                        .transpose()
                });
                let bound: Vec<Option<Value>> = each.collect::<Result<_>>()?;
                if bound.contains(&Some(Value::Null)) {
                    bail!(
                        NullInRangeBound,
                        "Not allowed to use NULL value in VALUES LESS THAN"
                    );
                }
                Bound::Below(bound)
            }
            PartValues::In(rows) if !method.hashes() && !method.is_range() => {
                // `VALUES IN (1, 'a')` is one row where there are two columns.
                let flat = [rows.concat()];
                let rows = if keys.len() > 1 && rows.iter().all(|row| row.len() == 1) {
                    &flat[..]
                } else {
                    rows
                };
                let row = |row: &Vec<String>| {
                    sized(row.len())?;
                    row.iter()
                        .zip(keys)
                        .map(|(text, key)| self.limit(text, method, key.ty))
                        .collect()
                };
                Bound::Listed(rows.iter().map(row).collect::<Result<_>>()?)
            }
            PartValues::Default if !method.hashes() && !method.is_range() => Bound::Default,
            _ => bail!(
                PartitionWrongValues,
                "The VALUES clause does not suit {} partitioning",
                method.name().to_uppercase()
            ),
        })
    }

    /// A constant in the key's encoding. It may lie outside the key's own range.
    fn limit(&mut self, text: &str, method: Method, ty: Type) -> Result<Value> {
        let bound = self.bind_stored_expression(text, &RowScope::default())?;
        let value = bound.value()?;
        let integer = bound.ty.is_exact_number() && bound.ty.scale() == 0;
        let suits = if ty.is_integer() {
            integer
        } else {
            ty.is_number() == bound.ty.is_number()
        };
        let wide = match ty {
            Type::Text(text) => Type::text(text.collation, text.origin),
            _ if ty.is_exact_number() => Type::decimal(35, ty.scale()),
            _ => ty,
        };
        match convert(
            &Vector::constant(&value, bound.ty.family(), 1),
            bound.ty,
            wide,
            CastMode::Store,
        )? {
            (converted, None) if suits || value.is_null() => Ok(converted.value(0)),
            _ if method.takes_columns() => {
                bail!(
                    PartitionValueType,
                    "Partition column values of incorrect type"
                )
            }
            _ => bail!(
                PartitionValueNotInteger,
                "VALUES value for a partition must have type INT"
            ),
        }
    }
}

fn part_name(part: &PartDefinition, position: usize) -> String {
    part.name.clone().unwrap_or_else(|| format!("p{position}"))
}

fn wrong_type(column: &str) -> crate::error::Error {
    error!(
        PartitionFieldType,
        "Field '{column}' is of a not allowed type for this type of partitioning"
    )
}

fn key_columns(schema: &Schema, level: &LevelDefinition) -> Result<(Vec<Expr>, String)> {
    let unknown = |name: &str| {
        error!(
            NoPartitionField,
            "Field '{name}' in list of fields for partition function not found in table"
        )
    };
    let mut positions: Vec<usize> = level
        .keys
        .iter()
        .map(|name| schema.position(name).ok_or_else(|| unknown(name)))
        .collect::<Result<_>>()?;
    if positions.is_empty() {
        positions.extend(schema.primary_key().iter().map(|column| column.position));
    }
    if positions.is_empty() {
        bail!(
            NoPartitionField,
            "Field in list of fields for partition function not found in table"
        );
    } else if !positions.iter().all_unique() {
        bail!(DuplicatePartitionField, "Duplicate partition field name");
    }
    let key = |&position: &usize| match (schema.columns[position].ty, level.method) {
        (
            Type::Json
            | Type::Text(Text {
                form: TextForm::Lob,
                ..
            }),
            _,
        ) => Err(wrong_type(&schema.columns[position].name)),
        (ty, Method::Key) => Ok(Expr::column(ColumnId(position as u32), ty)),
        (ty, _) if ty.family() == Family::Bytes && !matches!(ty, Type::Text(_)) => {
            Err(wrong_type(&schema.columns[position].name))
        }
        // A bound must mean the same in every session.
        (ty, _) => Ok(as_seen(ColumnId(position as u32), ty, DEFAULT_ZONE)),
    };
    let text = positions
        .iter()
        .map(|&position| quote_name(&schema.columns[position].name))
        .join(",");
    Ok((positions.iter().map(key).collect::<Result<_>>()?, text))
}

/// OceanBase's order: each list is sorted, longer lists come first, and DEFAULT is last.
fn sort_lists(parts: &mut [Part], keys: &[Expr]) -> Result<()> {
    let order =
        |a: &Vec<Value>, b: &Vec<Value>| compare(a.iter().map(Some), b.iter().map(Some), keys);
    for part in parts.iter_mut() {
        if let Bound::Listed(rows) = &mut part.bound {
            rows.sort_by(order);
        }
    }
    if parts
        .iter()
        .flat_map(Part::listed)
        .sorted_by(|a, b| order(a, b))
        .tuple_windows()
        .any(|(a, b)| order(a, b).is_eq())
    {
        bail!(
            DuplicateListValue,
            "Multiple definition of same constant in list partitioning"
        );
    }
    parts.sort_by(|a, b| {
        let firsts = a.listed().first().zip(b.listed().first());
        b.listed()
            .len()
            .cmp(&a.listed().len())
            .then(firsts.map_or(Ordering::Equal, |(a, b)| order(a, b)))
    });
    Ok(())
}
