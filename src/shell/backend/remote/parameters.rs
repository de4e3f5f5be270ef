//! Parses the parameters after the `?` of a server's URL, and chooses the TLS settings from them.

use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use mysql::{ClientIdentity, SslOpts};
use percent_encoding::percent_decode_str;

/// A URL's parameters, which have the names of the `mysql` client's options.
#[derive(Default)]
pub struct UrlParameters {
    pub socket: Option<String>,
    ssl_mode: Option<String>,
    /// The certificate of an authority to trust, besides the public ones.
    ssl_ca: Option<PathBuf>,
    /// The client's own certificate.
    ssl_cert: Option<PathBuf>,
    ssl_key: Option<PathBuf>,
}

impl UrlParameters {
    /// Parses `name=value&name=value`.
    pub fn parse(query: &str) -> Result<Self> {
        let mut parameters = Self::default();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=') {
                Some(("socket", path)) => parameters.socket = Some(percent_decode(path)?),
                Some(("ssl-mode", mode)) => parameters.ssl_mode = Some(mode.to_lowercase()),
                Some(("ssl-ca", path)) => parameters.ssl_ca = Some(existing_file(path)?),
                Some(("ssl-cert", path)) => parameters.ssl_cert = Some(existing_file(path)?),
                Some(("ssl-key", path)) => parameters.ssl_key = Some(existing_file(path)?),
                _ => bail!(
                    "The only URL parameters are socket, ssl-mode, ssl-ca, ssl-cert and ssl-key"
                ),
            }
        }
        Ok(parameters)
    }

    /// Returns the driver's TLS settings, or `None` for a connection that is not encrypted.
    pub fn tls_options(&self, host: &str) -> Result<Option<SslOpts>> {
        let identity = self.client_identity()?;

        // Unless the URL says otherwise, whatever leaves this machine is encrypted, and the
        // server's name is checked.
        let names_files = identity.is_some() || self.ssl_ca.is_some();
        let is_on_this_machine = self.socket.is_some() || is_loopback(host);
        let default_mode = if is_on_this_machine && !names_files {
            "disabled"
        } else {
            "verify_identity"
        };
        let mode = self.ssl_mode.as_deref().unwrap_or(default_mode);
        if mode == "disabled" {
            return Ok(None);
        }
        ensure!(
            self.socket.is_none(),
            "TLS works only over TCP, and this URL names a socket"
        );

        // The driver always trusts the public authorities, which give anyone a certificate for some
        // name. So a certificate proves nothing unless its name is checked. In the `mysql` client,
        // `required` with an authority means `verify_ca`.
        let strict = SslOpts::default()
            .with_root_cert_path(self.ssl_ca.clone())
            .with_client_identity(identity);
        let options = match mode {
            "required" if self.ssl_ca.is_none() => strict.with_danger_accept_invalid_certs(true),
            "required" | "verify_ca" => bail!(
                "shoal cannot check a certificate against ssl-ca alone, which is what \
                 ssl-mode=verify_ca means, and ssl-mode=required with ssl-ca; use \
                 ssl-mode=verify_identity, or ssl-mode=required without ssl-ca to check nothing"
            ),
            "verify_identity" => strict,
            _ => bail!("ssl-mode must be disabled, required or verify_identity"),
        };
        Ok(Some(options))
    }

    fn client_identity(&self) -> Result<Option<ClientIdentity>> {
        match (&self.ssl_cert, &self.ssl_key) {
            (Some(cert), Some(key)) => Ok(Some(ClientIdentity::new(cert.clone(), key.clone()))),
            (None, None) => Ok(None),
            _ => bail!("ssl-cert and ssl-key must be given together"),
        }
    }
}

fn is_loopback(host: &str) -> bool {
    let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || ip.is_ok_and(|ip| ip.is_loopback())
}

/// Decodes the `%20` escapes in one part of a URL.
pub fn percent_decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8();
    Ok(decoded.context("The URL is not UTF-8 text")?.into_owned())
}

fn existing_file(encoded_path: &str) -> Result<PathBuf> {
    let path = PathBuf::from(percent_decode(encoded_path)?);
    ensure!(
        path.is_file(),
        "Cannot open '{}': there is no such file",
        path.display()
    );
    Ok(path)
}
