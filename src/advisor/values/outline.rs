//! Finds the values in a statement's text, and the column that each is a value of.
//!
//! This reads tokens, and not a syntax tree, because the values are to be replaced in the text, and
//! because a statement with markers cannot be bound. It knows the forms that applications use to name a
//! row, such as `t.id = 7`, `id IN (?, ?)` and a VALUES list. Any other value belongs to no column.

use std::ops::Range;

use itertools::Itertools;

use super::tokens::{Clause, Token, tokenize};
use crate::advisor::tables::{ColumnRef, TableId, Tables};

/// A digest writes this in place of a list of values.
const ELIDED_LIST: &str = "(...)";

/// An IN list that a digest has left out is taken to have this many values.
const ELIDED_IN_VALUES: usize = 3;

/// An UPDATE that sets more columns than this is taken to set some to what they are, as an ORM does.
const MAX_CHANGED_COLUMNS: usize = 3;

const COMPARISONS: &[&str] = &[
    "=", "<=>", "<", "<=", ">", ">=", "<>", "!=", "like", "between",
];

/// The words that may stand between a statement's first word and its first table.
const MODIFIERS: &[&str] = &["into", "ignore", "low_priority", "high_priority", "delayed"];

/// The words that may follow a table's name, and are no alias.
const AFTER_TABLE: &[&str] = &[
    "join",
    "inner",
    "left",
    "right",
    "cross",
    "natural",
    "straight_join",
    "using",
    "force",
    "use",
    "ignore",
    "partition",
    "for",
    "lock",
    "union",
];

pub struct Outline {
    pub sql: String,
    pub tables: Vec<TableUse>,
    /// The literals and markers, in the order of the text.
    pub slots: Vec<Slot>,
    pub joins: Vec<JoinEquality>,
    /// The columns that an UPDATE assigns.
    pub assigned: Vec<ColumnRef>,
    /// For an INSERT, the positions of the first table's columns that the text gives values for.
    pub given: Option<Vec<usize>>,
}

/// A table where the statement names it.
pub struct TableUse {
    pub table: TableId,
    pub alias: String,
    scope: usize,
}

/// A column of one of [`Outline::tables`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct UsedColumn {
    pub table_use: usize,
    pub column: ColumnRef,
}

/// A place in the text that has a value.
pub struct Slot {
    pub range: Range<usize>,
    pub is_marker: bool,
    pub role: Role,
    pub column: Option<UsedColumn>,
    /// The function that the column is compared through, as in `DATE(created_at) = ?`.
    pub function: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The column must equal it. The number is its place in an IN list, and is otherwise 0.
    Equal(usize),
    /// It is the column's value in the new row with this number.
    Inserted(usize),
    /// It is any other value that the column could have, such as one that it is set to.
    Typical,
    LowerBound,
    UpperBound,
    RowCount,
    Offset,
    Other,
}

/// A condition such as `o.id = i.order_id`.
pub struct JoinEquality {
    pub sides: [UsedColumn; 2],
    /// The offset in the text at which it ends.
    pub end: usize,
}

impl Slot {
    /// Returns its column and the number of its row, if the value says which row is meant.
    pub fn identifies(&self) -> Option<(UsedColumn, usize)> {
        match self.role {
            Role::Equal(row) | Role::Inserted(row) if self.function.is_none() => {
                Some((self.column?, row))
            }
            _ => None,
        }
    }
}

impl Outline {
    /// Outlines a statement whose unqualified names are those of `database`.
    pub fn new(sql: &str, database: &str, tables: &Tables) -> Self {
        let mut reader = Reader::new(sql, database, tables);
        let expanded = reader.with_lists_expanded(sql);
        if let Some(expanded) = &expanded {
            reader = Reader::new(expanded, database, tables);
        }
        reader.read_values();
        reader.outline
    }

    pub fn text_of(&self, slot: &Slot) -> &str {
        &self.sql[slot.range.clone()]
    }

