//! Tests of `shoal advise`.

mod applications;
mod choices;
mod command;
mod recording;
mod shop;

use serde_json::Value;

use crate::{Scratch, output};

fn advice(arguments: &[&str]) -> String {
    output(&[&["advise"], arguments].concat(), "")
}

/// The advisor's report, as JSON.
struct Report(Value);

impl Report {
    fn new(arguments: &[&str]) -> Self {
        let json = advice(&[&["--format", "json"], arguments].concat());
        Self(serde_json::from_str(&json).unwrap())
    }

    /// Asks for advice on the tables that `setup` makes, or compares `designs`, which are named 0, 1 and so on.
    fn of_scripts(setup: &str, workload: &str, designs: &[&str]) -> Self {
        let scratch = Scratch::new();
        let mut arguments = vec![
            "--setup".into(),
            scratch.write("setup", setup),
            scratch.write("workload", workload),
        ];
        for (number, design) in designs.iter().enumerate() {
            arguments.extend([
                "--compare".into(),
                scratch.write(&number.to_string(), design),
            ]);
        }
        Self::new(&arguments.iter().map(String::as_str).collect::<Vec<_>>())
    }

    fn text(&self, key: &str) -> &str {
        self.0[key].as_str().unwrap()
    }

    fn list(&self, key: &str) -> &[Value] {
        self.0[key].as_array().unwrap()
    }

    fn table(&self, name: &str) -> &Value {
        self.list("tables")
            .iter()
            .find(|table| table["name"] == name)
            .unwrap()
    }

    fn layout(&self, table: &str) -> &str {
        self.table(table)["advised_layout"].as_str().unwrap()
    }

    /// The designs' names without their folders, best first.
    fn ranking(&self) -> Vec<&str> {
        let names = self
            .list("ranking")
            .iter()
            .map(|name| name.as_str().unwrap());
        names.map(|name| name.rsplit('/').next().unwrap()).collect()
    }

    fn best(&self) -> &Value {
        self.list("designs")
            .iter()
            .find(|design| design["name"] == self.0["best"])
            .unwrap()
    }

    /// Whether some item of a list has `words` in it.
    fn mentions(&self, key: &str, words: &str) -> bool {
        self.list(key)
            .iter()
            .any(|item| item.to_string().contains(words))
    }
}
