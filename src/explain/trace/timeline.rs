//! The timeline, in 80 columns: a row for each job, and then a lane for each server. It is plain
//! ASCII, since terminals disagree on the width of block characters.
//!
//! ```text
//!           0                  3.7 ms                  7.4 ms
//! planning  |[------------]                                 |
//! job 1     |               [--------------------]          |
//! root job  |              [-------------------------------]|
//!           |-----------------------------------------------|
//! server 0  |               [=======][======]               |
//!   queued  |               111111111                       |
//! ```
//!
//! Under PX, the lower part has a row for each worker of each job instead.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use itertools::Itertools;

use super::lanes::{Bar, Lane, Outcome, lanes, worker_rows};
use super::scheduling::planned_us;
use crate::explain::wording::{counted, time};
use crate::plan::{JobGraph, JobId, ROOT_JOB};
use crate::scheduler::Trace;

const LABEL_WIDTH: usize = 10;
const COLUMNS: usize = 68;

/// Past these limits, jobs share rows, a server's workers share rows, and the least busy servers
/// are left out.
const MAX_JOB_ROWS: usize = 24;
const MAX_WORKER_ROWS: usize = 4;
const MAX_SERVERS: usize = 32;

const LEGEND: &str =
    "[==] task  | short task  # several tasks  ! straggler  x lost  1-9,+ queued\n";

/// Under PX, a larger query shows only this many of each job's workers.
const MAX_PX_WORKERS: usize = 64;
const MAX_PX_WORKERS_OF_JOB: usize = 4;

const PX_LEGEND: &str = "\
    2.0 @3 is job 2's worker 0, on server 3.  | short  ! straggler  x lost\n\
    . waiting for rows  = working  > waiting for room, as shares and not in order\n";

/// The characters of one row.
type Cells = [char; COLUMNS];

const BLANK: Cells = [' '; COLUMNS];

/// Turns microseconds into columns.
#[derive(Clone, Copy)]
struct Scale {
    elapsed_us: u64,
}

impl Scale {
    /// Returns a time's distance from the left edge, in columns and fractions of one.
    fn position(self, time_us: u64) -> f64 {
        time_us as f64 * COLUMNS as f64 / self.elapsed_us.max(1) as f64
    }

    fn column(self, time_us: u64) -> usize {
        (self.position(time_us) as usize).min(COLUMNS - 1)
    }

    /// Returns the columns of a span. It leaves its last column to the span that follows it, unless
    /// that is its only column, or the timeline's last.
    fn columns(self, start_us: u64, end_us: u64) -> RangeInclusive<usize> {
        let first = self.column(start_us);
        let last = self.column(end_us);
        if last == COLUMNS - 1 {
            return first..=last;
        }
        first..=last.saturating_sub(1).max(first)
    }

    fn axis(self) -> String {
        let middle = time(self.elapsed_us / 2);
        let end = time(self.elapsed_us);
        let middle_width = COLUMNS - 8;
        format!("{:LABEL_WIDTH$}0{middle:^middle_width$}{end:>9}\n", "")
    }
}

pub fn timeline(graph: &JobGraph, trace: &Trace) -> String {
    let scale = Scale {
        elapsed_us: trace.elapsed_us,
    };

    // The upper part shows the planning and the jobs.
    let mut text = scale.axis();
    text += &planning_row(trace, scale);
    if trace.admission_wait_us > 0 {
        text += &admission_row(trace, scale);
    }
    text += &job_rows(graph, trace, scale);
    if trace.jobs.len() == 1 {
        let server = graph.servers.root();
        return text + &format!("The session ran the whole plan, on server {server}.\n");
    }

    if trace.is_pipelined {
        return text + &row("", ['-'; COLUMNS]) + &px_rows(graph, trace, scale);
    }

    // The lower part shows the tasks, on the servers that ran them.
    let lanes = lanes(trace);
    text += &row("", ['-'; COLUMNS]);
    for server in busiest_servers(&lanes) {
        text += &server_rows(server, &lanes[server], scale);
    }
    if lanes.len() > MAX_SERVERS {
        let left_out = counted(lanes.len() - MAX_SERVERS, "less busy server");
        text += &format!("The timeline leaves out {left_out}.\n");
    }
    text += LEGEND;

    let bars = lanes.iter().flat_map(Lane::bars);
    let stragglers = bars.filter(|bar| bar.outcome == Outcome::Straggler);
    if let Some(worst) = stragglers.max_by_key(|bar| bar.duration_us()) {
        text += &format!(
            "The worst straggler is {}: {} on server {}.\n",
            worst.name(),
            time(worst.duration_us()),
            worst.attempt.server
        );
    }
    text
}

