//! Secrets, and the keys derived from them.

use ring::{aead, hkdf};
use serde::{Deserialize, Serialize};

/// 32 secret bytes. `Debug` hides them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Secret(pub [u8; 32]);

impl Secret {
    /// An independent secret for one purpose: HKDF-Expand with SHA-256, `context` joined as the info.
    #[must_use]
    pub fn derive(&self, context: &[&[u8]]) -> Self {
        let mut derived = [0; 32];
        hkdf::Prk::new_less_safe(hkdf::HKDF_SHA256, &self.0)
            .expand(context, hkdf::HKDF_SHA256)
            .and_then(|material| material.fill(&mut derived))
            .expect("32 bytes is one block of HKDF output");
        Self(derived)
    }

    /// The AES-128-GCM key that belongs to this secret.
    pub(crate) fn key(&self) -> aead::LessSafeKey {
        let key = aead::UnboundKey::new(&aead::AES_128_GCM, &self.derive(&[b"key"]).0[..16]);
        aead::LessSafeKey::new(key.expect("AES-128 takes 16 bytes"))
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secret(..)")
    }
}
