//! The advisor, which recommends how to lay the tables and their indexes out for a workload.
//!
//! It uses *what-if analysis*: many designs that do not exist are estimated, and only the best few are
//! really built. A *design* says what becomes of each table that the workload uses.
//!
//! 1. Sample the workload's transactions, and give them values where they lack any.
//! 2. Run the sample once, to learn which rows each transaction touches.
//! 3. Search among the candidate keys, estimating where those rows would lie and how they would be found.
//! 4. Apply each of the best designs to a copy of the database, and run the sample there.
//! 5. Recommend the design that did best, and explain it.
//!
//! The copies share the database's stored rows, and are dropped afterwards.
//!
//! | Module | Job |
//! |---|---|
//! | `tables`, `replay`, `refusal` | numbering tables, running statements, and sorting their errors |
//! | `values` | finding and drawing a transaction's values (step 1) |
//! | `profile` | the rows that each transaction touches (step 2) |
//! | `study` | steps 1 and 2 together |
//! | `score` | what is counted, and its weights |
//! | `estimate` | a design's expected cost |
//! | `search` | the candidates, and the search among them (step 3) |
//! | `migration` | the scripts that make a design |
//! | `trial` | building and measuring one design (step 4) |
//! | `contest` | the trials of a search, and which wins (step 4) |
//! | `refine` | trying small changes to the best design (step 4) |
//! | `findings` | the verdict and its reasons (step 5) |
//! | `report` | those as text, JSON and HTML |

mod contest;
mod estimate;
mod findings;
mod migration;
mod profile;
mod refine;
mod refusal;
mod replay;
mod report;
mod score;
mod search;
mod study;
mod tables;
mod trial;
mod values;

use itertools::Itertools;

use crate::catalog::Catalog;
use crate::error::Result;
use crate::session::Session;
use crate::workload::Workload;
use contest::{CURRENT, Contest, MAX_FINALISTS};
use findings::Findings;
use report::Report;
use search::{Candidates, Search};
use study::Study;
use trial::{Judge, Trial};

/// What the advisor found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Advice {
    /// A report for people to read. It has the verdict, the reasons, the designs' figures, and the
    /// statements that get worse.
    pub report: String,
    /// The statements that apply the best design. There are none if that is the current one.
    pub script: String,
    /// The statements that create the tables anew, under the best design.
    pub schema: String,
    /// The report and the script as JSON.
    pub json: String,
    /// The report and the script as one web page, with pictures.
    pub html: String,
}

impl Session {
    /// Recommends a design for `workload`, a script in which a `-- weight: 100` comment says how often
    /// the next statement or transaction runs. It designs for the session's model, and does not change
    /// the database.
    pub fn advise(&self, workload: &str) -> Result<Advice> {
        self.advise_on(&workload_of(workload)?)
    }

    /// Measures the caller's own designs against the current one, and reports as [`Self::advise`]
    /// does. Each design is a name and the script that applies it. The database is not changed.
    pub fn compare(&self, workload: &str, designs: &[(&str, &str)]) -> Result<Advice> {
        self.compare_on(&workload_of(workload)?, designs)
    }

    /// Works like [`Self::advise`], on a workload that may have been read from logs. The session's
    /// [monitor](Self::monitor) can watch and cancel it.
    pub fn advise_on(&self, workload: &Workload) -> Result<Advice> {
        self.as_one_statement(|| search_for_design(self, workload))
    }

    /// Works like [`Self::compare`], on such a workload.
    pub fn compare_on(&self, workload: &Workload, designs: &[(&str, &str)]) -> Result<Advice> {
        self.as_one_statement(|| compare_designs(self, workload, designs))
    }
}

fn workload_of(text: &str) -> Result<Workload> {
    let mut workload = Workload::new();
    workload.read("the workload", text.as_bytes())?;
    Ok(workload)
}

fn search_for_design(original: &Session, workload: &Workload) -> Result<Advice> {
    let study = Study::new(original, workload)?;
    let evidence = study.evidence();
    let candidates = Candidates::new(&evidence);
    let mut search = Search::new(original, &evidence, &candidates)?;
    let mut judge = Judge::new(original, &study.tables, &study.profile)?;
    let mut contest = Contest {
        positions: vec![search.current()?],
        trials: vec![judge.run(CURRENT, "")?],
        refusals: Vec::new(),
        must_change: candidates.tables.values().any(|table| table.is_oversized),
    };

    // Estimates can be wrong, so the best few designs are applied and measured.
    for position in search.finalists()? {
        if contest.trials.len() + contest.refusals.len() <= MAX_FINALISTS {
            contest.enter(position, &search, &mut judge)?;
        }
    }
    let leader = contest.winner();
    if let Some(refined) = refine::refine(
        &mut search,
        &mut judge,
        &contest.positions[leader],
        &contest.trials[leader],
    )? {
        contest.enter(refined, &search, &mut judge)?;
    }

    let best = contest.winner();
    let Contest {
        positions,
        trials,
        refusals,
        ..
    } = contest;
    let findings = Findings {
        original,
        workload,
        study: &study,
        trials: &trials,
        best,
    };
    let report = findings.of_search(&mut search, &positions[best], &refusals)?;
    advice(&report, &study, &trials[best])
}

fn compare_designs(
    original: &Session,
    workload: &Workload,
    designs: &[(&str, &str)],
) -> Result<Advice> {
    let study = Study::new(original, workload)?;
    let mut judge = Judge::new(original, &study.tables, &study.profile)?;
    let mut trials = vec![judge.run(CURRENT, "")?];
    for (name, script) in designs {
        trials.push(judge.run(name, script)?);
    }

    let points = trials.iter().map(|trial| trial.score.points());
    let best = points.position_min_by(f64::total_cmp).unwrap_or(0);
    let findings = Findings {
        original,
        workload,
        study: &study,
        trials: &trials,
        best,
    };
    advice(&findings.of_comparison(), &study, &trials[best])
}

fn advice(report: &Report, study: &Study, best: &Trial) -> Result<Advice> {
    // The schema is that of the databases in use, without the tables that the workload makes for itself.
    let mut catalog = Catalog::clone(&best.catalog);
    for &table in &study.scratch_tables {
        let schema = &study.tables[table].schema;
        catalog.set_relation(&schema.database, &schema.name, None);
    }
    let used = study.profile.tables.iter();
    let databases = used.map(|&table| study.tables[table].schema.database.clone());

    Ok(Advice {
        report: report.text(),
        script: report.script.clone(),
        schema: migration::create_script(&catalog, &databases.unique().collect_vec())?,
        json: report.json(),
        html: report.html(),
    })
}
