//! The procedures of OceanBase's `DBMS_STATS` package that declare a table's statistics, and drop them.
//!
//! Each takes all of OceanBase's parameters, so that a call means the same in both. Those that have no
//! counterpart here, such as counts of blocks, are checked and then ignored.

use std::sync::Arc;

use foldhash::HashMap;

use super::DefinitionContext;
use crate::catalog::{DeclaredColumn, Table};
use crate::error::{Error, Result, bail, error};
use crate::parser::{Call, CallArgument};

/// Every numeric parameter is a DECIMAL(20, 10), and so is less than this.
const NUMBER_LIMIT: f64 = 1e10;

/// The parameters, of any procedure, that take text. All others take a number or a truth value.
const TEXT_PARAMETERS: &str = "ownname tabname colname partname stattab statid statown stattype \
    method_opt granularity col_stat_type minval maxval bkvals novals chvals eavals rpcnts";

struct Procedure {
    name: &'static str,
    /// The names of its parameters, in order.
    parameters: &'static str,
    /// How many of the first parameters have no default.
    required: usize,
    run: fn(&Arguments, &mut Table) -> Result<()>,
}

const PROCEDURES: [Procedure; 5] = [
    Procedure {
        name: "set_table_stats",
        parameters: "ownname tabname partname stattab statid numrows numblks avgrlen flags statown \
            no_invalidate cachedblk cachehit force nummacroblks nummicroblks",
        required: 2,
        run: set_table_stats,
    },
    Procedure {
        name: "set_column_stats",
        parameters: "ownname tabname colname partname stattab statid distcnt density nullcnt epc minval \
            maxval bkvals novals chvals eavals rpcnts eavs avgclen flags statown no_invalidate force",
        required: 3,
        run: set_column_stats,
    },
    Procedure {
        name: "delete_table_stats",
        parameters: "ownname tabname partname stattab statid cascade_parts cascade_columns \
            cascade_indexes statown no_invalidate force degree",
        required: 2,
        run: delete_table_stats,
    },
    Procedure {
        name: "delete_column_stats",
        parameters: "ownname tabname colname partname stattab statid cascade_parts statown \
            no_invalidate force col_stat_type degree",
        required: 3,
        run: delete_column_stats,
    },
    Procedure {
        name: "gather_table_stats",
        parameters: "ownname tabname partname estimate_percent block_sample method_opt degree \
            granularity cascade stattab statid statown no_invalidate stattype force hist_est_percent \
            hist_block_sample",
        required: 2,
        run: gather_table_stats,
    },
];

/// Runs a procedure of the package.
pub fn dbms_stats(context: &mut dyn DefinitionContext, call: &Call) -> Result<()> {
    let Some(procedure) = PROCEDURES.iter().find(|known| known.name == call.name) else {
        let known = PROCEDURES.map(|known| known.name).join(", ");
        bail!(
            DoesNotExist,
            "PROCEDURE dbms_stats.{} does not exist; shoal has only {known}",
            call.name
        );
    };
    let arguments = Arguments::evaluate(context, procedure, &call.arguments)?;
    let mut table = Table::clone(&*arguments.table(context)?);
    let declared_before = table.declared().cloned();
    (procedure.run)(&arguments, &mut table)?;

    // A call for one partition leaves the figures of the whole table as they are.
    if let Some(partition) = arguments.text("partname") {
        table.partitions_named(&[partition])?;
        if table.declared() != declared_before.as_ref() {
            context.warn(Error::not_kept("the statistics of single partitions"));
        }
        return Ok(());
    }
    context.catalog_mut().put_table(table);
    Ok(())
}

fn set_table_stats(arguments: &Arguments, table: &mut Table) -> Result<()> {
    // OceanBase ignores a negative figure here.
    let figure = |name: &str| arguments.number(name).filter(|&number| number >= 0.0);
    table.declare(|declared| {
        declared.rows = figure("numrows")
            .map(|rows| rows as usize)
            .or(declared.rows);
        declared.row_bytes = figure("avgrlen").or(declared.row_bytes);
    });
    Ok(())
}

fn set_column_stats(arguments: &Arguments, table: &mut Table) -> Result<()> {
    let Some(name) = arguments.text("colname") else {
        return Ok(());
    };
    let Some(position) = table.schema.column_position(name) else {
        bail!(WrongColumnName, "Incorrect column name '{name}'");
    };
    for count in ["distcnt", "nullcnt"] {
        if arguments.number(count).is_some_and(|number| number < 0.0) {
            bail!(
                InvalidStatistics,
                "Invalid or inconsistent input values: {count} is negative"
            );
        }
    }

    let bytes = arguments.number("avgclen").filter(|&bytes| bytes >= 0.0);
    let nulls = arguments.number("nullcnt").map(|nulls| nulls as usize);
    table.declare(|declared| {
        let column = &mut declared.columns[position];
        column.distinct_values = arguments.number("distcnt").or(column.distinct_values);
        column.nulls = nulls.or(column.nulls);
        column.bytes = bytes.or(column.bytes);
    });
    Ok(())
}

