//! TLS for outgoing connections, trusting the system's certificates.

use anyhow::Result;
use rustls::{ClientConfig, RootCertStore};
use std::sync::Arc;

#[expect(
    deprecated,
    reason = "ring builds with a C compiler alone, which keeps `cargo install` free of other tools"
)]
pub fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub fn client() -> Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Ok(ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth())
}
