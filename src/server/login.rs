//! The handshake, and the check of the password.
//!
//! The server sends a random nonce, and the client answers with a *scramble*: a hash of the password and
//! that nonce. The server has the password itself, so it makes the same hash and compares the two. It
//! names `caching_sha2_password`, which every current client has, and also takes an answer by the older
//! `mysql_native_password`.

use mysql_common::constants::{CapabilityFlags as Capabilities, StatusFlags};
use mysql_common::io::ParseBuf;
use mysql_common::packets::{AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse};
use mysql_common::proto::MySerialize;
use mysql_common::scramble::{scramble_native, scramble_sha256};
use subtle::ConstantTimeEq;

use super::Shared;
use super::packets::{Fault, Packets};
use super::text::DEFAULT_COLLATION_ID;
use crate::error::{Error, error};
use crate::session::Session;

const PROTOCOL_VERSION: u8 = 10;
const NONCE_BYTES: usize = 20;
const PLUGIN: &[u8] = b"caching_sha2_password";

/// This tells a client of `caching_sha2_password` that its scramble was enough.
const FAST_AUTH_SUCCESS: [u8; 2] = [1, 3];

/// A request for TLS is a handshake response that stops after its fixed part.
const TLS_REQUEST_BYTES: usize = 32;

const OFFERED: Capabilities = Capabilities::CLIENT_LONG_PASSWORD
    .union(Capabilities::CLIENT_FOUND_ROWS)
    .union(Capabilities::CLIENT_LONG_FLAG)
    .union(Capabilities::CLIENT_CONNECT_WITH_DB)
    .union(Capabilities::CLIENT_LOCAL_FILES)
    .union(Capabilities::CLIENT_PROTOCOL_41)
    .union(Capabilities::CLIENT_INTERACTIVE)
    .union(Capabilities::CLIENT_TRANSACTIONS)
    .union(Capabilities::CLIENT_SECURE_CONNECTION)
    .union(Capabilities::CLIENT_MULTI_STATEMENTS)
    .union(Capabilities::CLIENT_MULTI_RESULTS)
    .union(Capabilities::CLIENT_PS_MULTI_RESULTS)
    .union(Capabilities::CLIENT_PLUGIN_AUTH)
    .union(Capabilities::CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA)
    .union(Capabilities::CLIENT_DEPRECATE_EOF);

pub type Nonce = [u8; NONCE_BYTES];

/// What a client says of itself, as it connects or as it changes its user.
pub struct Credentials {
    pub user: Vec<u8>,
    pub scramble: Vec<u8>,
    pub plugin: Option<AuthPlugin<'static>>,
    /// It is empty if the client names none.
    pub database: Vec<u8>,
    pub collation_id: Option<u16>,
}

/// Makes a nonce of printable characters, since clients read it up to a zero byte.
pub fn new_nonce() -> Result<Nonce, Error> {
    let mut nonce = [0; NONCE_BYTES];
    getrandom::fill(&mut nonce).map_err(|_| Error::internal("there are no random bytes"))?;
    Ok(nonce.map(|byte| b'0' + byte % 64))
}

/// Greets a new client, and returns what both can do, and who it says that it is.
pub fn greet(
    packets: &mut Packets,
    shared: &Shared,
    session: &Session,
    nonce: &Nonce,
) -> Result<(Capabilities, Credentials), Fault> {
    let mut offered = OFFERED;
    offered.set(Capabilities::CLIENT_SSL, shared.tls.is_some());
    let version = session.variables().get("version")?;
    let version = version.evaluate_once()?.display(version.ty);
    let mut status = StatusFlags::empty();
    status.set(
        StatusFlags::SERVER_STATUS_AUTOCOMMIT,
        session.variables().autocommit(),
    );

    let (first, rest) = nonce.split_first_chunk().expect("a nonce has two parts");
    let greeting = HandshakePacket::new(
        PROTOCOL_VERSION,
        version.replace('\0', "").into_bytes(),
        session.id() as u32,
        *first,
        Some([rest, &[0]].concat()),
        offered,
        DEFAULT_COLLATION_ID as u8,
        status,
        Some(PLUGIN),
    );
    packets.write(|out| greeting.serialize(out))?;
    packets.flush()?;

    let mut packet = Vec::new();
    packets.read_unbuffered(&mut packet)?;
    if let Some(config) = &shared.tls
        && packet.len() == TLS_REQUEST_BYTES
    {
        packets.stream().start_tls(config.clone())?;
        packets.read(&mut packet)?;
    }
    let (asked, credentials) = read_response(&packet)?;
    Ok((asked & offered, credentials))
}

