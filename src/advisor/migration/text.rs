//! A script's text. Whatever goes into a comment stays there, even a name with a line break in it.

use crate::catalog::TableSchema;
use crate::types::quote_name;

/// The most characters in a comment's line, after its `-- `, unless one word is longer.
const COMMENT_WIDTH: usize = 97;

/// A script that is being written.
#[derive(Default)]
pub struct ScriptText {
    text: String,
}

impl ScriptText {
    pub fn statement(&mut self, sql: &str) {
        self.text += sql;
        self.text += ";\n";
    }

    /// Adds the statements after a blank line, if there are any.
    pub fn section(&mut self, statements: &[String]) {
        if !statements.is_empty() {
            self.blank_line();
        }
        for sql in statements {
            self.statement(sql);
        }
    }

    pub fn blank_line(&mut self) {
        self.text.push('\n');
    }

    /// Adds prose as a comment, wrapped between words.
    pub fn comment(&mut self, prose: &str) {
        let mut line = String::new();
        for word in prose.split(' ') {
            let width = line.chars().count() + 1 + word.chars().count();
            if !line.is_empty() && width > COMMENT_WIDTH {
                self.comment_line(&line);
                line.clear();
            }
            if !line.is_empty() {
                line.push(' ');
            }
            line += word;
        }
        self.comment_line(&line);
    }

    /// Adds a comment that is set apart from any before it.
    pub fn paragraph(&mut self, prose: &str) {
        if !self.text.is_empty() {
            self.text += "--\n";
        }
        self.comment(prose);
    }

    /// Adds an indented line to a comment, such as an item of a list or a query.
    pub fn item(&mut self, text: &str) {
        self.comment_line(&format!("  {text}"));
    }

    fn comment_line(&mut self, line: &str) {
        self.text += "-- ";
        for character in line.chars() {
            if character.is_control() {
                self.text.extend(character.escape_default());
            } else {
                self.text.push(character);
            }
        }
        self.text.push('\n');
    }

    pub fn append(&mut self, other: Self) {
        self.text += &other.text;
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn finish(self) -> String {
        self.text
    }
}

/// Writes a table's name with its database's, so that no current database can change its meaning.
pub fn table_name(schema: &TableSchema) -> String {
    qualified_name(&schema.database, &schema.name)
}

pub fn qualified_name(database: &str, name: &str) -> String {
    format!("{}.{}", quote_name(database), quote_name(name))
}

pub fn alter_table(schema: &TableSchema, action: &str) -> String {
    format!("ALTER TABLE {} {action}", table_name(schema))
}

/// Writes the statement that remembers a session variable, for [`restore_variable`].
pub fn save_variable(name: &str) -> String {
    format!("SET @saved_{name} = @@{name}")
}

pub fn restore_variable(name: &str) -> String {
    format!("SET {name} = @saved_{name}")
}
