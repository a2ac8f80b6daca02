//! Changes of tier.

use myriad_proto::snapshot::{FieldBytes, ViewSettings};
use myriad_proto::{Grid, Position, TickRate};

use super::*;

#[test]
fn a_death_seen_in_the_near_tier_is_not_undone_by_falling_back_to_the_far_one() {
    let grid = Grid::new([0.0; 2], 1000.0, 1, 1).unwrap();
    let tiling = Tiling::new(grid, TickRate::default(), ViewSettings::default()).unwrap();
    let (mut players, schema, id) = (Players::new(tiling), Schema::default(), EntityId(1));
    let (dies, looks_away, rises) = (1110, 1115, 1200);
    let mut seen = Vec::new();
    for tick in 1000..1300 {
        players.reach(WorldTime(0), Tick(tick));
        let pose = Pose {
            stance: (dies..rises).contains(&tick).into(),
            ..Pose::default()
        };
        for (tier, interval, is_sent) in [
            (Tier::Near, 1, tick <= looks_away),
            (Tier::Far, 25, tick % 25 == 0),
        ] {
            let (tile, tick) = (tiling.tile_of(tier, Position::default()), Tick(tick));
            let (source, fields) = (
                Source {
                    tile,
                    tick,
                    interval,
                },
                &FieldBytes::new(),
            );
            if is_sent {
                players.update(source, &Update { id, pose, fields });
            }
        }
        if tick == looks_away + 1 {
            players.drop_from_near(id, Tick(looks_away));
        }
        players.draw_at(Instant::of(Tick(tick - 1)));
        seen.extend(
            players
                .draw(id, &schema)
                .map(|it| (it.tier, it.pose.stance)),
        );
    }
    seen.dedup();
    let (near, far) = (Tier::Near, Tier::Far);
    assert_eq!(seen, [(near, 0), (near, 1), (far, 1), (far, 0)]);
}
