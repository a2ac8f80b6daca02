//! Follows a client's address, but only once the client has shown that it receives there.

/// Where a connection's replies go.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Path<A> {
    proven: Option<A>,
    challenged: Option<(A, u64)>,
}

impl<A: Copy + PartialEq> Path<A> {
    pub(crate) const fn new() -> Self {
        Self {
            proven: None,
            challenged: None,
        }
    }

    #[inline]
    pub(crate) const fn proven(&self) -> Option<A> {
        self.proven
    }

    /// The nonce to send to `address`: the same again, until another address is challenged.
    pub(crate) fn challenge(&mut self, address: A, fresh_nonce: impl FnOnce() -> u64) -> u64 {
        let nonce = match self.challenged {
            Some((challenged, nonce)) if challenged == address => nonce,
            _ => fresh_nonce(),
        };
        self.challenged = Some((address, nonce));
        nonce
    }

    /// Takes a response. Returns whether it moved the connection from an earlier address.
    pub(crate) fn respond(&mut self, address: A, nonce: u64) -> bool {
        let answered = self
            .challenged
            .take_if(|challenge| *challenge == (address, nonce));
        answered.is_some() && self.proven.replace(address).is_some()
    }
}
