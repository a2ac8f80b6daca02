//! Takes each token once.

use std::collections::BTreeSet;

use super::{BootId, Claims, Token, TokenRefusal, Verifier};
use crate::{ServerId, WorldTime};

/// The most unexpired tokens that one player server remembers: 8,000 logins a second, kept up for
/// the 30 s that a token lasts by default.
pub const MAX_REMEMBERED_TOKENS: usize = 1 << 18;

/// A player server's check of tokens. It remembers those it took until they expire.
///
/// Nothing need survive a restart, because a token names one run of one server.
#[derive(Debug)]
pub struct Redeemer {
    verifier: Verifier,
    server: ServerId,
    boot: BootId,
    used: BTreeSet<(WorldTime, [u8; 16])>,
    capacity: usize,
    /// The latest time seen. Judging by it, a caller's stale clock cannot revive a forgotten token.
    latest: WorldTime,
}

impl Redeemer {
    /// For one run of one player server.
    pub fn new(verifier: Verifier, server: ServerId, boot: BootId) -> Self {
        Self {
            verifier,
            server,
            boot,
            used: BTreeSet::new(),
            capacity: MAX_REMEMBERED_TOKENS,
            latest: WorldTime::default(),
        }
    }

    /// Changes which keys are accepted. Tokens that were used stay used.
    pub fn set_verifier(&mut self, verifier: Verifier) {
        self.verifier = verifier;
    }

    /// The token's claims, if it is genuine, current, for this run of this server, and unused.
    pub fn redeem(&mut self, now: WorldTime, token: &Token) -> Result<Claims, TokenRefusal> {
        let claims = self.verifier.verify(token)?;
        self.forget_expired(now);
        if claims.expires <= self.latest {
            return Err(TokenRefusal::Expired);
        }
        if claims.server != self.server {
            return Err(TokenRefusal::OtherServer);
        }
        if claims.boot != self.boot {
            return Err(TokenRefusal::Restarted);
        }
        let entry = (claims.expires, claims.nonce);
        if self.used.contains(&entry) {
            return Err(TokenRefusal::Used);
        }
        if self.used.len() >= self.capacity {
            return Err(TokenRefusal::Busy);
        }
        self.used.insert(entry);
        Ok(claims)
    }

    fn forget_expired(&mut self, now: WorldTime) {
        self.latest = self.latest.max(now);
        while self.used.first().is_some_and(|used| used.0 <= self.latest) {
            self.used.pop_first();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::packet::Secret;
    use crate::token::Signer;

    const SECRET: Secret = Secret([7; 32]);

    fn token(nonce: u8, expires: u64) -> Token {
        let claims = Claims {
            server: ServerId(1),
            boot: BootId(1),
            expires: WorldTime(expires),
            nonce: [nonce; 16],
            ..Claims::default()
        };
        Signer::new(&SECRET).sign(&claims).unwrap()
    }

    fn redeemer(server: u16, boot: u64) -> Redeemer {
        Redeemer::new(Verifier::new(&SECRET), ServerId(server), BootId(boot))
    }

    #[test]
    fn a_token_works_once_even_if_the_clock_then_runs_backward() {
        let mut server = redeemer(1, 1);
        let mut refusal = |now| server.redeem(WorldTime(now), &token(0, 100)).err();
        assert_eq!(refusal(10), None);
        assert_eq!(refusal(99), Some(TokenRefusal::Used));
        assert_eq!(refusal(100), Some(TokenRefusal::Expired));
        assert_eq!(refusal(10), Some(TokenRefusal::Expired));
    }

    #[test]
    fn a_token_is_void_on_another_server_and_after_a_restart() {
        let refusal = |mut server: Redeemer| server.redeem(WorldTime(0), &token(0, 100)).err();
        assert_eq!(refusal(redeemer(2, 1)), Some(TokenRefusal::OtherServer));
        assert_eq!(refusal(redeemer(1, 2)), Some(TokenRefusal::Restarted));
    }

    #[test]
    fn a_full_memory_refuses_without_spending_the_token() {
        let mut server = redeemer(1, 1);
        server.capacity = 1;
        server.redeem(WorldTime(0), &token(0, 100)).unwrap();
        let second = token(1, 200);
        let refusal = server.redeem(WorldTime(50), &second).err();
        assert_eq!(refusal, Some(TokenRefusal::Busy));
        assert!(server.redeem(WorldTime(100), &second).is_ok());
    }
}
