//! Advice from a recording alone, whose statements have to make the tables.

use crate::{Scratch, output, run};

/// Spells statements as one connection's recording.
fn recording(statements: &[String]) -> String {
    let mut log = String::from("shoal, Version: 0.1.0 (shoal serve). started with:\n");
    log += "2025-03-01T09:00:00.000000Z\t    2 Connect\troot@localhost on  using TCP/IP\n";
    for statement in statements {
        log += &format!("2025-03-01T09:00:00.000000Z\t    2 Query\t{statement}\n");
    }
    log
}

/// Returns the statements of a test suite, which rolls back its rows and drops its database.
fn suite() -> Vec<String> {
    let opening = [
        "CREATE DATABASE suite",
        "USE suite",
        "CREATE TABLE notes (draft INT)",
        "DROP TABLE notes",
        "CREATE TABLE notes (id INT PRIMARY KEY)",
        "/*!40000 ALTER TABLE notes ADD COLUMN body TEXT */",
        "SET autocommit = 0",
    ];
    let mut statements = opening.map(String::from).to_vec();
    for id in 0..100 {
        statements.push(format!("INSERT INTO notes VALUES ({id}, 'a\\nb')"));
        statements.push(format!("SELECT body FROM notes WHERE id = {id}"));
        statements.push("ROLLBACK".into());
    }
    statements.push("DROP DATABASE suite".into());
    statements
}

#[test]
fn a_suite_that_leaves_nothing_behind_gets_advice() {
    let scratch = Scratch::new();
    let log = scratch.write("suite.log", &recording(&suite()));
    let advice = output(&["advise", &log], "");
    assert!(advice.contains("covers 100% of the workload"), "{advice}");
    assert!(
        advice.contains("notes: not partitioned -> hash(id)"),
        "{advice}"
    );
}

#[test]
fn a_statement_that_fails_is_reported() {
    let scratch = Scratch::new();
    let mut statements = suite();
    statements.insert(7, "INSERT INTO lost VALUES (1)".into());
    let log = scratch.write("suite.log", &recording(&statements));
    let advised = run(&["advise", &log], "");
    assert_eq!(advised.status, 0);
    let warning =
        format!("1 statement failed as the tables were rebuilt from {log}, the first at line 10");
    assert!(advised.err.contains(&warning), "{}", advised.err);
}

#[test]
fn data_that_is_given_is_not_added_to() {
    let scratch = Scratch::new();
    let log = scratch.write("suite.log", &recording(&suite()));
    let setup = scratch.write("other.sql", "CREATE TABLE other (id INT)");
    let advised = run(&["advise", "--setup", &setup, &log], "");
    assert!(advised.only_error(1).contains("notes' doesn't exist"));
}
