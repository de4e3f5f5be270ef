//! PyMySQL, SQLAlchemy and Django. The Python programs have the assertions, but for the manual's example.

use std::process::Command;

use crate::serve::served::Served;
use crate::{Run, Scratch, finish, output};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const MANUAL: &str = include_str!("../../../docs/serve.md");

/// Runs Python in `tests/clients/`, against a server. It has to succeed.
#[track_caller]
fn python(served: &Served, arguments: &[&str]) -> Run {
    let interpreter =
        std::env::var("CLIENTS_PYTHON").expect("`make test-clients` sets CLIENTS_PYTHON");
    let mut command = Command::new(interpreter);
    command
        .args(arguments)
        .current_dir(format!("{ROOT}/tests/clients"))
        .env("CLIENTS_PORT", served.port.to_string())
        .env("PYTHONDONTWRITEBYTECODE", "1");
    let run = finish(&mut command, "");
    assert_eq!(run.status, 0, "{}{}", run.out, run.err);
    run
}

/// Runs a suite of `unittest`'s, and checks that it found some tests and skipped none.
#[track_caller]
fn run_suite(served: &Served, arguments: &[&str]) {
    let Run { err, .. } = python(served, arguments);
    assert!(!err.contains("Ran 0 tests"), "{err}");
    assert!(err.lines().any(|line| line == "OK"), "{err}");
}

/// Starts a server that is set up for Django as the manual says.
fn serve_django(arguments: &[&str]) -> Served {
    let served = Served::start(arguments);
    served
        .query("SET GLOBAL version = '8.0.36'; SET GLOBAL time_zone = 'UTC'; CREATE DATABASE site");
    served
}

#[test]
#[ignore = "needs Python's packages; run `make test-clients`"]
fn pymysql_works() {
    run_suite(&Served::start(&[]), &["-m", "unittest", "test_pymysql"]);
}

#[test]
#[ignore = "needs Python's packages; run `make test-clients`"]
fn sqlalchemy_works() {
    run_suite(&Served::start(&[]), &["-m", "unittest", "test_sqlalchemy"]);
}

#[test]
#[ignore = "needs Python's packages; run `make test-clients`"]
fn django_runs_its_tests_in_a_database_of_their_own() {
    let served = serve_django(&[]);
    run_suite(&served, &["django_site/manage.py", "test", "library"]);
    assert_eq!(served.query("SHOW DATABASES LIKE '%site'"), "site\n");
}

#[test]
#[ignore = "needs Python's packages; run `make test-clients`"]
fn djangos_migrations_outlast_the_server() {
    let scratch = Scratch::new();
    let file = scratch.path("site.shoal");
    let served = serve_django(&["--db", &file]);
    python(&served, &["django_site/manage.py", "migrate"]);
    let permissions = "SELECT COUNT(*) FROM site.auth_permission WHERE codename LIKE '%_book'";
    assert_eq!(served.query(permissions), "4\n");
    served.interrupt();

    let served = Served::start(&["--db", &file]);
    served.query("SET GLOBAL version = '8.0.36'");
    python(&served, &["django_site/manage.py", "migrate", "--check"]);
    let models = python(&served, &["django_site/manage.py", "inspectdb"]).out;
    assert!(models.contains("class AuthUser(models.Model)"), "{models}");
}

#[test]
#[ignore = "needs Python's packages; run `make test-clients`"]
fn the_manual_takes_the_bookshop_to_advice() {
    let scratch = Scratch::new();
    let file = scratch.path("bookshop.shoal");
    let log = scratch.path("bookshop.log");
    let served = Served::start(&["--db", &file, "--record", &log]);
    let program = format!("{ROOT}/testdata/bookshop/bookshop.py");
    let url = served.url("test").replace("mysql:", "mysql+pymysql:");
    let sold = python(&served, &[&program, &url]).out;
    assert_as_in_manual("$ python testdata/bookshop/bookshop.py", &sold);

    for start in [
        "SELECT commit_kind",
        "SELECT MAX(query_id)",
        "SHOW TRACE FOR",
    ] {
        let (_, rest) = MANUAL.split_once(&format!("> {start}")).unwrap();
        let statement = format!("{start}{}", rest.lines().next().unwrap());
        let printed = output(&["--connect", &served.url("test")], &statement);
        assert_as_in_manual(&statement, &printed);
    }
    assert_as_in_manual("^C", &served.interrupt());

    let command = "$ shoal advise --db bookshop.shoal bookshop.log";
    assert_as_in_manual(command, &output(&["advise", "--db", &file, &log], ""));
    assert_as_in_manual(command, &output(&["advise", &log], ""));
}

/// Checks that `printed` has, in order, the lines that the manual shows after `command` in the same
/// block. A line that ends in `...` is only the start of one.
#[track_caller]
fn assert_as_in_manual(command: &str, printed: &str) {
    let (_, rest) = MANUAL.split_once(&format!("{command}\n")).expect(command);
    let (expected, _) = rest.split_once("```").unwrap();
    let mut printed_lines = printed.lines();
    for line in expected.lines().filter(|line| !matches!(*line, "" | "...")) {
        let is_found = printed_lines.any(|actual| match line.strip_suffix("...") {
            Some(start) => actual.contains(start),
            None => actual.trim_end() == line,
        });
        assert!(is_found, "{command}\nlacks: {line}\n{printed}");
    }
}
