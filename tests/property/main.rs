//! No partitioning, placement, index, hint, setting or fault may change an answer. Random statements run
//! on a random cluster, and on plain tables on one server with every optional pass off, and must agree.
//! Each set of tables is first queried, and then goes through a `history` of writes. Throughout, `audit`
//! checks that each index equals its table.
//!
//! | Modules | Job |
//! |---|---|
//! | `world`, `table`, `partitioning` | making the tables, their indexes and the settings |
//! | `query`, `expression`, `identity`, `keyed`, `write` | making the statements |
//! | `faults` | stopping servers under them |
//! | `client` | turning results into comparable answers |
//! | `random`, `counts` | the choices that all draw on, and the tally that is printed |
//!
//! `SHOAL_QUERIES` sets the length of the run, and `SHOAL_STEPS` that of each history. Each set of
//! tables has a seed of its own, and those count up from `SHOAL_SEED`:
//!
//! ```sh
//! SHOAL_SEED=7 SHOAL_QUERIES=100000 cargo test --release --test property -- --nocapture
//! ```

mod audit;
mod client;
mod counts;
mod expression;
mod faults;
mod history;
mod identity;
mod keyed;
mod partitioning;
mod query;
mod random;
mod table;
mod world;
mod write;

use std::thread;

use fastrand::Rng;

use audit::audit;
use client::{Answer, CANNOT_RUN_AGAIN, Client, OUT_OF_MEMORY, failed_with, is_refused};
use counts::Counts;
use faults::{Resources, Schedule};
use history::History;
use query::{Case, Form};
use random::Choose;
use world::{Settings, World, set_random_zone};

const QUERIES_PER_WORLD: u64 = 50;

/// The stack is so large that a session need not map a stack of its own for each statement.
const STACK_BYTES: usize = 256 << 20;

/// It is the binary's only test, as it counts the process's threads and files.
#[test]
fn answers_do_not_depend_on_the_plan() {
    let runner = thread::Builder::new().stack_size(STACK_BYTES);
    runner
        .spawn(check_worlds)
        .unwrap()
        .join()
        .expect("all agree");
}

fn check_worlds() {
    let first_seed = variable("SHOAL_SEED", 1);
    let queries = variable("SHOAL_QUERIES", 1000);
    let steps = variable("SHOAL_STEPS", 20);

    // Rayon's threads start when first needed and then stay, so they are started before the count.
    rayon::join(|| (), || ());
    let resources = Resources::held();

    let mut counts = Counts::default();
    for world in 0..queries.div_ceil(QUERIES_PER_WORLD) {
        let seed = first_seed + world;
        let remaining = queries - world * QUERIES_PER_WORLD;
        check_world(seed, remaining.min(QUERIES_PER_WORLD), steps, &mut counts);
        assert!(
            resources.are_back(),
            "SHOAL_SEED={seed} leaks: {resources:?}, {:?}",
            Resources::held()
        );
    }

    // Empty answers agree too easily, so most queries must give rows.
    for (what, count) in &counts.0 {
        println!("{count:>10} {what}");
    }
    assert!(
        queries < 500 || counts.0["queries that gave rows"] > queries / 2,
        "too many are empty"
    );
}

fn variable(name: &str, default: u64) -> u64 {
    let parse = |text: String| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a number"))
    };
    std::env::var(name).map_or(default, parse)
}

