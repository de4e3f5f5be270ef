//! The timeline, in 80 columns: a row for each job, and a lane for each server. It is plain ASCII, as
//! terminals disagree on the width of block characters.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use itertools::Itertools;

use super::bars::{Bar, Lane, Outcome, lanes};
use super::in_run_order;
use crate::explain::grid::{counted, time};
use crate::plan::JobGraph;
use crate::scheduler::Trace;

const LABEL: usize = 10;
const COLUMNS: usize = 68;

/// With more than these, jobs share rows, a server's workers share rows, and the least busy
/// servers are left out.
const JOB_ROWS: usize = 24;
const WORKER_ROWS: usize = 4;
const SERVERS: usize = 32;

const LEGEND: &str =
    "[==] task  | short task  # several  ! straggler  x lost  1-9,+ tasks queued\n";

type Cells = [char; COLUMNS];

/// Turns microseconds into columns.
#[derive(Clone, Copy)]
struct Scale {
    elapsed_us: u64,
}

impl Scale {
    fn column(self, us: u64) -> usize {
        ((us * COLUMNS as u64 / self.elapsed_us.max(1)) as usize).min(COLUMNS - 1)
    }

    /// Spans that follow each other get different columns, unless one is shorter than a column.
    fn span(self, start_us: u64, end_us: u64) -> RangeInclusive<usize> {
        let (first, after) = (self.column(start_us), self.column(end_us));
        first..=if after == COLUMNS - 1 {
            after
        } else {
            after.saturating_sub(1).max(first)
        }
    }

    fn axis(self) -> String {
        let (half, end) = (time(self.elapsed_us / 2), time(self.elapsed_us));
        format!(
            "{:LABEL$}0{half:^middle$}{end:>9}\n",
            "",
            middle = COLUMNS - 8
        )
    }
}

pub fn timeline(graph: &JobGraph, trace: &Trace) -> String {
    let (scale, lanes) = (
        Scale {
            elapsed_us: trace.elapsed_us,
        },
        lanes(trace),
    );
    let mut text = scale.axis() + &planning(trace, scale) + &jobs(graph, trace, scale);
    if trace.jobs.len() == 1 {
        return text
            + &format!(
                "The session ran the whole plan, on server {}.\n",
                graph.servers.root()
            );
    }
    text += &row("", ['-'; COLUMNS]);
    let busy = |server: &usize| {
        lanes[*server]
            .iter()
            .flatten()
            .map(Bar::length_us)
            .sum::<u64>()
    };
    for server in (0..lanes.len())
        .sorted_by_cached_key(|server| Reverse(busy(server)))
        .take(SERVERS)
        .sorted()
    {
        text += &lane(&format!("server {server}"), &lanes[server], scale);
    }
    if let left @ 1.. = lanes.len().saturating_sub(SERVERS) {
        text += &format!("and {}, less busy\n", counted(left, "more server"));
    }
    let stragglers = lanes
        .iter()
        .flatten()
        .flatten()
        .filter(|bar| bar.outcome == Outcome::Straggler);
    let slowest = stragglers.max_by_key(|bar| bar.length_us()).map(|bar| {
        format!(
            "The worst straggler is {}: {} on server {}.\n",
            bar.name(),
            time(bar.length_us()),
            bar.attempt.server
        )
    });
    text + LEGEND + &slowest.unwrap_or_default()
}

fn row(label: &str, cells: Cells) -> String {
    format!("{label:LABEL$}|{}|\n", String::from_iter(cells))
}

fn draw(cells: &mut [char], fill: char, alone: char) {
    match cells {
        [first, middle @ .., last] => {
            (*first, *last) = ('[', ']');
            middle.fill(fill);
        }
        _ => cells.fill(alone),
    }
}

/// The time before the root job began, in which the statement was parsed and planned.
fn planning(trace: &Trace, scale: Scale) -> String {
    let mut cells = [' '; COLUMNS];
    draw(&mut cells[scale.span(0, trace.jobs[0].start_us)], '-', '|');
    row("planning", cells)
}

fn jobs(graph: &JobGraph, trace: &Trace, scale: Scale) -> String {
    let begun = in_run_order(graph)
        .filter(|&job| job != 0 && !trace.jobs[job].tasks.is_empty())
        .collect_vec();
    let rows = begun
        .chunks(begun.len().div_ceil(JOB_ROWS).max(1))
        .chain([&[0][..]])
        .map(|jobs| {
            let mut cells = [' '; COLUMNS];
            for job in jobs.iter().map(|&job| &trace.jobs[job]) {
                draw(&mut cells[scale.span(job.start_us, job.end_us)], '-', '|');
            }
            match jobs {
                [0] => row("root job", cells),
                [job] => row(&format!("job {job}"), cells),
                _ => row(&counted(jobs.len(), "job"), cells),
            }
        });
    rows.collect()
}

fn lane(label: &str, lane: &Lane, scale: Scale) -> String {
    let rows = (0..lane.len().clamp(1, WORKER_ROWS)).map(|at| {
        let bars = lane.iter().skip(at).step_by(WORKER_ROWS).flatten();
        row(if at == 0 { label } else { "" }, worker(bars, scale))
    });
    rows.chain(queue(lane, scale).map(|cells| row("  queued", cells)))
        .collect()
}

/// What stands out is drawn last, over whatever shares its columns.
fn worker<'a>(bars: impl Iterator<Item = &'a Bar<'a>>, scale: Scale) -> Cells {
    let mut cells = [' '; COLUMNS];
    for bar in bars.sorted_by_key(|bar| bar.outcome) {
        let own = &mut cells[scale.span(bar.attempt.start_us, bar.attempt.end_us)];
        match bar.outcome {
            Outcome::Straggler => draw(own, '!', '!'),
            Outcome::Lost => own.fill('x'),
            Outcome::Usual => {
                let shared = own.iter().positions(|&cell| cell != ' ').collect_vec();
                draw(own, '=', '|');
                shared.into_iter().for_each(|at| own[at] = '#');
            }
        }
    }
    cells
}

/// How many tasks waited for a worker in each column, on average; `None` if that is always none.
fn queue(lane: &Lane, scale: Scale) -> Option<Cells> {
    let mut waiting = [0.0; COLUMNS];
    let place = |us: u64| us as f64 * COLUMNS as f64 / scale.elapsed_us.max(1) as f64;
    for bar in lane.iter().flatten() {
        let (from, to) = (place(bar.sent_us()), place(bar.attempt.start_us));
        let (first, last) = (
            scale.column(bar.sent_us()),
            scale.column(bar.attempt.start_us),
        );
        for (column, tasks) in waiting.iter_mut().enumerate().take(last + 1).skip(first) {
            *tasks += to.min(column as f64 + 1.0) - from.max(column as f64);
        }
    }
    let cells = waiting.map(|tasks: f64| match tasks.round() as u32 {
        0 => ' ',
        tasks => char::from_digit(tasks, 10).unwrap_or('+'),
    });
    (cells != [' '; COLUMNS]).then_some(cells)
}
