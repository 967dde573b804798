//! The site's key, and the three uses derived from it: sealing, indexing and chaining.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Write},
    path::Path,
};

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use serde::{Serialize, de::DeserializeOwned};

use crate::domain::error::{Error, Result};

pub struct Keys {
    seal: [u8; 32],
    index: [u8; 32],
    chain: [u8; 32],
}

impl Keys {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let text = fs::read_to_string(path).map_err(|error| {
            Error::invalid(format!(
                "Cannot read the key file {}: {error}. This database has data that only its own key opens; \
                 pass that key with --key-file.",
                path.display()
            ))
        })?;
        let master = blake3::Hash::from_hex(text.trim())
            .map_err(|_| Error::invalid(format!("{} is not a key: it should hold 64 hex digits.", path.display())))?;
        let derive = |purpose: &str| blake3::derive_key(purpose, master.as_bytes());
        Ok(Self {
            seal: derive("chartwarden 1 seal"),
            index: derive("chartwarden 1 index"),
            chain: derive("chartwarden 1 chain"),
        })
    }

    pub(super) fn create(path: &Path) -> io::Result<()> {
        let mut file = private_file().write(true).create_new(true).open(path)?;
        writeln!(file, "{}", blake3::Hash::from_bytes(rand::random()).to_hex())?;
        file.sync_all()?;
        // Data sealed under a key whose directory entry was lost could never be opened.
        match path.parent().filter(|parent| cfg!(unix) && !parent.as_os_str().is_empty()) {
            Some(parent) => File::open(parent)?.sync_all(),
            None => Ok(()),
        }
    }

    /// Each row has a key of its own. That binds a value to its row, and keeps random nonces far from repeating.
    fn cipher(&self, row: &str) -> Result<LessSafeKey> {
        let key = UnboundKey::new(&CHACHA20_POLY1305, blake3::keyed_hash(&self.seal, row.as_bytes()).as_bytes());
        key.map(LessSafeKey::new).map_err(Error::internal)
    }

    /// Encrypts `plain` so that it opens only for the same `row`.
    pub(super) fn seal_bytes(&self, row: &str, mut plain: Vec<u8>) -> Result<Vec<u8>> {
        let nonce: [u8; NONCE_LEN] = rand::random();
        self.cipher(row)?
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut plain)
            .map_err(Error::internal)?;
        plain.extend_from_slice(&nonce);
        Ok(plain)
    }

    pub(super) fn open_bytes(&self, row: &str, mut sealed: Vec<u8>) -> Result<Vec<u8>> {
        let damaged = || Error::internal("a stored value was altered, or belongs to another row");
        let (body, nonce) = sealed.split_last_chunk_mut().ok_or_else(damaged)?;
        let plain = self.cipher(row)?.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), body);
        let length = plain.map_err(|_| damaged())?.len();
        sealed.truncate(length);
        Ok(sealed)
    }

    pub(super) fn seal(&self, row: &str, value: &impl Serialize) -> Result<Vec<u8>> {
        self.seal_bytes(row, serde_json::to_vec(value)?)
    }

    pub(super) fn open<T: DeserializeOwned>(&self, row: &str, sealed: Vec<u8>) -> Result<T> {
        Ok(serde_json::from_slice(&self.open_bytes(row, sealed)?)?)
    }

    /// A keyed hash to look something up by, as 32 hex digits.
    pub fn hash(&self, parts: &[&str]) -> String {
        keyed(&self.index, parts).to_hex()[..32].to_owned()
    }

    /// The same in 64 bits, for large indexes where a rare collision is harmless.
    pub fn short_hash(&self, parts: &[&str]) -> i64 {
        i64::from_le_bytes(keyed(&self.index, parts).as_bytes().first_chunk().copied().unwrap_or_default())
    }

    pub fn chain_hash(&self, parts: &[&[u8]]) -> Vec<u8> {
        keyed(&self.chain, parts).as_bytes().to_vec()
    }
}

fn keyed(key: &[u8; 32], parts: &[impl AsRef<[u8]>]) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new_keyed(key);
    for part in parts.iter().map(AsRef::as_ref) {
        // The length keeps ("ab", "c") apart from ("a", "bc").
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }
    hasher.finalize()
}

/// 128 random bits, as hex.
pub fn random_id() -> String {
    format!("{:032x}", rand::random::<u128>())
}

/// Options for a file that only its owner can read.
pub fn private_file() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sealed_value_opens_only_unaltered_and_in_its_own_row() {
        let folder = tempfile::tempdir().unwrap();
        Keys::create(&folder.path().join("key")).unwrap();
        let keys = Keys::read(&folder.path().join("key")).unwrap();
        let mut sealed = keys.seal("row 1", &"secret").unwrap();
        assert_eq!(keys.open::<String>("row 1", sealed.clone()).unwrap(), "secret");
        assert!(keys.open::<String>("row 2", sealed.clone()).is_err());
        sealed[0] ^= 1;
        assert!(keys.open::<String>("row 1", sealed).is_err());
    }
}
