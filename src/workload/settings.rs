//! Follows a connection's SET statements, and keeps the few that are still in force.

use std::sync::Arc;

use foldhash::HashSet;

use super::tokens::{Token, split_list, text_of, tokens};
use crate::scanner::LexemeKind;

/// Beyond either of these limits, a connection's oldest settings are forgotten.
pub const MAX_SETTINGS: usize = 100;
pub const MAX_SETTING_BYTES: usize = 256 << 10;

/// The system variables that are kept from a log. The others are a driver's own business, and many
/// would be refused by a server of another make.
const LOGGED_VARIABLES: &[&str] = &[
    "time_zone",
    "foreign_key_checks",
    "ob_stmt_parallel_degree",
    "_force_parallel_query_dop",
];

const TRANSACTION_VARIABLES: &[&str] = &[
    "transaction_isolation",
    "transaction_read_only",
    "tx_isolation",
    "tx_read_only",
];

const SCOPES: &[&str] = &["SESSION", "LOCAL", "GLOBAL", "PERSIST", "PERSIST_ONLY"];

/// Which of a file's assignments to keep.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    All,
    /// The user variables and [`LOGGED_VARIABLES`].
    Few,
}

#[derive(Default)]
pub struct Settings {
    in_force: Vec<Setting>,
    /// The texts of `in_force`. All the statements that run under them share this.
    texts: Arc<[String]>,
    bytes: usize,
}

/// What a SET statement did, apart from changing the settings.
#[derive(Default)]
pub struct Outcome {
    pub autocommit: Option<bool>,
    pub has_overflowed: bool,
}

/// A SET statement.
struct Setting {
    text: String,
    /// The variables that it assigns, in lower case. A user variable has its `@`.
    targets: Vec<String>,
    /// The user variables that it reads.
    inputs: Vec<String>,
    /// The value, if it is a literal. Any other expression may depend on the system variables.
    literal: Option<String>,
}

/// One item of a SET statement's list.
struct Assignment<'a> {
    target: String,
    /// The item as it would be written alone, after SET.
    text: String,
    value: &'a [Token<'a>],
}

impl Settings {
    pub fn texts(&self) -> &Arc<[String]> {
        &self.texts
    }

    /// Returns about how much memory the list takes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Returns the literal that was last assigned to a user variable such as `@a`.
    pub fn literal_of(&self, variable: &str) -> Option<&str> {
        self.latest(&variable.to_lowercase())?.literal.as_deref()
    }

    fn latest(&self, target: &String) -> Option<&Setting> {
        let mut newest_first = self.in_force.iter().rev();
        newest_first.find(|setting| setting.targets.contains(target))
    }

    pub fn apply(&mut self, sql: &str, keep: Keep) -> Outcome {
        let mut outcome = Outcome::default();

        // Sort out the assignments.
        let items = split_list(tokens(sql).skip(1));
        let mut scope = None;
        let mut kept = Vec::new();
        for item in &items {
            let assignment = Assignment::new(sql, item, &mut scope);
            let target = assignment.target.trim_start_matches("global.");
            if target == "transaction" {
                return outcome;
            }
            if assignment.target == "autocommit" {
                outcome.autocommit = assignment.switch();
            }

            let is_wanted = match keep {
                Keep::All => target != "autocommit" && !TRANSACTION_VARIABLES.contains(&target),
                Keep::Few => {
                    target.starts_with('@') || LOGGED_VARIABLES.contains(&&*assignment.target)
                }
            };
            if is_wanted {
                kept.push(assignment);
            }
        }

        // Literals are kept one to a statement, so that each can be superseded alone. Expressions
        // stay together, because a statement evaluates them before it assigns any.
        let mut has_changed = false;
        if kept.iter().all(Assignment::is_literal) {
            for assignment in &kept {
                let setting = Setting::new(sql, std::slice::from_ref(assignment));
                let latest = self.latest(&assignment.target);
                if latest.is_none_or(|latest| latest.text != setting.text) {
                    outcome.has_overflowed |= self.push(setting);
                    has_changed = true;
                }
            }
        } else {
            outcome.has_overflowed = self.push(Setting::new(sql, &kept));
            has_changed = true;
        }

        if has_changed {
            self.texts = self.in_force.iter().map(|it| it.text.clone()).collect();
        }
        outcome
    }

    /// Adds a setting, and returns whether one that is still in force had to be forgotten.
    fn push(&mut self, setting: Setting) -> bool {
        self.in_force.push(setting);
        self.remove_dead_settings();

        let mut has_overflowed = false;
        self.bytes = self.in_force.iter().map(Setting::bytes).sum();
        while self.in_force.len() > MAX_SETTINGS || self.bytes > MAX_SETTING_BYTES {
            self.bytes -= self.in_force.remove(0).bytes();
            has_overflowed = true;
        }
        has_overflowed
    }

