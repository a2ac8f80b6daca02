//! One group's members, as their player servers last told of them.

use myriad_proto::fields::{FieldAudience, Schema};
use myriad_proto::limits::MAX_GROUP_MEMBERS;
use myriad_proto::snapshot::bulletin::{Item, Writer};
use myriad_proto::{EntityId, Epoch, Pose, Tick};
use myriad_world_db::MemberState;

#[derive(Debug, Default)]
struct Member {
    id: EntityId,
    as_of: (Epoch, Tick),
    /// `None` once it has left, which the others are told until it is forgotten.
    pose: Option<Pose>,
    /// The public fields, then the group's. Its owner's are not kept.
    fields: Vec<u8>,
    public_bytes: usize,
}

/// In order of id.
#[derive(Debug, Default)]
pub(super) struct Members(Vec<Member>);

impl Members {
    pub(super) const fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns `false` for a newcomer to a group that is full.
    pub(super) fn take(&mut self, state: &MemberState, schema: &Schema) -> bool {
        let id = state.id;
        let place = match self.0.binary_search_by_key(&id, |member| member.id) {
            Ok(place) => place,
            Err(_) if state.shallow.is_none() => return true,
            Err(_) if self.0.len() == MAX_GROUP_MEMBERS => return false,
            Err(place) => {
                let newcomer = Member::default();
                self.0.insert(place, Member { id, ..newcomer });
                place
            }
        };
        let member = &mut self.0[place];
        if (state.epoch, state.tick) >= member.as_of {
            (member.as_of, member.pose) = ((state.epoch, state.tick), None);
            if let Some((pose, packed)) = &state.shallow {
                member.fields.clear();
                schema.gather(FieldAudience::Everyone, packed, &mut member.fields);
                (member.pose, member.public_bytes) = (Some(*pose), member.fields.len());
                schema.gather(FieldAudience::Group, packed, &mut member.fields);
            }
        }
        true
    }

    pub(super) fn forget_before(&mut self, tick: Tick) {
        self.0.retain(|member| member.as_of.1 >= tick);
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
