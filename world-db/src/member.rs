//! What a player's server tells the cell that publishes the player's group.

use std::borrow::Cow;

use myriad_proto::limits::MAX_SHALLOW_BYTES;
use myriad_proto::{EntityId, Epoch, GroupId, Pose, Tick};
use serde::{Deserialize, Serialize};

use crate::query::check_position;

/// One member of a group, at one of the group's beats.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MemberState<'a> {
    /// The group.
    pub group: GroupId,
    /// The member.
    pub id: EntityId,
    /// Its epoch.
    pub epoch: Epoch,
    /// The beat. It may lie a little ahead of the frame that brings this.
    pub tick: Tick,
    /// Its rounded pose and all of its packed shallow fields, unless it is leaving the group.
    pub shallow: Option<(Pose, Cow<'a, [u8]>)>,
}

impl MemberState<'_> {
    pub(crate) fn is_sound(&self) -> bool {
        self.shallow.as_ref().is_none_or(|(pose, fields)| {
            check_position(pose.position).is_ok() && fields.len() <= MAX_SHALLOW_BYTES
        })
    }

    pub(crate) fn into_owned(self) -> MemberState<'static> {
        let owned = |(pose, fields): (Pose, Cow<[u8]>)| (pose, Cow::Owned(fields.into_owned()));
        MemberState {
            group: self.group,
            id: self.id,
            epoch: self.epoch,
            tick: self.tick,
            shallow: self.shallow.map(owned),
        }
    }
}