    /// Removes each setting whose variables are all assigned again before they are read. This is a
    /// compiler's dead store elimination.
    fn remove_dead_settings(&mut self) {
        let mut overwritten: HashSet<&str> = HashSet::default();
        let mut is_live = Vec::new();
        for setting in self.in_force.iter().rev() {
            let is_dead = setting.targets.iter().all(|it| overwritten.contains(&**it));
            is_live.push(!is_dead);
            if is_dead {
                continue;
            }

            overwritten.extend(setting.targets.iter().map(String::as_str));
            for input in &setting.inputs {
                overwritten.remove(input.as_str());
            }
            if setting.literal.is_none() {
                overwritten.retain(|variable| variable.starts_with('@'));
            }
        }
        self.in_force.retain(|_| is_live.pop() == Some(true));
    }
}

impl Setting {
    fn new(sql: &str, assignments: &[Assignment]) -> Self {
        let mut inputs = Vec::new();
        for assignment in assignments {
            for (position, token) in assignment.value.iter().enumerate() {
                if token.kind == LexemeKind::Variable {
                    inputs.push(variable_name(&assignment.value[position..]));
                }
            }
        }

        let literal = match assignments {
            [only] if only.is_literal() => Some(text_of(sql, only.value).to_owned()),
            _ => None,
        };
        let texts: Vec<&str> = assignments.iter().map(|it| it.text.as_str()).collect();
        Self {
            text: format!("SET {}", texts.join(", ")),
            targets: assignments.iter().map(|it| it.target.clone()).collect(),
            inputs,
            literal,
        }
    }

    fn bytes(&self) -> usize {
        self.text.len() + size_of::<String>() * (1 + self.targets.len() + self.inputs.len())
    }
}

impl<'a> Assignment<'a> {
    /// `scope` is the list's latest word such as GLOBAL, which also covers the names after it.
    fn new(sql: &str, mut item: &'a [Token<'a>], scope: &mut Option<Token<'a>>) -> Self {
        if let [first, rest @ ..] = item
            && first.is_any(SCOPES)
            && !rest.is_empty()
        {
            *scope = Some(*first);
            item = rest;
        }

        let mut target = variable_name(item);
        let mut text = text_of(sql, item).to_owned();
        if let Some(scope) = scope
            && item[0].kind != LexemeKind::Variable
        {
            text = format!("{} {text}", scope.text);
            if !scope.is_any(&["SESSION", "LOCAL"]) {
                target = format!("global.{target}");
            }
        }

        // SET NAMES and its like have no equals sign.
        let sign = item.iter().position(|token| token.is_any(&["=", ":="]));
        let value = sign.map_or(&[][..], |sign| &item[sign + 1..]);
        Self {
            target,
            text,
            value,
        }
    }

    fn is_literal(&self) -> bool {
        match self.value {
            [] => true,
            [only] => only.kind != LexemeKind::Variable && !is_clock(only),
            [prefix, string] if string.is_string() => prefix.kind == LexemeKind::Word,
            [sign, number] => sign.is("-") && number.kind == LexemeKind::Number,
            _ => false,
        }
    }

    /// Returns whether the value is on or off, if it is either.
    fn switch(&self) -> Option<bool> {
        let [value] = self.value else {
            return None;
        };
        match value.unquoted().to_ascii_lowercase().as_str() {
            "1" | "on" | "true" | "default" => Some(true),
            "0" | "off" | "false" => Some(false),
            _ => None,
        }
    }
}

/// Whether the token is a function of the time that needs no parentheses, such as CURRENT_DATE.
fn is_clock(token: &Token) -> bool {
    token.is_any(&[
        "CURRENT_DATE",
        "CURRENT_TIME",
        "CURRENT_TIMESTAMP",
        "LOCALTIME",
        "LOCALTIMESTAMP",
    ])
}

/// Returns the variable that `tokens` start with, as `@a`, `time_zone` or `global.time_zone`.
fn variable_name(tokens: &[Token]) -> String {
    let mut name = tokens[0].unquoted();
    if name.ends_with(['@', '.'])
        && let Some(quoted) = tokens.get(1)
    {
        name += &quoted.unquoted();
    }

    let name = name.to_lowercase();
    let prefixes = ["@@session.", "@@local.", "@@"];
    let system_name = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix));
    system_name.unwrap_or(&name).to_owned()
}