/// Reads a client's answer to the greeting.
pub fn read_response(packet: &[u8]) -> Result<(Capabilities, Credentials), Error> {
    let bad_handshake = || error!(BadHandshake, "Bad handshake");

    // Some clients claim attributes, which the server has not offered, and then send none.
    let mut packet = packet.to_vec();
    let flags = packet.first_chunk_mut().ok_or_else(bad_handshake)?;
    *flags =
        (u32::from_le_bytes(*flags) & !Capabilities::CLIENT_CONNECT_ATTRS.bits()).to_le_bytes();

    let response: HandshakeResponse = ParseBuf(&packet).parse(()).map_err(|_| bad_handshake())?;
    if !response
        .capabilities()
        .contains(Capabilities::CLIENT_PROTOCOL_41)
    {
        return Err(bad_handshake());
    }
    let credentials = Credentials {
        user: response.user().to_vec(),
        scramble: response.scramble_buf().to_vec(),
        plugin: response.auth_plugin().cloned().map(AuthPlugin::into_owned),
        database: response.db_name().unwrap_or_default().to_vec(),
        collation_id: Some(response.collation().into()),
    };
    Ok((response.capabilities(), credentials))
}

/// Fails unless the client is `root`, and knows the password.
pub fn authenticate(
    packets: &mut Packets,
    shared: &Shared,
    credentials: &Credentials,
    nonce: &Nonce,
) -> Result<(), Fault> {
    // A client that has not answered by a plugin of the server's is asked again.
    let mut scramble = credentials.scramble.clone();
    let is_native = matches!(
        credentials.plugin,
        None | Some(AuthPlugin::MysqlNativePassword)
    );
    let is_sha2 = credentials.plugin == Some(AuthPlugin::CachingSha2Password);
    let is_put_off =
        scramble.is_empty() && !shared.password.is_empty() && credentials.plugin.is_some();
    if !(is_native || is_sha2) || is_put_off {
        let plugin = if is_native {
            b"mysql_native_password"
        } else {
            PLUGIN
        };
        let request = AuthSwitchRequest::new(plugin, [&nonce[..], &[0]].concat());
        packets.write(|out| request.serialize(out))?;
        packets.flush()?;
        packets.read(&mut scramble)?;
    }

    // An empty password has an empty scramble, which some clients send as one zero byte.
    if scramble == [0] {
        scramble.clear();
    }
    let password = shared.password.as_bytes();
    let expected = if is_native {
        scramble_native(nonce, password).map(Vec::from)
    } else {
        scramble_sha256(nonce, password).map(Vec::from)
    };

    // OceanBase's users name their tenant after an at sign.
    let is_root = credentials.user == b"root" || credentials.user.starts_with(b"root@");
    let knows_password: bool = scramble.ct_eq(&expected.unwrap_or_default()).into();
    if !is_root || !knows_password {
        let user = String::from_utf8_lossy(&credentials.user);
        let has_password = if scramble.is_empty() { "NO" } else { "YES" };
        return Err(error!(
            AccessDenied,
            "Access denied for user '{user}' (using password: {has_password})"
        )
        .into());
    }
    if !is_native && !scramble.is_empty() {
        packets.write(|out| out.extend(FAST_AUTH_SUCCESS))?;
    }
    Ok(())
}