    /// Whether an UPDATE is taken to give new values to all the columns that it sets.
    pub fn changes_all_it_assigns(&self) -> bool {
        (1..=MAX_CHANGED_COLUMNS).contains(&self.assigned.len())
    }

    /// Returns the AUTO_INCREMENT column for which an INSERT generates a value, if it does.
    pub fn generated_column(&self, tables: &Tables) -> Option<ColumnRef> {
        let given = self.given.as_ref()?;
        let mut columns = tables.columns_of(self.tables.first()?.table);
        columns.find(|&column| {
            tables.column(column).auto_increment && !given.contains(&column.position)
        })
    }
}

struct Reader<'a> {
    tables: &'a Tables,
    tokens: Vec<Token<'a>>,
    is_insert: bool,
    /// The token after the first table's name.
    after_first_table: usize,
    outline: Outline,
}

impl<'a> Reader<'a> {
    fn new(sql: &'a str, database: &str, tables: &'a Tables) -> Self {
        let tokens = tokenize(sql);
        let mut reader = Self {
            tables,
            is_insert: tokens
                .first()
                .is_some_and(|first| first.is_any(&["insert", "replace"])),
            tokens,
            after_first_table: 0,
            outline: Outline {
                sql: sql.into(),
                tables: Vec::new(),
                slots: Vec::new(),
                joins: Vec::new(),
                assigned: Vec::new(),
                given: None,
            },
        };
        for at in 1..reader.tokens.len() {
            reader.read_table(at, database);
        }
        reader
    }

    /// Whether there is a token `back` places before `at`, and it is one of `words`.
    fn follows(&self, at: usize, back: usize, words: &[&str]) -> bool {
        at >= back && self.tokens[at - back].is_any(words)
    }

    fn is_at(&self, at: usize, word: &str) -> bool {
        self.tokens.get(at).is_some_and(|token| token.is(word))
    }

    /// Adds the table whose name starts at the token `at`, if there is one.
    fn read_table(&mut self, at: usize, database: &str) -> Option<()> {
        let starts = [
            "from",
            "join",
            "straight_join",
            "update",
            "insert",
            "replace",
            ",",
            "(",
        ];
        let token = &self.tokens[at];
        let may_start = self.follows(at, 1, &starts) || self.follows(at, 1, MODIFIERS);
        if token.clause != Clause::Tables || !may_start {
            return None;
        }

        let first = token.name()?.to_lowercase();
        let (table, after) = if self.is_at(at + 1, ".") {
            let name = self.tokens.get(at + 2)?.name()?.to_lowercase();
            (self.tables.find(&first, &name)?, at + 3)
        } else {
            (self.tables.find(database, &first)?, at + 1)
        };

        let next = self
            .tokens
            .get(after + usize::from(self.is_at(after, "as")));
        let next = next.filter(|next| next.clause == Clause::Tables && !next.is_any(AFTER_TABLE));
        let alias = next
            .and_then(Token::name)
            .unwrap_or(self.tables.name(table));
        if self.outline.tables.is_empty() {
            self.after_first_table = after;
        }
        self.outline.tables.push(TableUse {
            table,
            alias: alias.into(),
            scope: token.scope,
        });
        Some(())
    }

    /// Returns the text with markers in place of each list that a digest has left out, if it has any.
    fn with_lists_expanded(&self, sql: &str) -> Option<String> {
        let mut expanded = String::new();
        let mut copied = 0;
        for token in &self.tokens {
            if !token.is("(") || !sql[token.range.start..].starts_with(ELIDED_LIST) {
                continue;
            }
            let count = match token.clause {
                Clause::Values => self.inserted_columns().len(),
                _ => ELIDED_IN_VALUES,
            };
            expanded += &sql[copied..token.range.start];
            expanded += &format!("({})", vec!["?"; count].join(", "));
            copied = token.range.start + ELIDED_LIST.len();
        }
        (copied > 0).then(|| expanded + &sql[copied..])
    }

