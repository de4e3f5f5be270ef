//! The client commands, which the shell answers itself instead of sending them to the backend.
//!
//! `use` and `delimiter` are not here, because [`shoal::Script`] deals with them as it reads.

use std::num::NonZeroUsize;
use std::ops::ControlFlow::{Break, Continue};

use anyhow::{Result, anyhow, bail};
use clap::ValueEnum;
use itertools::Itertools;
use shoal::ScriptCommand;

use super::{Client, Flow, SOURCE_DEPTH_LIMIT, Stop, expand_home, open_script};
use crate::shell::backend::Backend;
use crate::shell::diagnostic::{Location, Origin};
use crate::shell::format::Format;
use crate::shell::help;
use crate::shell::lookup::Lookup;
use crate::shell::terminal::{counted, one_line, print_escaped};

impl Client<'_> {
    /// Runs a client command, and prints its answer or its error.
    pub(super) fn run_command(
        &mut self,
        command: ScriptCommand,
        location: Location,
    ) -> Result<Flow> {
        let answer: Result<String> = match command {
            ScriptCommand::Quit => return Ok(Break(Stop::Quit)),
            ScriptCommand::Source(name) => return self.source(name, location),
            ScriptCommand::Help(topic) => help::page(topic, &Lookup::new(self.backend)),
            ScriptCommand::Status => Ok(self.status()),
            ScriptCommand::Format(name) => self.set_format(name).map(|()| String::new()),
            ScriptCommand::MaxRows(count) => self.set_max_rows(count).map(|()| String::new()),
        };

        let text = match answer {
            Ok(text) => text,
            Err(error) => return Ok(self.fail_with(&error, location)),
        };
        if !self.narrator.is_quiet() {
            print_escaped(&text)?;
        }
        Ok(Continue(()))
    }

    /// Runs the script in the file `name`.
    fn source(&mut self, name: &str, location: Location) -> Result<Flow> {
        if self.source_depth == SOURCE_DEPTH_LIMIT {
            let error = anyhow!("source commands are nested more than {SOURCE_DEPTH_LIMIT} deep");
            // This stops even under --force, or a file that sources itself twice would never end.
            _ = self.fail_with(&error, location);
            return Ok(Break(Stop::Failed));
        }

        let path = expand_home(name);
        let file = match open_script(&path) {
            Ok(file) => file,
            Err(error) => return Ok(self.fail_with(&error, location)),
        };

        self.source_depth += 1;
        let flow = self.run_script(file, Origin::File(&path));
        self.source_depth -= 1;
        flow
    }

    fn set_format(&mut self, name: &str) -> Result<()> {
        let ignore_case = true;
        let Ok(format) = Format::from_str(name, ignore_case) else {
            let names = Format::value_variants().iter().join(", ");
            bail!("format takes one of {names}");
        };
        self.settings.format = format;
        Ok(())
    }

    fn set_max_rows(&mut self, count: &str) -> Result<()> {
        let Ok(count) = count.parse() else {
            bail!("maxrows takes a number, or 0 for no limit");
        };
        self.settings.max_rows = NonZeroUsize::new(count);
        Ok(())
    }

    /// Returns the answer to `status`, which has a line for each setting.
    fn status(&self) -> String {
        let database = self.current_database().unwrap_or("(none)");
        let backend_line = match self.backend {
            Backend::Local(_) => {
                let servers = counted(self.options.cluster.servers as u64, "server");
                let workers = counted(self.options.cluster.workers as u64, "worker");
                status_line("Cluster:", &format!("{servers}, {workers} each"))
            }
            Backend::Remote(address) => status_line("Connected to:", &address.to_string()),
        };
        let rows_shown = match self.settings.max_rows {
            Some(count) => count.to_string(),
            None => "all".into(),
        };

        let lines = [
            status_line("Version:", env!("CARGO_PKG_VERSION")),
            status_line("Current database:", database),
            backend_line,
            status_line("Format:", &self.settings.format.to_string()),
            status_line("Rows shown:", &rows_shown),
        ];
        lines.concat()
    }
}

fn status_line(label: &str, value: &str) -> String {
    format!("{label:<18}{}\n", one_line(value))
}
