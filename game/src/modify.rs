//! The compare-and-set loop on one object.

use std::time::Duration;

use myriad_proto::EntityId;
use myriad_world_db::{Condition, Error, Object, Version};

use crate::{ActionError, Game, World};

/// How often a change is tried while others keep getting in first.
const MAX_ATTEMPTS: u32 = 16;

/// How often a write that went unanswered is sent again.
const MAX_REPEATS: u32 = 2;

/// The longest wait between attempts, as a power of two of microseconds: about 130 ms.
const MAX_BACKOFF_BITS: u32 = 17;

impl<G: Game> World<G> {
    /// Changes an object, at most once, however many others are changing it. Returns what `change`
    /// did for the write that counted, or `None` if there is no such object.
    ///
    /// `change` runs again, on the newer object, whenever someone else wrote first, so it should do
    /// nothing but change its argument. If it changes nothing, nothing is written.
    ///
    /// # Errors
    /// [`Error::Conflict`] after 16 attempts. After [`Error::Unknown`] the change was made once or
    /// not at all; after any other error, not at all.
    pub async fn modify<T>(
        &self,
        id: EntityId,
        mut change: impl FnMut(&mut Object) -> T,
    ) -> Result<Option<T>, ActionError> {
        let mut attempt = 0;
        loop {
            let Some(record) = self.get(id).await? else {
                return Ok(None);
            };
            let mut object = record.object.clone();
            let result = change(&mut object);
            if object == record.object {
                return Ok(Some(result));
            }
            attempt += 1;
            match self.replace(id, record.version, object).await {
                Err(ActionError::Database(Error::Conflict { .. })) if attempt < MAX_ATTEMPTS => {}
                written => return written.map(|()| Some(result)),
            }
            let longest = 1 << (10 + attempt).min(MAX_BACKOFF_BITS);
            (self.sleep(Duration::from_micros(self.random() % longest))).await;
        }
    }

    /// Only one write can follow a version, so repeating this one is safe. If a repeat is refused,
    /// though, the write that got in first may have been this very one.
    async fn replace(
        &self,
        id: EntityId,
        version: Version,
        object: Object,
    ) -> Result<(), ActionError> {
        for repeats in 0..=MAX_REPEATS {
            match (self.put(id, object.clone(), Condition::Version(version))).await {
                Ok(_) => return Ok(()),
                Err(ActionError::Database(Error::Unknown)) => {}
                Err(error) if repeats == 0 => return Err(error),
                Err(_) => break,
            }
        }
        Err(Error::Unknown.into())
    }
}