    /// Lists the columns that the values of an INSERT's row are for.
    fn inserted_columns(&self) -> Vec<Option<ColumnRef>> {
        let Some(&TableUse { table, .. }) = self.outline.tables.first() else {
            return Vec::new();
        };
        if !self.is_at(self.after_first_table, "(") {
            return self.tables.columns_of(table).map(Some).collect();
        }
        let list = self.tokens[self.after_first_table + 1..].iter();
        let names = list
            .take_while(|token| token.depth > 0)
            .filter_map(Token::name);
        let position_of = |name: &str| self.tables[table].schema.column_position(name);
        names
            .map(|name| position_of(name).map(|position| ColumnRef { table, position }))
            .collect()
    }

    fn read_values(&mut self) {
        if self.is_insert && !self.outline.tables.is_empty() {
            self.outline.given = Some(Vec::new());
        }
        let inserted_columns = self.inserted_columns();
        let mut rows_begun = 0;
        let mut place_in_row = 0;
        for at in 1..self.tokens.len() {
            // Keep count of the rows and the values of a VALUES list.
            let token = &self.tokens[at];
            let mut inserted = None;
            if token.clause == Clause::Values {
                if token.is("(") && token.depth == 0 {
                    rows_begun += 1;
                    place_in_row = 0;
                } else if token.is(",") && token.depth == 1 {
                    place_in_row += 1;
                } else if token.depth == 1 && self.follows(at, 1, &["(", ","]) {
                    inserted = inserted_columns.get(place_in_row).copied().flatten();
                }
            }

            if let Some(column) = inserted {
                self.read_inserted(at, column, rows_begun - 1);
            } else if token.is_value() {
                self.read_value(at);
            } else if token.is("=") {
                self.read_equality(at);
            }
        }
    }

    /// Reads the value for `column` of a new row, which starts at the token `at`.
    fn read_inserted(&mut self, at: usize, column: ColumnRef, row: usize) {
        let token = &self.tokens[at];
        let asks_for_id = token.is("null") || token.text == "0";
        if token.is("default") || (asks_for_id && self.tables.column(column).auto_increment) {
            return;
        }
        if let Some(given) = &mut self.outline.given
            && row == 0
        {
            given.push(column.position);
        }
        if token.is_value() {
            let used = UsedColumn {
                table_use: 0,
                column,
            };
            self.add_slot(at, Role::Inserted(row), Some(used), None);
        }
    }

    /// Reads an `=` that assigns a column, or that compares two.
    fn read_equality(&mut self, at: usize) -> Option<()> {
        let left = self.column_ending_at(at - 1)?;
        if self.tokens[at].clause == Clause::Assignments && self.tokens[at].depth == 0 {
            self.outline.assigned.push(left.column);
            return None;
        }

        let mut last = at + 1;
        while self.is_at(last + 1, ".") {
            last += 2;
        }
        let right = self.column_ending_at(last)?;
        if left.table_use != right.table_use && !self.is_at(last + 1, "(") {
            self.outline.joins.push(JoinEquality {
                sides: [left, right],
                end: self.tokens[last].range.end,
            });
        }
        Some(())
    }

