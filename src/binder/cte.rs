//! Binds common table expressions (CTEs), which a WITH clause defines.
//!
//! A CTE is inlined, as a view is: its query is bound anew at each use, and never bound if it is
//! not used. If the copies could give different rows, they are marked as [`Shared`], and only one runs.
//! The copies of a dear CTE are marked too, for the optimizer to decide.
//! A recursive CTE becomes an operator that iterates until a round adds no rows.

use std::cell::Cell;
use std::rc::Rc;

use sqlparser::ast;

use super::order_by::limited;
use super::set_operation::UnionChain;
use super::{Binder, BoundQuery};
use crate::error::{Error, Result, bail};
use crate::plan::{Operator, OutputColumn, Plan, Recursion, Sameness, Shared, WorkTable};
use crate::types::{Type, same_name};
use crate::vector::ColumnId;

/// A CTE that reads fewer rows than this costs less to compute again than a temp table's job does.
const MIN_DEAR_ROWS: usize = 10_000;

/// A name that WITH has brought into scope.
pub(super) struct Cte {
    name: String,
    meaning: CteMeaning,
}

#[derive(Clone)]
enum CteMeaning {
    /// The name stands for the CTE's query.
    Definition(Rc<CteDefinition>),
    /// Inside a recursive CTE's own query, the name stands for the rows of the previous round.
    WorkingTable(Rc<WorkingTable>),
}

struct CteDefinition {
    syntax: ast::Cte,
    /// Whether the clause is WITH RECURSIVE. The CTE need not really refer to itself.
    may_recurse: bool,
    /// How many query blocks enclose the WITH clause.
    enclosing_blocks: usize,
    /// The key by which the CTE's copies are known as such.
    shared_key: ColumnId,
}

/// The rows that the previous round of a recursive CTE made.
struct WorkingTable {
    /// The result columns of the recursion.
    columns: Vec<OutputColumn>,
    /// Whether the UNION operand being bound has read the table.
    was_read: Cell<bool>,
}