fn row(label: &str, cells: Cells) -> String {
    format!("{label:LABEL_WIDTH$}|{}|\n", String::from_iter(cells))
}

/// Draws a span as `[`, `fill` and `]`. A span of one cell is drawn as `alone`.
fn draw(cells: &mut [char], fill: char, alone: char) {
    if let [first, middle @ .., last] = cells {
        *first = '[';
        middle.fill(fill);
        *last = ']';
    } else {
        cells.fill(alone);
    }
}

/// Shows the time before the root job began, in which the statement was parsed and planned.
fn planning_row(trace: &Trace, scale: Scale) -> String {
    let mut cells = BLANK;
    let columns = scale.columns(0, planned_us(trace));
    draw(&mut cells[columns], '-', '|');
    row("planning", cells)
}

/// Shows the time for which a PX statement queued for its workers.
fn admission_row(trace: &Trace, scale: Scale) -> String {
    let mut cells = BLANK;
    let start_us = planned_us(trace);
    let columns = scale.columns(start_us, start_us + trace.admission_wait_us);
    draw(&mut cells[columns], '-', '|');
    row("admission", cells)
}

/// Shows each job that began, and then the root job.
fn job_rows(graph: &JobGraph, trace: &Trace, scale: Scale) -> String {
    let cells_of = |jobs: &[JobId]| {
        let mut cells = BLANK;
        for &id in jobs {
            let job = &trace.jobs[id];
            draw(
                &mut cells[scale.columns(job.start_us, job.end_us)],
                '-',
                '|',
            );
        }
        cells
    };

    let mut begun_jobs = graph.run_order.clone();
    begun_jobs.retain(|&job| !trace.jobs[job].tasks.is_empty());
    let jobs_per_row = begun_jobs.len().div_ceil(MAX_JOB_ROWS).max(1);

    let mut text = String::new();
    for jobs in begun_jobs.chunks(jobs_per_row) {
        let label = match jobs {
            [job] => format!("job {job}"),
            _ => counted(jobs.len(), "job"),
        };
        text += &row(&label, cells_of(jobs));
    }
    text + &row("root job", cells_of(&[ROOT_JOB]))
}

/// Shows the PX workers of each job, or the busiest of them if there are many.
fn px_rows(graph: &JobGraph, trace: &Trace, scale: Scale) -> String {
    let is_large = trace.tasks().count() > MAX_PX_WORKERS;
    let mut text = String::new();
    let mut left_out = 0;
    let mut stragglers = Vec::new();
    for &job in &graph.run_order {
        let mut workers = worker_rows(trace, job);
        if is_large && workers.len() > MAX_PX_WORKERS_OF_JOB {
            left_out += workers.len() - MAX_PX_WORKERS_OF_JOB;
            workers.sort_by_key(|bars| Reverse(bars.last().map(Bar::busy_us)));
            workers.truncate(MAX_PX_WORKERS_OF_JOB);
            workers.sort_by_key(|bars| bars[0].number);
        }
        for bars in workers {
            let label = format!("{job}.{} @{}", bars[0].number, bars[0].task.server);
            text += &row(&label, px_worker_cells(&bars, scale));
            stragglers.extend(
                bars.into_iter()
                    .filter(|bar| bar.outcome == Outcome::Straggler),
            );
        }
    }

    if left_out > 0 {
        let left_out = counted(left_out, "less busy worker");
        text += &format!("The timeline leaves out {left_out}.\n");
    }
    text += PX_LEGEND;
    if let Some(worst) = stragglers.iter().max_by_key(|bar| bar.busy_us()) {
        text += &format!(
            "The worst straggler is {}: {} on server {}, besides its waits.\n",
            worst.name(),
            time(worst.busy_us()),
            worst.attempt.server
        );
    }
    text
}

