//! The ways to run each operator but the join.

use std::borrow::Cow;

use itertools::Itertools;

use super::Distributor;
use super::candidate::Candidate;
use super::layout::{Layout, Spread, same_value};
use crate::expr::Expr;
use crate::plan::{Aggregate, Home, Limit, Operator, Plan, Route, Scan, Union, Why, Window};
use crate::vector::ColumnId;

/// The columns among `defined` that hold one of `equals`.
fn holding<'a>(
    equals: &'a [Expr],
    defined: &'a [(ColumnId, Expr)],
) -> impl Iterator<Item = Expr> + 'a {
    let held = defined
        .iter()
        .filter(|(_, value)| equals.iter().any(|key| same_value(key, value)));
    held.map(|(id, value)| Expr::column(*id, value.ty))
}

impl Distributor<'_> {
    pub(super) fn scan<'p>(&self, plan: &'p Plan, scan: &Scan) -> Vec<Candidate<'p>> {
        let (table, schema) = (&scan.table, &scan.table.schema);
        let whole = match scan.partitions[..] {
            [] => Some(Layout::Everywhere),
            [_] if schema.duplicate => Some(Layout::Everywhere),
            [only] => Some(Layout::Whole(table.leader(only, self.servers))),
            _ => None,
        };
        let spread = (table.partitions.len() > 1 && !matches!(whole, Some(Layout::Everywhere)))
            .then(|| {
                let mut homes = vec![Home::Pruned; table.partitions.len()];
                for &partition in &scan.partitions {
                    homes[partition] = if schema.duplicate {
                        Home::Anywhere
                    } else {
                        Home::At(table.leader(partition, self.servers))
                    };
                }
                let key = |&position: &usize| {
                    let id = scan
                        .id_of(position)
                        .filter(|_| schema.scheme.respects_equality());
                    id.map(|id| self.columns.expr(id)).into_iter().collect()
                };
                Layout::Spread(Spread {
                    table: Some(table.clone()),
                    keys: schema.scheme.columns.iter().map(key).collect(),
                    homes: homes.into(),
                })
            });
        whole
            .into_iter()
            .chain(spread)
            .map(|layout| self.over(plan, Vec::new(), layout))
            .collect()
    }

    /// The layout for an operator that must see all rows at once, if `input` has them in one task.
    fn one_task(&self, input: &Candidate) -> Option<Layout> {
        match input.layout {
            Layout::Whole(server) => Some(Layout::Whole(server)),
            Layout::Everywhere => Some(Layout::Whole(self.servers.root())),
            Layout::Spread(_) => None,
        }
    }

    pub(super) fn row_by_row<'p>(&self, plan: &'p Plan, input: &Candidate<'p>) -> Candidate<'p> {
        let mut layout = input.layout.clone();
        match (&mut layout, &plan.operator) {
            (Layout::Everywhere, operator) if operator.exprs().any(Expr::is_volatile) => {
                layout = Layout::Whole(self.servers.root())
            }
            (Layout::Spread(spread), Operator::Compute(defined)) => {
                spread
                    .keys
                    .iter_mut()
                    .for_each(|equals| equals.extend(holding(equals, defined).collect_vec()));
            }
            _ => {}
        }
        self.over(plan, vec![input.clone()], layout)
    }

    /// `input` with equal `keys` in one task: as it is if they already are, else gathered or hashed.
    fn together<'p>(
        &self,
        input: &Candidate<'p>,
        keys: &[&Expr],
        name: &'static str,
    ) -> Vec<Candidate<'p>> {
        match &input.layout {
            Layout::Spread(spread) if spread.keys_among(keys.iter().copied()).is_none() => {
                let why = Why::Lacks(name, input.layout.lying(self.servers.root()));
                let hashed = self.shuffle(
                    input,
                    keys.iter().copied().cloned().collect(),
                    None,
                    why.clone(),
                );
                self.gather(input, || why)
                    .into_iter()
                    .chain(hashed)
                    .collect()
            }
            _ => vec![input.clone()],
        }
    }

    pub(super) fn aggregate<'p>(
        &self,
        plan: &'p Plan,
        aggregate: &Aggregate,
        input: &Candidate<'p>,
    ) -> Vec<Candidate<'p>> {
        let grouped = |input: &Candidate, aggregate: &Aggregate| match &input.layout {
            Layout::Spread(spread) => {
                let keys = spread
                    .keys
                    .iter()
                    .map(|equals| holding(equals, &aggregate.keys).collect())
                    .collect();
                Layout::Spread(Spread {
                    keys,
                    ..spread.clone()
                })
            }
            _ => self.one_task(input).unwrap_or(Layout::Everywhere),
        };
        let finish = |input: &Candidate<'p>, operator: Cow<'p, Operator>, aggregate: &Aggregate| {
            let placed = self.together(
                input,
                &aggregate.keys.iter().map(|(_, key)| key).collect_vec(),
                "grouping",
            );
            let each = placed.into_iter().map(|input| {
                let layout = grouped(&input, aggregate);
                self.node(
                    operator.clone(),
                    vec![input],
                    plan.output.clone(),
                    plan.rows,
                    layout,
                )
            });
            each.collect_vec()
        };
        let mut all = finish(input, Cow::Borrowed(&plan.operator), aggregate);
        let second = aggregate
            .calls
            .iter()
            .map(|(id, call)| Some((*id, call.second_phase(*id)?)))
            .collect::<Option<Vec<_>>>();
        if let Some(calls) = second.filter(|_| !std::rc::Rc::ptr_eq(&all[0].inputs[0], input)) {
            let first = Operator::Aggregate(Aggregate {
                partial: true,
                ..aggregate.clone()
            });
            let (output, tasks) = (first.made_columns().into(), input.layout.tasks() as f64);
            // The groups that a task meets, if its rows are drawn evenly from them all.
            let met = plan.rows * (1.0 - (-input.rows / tasks.max(1.0) / plan.rows.max(1.0)).exp());
            let partial = self.node(
                Cow::Owned(first),
                vec![input.clone()],
                output,
                met * tasks,
                grouped(input, aggregate),
            );
            let keys = aggregate
                .keys
                .iter()
                .map(|(id, key)| (*id, Expr::column(*id, key.ty)))
                .collect();
            let second = Aggregate {
                keys,
                calls,
                partial: false,
            };
            let in_two = finish(
                &partial,
                Cow::Owned(Operator::Aggregate(second.clone())),
                &second,
            );
            // Estimates can be far too low, and a first phase that does not help gives up.
            all = if plan.rows < 0.5 * input.rows || aggregate.keys.is_empty() {
                in_two
            } else {
                [all, in_two].concat()
            };
        }
        all
    }

    pub(super) fn window<'p>(
        &self,
        plan: &'p Plan,
        window: &Window,
        input: &Candidate<'p>,
    ) -> Vec<Candidate<'p>> {
        let placed = self.together(input, &window.partition.iter().collect_vec(), "window");
        placed
            .iter()
            .map(|input| {
                self.over(
                    plan,
                    vec![input.clone()],
                    self.one_task(input).unwrap_or(input.layout.clone()),
                )
            })
            .collect()
    }

    /// A sort or a limit. Each task does its own share, and one task then merges or cuts those.
    pub(super) fn first_rows<'p>(
        &self,
        plan: &'p Plan,
        input: &Candidate<'p>,
    ) -> Option<Candidate<'p>> {
        if let Some(layout) = self.one_task(input) {
            return Some(self.over(plan, vec![input.clone()], layout));
        }
        let root = Layout::Whole(self.servers.root());
        let own_share = |operator: Cow<'p, Operator>, rows: f64| {
            let rows = input.rows.min(rows * input.layout.tasks() as f64);
            self.node(
                operator,
                vec![input.clone()],
                input.output.clone(),
                rows,
                input.layout.clone(),
            )
        };
        match &plan.operator {
            Operator::Sort(sort) => {
                let (sorted, why) = (
                    own_share(Cow::Borrowed(&plan.operator), plan.rows),
                    Why::Plainly("one task merges the sorted rows"),
                );
                let merged = self.exchange(
                    &sorted,
                    (Route::Gather, Vec::new()),
                    root,
                    sort.keys.clone(),
                    why,
                )?;
                Some(merged.giving(plan.output.clone()))
            }
            Operator::Limit(limit) => {
                let each = Limit {
                    offset: 0,
                    count: limit.offset.saturating_add(limit.count),
                };
                let cut = own_share(Cow::Owned(Operator::Limit(each)), each.count as f64);
                Some(self.over(
                    plan,
                    vec![self.gather(&cut, || Why::Plainly("one task counts the rows for LIMIT"))?],
                    root,
                ))
            }
            _ => None,
        }
    }

    pub(super) fn union<'p>(
        &self,
        plan: &'p Plan,
        union: &Union,
        inputs: &[Vec<Candidate<'p>>],
    ) -> Vec<Candidate<'p>> {
        let cheapest = inputs.iter().map(|input| input[0].clone()).collect_vec();
        let why = Why::Plainly("the union's branches are divided differently");
        let hashed = cheapest
            .iter()
            .zip(&union.sources)
            .map(|(input, source)| self.shuffle(input, source.clone(), None, why.clone()));
        let spread = [hashed.collect(), Some(cheapest)]
            .into_iter()
            .flatten()
            .filter_map(|inputs: Vec<Candidate<'p>>| {
                let layout = self.union_layout(union, &inputs)?;
                Some(self.over(plan, inputs, Layout::Spread(layout)))
            });
        spread
            .chain(self.all_at_root(plan, inputs, "the union's branches meet in one task"))
            .collect()
    }

    /// The layout of branches that are all divided alike.
    fn union_layout(&self, union: &Union, inputs: &[Candidate]) -> Option<Spread> {
        let each = inputs.iter().zip(&union.sources).map(|(input, source)| {
            let Layout::Spread(spread) = &input.layout else {
                return None;
            };
            let defined = union
                .columns
                .iter()
                .copied()
                .zip(source.iter().cloned())
                .collect_vec();
            let keys = spread.keys.iter().map(|equals| {
                holding(equals, &defined)
                    .filter_map(|key| key.as_column())
                    .map(|id| self.columns.expr(id))
                    .collect()
            });
            Some(Spread {
                keys: keys.collect(),
                ..spread.clone()
            })
        });
        each.reduce(|all, next| {
            let (mut all, next) = all.zip(next).filter(|(all, next)| all.divides_like(next))?;
            all.keys
                .iter_mut()
                .zip(&next.keys)
                .for_each(|(equals, theirs)| equals.retain(|key| theirs.contains(key)));
            Some(Spread {
                homes: all.homes_with(&next, |a, b| a || b).ok()?,
                ..all
            })
        })?
    }
}
