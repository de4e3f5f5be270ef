//! The `help` command: the topics in `help.txt`, and the functions that the engine lists.

use anyhow::{Result, bail};
use itertools::Itertools;

use super::lookup::Lookup;

/// An overview, then topics. Each topic opens with `# ` and its names; examples are indented.
const PAGES: &str = include_str!("help.txt");
const PAGE_WIDTH: usize = 78;

/// Each topic's names, and its text.
fn topics() -> impl Iterator<Item = (&'static str, &'static str)> {
    PAGES
        .split("\n# ")
        .skip(1)
        .filter_map(|topic| topic.split_once('\n'))
}

/// Every word that `help` knows.
pub fn subjects(lookup: &Lookup) -> Vec<String> {
    let topics = topics()
        .flat_map(|(names, _)| names.split(' '))
        .chain(["functions"])
        .map(String::from);
    topics
        .chain(
            lookup
                .functions()
                .into_iter()
                .map(|[name, ..]| name.to_lowercase()),
        )
        .collect()
}

pub fn page(request: &str, lookup: &Lookup) -> Result<String> {
    let Some(subject) = request
        .split([' ', '('])
        .next()
        .filter(|word| !word.is_empty())
    else {
        let overview = PAGES.split("\n# ").next().unwrap_or_default();
        let names = topics()
            .filter_map(|(names, _)| names.split(' ').next())
            .chain(["functions"]);
        return Ok(format!("{overview}\n{}\n", list("Topics", names)));
    };
    let subject = subject.to_lowercase();
    let functions = lookup.functions();
    let mut pages = Vec::new();
    for (_, text) in topics().filter(|(names, _)| names.split(' ').contains(&subject.as_str())) {
        pages.push(format!("{}\n", text.trim_end()));
    }
    for [name, family, help] in functions
        .iter()
        .filter(|[name, ..]| name.eq_ignore_ascii_case(&subject))
    {
        // A function's help starts at its arguments; an operator's shows the whole expression.
        let name = if help.starts_with('(') {
            name.to_uppercase()
        } else {
            String::new()
        };
        pages.push(format!("{name}{help}\nFamily: {family}\n"));
    }
    let is_answered = !pages.is_empty();
    for (family, members) in &functions.iter().chunk_by(|[_, family, _]| family) {
        if subject == "functions" || (!is_answered && family.to_lowercase().contains(&subject)) {
            pages.push(list(family, members.map(|[name, ..]| name.as_str())));
        }
    }
    if pages.is_empty() {
        let similar = subjects(lookup)
            .into_iter()
            .filter(|known| known.contains(&subject))
            .unique()
            .take(8)
            .join(", ");
        let advice = if similar.is_empty() {
            "`help` lists the topics".into()
        } else {
            format!("try {similar}")
        };
        bail!("No help on '{request}'; {advice}");
    }
    Ok(pages.join("\n") + "\n")
}

/// A title, and words wrapped under it.
fn list<'a>(title: &str, words: impl Iterator<Item = &'a str>) -> String {
    let mut text = format!("{title}:");
    let mut column = PAGE_WIDTH;
    for word in words {
        if column + 2 + word.len() > PAGE_WIDTH {
            text.push('\n');
            column = 0;
        }
        text += &format!("  {word}");
        column += 2 + word.len();
    }
    text + "\n"
}
