//! Tells the cell that publishes a group about the group's members, once a beat.

use std::borrow::Cow;

use myriad_proto::{Audience, Fraction, GroupId, Pose, Tick, WorldTime};

use super::{Presence, Router};
use crate::MemberState;
use crate::wire::Up;

/// What is kept of a player while it is in a group.
#[derive(Debug)]
pub(super) struct Membership {
    group: GroupId,
    /// The first beat that has not been told of.
    beat: Tick,
    /// Its state before the one at hand, which is from before that beat.
    previous: (WorldTime, Pose),
}

impl Router {
    /// Says which group a player is in, as of the state that [`Router::publish`] has just taken.
    /// Ten times a second that state also goes to the group.
    #[inline]
    pub fn publish_to_group(
        &mut self,
        presence: &mut Presence,
        group: Option<GroupId>,
        time: WorldTime,
        pose: Pose,
        fields: &[u8],
    ) {
        if presence.membership.as_ref().map(|held| held.group) != group {
            self.leave_group(presence);
            let rate = self.config.rate;
            let soonest = Tick(rate.tick_at(time).0 + 1);
            presence.membership = group.map(|group| {
                Box::new(Membership {
                    group,
                    beat: Audience::Group(group).next_beat(rate, soonest),
                    previous: (time, pose),
                })
            });
        } else if group.is_some() {
            self.follow_member(presence, (time, pose), fields);
        }
    }

    fn follow_member(&mut self, presence: &mut Presence, state: (WorldTime, Pose), fields: &[u8]) {
        let ((time, pose), rate) = (state, self.config.rate);
        let Some(membership) = &mut presence.membership else {
            return;
        };
        let (then, before) = std::mem::replace(&mut membership.previous, state);
        let Some(late) = rate.tick_at(time).0.checked_sub(membership.beat.0) else {
            return;
        };
        let interval = u64::from(Audience::beat_ticks(rate));
        let tick = Tick(membership.beat.0 + late / interval * interval);
        membership.beat = Tick(tick.0 + interval);
        let pose = before.blend(pose, Fraction::between(then, time, rate.time_of(tick)));
        self.tell_group(MemberState {
            group: membership.group,
            id: presence.id,
            epoch: presence.epoch,
            tick,
            shallow: Some((pose.rounded(), Cow::Borrowed(fields))),
        });
    }

    #[cold]
    pub(super) fn leave_group(&mut self, presence: &mut Presence) {
        if let Some(membership) = presence.membership.take() {
            self.tell_group(MemberState {
                group: membership.group,
                id: presence.id,
                epoch: presence.epoch,
                tick: membership.beat,
                shallow: None,
            });
        }
    }

    /// It leaves with the tick's batch. If it cannot, the next beat makes up for it.
    fn tell_group(&mut self, member: MemberState) {
        let cell = Audience::Group(member.group).cell(&self.config.grid);
        match self.links.clear_route(cell) {
            Some(route) => self.links.add(route.link, &Up::Member(member)),
            None => self.counters.states_dropped += 1,
        }
    }
}