fn check_world(seed: u64, queries: u64, steps: u64, counts: &mut Counts) {
    let mut rng = Rng::with_seed(seed);
    let world = World::new(&mut rng);
    let mut tested = Client::open(&world.tested);
    let mut reference = Client::open(&world.reference);
    tested
        .script
        .insert_str(0, &format!("-- SHOAL_SEED={seed}\n"));

    for _ in 0..queries {
        let settings = Settings::new(&mut rng);
        let case = Case::new(&mut rng);
        let set_zone = set_random_zone(&mut rng);
        tested.run(&set_zone);
        reference.run(&set_zone);

        // Stopping a server waits for a write's transaction, so it could not land in the middle.
        let faulty = world.running.len() > 1 && case.form != Form::Write && rng.percent(10);
        let schedule = faulty.then(|| Schedule::new(&mut rng, &world.running));

        // The tested cluster answers first. It may refuse only if its memory was made scarce, or if a
        // server was stopped with rows that cannot be made again.
        tested.run(&settings.statement());
        let found = match &schedule {
            Some(schedule) => {
                schedule.during(&mut tested, |client| client.answer(&case.tested, case.form))
            }
            None => tested.answer(&case.tested, case.form),
        };
        if faulty {
            let retried =
                "SELECT COUNT(*) FROM sys.tasks WHERE query_id = LAST_QUERY_ID() AND attempts > 1";
            counts.add("fault schedules", 1_u8);
            counts.add(
                "fault schedules that made a task run again",
                tested.number(retried) > 0,
            );
        }

        // What a write changes is rolled back, so that a failure needs no earlier statement to show.
        // Harm done by a query's failing tasks would last, and be found when the history begins.
        if case.form == Form::Write || faulty {
            let script = tested.script.clone();
            tested.script += &format!("\n{set_zone};\n{};\n{};", settings.statement(), case.tested);
            tested.run(&Settings::plain().statement());
            for table in &world.tables {
                if case.tested.contains(&format!(" {} ", table.name)) {
                    audit(&mut tested, table, counts);
                }
            }
            tested.run("ROLLBACK");
            tested.script = script;
            counts.add("audits after a query's write or fault", 1_u8);
        }
        if settings.scarce_memory && failed_with(&found, OUT_OF_MEMORY) {
            counts.add("queries refused for lack of memory, and not compared", 1_u8);
            continue;
        }

        // The layered scheduler cannot make random rows again, and PX cannot take rows back.
        let ran_under_px = tested.run("SELECT @@shoal_model") == ["ob4"];
        if faulty
            && failed_with(&found, CANNOT_RUN_AGAIN)
            && (case.tested.contains("RAND()") || ran_under_px)
        {
            counts.add("queries that could not run again, and not compared", 1_u8);
            continue;
        }

        // A disagreement prints two scripts that reproduce it in the shell.
        let expected = reference.answer(&case.reference, case.form);
        reference.run("ROLLBACK");
        assert!(
            agree(&found, &expected, case.form),
            "SHOAL_SEED={seed} fails\n\n{}\n{set_zone};\n{};\n{};\n-- with {schedule:?} gave {found:?}\n\n{}\n{set_zone};\n{};\n\
             -- gave {expected:?}",
            world.tested,
            settings.statement(),
            case.tested,
            world.reference,
            case.reference,
        );

        count_case(&case, &settings, &found, counts);
    }
    count_tasks(&mut tested, counts);

    History::new(rng, world, &mut tested, &mut reference, counts).run(steps);

    // No statement may leave intermediate results on a server.
    assert_eq!(
        tested.number("SELECT SUM(interm_bytes) FROM sys.servers"),
        0,
        "SHOAL_SEED={seed} leaks"
    );
    counts.add("sets of tables", 1_u8);
}

/// No query can fail. A write can, by giving a column a value that it cannot hold.
fn agree(found: &Answer, expected: &Answer, form: Form) -> bool {
    (found.is_ok() && found == expected)
        || (form == Form::Write && is_refused(found) && is_refused(expected))
}

fn count_case(case: &Case, settings: &Settings, found: &Answer, counts: &mut Counts) {
    counts.add("queries", 1_u8);
    counts.add(
        "queries that gave rows",
        found.as_ref().is_ok_and(|rows| !rows.is_empty()),
    );
    counts.add("queries that followed a write", case.form == Form::Write);
    counts.add(
        "queries split into true, false and NULL",
        case.form == Form::Split,
    );
    counts.add(
        "queries with a distribution hint",
        case.tested.contains("pq_distribute"),
    );
    counts.add(
        "queries with optimizer passes off",
        !settings.disabled_passes.is_empty(),
    );
    counts.add("queries with ROLLUP", case.tested.contains("ROLLUP"));
    counts.add(
        "queries that read a CTE twice",
        case.tested.matches(" cte ").count() > 2,
    );
    counts.add(
        "queries with LIMIT among ties or by RAND()",
        case.form == Form::ReadTwice,
    );
    counts.add("queries with two rows to a batch", settings.small_batches);
    counts.add("queries with failing tasks", settings.failing_tasks);
}

fn count_tasks(client: &mut Client, counts: &mut Counts) {
    let sums = "SELECT COUNT(*), SUM(state = 'pruned'), SUM(attempts > 1), SUM(bytes_spilled > 0) FROM sys.tasks";
    let names = [
        "tasks",
        "tasks pruned at run time",
        "tasks that ran again",
        "tasks that spilled",
    ];
    for (name, sum) in names.into_iter().zip(client.run(sums).concat().split('|')) {
        counts.add(name, sum.parse::<u64>().unwrap());
    }
}
