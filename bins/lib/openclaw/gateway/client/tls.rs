//! Which certificate a gateway may show.
//!
//! OpenClaw makes itself a self-signed certificate, which its clients know by its SHA-256. A gateway
//! behind a proxy has an ordinary one.

use std::path::Path;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, Error, SignatureScheme};

use crate::sys::tls::Trust;

/// A SHA-256 in lower-case hex.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Fingerprint(pub(super) String);

impl Fingerprint {
    pub(super) fn of(bytes: &[u8]) -> Fingerprint {
        let hash = digest(&SHA256, bytes);
        let hex = hash.as_ref().iter().map(|byte| format!("{byte:02x}"));
        Fingerprint(hex.collect())
    }

    /// `None` if the file cannot be read, as before the gateway's first start.
    pub(super) fn of_pem_file(path: &Path) -> Option<Fingerprint> {
        let certificate = CertificateDer::from_pem_file(path).ok()?;
        Some(Fingerprint::of(&certificate))
    }

    /// Parses hex digits, with or without colons and a leading `sha256:`.
    pub(super) fn parse(text: &str) -> Option<Fingerprint> {
        let text = text.to_lowercase().replace([':', ' ', '-'], "");
        let hex = text.strip_prefix("sha256").unwrap_or(&text);
        let is_valid = hex.len() == 2 * SHA256.output_len()
            && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_valid.then(|| Fingerprint(hex.to_owned()))
    }
}

/// Trust in the pinned certificate alone, or else in the authorities.
pub(super) fn trust(pinned: Option<&Fingerprint>) -> Trust {
    let Some(fingerprint) = pinned else {
        return Trust::Authorities;
    };
    Trust::Only(Arc::new(PinnedCertificate {
        fingerprint: fingerprint.clone(),
        algorithms: crypto::aws_lc_rs::default_provider().signature_verification_algorithms,
    }))
}

#[derive(Debug)]
struct PinnedCertificate {
    fingerprint: Fingerprint,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for PinnedCertificate {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        _intermediates: &[CertificateDer],
        _name: &ServerName,
        _ocsp_response: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if Fingerprint::of(certificate) == self.fingerprint {
            Ok(ServerCertVerified::assertion())
        } else {
            Err(rustls::CertificateError::ApplicationVerificationFailure.into())
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fingerprint_may_be_written_as_openssl_prints_it() {
        let written = format!("SHA256:{}", ["AB"; 32].join(":"));
        assert_eq!(
            Fingerprint::parse(&written),
            Some(Fingerprint("ab".repeat(32)))
        );
        assert_eq!(Fingerprint::parse("abcd"), None);
    }
}
