//! This machine as a device that a gateway has paired: an Ed25519 key and a device token.
//!
//! Each gateway and scope has a key of its own, so the one for reading can never control. The token
//! is useless without the key, and it outlasts a change of the shared secret.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::tls::Fingerprint;
use super::{Endpoint, GatewayError, Scope};
use crate::sys::files;

const SEED_BYTES: usize = 32;

pub(super) struct DeviceKey(Ed25519KeyPair);

impl DeviceKey {
    pub(super) fn from_seed(seed: &[u8]) -> Option<DeviceKey> {
        Ed25519KeyPair::from_seed_unchecked(seed)
            .ok()
            .map(DeviceKey)
    }

    pub(super) fn id(&self) -> String {
        Fingerprint::of(self.0.public_key().as_ref()).0
    }

    pub(super) fn public_key(&self) -> String {
        BASE64.encode(self.0.public_key())
    }

    pub(super) fn sign(&self, text: &str) -> String {
        BASE64.encode(self.0.sign(text.as_bytes()))
    }
}

/// The file's contents.
#[derive(Serialize, Deserialize)]
struct Stored {
    seed: String,
    token: Option<String>,
}

pub(super) struct Device {
    pub(super) key: DeviceKey,
    stored: Stored,
    path: PathBuf,
}

impl Device {
    /// The device that we already are to this gateway, if any.
    pub(super) fn load(endpoint: &Endpoint, scope: Scope) -> Result<Option<Device>, GatewayError> {
        let path = path(endpoint, scope);
        let json = match fs::read(&path) {
            Ok(json) => json,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(file_error(&path, error)),
        };
        let damaged = || file_error(&path, "it is damaged; delete it and pair again");
        let stored: Stored = serde_json::from_slice(&json).map_err(|_| damaged())?;
        let seed = BASE64.decode(&stored.seed).map_err(|_| damaged())?;
        let key = DeviceKey::from_seed(&seed).ok_or_else(damaged)?;
        Ok(Some(Device { key, stored, path }))
    }

    /// The key is saved before it is shown, because the owner approves that very key.
    pub(super) fn load_or_create(
        endpoint: &Endpoint,
        scope: Scope,
    ) -> Result<Device, GatewayError> {
        if let Some(device) = Device::load(endpoint, scope)? {
            return Ok(device);
        }
        let path = path(endpoint, scope);
        create(&path).map_err(|error| file_error(&path, format!("{error:#}")))?;
        Device::load(endpoint, scope)?.ok_or_else(|| file_error(&path, "it has vanished"))
    }

    pub(super) fn token(&self) -> Option<&str> {
        self.stored.token.as_deref()
    }

    pub(super) fn save_token(&mut self, token: String) -> Result<(), GatewayError> {
        if self.token() == Some(&token) {
            return Ok(());
        }
        self.stored.token = Some(token);
        let save = || anyhow::Ok(draft(&self.path, &self.stored)?.persist(&self.path)?);
        match save() {
            Ok(_) => Ok(()),
            Err(error) => Err(file_error(&self.path, format!("{error:#}"))),
        }
    }
}

fn path(endpoint: &Endpoint, scope: Scope) -> PathBuf {
    let address = &endpoint.address;
    let name = format!("{}-{}-{}.json", address.host, address.port, scope.name());
    endpoint.device_dir.join(name)
}

/// Makes a key, unless another program has just made one.
fn create(path: &Path) -> anyhow::Result<()> {
    let mut seed = [0; SEED_BYTES];
    aws_lc_rs::rand::fill(&mut seed)?;
    let stored = Stored {
        seed: BASE64.encode(seed),
        token: None,
    };
    match draft(path, &stored)?.persist_noclobber(path) {
        Err(failed) if failed.error.kind() != io::ErrorKind::AlreadyExists => Err(failed.into()),
        _ => Ok(()),
    }
}

/// A whole file beside `path`, with mode 0600, ready to take its place.
fn draft(path: &Path, stored: &Stored) -> anyhow::Result<NamedTempFile> {
    let dir = path.parent().unwrap_or(path);
    files::private_dir(dir)?;
    let mut file = NamedTempFile::new_in(dir)?;
    file.write_all(&serde_json::to_vec(stored)?)?;
    file.as_file().sync_all()?;
    Ok(file)
}

fn file_error(path: &Path, cause: impl std::fmt::Display) -> GatewayError {
    GatewayError::DeviceFile(format!("{}: {cause}", path.display()))
}
