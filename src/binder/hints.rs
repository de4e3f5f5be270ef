//! What each written hint asks for. One that makes no sense is kept with the reason.

use super::Binder;
use super::scope::Scope;
use crate::parser::{WrittenHint, parse_hints};
use crate::plan::{Hint, HintKind, JoinTree, Side, Strategy, TableRef};

/// The greatest parallel degree, as in OceanBase.
pub const MAX_DEGREE: usize = 10_240;

type Understood<T> = Result<T, String>;

impl Binder<'_> {
    pub(super) fn add_hints(&mut self, comment: &str, scope: &Scope) {
        for written in parse_hints(comment) {
            let (kind, refusal) = match understand(&written, scope) {
                Ok(kind @ HintKind::Parallel(_)) => (Some(kind), None),
                Ok(kind) => (Some(kind), Some("the plan has no join that it fits".into())),
                Err(why) => (None, Some(why)),
            };
            self.hints.0.push(Hint {
                text: written.text,
                kind,
                refusal,
            });
        }
    }
}

fn table(name: &str, scope: &Scope) -> Understood<TableRef> {
    let found = scope.tables.iter().find(|table| *table.alias == *name);
    found
        .map(|table| table.columns.clone())
        .ok_or_else(|| format!("this SELECT has no table '{name}'"))
}

fn understand(hint: &WrittenHint, scope: &Scope) -> Understood<HintKind> {
    let arguments: Vec<&str> = hint
        .arguments
        .as_ref()
        .ok_or("a parenthesis is not closed")?
        .iter()
        .map(String::as_str)
        .collect();
    let degree = |text: &str| match text.parse() {
        Ok(degree @ 1..=MAX_DEGREE) => Ok(HintKind::Parallel(degree)),
        _ => Err(format!("the degree must be from 1 to {MAX_DEGREE}")),
    };
    let tables = |names: &[&str]| -> Understood<Vec<TableRef>> {
        names
            .iter()
            .filter(|name| !matches!(**name, "(" | ")"))
            .map(|name| table(name, scope))
            .collect()
    };
    Ok(match (hint.name.as_str(), &arguments[..]) {
        ("parallel", [count]) => degree(count)?,
        ("parallel", [name, count]) => table(name, scope).and_then(|_| degree(count))?,
        ("no_parallel", names) => tables(names).map(|_| HintKind::Parallel(1))?,
        ("ordered", []) => HintKind::Order(
            scope
                .tables
                .iter()
                .map(|table| JoinTree::Table(table.columns.clone()))
                .collect(),
        ),
        ("leading", [_, ..]) => {
            let named = tables(&arguments)?;
            if (1..named.len()).any(|at| named[..at].contains(&named[at])) {
                return Err("it names a table twice".into());
            }
            HintKind::Order(trees(&mut arguments.iter().copied(), scope)?)
        }
        ("use_hash" | "use_nl", [_, ..]) => HintKind::Method {
            tables: tables(&arguments)?,
            hash: hint.name == "use_hash",
        },
        ("pq_distribute", [names @ .., left, right]) if !names.is_empty() => HintKind::Distribute(
            tables(names)?.into_iter().flatten().collect(),
            strategy(left, right)?,
        ),
        ("parallel" | "ordered" | "leading" | "use_hash" | "use_nl" | "pq_distribute", _) => {
            return Err("its arguments are wrong".into());
        }
        _ => return Err("shoal has no such hint".into()),
    })
}

fn trees<'a>(
    words: &mut impl Iterator<Item = &'a str>,
    scope: &Scope,
) -> Understood<Vec<JoinTree>> {
    let mut open = vec![Vec::new()];
    for word in words {
        let tree = match word {
            "(" if open.len() > scope.tables.len() => {
                return Err("it has too many parentheses".into());
            }
            "(" => {
                open.push(Vec::new());
                continue;
            }
            ")" => JoinTree::Group(
                open.pop()
                    .filter(|group| !group.is_empty())
                    .ok_or("it has empty parentheses")?,
            ),
            name => JoinTree::Table(table(name, scope)?),
        };
        open.last_mut()
            .ok_or("its parentheses do not pair")?
            .push(tree);
    }
    Ok(open.pop().unwrap_or_default())
}

fn strategy(left: &str, right: &str) -> Understood<Strategy> {
    Ok(match (left, right) {
        ("none", "none" | "all") | ("all", "none") => Strategy::InPlace,
        ("hash", "hash") => Strategy::HashBoth,
        ("partition", "none") => Strategy::Partition(Side::Left),
        ("none", "partition") => Strategy::Partition(Side::Right),
        ("broadcast" | "bc2host", "none") => Strategy::Broadcast(Side::Left),
        ("none", "broadcast") => Strategy::Broadcast(Side::Right),
        ("hash", "none") => Strategy::Hash(Side::Left),
        ("none", "hash") => Strategy::Hash(Side::Right),
        ("local", "local") => Strategy::Gather,
        _ => {
            return Err(format!(
                "'{left} {right}' is not a pair of methods that shoal has"
            ));
        }
    })
}
