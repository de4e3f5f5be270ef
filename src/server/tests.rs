//! Tests what no client can bring about. The server's other tests are in `tests/shell/serve/`.

use std::net::Ipv4Addr;

use mysql::prelude::Queryable;
use mysql::{Conn, OptsBuilder};

use super::*;

/// In these tests, a connection's thread panics when it is sent this.
pub const PANICKING_STATEMENT: &str = "PANIC";

#[test]
fn a_panic_ends_one_connection_and_frees_what_it_holds() {
    let settings = Settings {
        max_connections: 2,
        ..Settings::default()
    };
    let mut server = Server::new(Database::builder().build().unwrap(), settings).unwrap();
    let address = server
        .listen_on_port((Ipv4Addr::LOCALHOST, 0).into())
        .unwrap();
    let options = OptsBuilder::new()
        .ip_or_hostname(Some(address.ip().to_string()))
        .tcp_port(address.port())
        .prefer_socket(false)
        .user(Some("root"))
        .db_name(Some("test"));
    let mut survivor = Conn::new(options.clone()).unwrap();
    let mut victim = Conn::new(options.clone()).unwrap();

    let work =
        "CREATE TABLE t (id INT PRIMARY KEY); BEGIN; INSERT INTO t VALUES (1); DO GET_LOCK('a', 0)";
    for sql in work.split(';') {
        victim.query_drop(sql).unwrap();
    }
    victim.prep("SELECT ?").unwrap();
    let failure = victim.query_drop(PANICKING_STATEMENT).unwrap_err();
    assert!(failure.is_connectivity_error(), "{failure}");

    // Its row, its locks, its statement and its place among the connections are all gone.
    survivor.query_drop("INSERT INTO t VALUES (1)").unwrap();
    assert_eq!(
        survivor.query_first("SELECT GET_LOCK('a', 0)").unwrap(),
        Some(1)
    );
    assert_eq!(server.shared.prepared_count.load(Ordering::Relaxed), 0);
    Conn::new(options).unwrap();
}
