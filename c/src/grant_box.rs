//! Where the network thread asks for a grant, and the engine's thread leaves one.

use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};

use myriad_client::driver::GrantError;
use myriad_proto::token::Grant;

#[derive(Clone, Default)]
pub(crate) struct GrantBox(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    /// Whether there is a request that the engine has not been told of.
    asked: bool,
    /// One that comes after its request has timed out serves the next.
    grant: Option<Grant>,
    waiter: Option<Waker>,
}

impl GrantBox {
    fn open(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) async fn ask(self) -> Result<Grant, GrantError> {
        self.open().asked = true;
        poll_fn(|context| {
            let mut contents = self.open();
            contents.waiter = Some(context.waker().clone());
            let Some(grant) = contents.grant.take() else {
                return Poll::Pending;
            };
            contents.asked = false;
            Poll::Ready(Ok(grant))
        })
        .await
    }

    pub(crate) fn take_request(&self) -> bool {
        std::mem::take(&mut self.open().asked)
    }

    pub(crate) fn put(&self, grant: Grant) {
        let mut contents = self.open();
        contents.grant = Some(grant);
        contents.waiter.take().inspect(|it| it.wake_by_ref());
    }

    pub(crate) fn clear(&self) {
        *self.open() = Contents::default();
    }
}
