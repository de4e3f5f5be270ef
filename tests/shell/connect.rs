//! The tests of `--connect` that need no OceanBase. They cover URLs, and a server that misbehaves.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread::{self, JoinHandle};

use crate::{Scratch, run};

/// A mock server that speaks just enough of MySQL's protocol to let anyone log in.
struct Mock(TcpStream);

impl Mock {
    /// Listens on a free port, and returns the port and the server's thread. `serve` gets the
    /// connection once the greeting has been sent.
    fn start<T: Send + 'static>(
        serve: impl FnOnce(Self) -> T + Send + 'static,
    ) -> (u16, JoinHandle<T>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let thread = thread::spawn(move || {
            let mut mock = Self(listener.accept().unwrap().0);
            // The greeting has a version, an id and a salt, then the capabilities (protocol 4.1,
            // with local files and without TLS), then the rest of the salt.
            let capabilities = b"\x81\xa2\x2d\x02\0\x08\0\x15\0\0\0\0\0\0\0\0\0\0";
            let greeting = [
                &b"\x0a5.7.25\0\x01\0\0\0saltsalt\0"[..],
                capabilities,
                b"saltsaltsalt\0mysql_native_password\0",
            ];
            mock.send(0, &greeting.concat());
            serve(mock)
        });
        (port, thread)
    }

    /// Accepts the login and waits for the first statement. Returns the login packet.
    fn admit(&mut self) -> String {
        let login = self.receive();
        self.send(2, b"\0\0\0\x02\0\0\0");
        self.receive();
        String::from_utf8_lossy(&login).into_owned()
    }

    fn send(&mut self, sequence: u8, payload: &[u8]) {
        self.0
            .write_all(
                &[
                    &[payload.len().try_into().unwrap(), 0, 0, sequence],
                    payload,
                ]
                .concat(),
            )
            .unwrap();
    }

    fn receive(&mut self) -> Vec<u8> {
        let mut header = [0; 4];
        self.0.read_exact(&mut header).unwrap();
        let mut payload = vec![0; usize::from(u16::from_le_bytes([header[0], header[1]]))];
        self.0.read_exact(&mut payload).unwrap();
        payload
    }
}

#[test]
fn a_tenant_and_a_cluster_are_part_of_the_user() {
    let (port, server) = Mock::start(|mut mock| mock.admit());
    let url = format!("mysql://app@shop#east@127.0.0.1:{port}/my%20db");
    let ended = run(&["--connect", &url, "--force"], "SELECT 1; SELECT 2");
    let login = server.join().unwrap();
    assert!(
        login.contains("\0app@shop#east\0") && login.contains("my db\0"),
        "{login:?}"
    );
    // The server hung up, which not even --force gets past.
    assert!(
        ended
            .only_error(1)
            .starts_with("ERROR 2013 (HY000) at line 1: Lost the connection")
    );
}

#[test]
fn the_server_cannot_choose_a_file() {
    let scratch = Scratch::new();
    let named = scratch.path("named");
    let private = scratch.path("private");
    std::fs::write(&named, "contents").unwrap();
    std::fs::write(&private, "contents").unwrap();

    // The server answers each statement by asking for the private file.
    for sql in [
        format!("SELECT '{private}'"),
        format!("LOAD DATA LOCAL INFILE '{named}' INTO TABLE t"),
    ] {
        let request = [b"\xfb", private.as_bytes()].concat();
        let (port, server) = Mock::start(move |mut mock| {
            mock.admit();
            mock.send(1, &request);
            std::io::read_to_string(mock.0).unwrap()
        });
        let ended = run(
            &["--connect", &format!("mysql://root@127.0.0.1:{port}")],
            sql,
        );
        assert!(
            ended
                .only_error(1)
                .contains("a file that the statement does not name")
        );
        assert!(!server.join().unwrap().contains("contents"));
    }
}

#[test]
fn tls_never_falls_back_to_plain_text() {
    let (port, server) = Mock::start(|mock| std::io::read_to_string(mock.0).unwrap());
    let ended = run(
        &[
            "--connect",
            &format!("mysql://someone@127.0.0.1:{port}?ssl-mode=required"),
        ],
        "",
    );
    assert!(ended.only_error(1).contains("does not offer TLS"));
    assert!(!server.join().unwrap().contains("someone"));
}

#[test]
fn a_certificate_is_never_trusted_without_its_name() {
    let scratch = Scratch::new();
    let authority = scratch.path("authority");
    std::fs::write(&authority, "").unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    for mode in ["verify_ca", "required"] {
        let url = format!("mysql://root@{address}?ssl-mode={mode}&ssl-ca={authority}");
        let ended = run(&["--connect", &url], "");
        assert!(ended.only_error(2).contains("use ssl-mode=verify_identity"));
    }
}

#[cfg(unix)]
#[test]
fn a_refused_connection_is_one_error() {
    let scratch = Scratch::new();
    let socket = scratch.path("socket");
    let file = scratch.path("db");
    drop(std::os::unix::net::UnixListener::bind(&socket).unwrap());
    let url = format!("mysql://root@localhost/shop?socket={socket}");
    for arguments in [&["--connect", &url][..], &["pull", &url, "--db", &file]] {
        let ended = run(arguments, "SELECT 1");
        let expected = format!(
            "ERROR 2003 (HY000): Can't connect to the server at {socket}: Connection refused"
        );
        assert!(ended.only_error(1).starts_with(&expected), "{ended:?}");
    }
    assert!(!std::fs::exists(file).unwrap());
}

#[test]
fn a_wrong_url_is_explained_and_never_quoted() {
    let socket = Scratch::new().path("socket");
    for (url, expected) in [
        ("mysql://root:secret@localhost?", "SHOAL_PASSWORD"),
        ("mysql://root:se/c@secret@localhost?", "SHOAL_PASSWORD"),
        ("mysql://root:secret?", "port"),
        ("mysql://localhost?password=secret&", "parameters are"),
        (
            "mysql://localhost?ssl-mode=required&",
            "TLS works only over TCP",
        ),
        ("postgres://root:secret@localhost?", "mysql://user@host"),
    ] {
        let ended = run(&["--connect", &format!("{url}socket={socket}")], "");
        assert!(
            ended.only_error(2).contains(expected) && !ended.err.contains("secret"),
            "{ended:?}"
        );
    }

    // A URL without --connect, and a flag that needs shoal's own cluster, are usage errors too.
    assert_eq!(
        run(&["mysql://root:secret@localhost"], "").only_error(2),
        "ERROR: To connect to a server, put --connect before its URL"
    );
    assert_eq!(
        run(
            &["--connect", &format!("mysql://?socket={socket}"), "--trace"],
            ""
        )
        .status,
        2
    );
}

#[test]
fn an_error_does_not_quote_a_password() {
    for sql in [
        "CREATE USER u IDENTIFIED BY 'secret'",
        "SET PASSWORD 'secret' 'secret'",
    ] {
        let ended = run(&[], sql);
        assert!(
            ended.status == 1 && !ended.err.contains("secret"),
            "{ended:?}"
        );
    }
}
