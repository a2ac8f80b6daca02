//! Whom a bot shoots at, and when.

use myriad_client::Client;
use myriad_proto::glam::Vec3;
use myriad_proto::{Aim, EntityId, Pose, Position};
use rand::Rng;

use crate::{Shooter, TUNING, hitboxes};

/// How often it looks around.
const SEARCH_SECONDS: f32 = 0.2;
/// How many of the nearest players it checks for a line of sight.
const CANDIDATES: usize = 12;
/// How long its aim rests on a target before it fires: a person's reaction time.
const REACTION_SECONDS: f32 = 0.25;
/// Its aim is off by up to this much, so that it grazes and misses as well as hits.
const SCATTER_METRES: f32 = 0.35;

#[derive(Debug, Default)]
pub(super) struct Gunner {
    target: Option<EntityId>,
    error: Vec3,
    until_search: f32,
    settled: f32,
}

fn chest(pose: Pose) -> Option<Position> {
    let height = TUNING.height_when(pose.stance == hitboxes::CROUCHING);
    (pose.stance != hitboxes::DEAD).then(|| pose.position.offset(Vec3::Y * height * 0.65))
}

impl Gunner {
    /// The aim that points at its target, if it has one.
    pub(super) fn track(
        &mut self,
        client: &Client<Shooter>,
        seconds: f32,
        rng: &mut impl Rng,
    ) -> Option<Aim> {
        let view = client.view()?;
        let body = client.state().body;
        // The shot leaves from where this frame's step ends.
        let eye = body.eye(&TUNING).offset(body.velocity() * seconds);
        let find = |id: EntityId| chest(view.get(id)?.pose);
        self.until_search -= seconds;
        if self.until_search <= 0.0 {
            self.until_search = SEARCH_SECONDS;
            self.error = Vec3::from_array(
                [(); 3].map(|()| rng.random_range(-SCATTER_METRES..SCATTER_METRES)),
            );
            let visible = |chest: Position| !client.setup().level().blocks(eye, chest);
            if !self.target.and_then(find).is_some_and(visible) {
                let others = view.entities().filter(|seen| seen.id != client.player());
                let mut others: Vec<_> = others
                    .filter_map(|seen| Some((seen.id, chest(seen.pose)?)))
                    .collect();
                let nearness = |&(id, chest): &(EntityId, Position)| {
                    (chest.relative_to(eye).length().to_bits(), id)
                };
                if others.len() > CANDIDATES {
                    others.select_nth_unstable_by_key(CANDIDATES, nearness);
                    others.truncate(CANDIDATES);
                }
                others.sort_unstable_by_key(nearness);
                self.target = others
                    .into_iter()
                    .find(|&(_, chest)| visible(chest))
                    .map(|(id, _)| id);
                self.settled = 0.0;
            }
        }
        Some(Aim::along(
            find(self.target?)?.relative_to(eye) + self.error,
        ))
    }

    /// Whether to fire, given whether the aim is on the target in this frame.
    pub(super) fn squeeze(&mut self, on_target: bool, seconds: f32) -> bool {
        self.settled += if on_target { seconds } else { 0.0 };
        on_target && self.settled >= REACTION_SECONDS
    }
}
