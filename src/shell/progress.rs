//! The progress bar: a thread that watches the running statement.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::backend::Progress;
use super::terminal::{self, clip, complain, one_line};

/// Quick statements show no bar.
const PATIENCE: Duration = Duration::from_millis(400);
const TICK: Duration = Duration::from_millis(100);
const BAR_WIDTH: u64 = 20;
const CLEAR_LINE: &str = "\r\x1b[K";

pub struct ProgressBar(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    started: Option<Instant>,
    drawn: bool,
}

impl ProgressBar {
    /// A bar that is only ever drawn on a terminal.
    pub fn new(progress: impl Fn() -> Option<Progress> + Send + 'static) -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        if *terminal::CAPABLE {
            let watched = Arc::downgrade(&state);
            thread::spawn(move || {
                while let Some(state) = watched.upgrade() {
                    state.lock().draw(progress());
                    thread::sleep(TICK);
                }
            });
        }
        Self(state)
    }

    pub fn start(&self) {
        self.0.lock().started = Some(Instant::now());
    }

    /// Takes the bar off the screen until the next statement.
    pub fn stop(&self) {
        let mut state = self.0.lock();
        if std::mem::take(&mut *state).drawn {
            complain(CLEAR_LINE);
        }
    }
}

impl State {
    fn draw(&mut self, progress: Option<Progress>) {
        let Some(elapsed) = self
            .started
            .map(|started| started.elapsed())
            .filter(|&time| time > PATIENCE)
        else {
            return;
        };
        let work = progress.map_or_else(|| "running".into(), |progress| describe(&progress));
        let line = format!("{:.1} s  {work}", elapsed.as_secs_f64());
        // A line that wrapped could not be erased.
        complain(&format!(
            "{CLEAR_LINE}{}",
            clip(&line, usize::from(terminal::width()).saturating_sub(1))
        ));
        self.drawn = true;
    }
}

fn describe(
    &Progress {
        ref label,
        done,
        total,
    }: &Progress,
) -> String {
    let filled = done
        .min(total)
        .saturating_mul(BAR_WIDTH)
        .checked_div(total)
        .unwrap_or(0);
    let bar: String = (0..BAR_WIDTH)
        .map(|cell| if cell < filled { '#' } else { '-' })
        .collect();
    format!("[{bar}] {done}/{total} {}", one_line(label))
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        self.stop();
    }
}
