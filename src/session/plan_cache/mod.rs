//! A session's plan cache, for statements that find their rows by one value, or one range, of a key.
//!
//! Planning such a statement takes longer than running it, and an application sends the same few again
//! and again. So, under `ob4` as in OceanBase, its plan is kept and is given each later statement's
//! values. It then keeps its index whatever they are, until the table is measured again at another size.
//!
//! | Module | Job |
//! |---|---|
//! | this file | finding, keeping and running cached plans |
//! | `text` | telling a statement's values from the rest of its text |
//! | `template` | a plan without its values, and filling them in |

mod template;
mod text;

use std::sync::Arc;

use foldhash::HashMap;

use super::select::stream_rows;
use super::statement::Outcome;
use super::{RunningStatement, Sink};
use crate::catalog::Model;
use crate::error::Result;
use crate::parser::write_shape;
use crate::plan::{JobGraph, Placement};
use crate::write::run_change;
use template::Template;
use text::{Outline, SplitText, Verb};

/// A cache that has this many plans is emptied before it takes another.
const MAX_PLANS: usize = 256;

/// The plans, by their statements' text without the values.
#[derive(Default)]
pub struct PlanCache(HashMap<String, Arc<CachedPlan>>);

pub struct CachedPlan {
    template: Template,
    /// The statements' shape, for `sys.digests`.
    pub shape: String,
}

impl PlanCache {
    /// Forgets every plan, as a change of database or of a system variable calls for.
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

/// What the cache has to say of one statement.
pub enum CacheLookup {
    /// The statement has run, from a cached plan.
    Hit(Result<Outcome>),
    /// It has to be planned. If there is a key, its plan may be worth keeping.
    Miss(Option<String>),
}

impl RunningStatement<'_> {
    /// Runs the statement from a cached plan, if there is one that fits.
    pub fn run_from_cache(&mut self, sink: &mut dyn Sink) -> CacheLookup {
        if self.session.variables.model() != Model::Ob4 {
            return CacheLookup::Miss(None);
        }
        let Some(SplitText { key, values }) = SplitText::of(self.sql, self) else {
            return CacheLookup::Miss(None);
        };
        let Some(cached) = self.session.plan_cache.0.get(&key).cloned() else {
            return CacheLookup::Miss(Some(key));
        };

        let template = &cached.template;
        if template.verb == Verb::Update
            && let Err(error) = self.session.check_room_for_rows()
        {
            return CacheLookup::Hit(Err(error));
        }

        // A write must settle on its snapshot before it is planned.
        if template.verb != Verb::Select {
            self.secure_snapshot();
        }
        let graph = template.fill(&values, &self.catalog);
        let Some(graph) = graph.and_then(|graph| self.place(graph)) else {
            return CacheLookup::Miss(Some(key));
        };

        self.cached_plan = Some(cached.clone());
        if template.verb == Verb::Select {
            return CacheLookup::Hit(stream_rows(self, &graph, sink));
        }
        if self.session.variables.strict_mode() {
            self.truncations.make_errors();
        }
        let targets = [template.changed_table(graph.scans()[0])];
        CacheLookup::Hit(self.write(|this| run_change(this, &graph, &targets, false)))
    }

    /// Routes a filled plan. Its one job must then be where its scan can run.
    fn place(&self, mut graph: JobGraph) -> Option<Arc<JobGraph>> {
        let scans = graph.scans();
        let route = self.route_scans(&scans, graph.write().map(|(_, write)| write));
        let scan = scans[0];
        let servers = &self.catalog.servers;
        let runs_anywhere = scan.path.is_distributed || scan.table.schema.duplicate;
        if !runs_anywhere
            && scan.partitioned_table().leader(scan.partitions[0], servers) != route.root
        {
            return None;
        }

        graph.servers = servers.rooted_at(route.root);
        graph.arrival = route.arrival;
        graph.jobs[0].placements = Arc::from([Placement::OnServer(route.root)]);
        Some(Arc::new(graph))
    }

    /// Keeps the plan of a statement that has just succeeded, if it is of the right kind.
    pub fn cache_plan(&mut self, key: String) {
        let [query] = &self.queries[..] else {
            return;
        };
        if query.graph.jobs.len() > 1 || !self.warnings.borrow().is_empty() {
            return;
        }
        let Some(outline) = Outline::of(&key) else {
            return;
        };
        let Some(template) = Template::new(&outline, &query.graph, self.session.database()) else {
            return;
        };

        let mut shape = String::new();
        write_shape(self.sql, &mut shape);
        let plans = &mut self.session.plan_cache.0;
        if plans.len() == MAX_PLANS {
            plans.clear();
        }
        plans.insert(key, Arc::new(CachedPlan { template, shape }));
    }
}
