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
            None => (&*self.socket).read(buffer),
        }
    }
}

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
