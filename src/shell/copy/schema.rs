//! A database's definitions, read by statements that shoal, OceanBase and MySQL all answer.

use anyhow::{Context, Result};
use itertools::Itertools;

use super::requote::requoted;
use super::rows::{Notation, literal};
use crate::shell::backend::{Session, SqlError};
use crate::shell::diagnostic::warn;
use crate::shell::token::{self, Kind, Token, quote_name};

pub struct Schema {
    pub name: String,
    /// Its CREATE DATABASE IF NOT EXISTS.
    pub definition: String,
    pub tables: Vec<Table>,
    pub views: Vec<View>,
}

pub struct Table {
    pub name: String,
    /// Quoted, with its database.
    pub path: String,
    pub definition: String,
    pub columns: Vec<Column>,
    pub primary_key: Vec<String>,
}

pub struct Column {
    pub name: String,
    pub notation: Notation,
    pub is_nullable: bool,
    pub is_generated: bool,
    pub is_auto_increment: bool,
}

pub struct View {
    pub database: String,
    pub name: String,
    pub definition: String,
}

impl Schema {
    /// Reads every table and view but those in `excluded`.
    pub fn read(session: &mut dyn Session, name: &str, excluded: &[String]) -> Result<Self> {
        let quoted = quote_name(name);
        let definition = definition(session, &format!("DATABASE {quoted}"))?;
        // OceanBase does not escape the name, so only the options after it are taken.
        let options = definition
            .rsplit_once('`')
            .map_or("", |(_, options)| options);
        let definition = format!("CREATE DATABASE IF NOT EXISTS {quoted}{options}");
        let mut schema = Self {
            name: name.into(),
            definition,
            tables: Vec::new(),
            views: Vec::new(),
        };
        // OceanBase's SHOW TABLES fails on a database with a backtick in its name.
        let listing =
            "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema =";
        let mut listed = session.texts(&format!("{listing} {}", literal(name)))?;
        for name in excluded {
            let at = listed
                .iter()
                .position(|[own, _]| own.eq_ignore_ascii_case(name));
            listed.remove(at.with_context(|| format!("There is no table '{name}' to exclude"))?);
        }
        for [name, kind] in listed.into_iter().sorted() {
            schema
                .add(session, &name, &kind)
                .with_context(|| format!("Cannot read '{name}'"))?;
        }
        Ok(schema)
    }

    fn add(&mut self, session: &mut dyn Session, name: &str, kind: &str) -> Result<(), SqlError> {
        let path = format!("{}.{}", quote_name(&self.name), quote_name(name));
        match kind {
            "BASE TABLE" => self.tables.push(Table::read(session, name, path)?),
            "VIEW" => match definition(session, &format!("VIEW {path}")) {
                Ok(definition) => self.views.push(View {
                    database: self.name.clone(),
                    name: name.into(),
                    definition,
                }),
                Err(error) if error.ends_session() => return Err(error),
                Err(error) => warn(&format!("the view '{name}' is left out: {}", error.message)),
            },
            _ => warn(&format!("'{name}' is left out: it is of the kind {kind}")),
        }
        Ok(())
    }

    /// A CREATE TABLEGROUP for each group that a table is in.
    pub fn table_groups(&self, session: &mut dyn Session) -> Result<Vec<String>> {
        let options = self
            .tables
            .iter()
            .flat_map(Table::placement)
            .filter(|[name, ..]| name.is("TABLEGROUP"));
        let names = options
            .map(|[.., value]| value.unquoted())
            .unique()
            .collect_vec();
        // MySQL and seekdb have neither groups nor this statement.
        let groups = if names.is_empty() {
            Vec::new()
        } else {
            session.texts("SHOW TABLEGROUPS")?
        };
        let create = |name: &String| {
            let listed = groups
                .iter()
                .find(|[own, _, _, sharding]| own == name && !sharding.is_empty());
            let sharding =
                listed.map(|[.., sharding]| format!(" SHARDING = {}", literal(sharding)));
            format!(
                "CREATE TABLEGROUP IF NOT EXISTS {}{}",
                quote_name(name),
                sharding.unwrap_or_default()
            )
        };
        Ok(names.iter().map(create).collect())
    }
}

impl Table {
    fn read(session: &mut dyn Session, name: &str, path: String) -> Result<Self, SqlError> {
        let definition = requoted(definition(session, &format!("TABLE {path}"))?);
        let columns = session
            .texts(&format!("SHOW COLUMNS FROM {path}"))?
            .into_iter();
        let columns = columns.map(|[name, ty, nullable, _, _, extra]| Column {
            name,
            notation: Notation::of(&ty),
            is_nullable: nullable == "YES",
            // MySQL's DEFAULT_GENERATED is only a default.
            is_generated: extra.contains(" GENERATED"),
            is_auto_increment: extra.contains("auto_increment"),
        });
        let keyed = session
            .texts(&format!("SHOW INDEX FROM {path}"))?
            .into_iter();
        let primary_key =
            keyed.filter_map(|[_, _, key, _, column]| (key == "PRIMARY").then_some(column));
        Ok(Self {
            name: name.into(),
            path,
            definition,
            columns: columns.collect(),
            primary_key: primary_key.collect(),
        })
    }

    /// The options that say which servers hold it: name, `=` and value.
    pub fn placement(&self) -> impl Iterator<Item = [Token<'_>; 3]> {
        let mut depth = 0;
        let outside = token::significant(&self.definition).filter(move |token| {
            depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            depth == 0
        });
        let options = outside
            .tuple_windows()
            .map(|(name, sign, value)| [name, sign, value]);
        options.filter(|[name, _, value]| {
            name.is("TABLEGROUP DUPLICATE_SCOPE") && value.kind == Kind::String
        })
    }

    pub fn definition_without_placement(&self) -> String {
        let mut definition = self.definition.clone();
        for [name, _, value] in self.placement().collect_vec().into_iter().rev() {
            definition.replace_range(
                self.definition[..name.start].trim_end().len()..value.end(),
                "",
            );
        }
        definition
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns
            .iter()
            .find(|column| column.name.eq_ignore_ascii_case(name))
    }
}

fn definition(session: &mut dyn Session, object: &str) -> Result<String, SqlError> {
    Ok(session
        .texts(&format!("SHOW CREATE {object}"))?
        .pop()
        .map(|[_, text]| text)
        .unwrap_or_default())
}

/// Creates views, and gives them in the order that worked: one may read another, so each round tries again
/// those that failed. The rest get a warning.
pub fn create_views<'a>(session: &mut dyn Session, mut waiting: Vec<&'a View>) -> Vec<&'a View> {
    let mut created = Vec::new();
    loop {
        let mut failed = Vec::new();
        for &view in &waiting {
            let entered = session.execute(&format!("USE {}", quote_name(&view.database)));
            match entered.and_then(|_| session.execute(&view.definition)) {
                Ok(_) => created.push(view),
                Err(error) => failed.push((view, error)),
            }
        }
        if failed.len() == waiting.len() {
            for (view, error) in failed {
                warn(&format!(
                    "the view '{}' is left out: {}",
                    view.name, error.message
                ));
            }
            return created;
        }
        waiting = failed.into_iter().map(|(view, _)| view).collect();
    }
}