impl Binder<'_> {
    /// Brings the CTEs of a WITH clause into scope, without binding them.
    pub(super) fn add_ctes(&mut self, with: Option<&ast::With>) -> Result<()> {
        let Some(with) = with else {
            return Ok(());
        };

        // A name may hide one from an outer WITH, but not one from the same clause.
        let outer_count = self.ctes.len();
        for syntax in &with.cte_tables {
            let name = syntax.alias.name.value.to_lowercase();
            if self.ctes[outer_count..].iter().any(|cte| cte.name == name) {
                bail!(DuplicateAlias, "Not unique table/alias: '{name}'");
            }
            let definition = CteDefinition {
                syntax: syntax.clone(),
                may_recurse: with.recursive,
                enclosing_blocks: self.blocks.len(),
                shared_key: self.columns.add(Type::Null),
            };
            let meaning = CteMeaning::Definition(Rc::new(definition));
            self.ctes.push(Cte { name, meaning });
        }
        Ok(())
    }

    /// Binds a use of the CTE with this name. Returns `None` if no such CTE is in scope.
    pub(super) fn cte(&mut self, name: &str) -> Result<Option<BoundQuery>> {
        let Some(position) = self.ctes.iter().rposition(|cte| same_name(&cte.name, name)) else {
            return Ok(None);
        };
        let bound = match self.ctes[position].meaning.clone() {
            CteMeaning::Definition(definition) => self.inline_cte(&definition, name, position)?,
            CteMeaning::WorkingTable(table) => self.read_working_table(&table)?,
        };
        Ok(Some(bound))
    }

    /// Binds the query of the CTE at `position` in `self.ctes`.
    fn inline_cte(
        &mut self,
        definition: &CteDefinition,
        name: &str,
        position: usize,
    ) -> Result<BoundQuery> {
        // The query sees only what was in scope where it is defined. So hide the CTE itself, the
        // later CTEs, and the blocks between the definition and this use.
        let hidden_ctes = self.ctes.split_off(position);
        let hidden_blocks = self.blocks.split_off(definition.enclosing_blocks);
        let result = if definition.may_recurse {
            self.recursive_cte(&definition.syntax, name)
        } else {
            self.query(&definition.syntax.query)
        };

        // Restore the scope, which also drops a recursive CTE's working table.
        self.ctes.truncate(position);
        self.ctes.extend(hidden_ctes);
        self.blocks.extend(hidden_blocks);

        let mut bound = result?;
        bound.rename_outputs_by_alias(&definition.syntax.alias)?;

        let is_repeatable = bound.plan.is_repeatable(Sameness::Equal);
        if (!is_repeatable || is_dear(&bound.plan)) && !bound.plan.reads_outer_work_table() {
            bound.plan = bound.plan.then(Operator::Shared(Shared {
                key: definition.shared_key,
                name: name.into(),
                columns: bound.outputs.iter().map(|output| output.id).collect(),
                is_optional: is_repeatable,
            }));
        }
        Ok(bound)
    }

    /// Binds a CTE of WITH RECURSIVE. Each operand of its UNION is either an anchor, which runs
    /// once, or a recursive step, which reads the CTE and runs once in each round:
    ///
    /// ```sql
    /// WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 5) ...
    /// ```
    fn recursive_cte(&mut self, cte: &ast::Cte, name: &str) -> Result<BoundQuery> {
        // Only a UNION with no WITH or ORDER BY of its own can refer to itself.
        let chain = UnionChain::of(&cte.query.body);
        if chain.operands.len() == 1 || cte.query.with.is_some() || cte.query.order_by.is_some() {
            return self.query(&cte.query);
        }

        // The first operand is always an anchor, and it alone decides the types, as in MySQL.
        let mut first = self.query_body(chain.operands[0])?;
        first.rename_outputs_by_alias(&cte.alias)?;
        let mut types = self.common_types(std::slice::from_ref(&first))?;
        for ty in &mut types {
            if *ty == Type::Null {
                *ty = Type::TEXT;
            }
        }
        let outputs = self.add_union_outputs(&first, &types);

        // Bind the other operands with the working table in scope. Those that read it are steps.
        let working_table = Rc::new(WorkingTable {
            columns: outputs.clone(),
            was_read: Cell::new(false),
        });
        self.ctes.push(Cte {
            name: name.into(),
            meaning: CteMeaning::WorkingTable(working_table.clone()),
        });
        let mut anchors = vec![first];
        let mut steps = Vec::new();
        for operand in &chain.operands[1..] {
            working_table.was_read.set(false);
            let bound = self.query_body(operand)?;
            if working_table.was_read.get() {
                steps.push(bound);
            } else {
                anchors.push(bound);
            }
        }

        // Without a step, the CTE is an ordinary UNION.
        let mut bound = if steps.is_empty() {
            self.union(anchors, chain.distinct_count)?
        } else {
            let operands = [self.union_all(anchors)?, self.union_all(steps)?];
            // The types are already fixed, so this call only checks the number of columns.
            self.common_types(&operands)?;
            let recursion = Recursion {
                union: self.union_into(&outputs, &operands, &types),
                distinct: chain.distinct_count > 0,
                max_rounds: self.context.plan_limits()?.cte_max_recursion_depth,
            };
            let inputs = operands.map(|operand| operand.plan).into();
            let plan = Plan::new(Operator::Recursion(recursion), inputs);
            BoundQuery { plan, outputs }
        };
        bound.plan = limited(bound.plan, self.limit_of(&cte.query)?);
        Ok(bound)
    }

    /// Binds a recursive CTE's reference to itself.
    fn read_working_table(&mut self, table: &WorkingTable) -> Result<BoundQuery> {
        if table.was_read.get() {
            return Err(Error::unsupported(
                "reading a recursive CTE twice in one of its parts",
            ));
        }
        table.was_read.set(true);

        // The rows are read into new columns, since the table's own are the recursion's result.
        let mut outputs = table.columns.clone();
        for output in &mut outputs {
            output.id = self.columns.add_for(&self.columns.expr(output.id));
        }

        // A recursion is identified by its first result column.
        let work_table = WorkTable {
            recursion: table.columns[0].id,
            columns: outputs.iter().map(|output| output.id).collect(),
        };
        let plan = Plan::new(Operator::WorkTable(work_table), Vec::new());
        Ok(BoundQuery { plan, outputs })
    }
}

/// Whether a CTE groups, ranks or iterates over many rows, and is the same for every outer row.
fn is_dear(plan: &Plan) -> bool {
    let mut has_dear_operator = false;
    let mut scanned_rows = 0;
    plan.visit(&mut |plan| match &plan.operator {
        Operator::Scan(scan) => scanned_rows += scan.rows_before_filters(),
        Operator::Aggregate(_) | Operator::Window(_) | Operator::Recursion(_) => {
            has_dear_operator = true
        }
        _ => {}
    });
    has_dear_operator && scanned_rows >= MIN_DEAR_ROWS && plan.outer_columns().is_empty()
}