    /// Works out what the literal or the marker at `at` is for, from the tokens before it.
    fn read_value(&mut self, at: usize) {
        let clause = self.tokens[at].clause;
        if clause == Clause::Limit {
            let is_offset = self.follows(at, 1, &["offset"]) || self.is_at(at + 1, ",");
            let role = if is_offset {
                Role::Offset
            } else {
                Role::RowCount
            };
            return self.add_slot(at, role, None, None);
        }

        // Find the operator that the value is an operand of.
        let (operator, role) = if let Some((operator, place)) = self.place_in_list(at) {
            (operator, Role::Equal(place))
        } else if self.follows(at, 1, &["and"]) && self.follows(at, 3, &["between"]) {
            (at - 3, Role::UpperBound)
        } else if self.follows(at, 1, COMPARISONS) {
            let role = match self.tokens[at - 1].text.to_ascii_lowercase().as_str() {
                "=" if clause == Clause::Assignments => Role::Typical,
                "=" | "<=>" => Role::Equal(0),
                ">" | ">=" | "between" => Role::LowerBound,
                "<" | "<=" => Role::UpperBound,
                _ => Role::Typical,
            };
            (at - 1, role)
        } else if self.is_at(at + 1, "=") {
            let last = if self.is_at(at + 3, ".") {
                at + 4
            } else {
                at + 2
            };
            return self.add_slot(at, Role::Equal(0), self.column_ending_at(last), None);
        } else {
            return self.add_slot(at, Role::Other, None, None);
        };

        // Its other operand may be a column, or a function of one.
        let mut function = None;
        let mut column = operator
            .checked_sub(1)
            .and_then(|last| self.column_ending_at(last));
        if self.follows(operator, 1, &[")"])
            && let Some(back) = [3, 5]
                .into_iter()
                .find(|&back| self.follows(operator, back, &["("]))
            && let Some(name) = operator
                .checked_sub(back + 1)
                .and_then(|at| self.tokens[at].name())
            && !self.follows(
                operator,
                back + 1,
                &["count", "sum", "avg", "min", "max", "and", "or", "where"],
            )
        {
            function = Some(name.to_owned());
            column = self.column_ending_at(operator - 2);
        }

        // `INSERT ... SET` gives a new row's values as assignments.
        let is_upsert = self.tokens[..at]
            .iter()
            .rev()
            .take_while(|token| token.clause == Clause::Assignments)
            .any(|token| token.is("update"));
        match column {
            Some(used) if self.is_insert && clause == Clause::Assignments && !is_upsert => {
                self.read_inserted(at, used.column, 0);
            }
            _ => self.add_slot(at, role, column, function),
        }
    }

    /// Returns the position of the IN whose list has the value at `at`, and the value's place there.
    fn place_in_list(&self, at: usize) -> Option<(usize, usize)> {
        if self.follows(at, 1, &["("]) {
            return self.follows(at, 2, &["in"]).then(|| (at - 2, 0));
        }

        // A later value follows on from the slot before it, so that a long list is not read many times.
        let previous = self.outline.slots.last()?;
        let is_next =
            self.follows(at, 1, &[","]) && at >= 2 && self.tokens[at - 2].range == previous.range;
        let Role::Equal(place) = previous.role else {
            return None;
        };

        // Back from here are a value and a comma for each earlier place, and then the parenthesis.
        let operator = at.checked_sub(2 * (place + 1) + 2).filter(|_| is_next)?;
        self.is_at(operator, "in").then_some((operator, place + 1))
    }

    /// Resolves the name, perhaps with a qualifier, whose last token is at `at`.
    fn column_ending_at(&self, at: usize) -> Option<UsedColumn> {
        let token = self.tokens.get(at)?;
        let name = token.name()?;
        let mut qualifier = None;
        if at >= 2 && self.is_at(at - 1, ".") {
            qualifier = self.tokens[at - 2].name();
        }

        // A table of the column's own SELECT comes before those of the others.
        let uses = self.outline.tables.iter().enumerate();
        let uses = uses.sorted_by_key(|(_, table_use)| table_use.scope != token.scope);
        let mut named = uses.filter(|(_, table_use)| {
            qualifier.is_none_or(|qualifier| qualifier.eq_ignore_ascii_case(&table_use.alias))
        });
        named.find_map(|(table_use, &TableUse { table, .. })| {
            let position = self.tables[table].schema.column_position(name)?;
            let column = ColumnRef { table, position };
            Some(UsedColumn { table_use, column })
        })
    }

    fn add_slot(
        &mut self,
        at: usize,
        role: Role,
        column: Option<UsedColumn>,
        function: Option<String>,
    ) {
        let token = &self.tokens[at];
        self.outline.slots.push(Slot {
            range: token.range.clone(),
            is_marker: token.is("?"),
            role,
            column,
            function,
        });
    }
}
