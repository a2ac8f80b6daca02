//! Objects that bodies collide with.

use myriad_proto::collider::MAX_COLLIDER_REACH_METRES;
use myriad_proto::{Audience, Collider};

use crate::{Error, Object, Record};

impl Object {
    pub(crate) fn validate_blocking(&self) -> Result<(), Error> {
        let fits = !self.blocking || self.solid.reach() <= MAX_COLLIDER_REACH_METRES;
        let rule = "a blocking object may reach at most 64 m from its position; make it of several";
        Error::require(fits, rule)?;
        let is_public = !self.blocking || self.audience == Audience::Everyone;
        let rule = "everyone near a blocking object is sent its shape, so it can have no audience";
        Error::require(is_public, rule)
    }
}

impl Record {
    /// What bodies collide with, if the object is blocking.
    pub fn collider(&self) -> Option<Collider> {
        let object = Some(&self.object).filter(|object| object.blocking)?;
        let mut collider = Collider::new(self.id, object.pose, object.solid);
        collider.layers = object.layers;
        Some(collider)
    }
}
