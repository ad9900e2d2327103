//! The cryptography of version format 1.

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hmac;
use ring::rand::{self, SystemRandom};
use rune_agent::{Secret, hex};

const FINGERPRINT_BYTES: usize = 16;

/// Keys from one secret, by HMAC-SHA256. With no secret nothing is hidden, and only accidents are
/// noticed.
pub(crate) struct Seal {
    cipher_key: Option<hmac::Tag>,
    fingerprints: hmac::Key,
}

impl Seal {
    pub(crate) fn new(secret: Option<&Secret>) -> Self {
        let root = hmac::Key::new(hmac::HMAC_SHA256, secret.map_or("", Secret::expose).as_bytes());
        let fingerprints = hmac::sign(&root, b"rune version 1 fingerprints");
        Self {
            cipher_key: secret.map(|_| hmac::sign(&root, b"rune version 1 cipher")),
            fingerprints: hmac::Key::new(hmac::HMAC_SHA256, fingerprints.as_ref()),
        }
    }

    pub(crate) fn has_key(&self) -> bool {
        self.cipher_key.is_some()
    }

    /// Stands for `parts` in a version. Without the key, a guess at them can't be tested against
    /// it.
    pub(crate) fn fingerprint<'a>(&self, parts: impl IntoIterator<Item = &'a [u8]>) -> String {
        let mut mac = hmac::Context::with_key(&self.fingerprints);
        for part in parts {
            mac.update(&(part.len() as u64).to_be_bytes());
            mac.update(part);
        }
        hex(&mac.sign().as_ref()[..FINGERPRINT_BYTES])
    }

    /// Binds `data` to `header`: nonce, ciphertext and tag, or with no key, a checksum and the
    /// data.
    pub(crate) fn close(&self, header: &[u8], mut data: Vec<u8>) -> Option<Vec<u8>> {
        let Some(key) = &self.cipher_key else {
            return Some([self.fingerprint([header, &data]).as_bytes(), &data].concat());
        };
        let nonce: [u8; NONCE_LEN] = rand::generate(&SystemRandom::new()).ok()?.expose();
        cipher(key)?
            .seal_in_place_append_tag(
                Nonce::assume_unique_for_key(nonce),
                Aad::from(header),
                &mut data,
            )
            .ok()?;
        Some([&nonce[..], &data].concat())
    }

    /// The data, if it and `header` are as they were closed, under this key.
    pub(crate) fn open(&self, header: &[u8], closed: &[u8]) -> Option<Vec<u8>> {
        let Some(key) = &self.cipher_key else {
            let (checksum, data) = closed.split_at_checked(2 * FINGERPRINT_BYTES)?;
            return (checksum == self.fingerprint([header, data]).as_bytes()).then(|| data.into());
        };
        let (nonce, sealed) = closed.split_first_chunk()?;
        let mut buffer = sealed.to_vec();
        let data = cipher(key)?.open_in_place(
            Nonce::assume_unique_for_key(*nonce),
            Aad::from(header),
            &mut buffer,
        );
        data.ok().map(|data| data.to_vec())
    }
}

fn cipher(key: &hmac::Tag) -> Option<LessSafeKey> {
    UnboundKey::new(&CHACHA20_POLY1305, key.as_ref()).ok().map(LessSafeKey::new)
}