/// Draws a worker's attempts. Only the totals of its waits are known, so they go at the bar's two ends.
fn px_worker_cells(bars: &[Bar], scale: Scale) -> Cells {
    let mut cells = BLANK;
    for bar in bars {
        let span = &mut cells[scale.columns(bar.attempt.start_us, bar.attempt.end_us)];
        match bar.outcome {
            Outcome::Normal => draw(span, '=', '|'),
            Outcome::Straggler => draw(span, '!', '!'),
            Outcome::Lost => {
                span.fill('x');
                continue;
            }
        }

        if let [_, inside @ .., _] = span {
            let width = inside.len();
            let columns = |wait_us: u64| (bar.share(wait_us) * width as f64).round() as usize;
            let waits = bar.waits();
            inside[..columns(waits.receive_us)].fill('.');
            inside[width - columns(waits.send_us)..].fill('>');
        }
    }
    cells
}

/// Returns the servers that the timeline has room for, in the order of their numbers.
fn busiest_servers(lanes: &[Lane]) -> Vec<usize> {
    let busy_us = |server: usize| lanes[server].bars().map(Bar::duration_us).sum::<u64>();
    let mut servers = (0..lanes.len()).collect_vec();
    servers.sort_by_cached_key(|&server| Reverse(busy_us(server)));
    servers.truncate(MAX_SERVERS);
    servers.sort_unstable();
    servers
}

/// Shows a server's workers, and its queue if tasks had to wait.
fn server_rows(server: usize, lane: &Lane, scale: Scale) -> String {
    let mut text = String::new();
    for position in 0..lane.rows.len().clamp(1, MAX_WORKER_ROWS) {
        let label = if position == 0 {
            format!("server {server}")
        } else {
            String::new()
        };
        let workers = lane.rows.iter().skip(position).step_by(MAX_WORKER_ROWS);
        text += &row(&label, worker_cells(workers.flatten().collect(), scale));
    }

    let queue = queue_cells(lane, scale);
    if queue != BLANK {
        text += &row("  queued", queue);
    }
    text
}

fn worker_cells(mut bars: Vec<&Bar>, scale: Scale) -> Cells {
    // Stragglers and lost attempts are drawn last, over whatever shares their columns.
    bars.sort_by_key(|bar| bar.outcome);

    let mut cells = BLANK;
    for bar in bars {
        let span = &mut cells[scale.columns(bar.attempt.start_us, bar.attempt.end_us)];
        match bar.outcome {
            Outcome::Straggler => draw(span, '!', '!'),
            Outcome::Lost => span.fill('x'),
            Outcome::Normal => {
                let shared = span.iter().positions(|&cell| cell != ' ').collect_vec();
                draw(span, '=', '|');
                for position in shared {
                    span[position] = '#';
                }
            }
        }
    }
    cells
}

/// Shows how many tasks were waiting for a worker in each column, on average.
fn queue_cells(lane: &Lane, scale: Scale) -> Cells {
    let mut waiting: [f64; COLUMNS] = [0.0; COLUMNS];
    for bar in lane.bars() {
        let from = scale.position(bar.sent_us());
        let to = scale.position(bar.attempt.start_us);

        // A wait adds to each column the part of that column that it covers.
        for (column, tasks) in waiting.iter_mut().enumerate() {
            let left_edge = column as f64;
            let covered = to.min(left_edge + 1.0) - from.max(left_edge);
            *tasks += covered.max(0.0);
        }
    }

    waiting.map(|tasks| match tasks.round() as u32 {
        0 => ' ',
        tasks => char::from_digit(tasks, 10).unwrap_or('+'),
    })
}
