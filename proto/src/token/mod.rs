//! Join tokens: how a player server knows that the studio let a player in.
//!
//! The join service signs [`Claims`] into a [`Token`] and hands it to the client in a [`Grant`].
//! The player server that the token names redeems it, once, with its [`Redeemer`].
//!
//! A token is a version byte, the claims in postcard, and an Ed25519 signature of both.

mod redeemer;

use std::net::SocketAddr;

use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use serde::{Deserialize, Serialize};

use crate::packet::Secret;
use crate::{EntityId, Epoch, ServerId, WorldTime};

#[doc(hidden)]
pub use redeemer::{MAX_REMEMBERED_TOKENS, Redeemer};

/// The most bytes that a studio may attach to a token.
pub const MAX_STUDIO_BYTES: usize = 4096;

/// The longest token: the studio's bytes, the other claims and the signature.
pub const MAX_TOKEN_BYTES: usize = MAX_STUDIO_BYTES + 128 + SIGNATURE_BYTES;

/// The highest player id. The ids above it are for actors and objects.
pub const MAX_PLAYER_ID: EntityId = EntityId(u64::MAX >> 1);

const VERSION: u8 = 1;
const SIGNATURE_BYTES: usize = 64;

/// One run of a player server. Random, so that a restart voids the tokens of the run before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
#[doc(hidden)]
pub struct BootId(pub u64);

/// The SHA-256 hash of a certificate in DER, which a client pins. Hexadecimal in JSON.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CertificateHash(#[serde(with = "hex")] pub [u8; 32]);

/// Whether a client plays or only watches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Seat {
    /// It has an avatar.
    #[default]
    Player,
    /// It has a viewpoint and no avatar.
    Spectator,
}

/// What a token says.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Claims {
    /// The studio's id for the player.
    pub player: EntityId,
    /// The player's new epoch, higher than that of any token issued to it before.
    pub epoch: Epoch,
    /// Player or spectator.
    pub seat: Seat,
    /// The only player server that takes the token.
    pub server: ServerId,
    /// The only run of that server that takes it.
    pub boot: BootId,
    /// When it stops being valid.
    pub expires: WorldTime,
    /// Tells it from every other token.
    pub nonce: [u8; 16],
    /// The player is leaving a server that drains, whose last save is worth waiting for.
    pub is_moving: bool,
    /// The studio's own data, for its game code. Signed, but the client can read it.
    pub studio: Vec<u8>,
}

/// Signed [`Claims`]. Whoever holds it can log in, so `Debug` hides it. Hexadecimal in JSON.
#[derive(Clone, PartialEq, Eq)]
pub struct Token(pub Vec<u8>);

impl Serialize for Token {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() {
            hex::serialize(&self.0, to)
        } else {
            self.0.serialize(to)
        }
    }
}

impl<'de> Deserialize<'de> for Token {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if from.is_human_readable() {
            hex::deserialize(from).map(Self)
        } else {
            Vec::deserialize(from).map(Self)
        }
    }
}

impl std::fmt::Debug for Token {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Token(..)")
    }
}

/// All that a client needs to log in: the join service's answer, as JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// What the client presents.
    pub token: Token,
    /// The player server's QUIC address.
    pub login: SocketAddr,
    /// The certificate that the player server must show.
    pub certificate_hash: CertificateHash,
}

/// Claims that no token can carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[doc(hidden)]
pub enum ClaimsError {
    /// An id from the range of actors and objects.
    #[error("a player id is at most {MAX_PLAYER_ID}, not {0}")]
    PlayerId(EntityId),
    /// Too much of the studio's data.
    #[error("the studio's claims are at most {MAX_STUDIO_BYTES} bytes, not {0}")]
    StudioBytes(usize),
}

/// Why a token was not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum TokenRefusal {
    /// Not in the format.
    #[error("the token is malformed")]
    Malformed,
    /// Another version of the format.
    #[error("the token is from another version of the join service")]
    Version,
    /// Altered, or signed with another key.
    #[error("the token was not signed by this cluster")]
    Forged,
    /// Too old.
    #[error("the token has expired; ask for a new one")]
    Expired,
    /// It names another player server.
    #[error("the token is for another player server")]
    OtherServer,
    /// It names an earlier run of this server.
    #[error("the player server has restarted since the token was issued; ask for a new one")]
    Restarted,
    /// Presented before.
    #[error("the token has been used; ask for a new one")]
    Used,
    /// The server cannot remember another token until some expire.
    #[error("the player server has had too many logins; try again shortly")]
    Busy,
}

impl TokenRefusal {
    /// Its label in metrics.
    pub const fn label(self) -> &'static str {
        match self {
            Self::Malformed => "malformed",
            Self::Version => "version",
            Self::Forged => "forged",
            Self::Expired => "expired",
            Self::OtherServer => "other_server",
            Self::Restarted => "restarted",
            Self::Used => "used",
            Self::Busy => "busy",
        }
    }
}

