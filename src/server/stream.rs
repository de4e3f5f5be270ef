//! A connection's bytes, which TLS may protect.

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection};
use socket2::Socket;

use super::about;

pub struct Stream {
    socket: Arc<Socket>,
    tls: Option<Box<ServerConnection>>,
}

impl Stream {
    pub fn new(socket: Arc<Socket>) -> Self {
        Self { socket, tls: None }
    }

    /// Encrypts all that follows. The client begins the handshake of TLS, at the next read.
    pub fn start_tls(&mut self, config: Arc<ServerConfig>) -> io::Result<()> {
        let connection = ServerConnection::new(config).map_err(io::Error::other)?;
        self.tls = Some(Box::new(connection));
        Ok(())
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.tls {
            Some(tls) => rustls::Stream::new(&mut **tls, &mut &*self.socket).read(buffer),
            None => {
                wait_until_readable(&self.socket);
                (&*self.socket).read(buffer)
            }
        }
    }
}

/// Linux wakes a thread that is blocked in a read of a Unix socket for nothing, each time the client takes
/// a reply. It leaves one that polls asleep, which gives about a tenth more small statements a second.
#[cfg(target_os = "linux")]
fn wait_until_readable(socket: &Socket) {
    use rustix::event::{PollFd, PollFlags, poll};

    // If this fails, the read does the waiting.
    let _ = poll(&mut [PollFd::new(socket, PollFlags::IN)], None);
}

#[cfg(not(target_os = "linux"))]
fn wait_until_readable(_: &Socket) {}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.tls {
            Some(tls) => rustls::Stream::new(&mut **tls, &mut &*self.socket).write(bytes),
            None => (&*self.socket).write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.tls {
            Some(tls) => rustls::Stream::new(&mut **tls, &mut &*self.socket).flush(),
            None => Ok(()),
        }
    }
}

/// Reads a certificate chain and its private key from PEM files.
pub fn tls_config(chain_path: &Path, key_path: &Path) -> io::Result<Arc<ServerConfig>> {
    let chain = CertificateDer::pem_file_iter(chain_path).and_then(Iterator::collect);
    let chain: Vec<CertificateDer> = chain.map_err(|cause| about(chain_path, cause))?;
    let key = PrivateKeyDer::from_pem_file(key_path).map_err(|cause| about(key_path, cause))?;

    // `ring` lacks post-quantum key exchange, but builds with nothing more than a C compiler.
    #[allow(deprecated)]
    let provider = rustls::crypto::ring::default_provider();
    let builder = ServerConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?;
    let config = builder.with_no_client_auth().with_single_cert(chain, key);
    Ok(Arc::new(config.map_err(|cause| about(chain_path, cause))?))
}
