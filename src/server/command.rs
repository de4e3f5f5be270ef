//! Reads a client's packet as a command. Nothing here touches a socket or a session, so it can be fuzzed.

use mysql_common::constants::{CapabilityFlags as Capabilities, Command as Code};
use mysql_common::io::ParseBuf;
use mysql_common::packets::AuthPlugin;

use super::login::Credentials;
use crate::error::{Error, Result, error};

/// The id of a prepared statement within its connection.
pub type StatementId = u32;

pub enum Command<'a> {
    Quit,
    Ping,
    UseDatabase(&'a [u8]),
    Query(&'a [u8]),
    /// It asks for the columns of the table with this name.
    FieldList(&'a [u8]),
    Statistics,
    Kill(u32),
    ChangeUser(Credentials),
    Reset,
    /// It turns several statements in one query on or off.
    MultiStatements(bool),
    Prepare(&'a [u8]),
    /// The bytes are those of the parameters, which only the statement knows the number of.
    Execute(StatementId, &'a [u8]),
    LongData {
        statement: StatementId,
        parameter: usize,
        bytes: &'a [u8],
    },
    ResetStatement(StatementId),
    CloseStatement(StatementId),
    /// A command that shoal does not have, with its number.
    Unknown(u8),
}

impl<'a> Command<'a> {
    pub fn read(packet: &'a [u8], capabilities: Capabilities) -> Result<Self> {
        Self::try_read(&mut ParseBuf(packet), capabilities).ok_or_else(malformed)
    }

    fn try_read(input: &mut ParseBuf<'a>, capabilities: Capabilities) -> Option<Self> {
        let number = input.checked_eat_u8()?;
        let is = |code: Code| number == code as u8;
        Some(if is(Code::COM_STMT_EXECUTE) {
            // A request for a cursor is passed over. A client then gets all the rows at once, and copes.
            let statement = input.checked_eat_u32_le()?;
            let _cursor = input.checked_eat_u8()?;
            let _iterations = input.checked_eat_u32_le()?;
            Self::Execute(statement, input.eat_all())
        } else if is(Code::COM_QUERY) {
            Self::Query(input.eat_all())
        } else if is(Code::COM_STMT_PREPARE) {
            Self::Prepare(input.eat_all())
        } else if is(Code::COM_STMT_CLOSE) {
            Self::CloseStatement(input.checked_eat_u32_le()?)
        } else if is(Code::COM_STMT_RESET) {
            Self::ResetStatement(input.checked_eat_u32_le()?)
        } else if is(Code::COM_STMT_SEND_LONG_DATA) {
            Self::LongData {
                statement: input.checked_eat_u32_le()?,
                parameter: input.checked_eat_u16_le()?.into(),
                bytes: input.eat_all(),
            }
        } else if is(Code::COM_QUIT) {
            Self::Quit
        } else if is(Code::COM_PING) || is(Code::COM_REFRESH) {
            Self::Ping
        } else if is(Code::COM_INIT_DB) {
            Self::UseDatabase(input.eat_all())
        } else if is(Code::COM_FIELD_LIST) {
            Self::FieldList(input.eat_null_str())
        } else if is(Code::COM_STATISTICS) {
            Self::Statistics
        } else if is(Code::COM_PROCESS_KILL) {
            Self::Kill(input.checked_eat_u32_le()?)
        } else if is(Code::COM_CHANGE_USER) {
            Self::ChangeUser(read_credentials(input, capabilities)?)
        } else if is(Code::COM_RESET_CONNECTION) {
            Self::Reset
        } else if is(Code::COM_SET_OPTION) {
            Self::MultiStatements(input.checked_eat_u16_le()? == 0)
        } else {
            Self::Unknown(number)
        })
    }
}

fn read_credentials(input: &mut ParseBuf, capabilities: Capabilities) -> Option<Credentials> {
    let user = input.eat_null_str().to_vec();
    let scramble = input.checked_eat_u8_str()?.to_vec();
    let database = input.eat_null_str().to_vec();
    let collation_id = input.checked_eat_u16_le();
    let has_plugin = capabilities.contains(Capabilities::CLIENT_PLUGIN_AUTH) && !input.is_empty();
    Some(Credentials {
        user,
        scramble,
        plugin: has_plugin.then(|| AuthPlugin::from_bytes(input.eat_null_str()).into_owned()),
        database,
        collation_id,
    })
}

pub fn malformed() -> Error {
    error!(MalformedPacket, "Malformed communication packet")
}
