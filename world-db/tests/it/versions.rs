//! Publishers of several versions of one game, on one node.

use std::sync::Arc;

use myriad_proto::fields::Fields;
use myriad_proto::glam::Vec3;
use myriad_proto::*;
use myriad_world_db::*;

use crate::cluster::{Cluster, game, metres, millis, standing};

fields! {
    struct Gems { 1 => health: u8, 2 => gems: u16 }
    struct Stars { 1 => health: u8, 3 => stars: [u8; 3] }
    struct Retyped { 1 => health: i8 }
    struct Renamed { 1 => life: u8, 2 => jewels: u16 }
    struct RenamedAgain { 1 => gems: u8 }
}

const OLD: usize = 0;
const NEW: usize = 1;

/// One node. Router [`OLD`] publishes player 1 throughout, and router [`NEW`] is replaced.
struct Stage {
    cluster: Cluster,
    presences: [Presence; 2],
}

fn with_fields<F: Fields>() -> GameData {
    GameData {
        schema: F::schema().unwrap(),
        ..GameData::clone(&game())
    }
}

fn with_stance(solid: Solid) -> GameData {
    let mut stances = Vec::from(game().rig.clone());
    stances.push(Stance::new(Layers(1), [Hitbox::new("shell", solid)]));
    GameData {
        rig: Rig::new(stances).unwrap(),
        ..GameData::clone(&game())
    }
}

impl Stage {
    fn new() -> Self {
        Self {
            cluster: Cluster::new(Grid::new([0.0; 2], 100.0, 1, 1).unwrap(), 1),
            presences: [1, 2].map(|id| Presence::new(EntityId(id), Epoch(1))),
        }
    }

    /// Replaces a router with one of another version, and returns why that is refused, if it is.
    fn replace(&mut self, router: usize, game: GameData) -> Option<String> {
        let cluster = &mut self.cluster;
        cluster.run(millis(1));
        cluster.cut(router, 0);
        let mut config = cluster.routers[router].config().clone();
        (config.game, config.session) = (Some(Arc::new(game)), cluster.now.0);
        cluster.routers[router] = Router::new(config).unwrap();
        cluster.routers[router].set_owner(CellId(0), ServerId(0), Epoch(1));
        cluster.connect(router, 0);
        cluster.run(millis(1));
        self.presences[router] = Presence::new(EntityId(router as u64 + 1), Epoch(cluster.now.0));
        let refusal = cluster.routers[router].refusal(ServerId(0));
        refusal.map(str::to_owned)
    }

    /// Publishes both players for 100 ms, and returns a time in the middle of that.
    fn play(&mut self, stance: u8, fields: [&[u8]; 2]) -> WorldTime {
        for _ in 0..10 {
            for router in [OLD, NEW] {
                let (now, presence) = (self.cluster.now, &mut self.presences[router]);
                let mut pose = standing(metres(20.0 + 10.0 * router as f64, 0.0, 50.0));
                pose.stance = stance * router as u8;
                let publisher = &mut self.cluster.routers[router];
                (publisher.publish(now, presence, now, pose, fields[router])).unwrap();
            }
            self.cluster.run(millis(10));
        }
        self.cluster.now - millis(50)
    }

    fn fields_at(&mut self, time: WorldTime) -> [Vec<u8>; 2] {
        [1, 2].map(|id| {
            let query = Query::from(Question::Entity(EntityId(id))).at(time);
            let answer = self.cluster.call(query).unwrap();
            answer.into_entity().unwrap().unwrap().data
        })
    }
}

#[test]
fn a_wider_publisher_keeps_the_past_and_a_narrower_one_is_padded_with_zeroes() {
    let mut stage = Stage::new();
    let before = stage.play(0, [&[7], &[8]]);
    assert_eq!(stage.replace(NEW, with_fields::<Gems>()), None);
    let during = stage.play(0, [&[17], &[18, 1, 2]]);
    assert_eq!(stage.replace(NEW, GameData::clone(&game())), None);
    let after = stage.play(0, [&[27], &[28]]);

    assert_eq!(stage.fields_at(before), [[7, 0, 0], [8, 0, 0]]);
    assert_eq!(stage.fields_at(during), [[17, 0, 0], [18, 1, 2]]);
    assert_eq!(stage.fields_at(after), [[27, 0, 0], [28, 0, 0]]);
    let since = TickRate::default().tick_at(before);
    let frames = Vec::from_iter(stage.cluster.published.range(since..));
    assert!(frames.len() > 20 && frames.iter().all(|(_, players)| players.len() == 2));
}

#[test]
fn a_withdrawn_field_gives_way_to_another_only_when_its_last_publisher_has_gone() {
    let mut stage = Stage::new();
    stage.replace(NEW, with_fields::<Gems>());
    let before = stage.play(0, [&[7], &[8, 1, 2]]);
    assert_eq!(
        stage.replace(OLD, with_fields::<Stars>()).unwrap(),
        "it serves a game whose shallow state has `2 => gems: u16` where the caller's has \
         `3 => stars: bytes(3)`"
    );
    assert_eq!(stage.replace(OLD, GameData::clone(&game())), None);
    assert_eq!(stage.replace(NEW, with_fields::<Stars>()), None);
    let after = stage.play(0, [&[17], &[18, 4, 5, 6]]);

    // Gems are never read as stars.
    assert_eq!(stage.fields_at(before), [[7, 0, 0, 0], [8, 0, 0, 0]]);
    assert_eq!(stage.fields_at(after), [[17, 0, 0, 0], [18, 4, 5, 6]]);
}

#[test]
fn the_names_of_a_version_that_has_gone_cost_no_publisher_its_fields() {
    let mut stage = Stage::new();
    assert_eq!(stage.replace(NEW, with_fields::<Gems>()), None);
    assert_eq!(stage.replace(OLD, with_fields::<Renamed>()), None);
    assert_eq!(stage.replace(NEW, with_fields::<RenamedAgain>()), None);
    let during = stage.play(0, [&[7, 1, 2], &[8]]);
    assert_eq!(stage.fields_at(during), [[7, 1, 2], [8, 0, 0]]);
}

#[test]
fn a_changed_field_or_stance_is_refused_by_name() {
    let mut stage = Stage::new();
    let mut changed = with_stance(Solid::sphere(1.0));
    changed.rig = Rig::new(Vec::from(changed.rig).split_off(1)).unwrap();
    for (game, cause) in [
        (with_fields::<Retyped>(), "has `1 => health: i8`"),
        (changed, "other hitboxes in stance 0"),
        (with_stance(Solid::sphere(9.0)), "may reach no farther"),
    ] {
        let refusal = stage.replace(NEW, game).unwrap();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn an_old_routers_ray_hits_a_stance_that_was_appended() {
    let mut stage = Stage::new();
    assert_eq!(stage.replace(NEW, with_stance(Solid::sphere(1.0))), None);
    stage.play(3, [&[7], &[8]]);
    let ray = Ray::new(metres(30.0, 10.0, 50.0), Vec3::NEG_Y, 20.0).unwrap();
    let hit = stage.cluster.call(Query::raycast(ray)).unwrap().into_hit();
    let hit = hit.unwrap().unwrap();
    assert_eq!((hit.id, hit.distance), (EntityId(2), 9.0));
}
