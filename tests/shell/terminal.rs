//! Runs the binary on a pseudo-terminal, and reads its screen through a terminal emulator.
//!
//! Tests wait for what the screen shows and never for a time, so a busy machine only makes them
//! slower.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, PtySize, native_pty_system};

use crate::SHOAL;

pub const PROMPT: &str = "shoal [test]>";
const SIZE: PtySize = PtySize {
    rows: 200,
    cols: 80,
    pixel_width: 0,
    pixel_height: 0,
};
/// Only a failing test waits this long.
const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    emulator: vt100::Parser,
}

impl Terminal {
    /// Starts the shell with `home` as its home and working directory, and waits for its prompt.
    pub fn open(home: &Path, environment: &[(&str, &str)]) -> Self {
        let mut terminal = Self::spawn(home, environment, &[]);
        terminal.wait_for_prompts(1);
        terminal
    }

    /// Starts the shell with arguments, and does not wait for it.
    pub fn spawn(home: &Path, environment: &[(&str, &str)], arguments: &[&str]) -> Self {
        let pair = native_pty_system().openpty(SIZE).unwrap();
        let mut command = CommandBuilder::new(SHOAL);
        command.args(arguments);
        command.env_clear();
        command.cwd(home);
        command.env("HOME", home);
        command.env("TERM", "xterm");
        for (name, value) in environment {
            command.env(name, value);
        }

        // A thread forwards the output, so that a wait for it can time out.
        let (sender, output) = mpsc::channel();
        let mut reader = pair.master.try_clone_reader().unwrap();
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                sender.send(buffer[..length].to_vec()).ok();
            }
        });

        Self {
            child: pair.slave.spawn_command(command).unwrap(),
            keyboard: pair.master.take_writer().unwrap(),
            output,
            emulator: vt100::Parser::new(
                SIZE.rows.try_into().unwrap(),
                SIZE.cols.try_into().unwrap(),
                0,
            ),
        }
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Presses keys that end an entry, and returns the screen from that entry up to the next
    /// prompt.
    #[track_caller]
    pub fn submit(&mut self, keys: &str) -> String {
        let prompts = self.text().matches(PROMPT).count();
        self.press(keys);
        self.wait_for_prompts(prompts + 1);
        self.text().rsplit(PROMPT).nth(1).unwrap().to_owned()
    }

    /// Types a line and presses Enter.
    #[track_caller]
    pub fn enter(&mut self, line: &str) -> String {
        self.submit(&format!("{line}\r"))
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        self.wait_until(|screen| screen.contains(text));
    }

    pub fn text(&self) -> String {
        self.emulator.screen().contents()
    }

    pub fn has_colour(&self) -> bool {
        let cells = (0..SIZE.rows).flat_map(|row| (0..SIZE.cols).map(move |column| (row, column)));
        cells
            .filter_map(|(row, column)| self.emulator.screen().cell(row, column))
            .any(|cell| cell.fgcolor() != vt100::Color::Default || cell.bold() || cell.dim())
    }

    /// Presses keys that end the shell, and checks that it ends well.
    pub fn leave(mut self, keys: &str) {
        self.press(keys);
        self.wait_for("Bye");
        assert!(self.child.wait().unwrap().success());
    }

    #[track_caller]
    fn wait_for_prompts(&mut self, count: usize) {
        self.wait_until(|screen| {
            screen.matches(PROMPT).count() >= count && screen.trim_end().ends_with(PROMPT)
        });
    }

    #[track_caller]
    fn wait_until(&mut self, is_ready: impl Fn(&str) -> bool) {
        let deadline = Instant::now() + TIMEOUT;
        while !is_ready(&self.text()) {
            match self
                .output
                .recv_timeout(deadline.saturating_duration_since(Instant::now()))
            {
                Ok(bytes) => self.emulator.process(&bytes),
                Err(error) => panic!("{error}; the screen shows:\n{}", self.text()),
            }
        }
    }
}

impl Drop for Terminal {
    /// A failed test must not leave its shell running.
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.child.kill().ok();
        }
    }
}
