//! The progress bar, which a background thread draws on standard error while a statement runs.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::backend::ProgressUpdate;
use super::terminal::{self, clip, one_line, write_stderr};

/// A statement that ends sooner than this shows no bar.
const INITIAL_DELAY: Duration = Duration::from_millis(400);
const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
/// The number of characters between the bar's brackets.
const BAR_WIDTH: u64 = 20;
/// This moves the cursor to the start of the line, and erases the line.
const CLEAR_LINE: &str = "\r\x1b[K";

/// A bar that can be started and stopped for one statement after another.
pub struct ProgressBar {
    state: Arc<Mutex<BarState>>,
}

/// What the bar shares with the thread that draws it.
#[derive(Default)]
struct BarState {
    /// When the running statement began, or `None` while the bar is stopped.
    started: Option<Instant>,
    is_on_screen: bool,
}

impl ProgressBar {
    /// Makes a bar that calls `poll` to learn how far the work is. It is only ever drawn on a
    /// terminal.
    pub fn new(poll: impl Fn() -> Option<ProgressUpdate> + Send + 'static) -> Self {
        let state = Arc::new(Mutex::new(BarState::default()));
        if *terminal::SUPPORTS_ESCAPE_CODES {
            let shared = Arc::downgrade(&state);
            thread::spawn(move || redraw_until_dropped(&shared, poll));
        }
        Self { state }
    }

    pub fn start(&self) {
        self.state.lock().started = Some(Instant::now());
    }

    /// Takes the bar off the screen until the next start.
    pub fn stop(&self) {
        let mut state = self.state.lock();
        if state.is_on_screen {
            write_stderr(CLEAR_LINE);
        }
        *state = BarState::default();
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        self.stop();
    }
}

fn redraw_until_dropped(state: &Weak<Mutex<BarState>>, poll: impl Fn() -> Option<ProgressUpdate>) {
    while let Some(state) = state.upgrade() {
        state.lock().draw(poll());
        thread::sleep(REDRAW_INTERVAL);
    }
}

impl BarState {
    fn draw(&mut self, update: Option<ProgressUpdate>) {
        let Some(started) = self.started else {
            return;
        };
        let elapsed = started.elapsed();
        if elapsed <= INITIAL_DELAY {
            return;
        }

        let work = match update {
            Some(update) => describe(&update),
            None => "running".into(),
        };
        let line = format!("{:.1} s  {work}", elapsed.as_secs_f64());

        // The line is clipped, because one that wrapped could not be erased.
        let max_width = usize::from(terminal::width()).saturating_sub(1);
        write_stderr(&format!("{CLEAR_LINE}{}", clip(&line, max_width)));
        self.is_on_screen = true;
    }
}

/// Returns the bar with its counts and label, as in `[#####---------------] 1/4 orders`.
fn describe(update: &ProgressUpdate) -> String {
    let ProgressUpdate { label, done, total } = update;
    let scaled = done.min(total).saturating_mul(BAR_WIDTH);
    let filled = scaled.checked_div(*total).unwrap_or(0);
    let bar: String = (0..BAR_WIDTH)
        .map(|cell| if cell < filled { '#' } else { '-' })
        .collect();
    format!("[{bar}] {done}/{total} {}", one_line(label))
}