fn delete_table_stats(arguments: &Arguments, table: &mut Table) -> Result<()> {
    table.declare(|declared| {
        declared.rows = None;
        declared.row_bytes = None;
        if arguments.number("cascade_columns") != Some(0.0) {
            declared.columns.fill(DeclaredColumn::default());
        }
    });
    Ok(())
}

fn delete_column_stats(arguments: &Arguments, table: &mut Table) -> Result<()> {
    let Some(name) = arguments.text("colname") else {
        return Ok(());
    };
    let Some(position) = table.schema.column_position(name) else {
        bail!(InvalidStatistics, "Invalid column name '{name}'");
    };

    // No histogram is ever declared, so there is none to delete.
    let kind = arguments.text("col_stat_type").unwrap_or("ALL");
    if kind.eq_ignore_ascii_case("ALL") {
        table.declare(|declared| declared.columns[position] = DeclaredColumn::default());
    } else if !kind.eq_ignore_ascii_case("HISTOGRAM") {
        bail!(
            WrongArguments,
            "Invalid argument: col_stat_type is 'ALL' or 'HISTOGRAM'"
        );
    }
    Ok(())
}

fn gather_table_stats(_: &Arguments, table: &mut Table) -> Result<()> {
    table.analyze();
    Ok(())
}

/// The values of a call's arguments, by the names of their parameters. A NULL is left out.
#[derive(Default)]
struct Arguments {
    texts: HashMap<&'static str, String>,
    /// These are whole, since OceanBase drops any fraction.
    numbers: HashMap<&'static str, f64>,
}

impl Arguments {
    fn evaluate(
        context: &mut dyn DefinitionContext,
        procedure: &Procedure,
        given: &[CallArgument],
    ) -> Result<Self> {
        let mut arguments = Self::default();
        for (parameter, argument) in match_parameters(procedure, given)?.into_iter().zip(given) {
            let literal = context.evaluate(&argument.value)?;
            let value = literal.evaluate_once()?;
            if value.is_null() {
                continue;
            }
            let text = value.display(literal.ty);
            if TEXT_PARAMETERS.split(' ').any(|name| name == parameter) {
                arguments.texts.insert(parameter, text);
            } else {
                arguments
                    .numbers
                    .insert(parameter, whole_number(parameter, &text)?);
            }
        }
        Ok(arguments)
    }

    fn text(&self, parameter: &str) -> Option<&str> {
        self.texts.get(parameter).map(String::as_str)
    }

    fn number(&self, parameter: &str) -> Option<f64> {
        self.numbers.get(parameter).copied()
    }

    /// The table that the call is about. An `ownname` of NULL stands for the current database.
    fn table(&self, context: &dyn DefinitionContext) -> Result<Arc<Table>> {
        let current_database = context.environment().database.as_deref();
        let database = self.text("ownname").or(current_database).unwrap_or("");
        if database.is_empty() || self.text("tabname") == Some("") {
            bail!(
                WrongArguments,
                "Invalid argument: ownname and tabname must name a database and a table"
            );
        }

        let database = database.to_lowercase();
        let name = self.text("tabname").unwrap_or("").to_lowercase();
        match context.catalog().table(&database, &name) {
            Ok(table) => Ok(table.clone()),
            Err(_) => bail!(NoSuchTable, "Table '{database}.{name}' doesn't exist"),
        }
    }
}

/// Returns the parameter that each argument is for. Those given by position come first.
fn match_parameters(procedure: &Procedure, given: &[CallArgument]) -> Result<Vec<&'static str>> {
    let parameters: Vec<&str> = procedure.parameters.split(' ').collect();
    let required = &parameters[..procedure.required];
    let wrong_count = |reason: String| {
        let name = procedure.name;
        error!(
            ArgumentCount,
            "Incorrect number of arguments for {name}: {reason}"
        )
    };

    let mut matched = Vec::new();
    let mut has_named = false;
    for (position, argument) in given.iter().enumerate() {
        let parameter = if let Some(name) = &argument.parameter {
            has_named = true;
            let Some(parameter) = parameters.iter().find(|&parameter| parameter == name) else {
                bail!(
                    UnknownParameter,
                    "{} has no parameter '{name}'",
                    procedure.name
                );
            };
            parameter
        } else if has_named {
            return Err(wrong_count(
                "an argument without a name follows one with a name".into(),
            ));
        } else {
            let too_many = || wrong_count(format!("it takes at most {}", parameters.len()));
            parameters.get(position).ok_or_else(too_many)?
        };
        if matched.contains(parameter) {
            bail!(DuplicateParameter, "Duplicate parameter: {parameter}");
        }
        matched.push(*parameter);
    }

    if let Some(missing) = required.iter().find(|name| !matched.contains(name)) {
        return Err(wrong_count(format!("{missing} is missing")));
    }
    Ok(matched)
}

fn whole_number(parameter: &str, text: &str) -> Result<f64> {
    let parsed: Option<f64> = text.trim().parse().ok();
    let Some(number) = parsed.filter(|number| number.is_finite()) else {
        bail!(InvalidNumeric, "Invalid numeric '{text}' for {parameter}");
    };
    if number.abs() >= NUMBER_LIMIT {
        bail!(
            OutOfRangeForColumn,
            "Out of range value for {parameter}, which must be less than {NUMBER_LIMIT}"
        );
    }
    Ok(number.trunc())
}
