//! Where the server listens, whom it lets in, and TLS.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use mysql::prelude::Queryable;
use mysql::{ChangeUserOpts, Conn, SslOpts};
use mysql_common::io::ParseBuf;
use mysql_common::packets::HandshakePacket;
use mysql_common::scramble::{scramble_native, scramble_sha256};

use super::served::{Served, code_of};
use super::wire::{CAPABILITIES, LOST, Wire, login_packet};
use crate::{Scratch, finish, run, shoal};

const ACCESS_DENIED: u16 = 1045;
const PASSWORD: &str = "sésame";

/// The certificate is signed with its own key, and is for 127.0.0.1.
const CERTIFICATE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/tls/certificate.pem");
const KEY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/tls/key.pem");

fn start_with_password(arguments: &[&str]) -> Served {
    let mut command = shoal();
    command.env("SHOAL_PASSWORD", PASSWORD);
    Served::spawn(command.args(["serve", "--port", "0"]).args(arguments))
}

#[test]
fn an_address_that_others_can_reach_needs_a_password() {
    // The missing script would stop the server before it listened, if it were not refused.
    let scratch = Scratch::new();
    let missing = scratch.path("missing.sql");
    for address in ["0.0.0.0", "::"] {
        let arguments = ["serve", "--bind", address, &missing];
        for refused in [
            run(&arguments, ""),
            finish(shoal().env("SHOAL_PASSWORD", "").args(arguments), ""),
        ] {
            assert!(
                refused.status == 2 && refused.err.contains("SHOAL_PASSWORD"),
                "{refused:?}"
            );
        }
    }
}

#[test]
fn only_root_with_the_password_gets_in() {
    let server = start_with_password(&[]);
    let log_in = |user: &str, password: &str| {
        Conn::new(server.options().user(Some(user)).pass(Some(password)))
    };
    for (user, password) in [
        ("root", ""),
        ("root", "sesame"),
        ("rooted", PASSWORD),
        ("", PASSWORD),
    ] {
        assert_eq!(
            code_of(log_in(user, password)),
            ACCESS_DENIED,
            "{user} {password}"
        );
    }
    log_in("root@tenant", PASSWORD).unwrap();
    let elsewhere = server
        .options()
        .pass(Some(PASSWORD))
        .db_name(Some("missing"));
    assert_eq!(code_of(Conn::new(elsewhere)), 1049);

    // A change of user is checked too, and the connection ends if it fails.
    let mut client = log_in("root", PASSWORD).unwrap();
    client.change_user(ChangeUserOpts::new()).unwrap();
    let wrong = ChangeUserOpts::new().with_pass(Some("wrong".into()));
    assert_eq!(code_of(client.change_user(wrong)), ACCESS_DENIED);
    assert!(client.query_drop("SELECT 1").is_err());

    let open = Served::start(&[]);
    assert_eq!(
        code_of(Conn::new(open.options().pass(Some("any")))),
        ACCESS_DENIED
    );
}

#[test]
fn a_scramble_by_either_plugin_serves_one_connection() {
    let server = start_with_password(&[]);
    let greeted = || {
        let wire = Wire::connect(server.port).unwrap();
        let greeting: HandshakePacket = ParseBuf(&wire.greeting).parse(()).unwrap();
        let nonce = greeting.nonce();
        (wire, nonce)
    };

    let (mut wire, nonce) = greeted();
    let scramble = scramble_native(&nonce, PASSWORD.as_bytes()).unwrap();
    let login = login_packet(CAPABILITIES, "mysql_native_password", &scramble);
    wire.send(&login);
    wire.outcome().unwrap();

    let (mut repeater, _) = greeted();
    repeater.send(&login);
    assert_eq!(repeater.receive(), Err(ACCESS_DENIED));
    assert_eq!(repeater.query("SELECT 1"), Err(LOST));

    // A client that answers by another plugin is asked to switch.
    let (mut wire, nonce) = greeted();
    wire.send(&login_packet(CAPABILITIES, "sha256_password", &[1]));
    assert!(
        wire.receive()
            .unwrap()
            .starts_with(b"\xfecaching_sha2_password\0")
    );
    wire.send(&scramble_sha256(&nonce, PASSWORD.as_bytes()).unwrap());
    assert_eq!(wire.receive(), Ok(vec![1, 3]));
    wire.outcome().unwrap();
}

#[test]
fn tls_is_offered_with_the_given_certificate() {
    let server = start_with_password(&["--tls-cert", CERTIFICATE, "--tls-key", KEY]);
    let options = || server.options().pass(Some(PASSWORD));
    let trusting = SslOpts::default().with_root_cert_path(Some(Path::new(CERTIFICATE)));

    let mut client = Conn::new(options().ssl_opts(trusting.clone())).unwrap();
    let long = "x".repeat(300_000);
    assert!(client.exec_first("SELECT ?", (&long,)).unwrap() == Some(long));
    assert_eq!(
        code_of(Conn::new(server.options().ssl_opts(trusting.clone()))),
        ACCESS_DENIED
    );

    // A client may distrust the certificate, or do without TLS.
    assert!(Conn::new(options().ssl_opts(SslOpts::default())).is_err());
    Conn::new(options()).unwrap();

    let plain = Served::start(&[]);
    assert!(Conn::new(plain.options().ssl_opts(trusting)).is_err());
    let swapped = run(
        &[
            "serve",
            "--port",
            "0",
            "--tls-cert",
            KEY,
            "--tls-key",
            CERTIFICATE,
        ],
        "",
    );
    assert!(
        swapped.status == 2 && swapped.err.contains("certificate.pem"),
        "{swapped:?}"
    );
}

#[test]
fn a_socket_is_private_and_replaces_only_a_dead_one() {
    let scratch = Scratch::new();
    let socket = scratch.path("s");
    let first = Served::start(&["--socket", &socket]);
    assert_eq!(
        std::fs::metadata(&socket).unwrap().permissions().mode() & 0o777,
        0o600
    );
    for taken in [&socket, &scratch.write("file", "")] {
        let refused = run(&["serve", "--socket", taken], "");
        assert!(
            refused.status == 2 && Path::new(taken).exists(),
            "{refused:?}"
        );
    }

    drop(first);
    let second = Served::start(&["--socket", &socket]);
    Conn::new(second.options().socket(Some(&socket))).unwrap();
    second.interrupt();
    assert!(!Path::new(&socket).exists());
}
