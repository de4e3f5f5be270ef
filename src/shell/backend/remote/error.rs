//! Converts the errors of the `mysql` driver into the shell's.

use mysql::{DriverError, Error, MySqlError};

use crate::shell::backend::SqlError;

const SERVER_SHUTDOWN: u16 = 1053;
const PACKET_TOO_LARGE: u16 = 1153;
const IDLE_TIMEOUT: u16 = 4031;
/// A server closes the connection after it sends one of these errors.
const CLOSING_ERRORS: [u16; 3] = [SERVER_SHUTDOWN, PACKET_TOO_LARGE, IDLE_TIMEOUT];

/// An error that the server sent keeps its code and its message.
impl From<MySqlError> for SqlError {
    fn from(error: MySqlError) -> Self {
        Self {
            code: error.code,
            sqlstate: error.state,
            message: error.message,
            span: None,
        }
    }
}

/// On an open connection, anything but an ordinary error from the server means that it is lost.
impl From<Error> for SqlError {
    fn from(error: Error) -> Self {
        match error {
            Error::MySqlError(error) if !CLOSING_ERRORS.contains(&error.code) => error.into(),
            error => Self::connection_lost(&describe(&error)),
        }
    }
}

/// Returns the message of a driver's error. Its own `Display` would add the names of its Rust
/// types.
pub fn describe(error: &Error) -> String {
    match error {
        Error::DriverError(DriverError::CouldNotConnect(Some((_, reason, _)))) => reason.clone(),
        Error::DriverError(DriverError::TlsNotSupported) => {
            "it does not offer TLS; add ?ssl-mode=disabled to the URL to connect unencrypted".into()
        }
        Error::DriverError(error) => error.to_string(),
        Error::MySqlError(error) => error.message.clone(),
        Error::IoError(error) => error.to_string(),
        Error::CodecError(error) => error.to_string(),
        Error::TlsError(error) => error.to_string(),
        error => error.to_string(),
    }
}
