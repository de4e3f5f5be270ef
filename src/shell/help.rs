//! The `help` command, which covers the topics in `help.txt` and the functions that the engine
//! lists.

use anyhow::{Result, bail};
use itertools::Itertools;

use super::lookup::{ListedFunction, Lookup};

/// The overview, followed by the topics. A topic starts with a line of `# ` and its names. Lines
/// that are indented by four spaces are examples, which a test runs.
const HELP_TEXT: &str = include_str!("help.txt");
const TOPIC_MARKER: &str = "\n# ";
/// The subject that lists every function. It has no topic in `help.txt`.
const ALL_FUNCTIONS: &str = "functions";
const PAGE_WIDTH: usize = 78;
/// The most subjects that are suggested for an unknown one.
const MAX_SUGGESTIONS: usize = 8;

/// One topic of `help.txt`.
struct Topic {
    /// The words that ask for it. The overview lists the first.
    names: Vec<&'static str>,
    text: &'static str,
}

fn topics() -> impl Iterator<Item = Topic> {
    HELP_TEXT.split(TOPIC_MARKER).skip(1).map(|section| {
        let (names, text) = section.split_once('\n').expect("each topic has text");
        let names = names.split(' ').collect();
        Topic { names, text }
    })
}

/// Returns every word that `help` knows.
pub fn subjects(lookup: &Lookup) -> Vec<String> {
    let mut subjects = Vec::new();
    for topic in topics() {
        subjects.extend(topic.names.into_iter().map(String::from));
    }
    subjects.push(ALL_FUNCTIONS.into());
    for function in lookup.functions() {
        subjects.push(function.name.to_lowercase());
    }
    subjects
}

/// Returns the answer to `help REQUEST`. Only the first word counts, so `help concat(a, b)` works.
pub fn page(request: &str, lookup: &Lookup) -> Result<String> {
    let word_end = request.find([' ', '(']).unwrap_or(request.len());
    let subject = request[..word_end].to_lowercase();
    if subject.is_empty() {
        return Ok(overview());
    }

    // A word can name both a topic and a function, as `insert` does.
    let functions = lookup.functions();
    let mut sections = Vec::new();
    for topic in topics() {
        if topic.names.contains(&subject.as_str()) {
            sections.push(format!("{}\n", topic.text.trim_end()));
        }
    }
    for function in &functions {
        if function.name.eq_ignore_ascii_case(&subject) {
            sections.push(describe_function(function));
        }
    }

    // Any other word may be part of the name of a family of functions.
    if sections.is_empty() {
        sections = list_families(&functions, &subject);
    }
    if sections.is_empty() {
        bail!("No help on '{request}'; {}", suggestion(&subject, lookup));
    }
    Ok(sections.join("\n") + "\n")
}

/// Returns the answer to `help` alone, which ends with the list of topics.
fn overview() -> String {
    let (text, _) = HELP_TEXT
        .split_once(TOPIC_MARKER)
        .expect("there are topics");
    let names = topics().map(|topic| topic.names[0]).chain([ALL_FUNCTIONS]);
    format!("{text}\n{}\n", wrapped_list("Topics", names))
}

fn describe_function(function: &ListedFunction) -> String {
    let ListedFunction { name, family, help } = function;
    // A function's help starts at its arguments, but an operator's shows the whole expression.
    if help.starts_with('(') {
        format!("{}{help}\nFamily: {family}\n", name.to_uppercase())
    } else {
        format!("{help}\nFamily: {family}\n")
    }
}

/// Lists the functions of each family whose name contains `subject`.
fn list_families(functions: &[ListedFunction], subject: &str) -> Vec<String> {
    let mut sections = Vec::new();
    for members in functions.chunk_by(|a, b| a.family == b.family) {
        let family = &members[0].family;
        if subject == ALL_FUNCTIONS || family.to_lowercase().contains(subject) {
            let names = members.iter().map(|function| function.name.as_str());
            sections.push(wrapped_list(family, names));
        }
    }
    sections
}

/// Says what to try instead of an unknown subject.
fn suggestion(subject: &str, lookup: &Lookup) -> String {
    let similar = subjects(lookup)
        .into_iter()
        .filter(|known| known.contains(subject))
        .unique()
        .take(MAX_SUGGESTIONS)
        .join(", ");
    if similar.is_empty() {
        "`help` lists the topics".into()
    } else {
        format!("try {similar}")
    }
}

/// Returns a title, with the words wrapped to the page's width under it.
fn wrapped_list<'a>(title: &str, words: impl Iterator<Item = &'a str>) -> String {
    const GAP: &str = "  ";
    let mut text = format!("{title}:");
    // The title's line counts as full, so that the first word starts a new one.
    let mut line_width = PAGE_WIDTH;
    for word in words {
        let width = GAP.len() + word.len();
        if line_width + width > PAGE_WIDTH {
            text.push('\n');
            line_width = 0;
        }
        text.extend([GAP, word]);
        line_width += width;
    }
    text + "\n"
}
