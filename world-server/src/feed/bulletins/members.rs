//! One group's members, as their player servers last told of them.

use myriad_proto::fields::{FieldAudience, Schema};
use myriad_proto::limits::MAX_GROUP_MEMBERS;
use myriad_proto::snapshot::bulletin::{Item, Writer};
use myriad_proto::{EntityId, Epoch, Pose, Tick};
use myriad_world_db::MemberState;

#[derive(Debug)]
pub(super) struct Member {
    id: EntityId,
    as_of: (Epoch, Tick),
    /// `None` once it has left, which the others are told until it is forgotten.
    pose: Option<Pose>,
    /// The public fields, then the group's. Its owner's are not kept.
    fields: Vec<u8>,
    public_bytes: usize,
}

impl Member {
    pub(super) fn new(state: &MemberState, schema: &Schema) -> Self {
        let packed = state.shallow.as_ref().map_or(&[][..], |(_, packed)| packed);
        let mut fields = Vec::with_capacity(packed.len());
        schema.gather(FieldAudience::Everyone, packed, &mut fields);
        let public_bytes = fields.len();
        schema.gather(FieldAudience::Group, packed, &mut fields);
        Self {
            id: state.id,
            as_of: (state.epoch, state.tick),
            pose: state.shallow.as_ref().map(|(pose, _)| *pose),
            fields,
            public_bytes,
        }
    }
}

/// In order of id.
#[derive(Debug, Default)]
pub(super) struct Members(Vec<Member>);

impl Members {
    pub(super) const fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns `false` for a newcomer to a group that is full.
    pub(super) fn take(&mut self, member: Member) -> bool {
        match self.0.binary_search_by_key(&member.id, |held| held.id) {
            Ok(place) if member.as_of >= self.0[place].as_of => self.0[place] = member,
            Ok(_) => {}
            Err(_) if member.pose.is_none() => {}
            Err(_) if self.0.len() == MAX_GROUP_MEMBERS => return false,
            Err(place) => self.0.insert(place, member),
        }
        true
    }

    /// Forgets those who left more than `patience` ticks ago. One who has been silent for as long
    /// leaves now: its server may have died, and it may be back among the enemy.
    pub(super) fn retire(&mut self, now: Tick, patience: u64) {
        self.0.retain_mut(|member| {
            let is_old = member.as_of.1.0 + patience < now.0;
            let fell_silent = is_old && member.pose.take().is_some();
            if fell_silent {
                member.as_of.1 = now;
            }
            !is_old || fell_silent
        });
    }

    pub(super) fn write(&self, tick: Tick, writer: &mut Writer) {
        for member in &self.0 {
            let (public_fields, group_fields) = member.fields.split_at(member.public_bytes);
            writer.put(&match member.pose {
                Some(pose) => Item::Member {
                    id: member.id,
                    ticks_ago: (tick.0 - member.as_of.1.0) as u32,
                    pose,
                    public_fields,
                    group_fields,
                },
                None => Item::Left(member.id),
            });
        }
    }
}