/// The private half of the token key.
#[derive(Debug)]
#[doc(hidden)]
pub struct Signer(Ed25519KeyPair);

impl Signer {
    /// The signer that this token key stands for.
    pub fn new(key: &Secret) -> Self {
        let seed = key.derive(&[b"join token"]);
        Self(Ed25519KeyPair::from_seed_unchecked(&seed.0).expect("any 32 bytes are a seed"))
    }

    /// The public half.
    pub fn public_key(&self) -> [u8; 32] {
        let public = self.0.public_key().as_ref();
        public.try_into().expect("a public key has 32 bytes")
    }

    /// Makes a token.
    pub fn sign(&self, claims: &Claims) -> Result<Token, ClaimsError> {
        if claims.player > MAX_PLAYER_ID {
            return Err(ClaimsError::PlayerId(claims.player));
        }
        if claims.studio.len() > MAX_STUDIO_BYTES {
            return Err(ClaimsError::StudioBytes(claims.studio.len()));
        }
        let mut bytes = postcard::to_extend(claims, vec![VERSION]).expect("a Vec has room");
        let signature = self.0.sign(&bytes);
        bytes.extend_from_slice(signature.as_ref());
        Ok(Token(bytes))
    }
}

/// The public halves of the token keys that are accepted: one, or two during a rotation.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Verifier(Vec<[u8; 32]>);

impl Verifier {
    /// Accepts the tokens of [`Signer::new`] with this key.
    pub fn new(key: &Secret) -> Self {
        Self(vec![Signer::new(key).public_key()])
    }

    /// Accepts the tokens of any signer that has one of these [public keys](Signer::public_key).
    pub const fn of(public_keys: Vec<[u8; 32]>) -> Self {
        Self(public_keys)
    }

    /// Checks the signature alone. A [`Redeemer`] also checks what the claims say.
    pub fn verify(&self, token: &Token) -> Result<Claims, TokenRefusal> {
        let (signed, signature) = token
            .0
            .split_last_chunk::<SIGNATURE_BYTES>()
            .filter(|_| token.0.len() <= MAX_TOKEN_BYTES)
            .ok_or(TokenRefusal::Malformed)?;
        let claims = match signed {
            [VERSION, claims @ ..] => claims,
            [] => return Err(TokenRefusal::Malformed),
            _ => return Err(TokenRefusal::Version),
        };
        let verify = |key| UnparsedPublicKey::new(&ED25519, key).verify(signed, signature);
        if !self.0.iter().any(|key| verify(key).is_ok()) {
            return Err(TokenRefusal::Forged);
        }
        postcard::from_bytes(claims).map_err(|_| TokenRefusal::Malformed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: Secret = Secret([7; 32]);

    #[test]
    fn the_largest_claims_come_back_whole() {
        let claims = Claims {
            player: MAX_PLAYER_ID,
            epoch: Epoch(u64::MAX),
            seat: Seat::Spectator,
            server: ServerId(u16::MAX),
            boot: BootId(u64::MAX),
            expires: WorldTime(u64::MAX),
            nonce: [0xff; 16],
            is_moving: true,
            studio: vec![0xff; MAX_STUDIO_BYTES],
        };
        let token = Signer::new(&SECRET).sign(&claims).unwrap();
        assert_eq!(Verifier::new(&SECRET).verify(&token), Ok(claims));
    }

    #[test]
    fn a_token_that_is_altered_cut_short_or_from_another_cluster_is_refused() {
        let verifier = Verifier::new(&SECRET);
        let token = Signer::new(&SECRET).sign(&Claims::default()).unwrap();
        for at in 0..token.0.len() {
            let mut altered = token.clone();
            altered.0[at] ^= 2;
            let expected = [TokenRefusal::Version, TokenRefusal::Forged][at.min(1)];
            assert_eq!(verifier.verify(&altered), Err(expected));
            assert!(verifier.verify(&Token(token.0[..at].to_vec())).is_err());
        }
        let other = Verifier::new(&Secret([8; 32]));
        assert_eq!(other.verify(&token), Err(TokenRefusal::Forged));
    }

    #[test]
    fn claims_past_a_limit_are_not_signed() {
        let sign = |player, bytes| {
            Signer::new(&SECRET).sign(&Claims {
                player,
                studio: vec![0; bytes],
                ..Claims::default()
            })
        };
        let object = EntityId(1 << 63);
        assert_eq!(sign(object, 0), Err(ClaimsError::PlayerId(object)));
        assert_eq!(sign(EntityId(1), 4097), Err(ClaimsError::StudioBytes(4097)));
    }
}
