//! Groups at the relay: trees, budgets, limits, and clients that cheat with their tickets.

use myriad_client::view::View;
use myriad_proto::limits::MAX_GROUP_MEMBERS;
use myriad_proto::snapshot::ViewSettings;
use myriad_proto::ticket::{Holder, Ticket, Viewer};
use myriad_proto::{Audience, EntityId, Epoch, GroupId, Pose, Position, Solid};
use myriad_world_db::{Condition, Effect, Object, Request};

use super::{Stage, at, network, one_cell, tiling};

const RED: GroupId = GroupId(1);

/// Everyone walks along +Z, 2 km from the next.
fn apart(id: u64, seconds: f64) -> Option<Pose> {
    Some(at(100.0 + 2000.0 * (id % 20) as f64, 100.0 + seconds))
}

/// The first `members` puppets are red.
fn spread_out(puppets: usize, members: u64) -> Stage {
    let tiling = tiling(10_000.0, [4, 1], ViewSettings::default());
    let mut stage = Stage::bare(tiling, puppets, apart);
    (stage.world.groups).extend((0..members).map(|id| (EntityId(id), RED)));
    stage.add_relay(0, 0, None);
    stage
}

/// The tick of the newest state of a puppet that a view has drawn from.
fn newest(view: &View, id: u64) -> Option<u64> {
    Some(view.get(EntityId(id))?.moment.to.0)
}

#[test]
fn a_group_is_encoded_once_however_many_viewers_and_relays_want_it() {
    for (children, watchers) in [(0, 1), (3, 20)] {
        let mut stage = spread_out(20, 20);
        (0..children).for_each(|_| stage.add_relay(0, 0, Some(0)));
        (0..watchers).for_each(|_| stage.add_watcher(network(40, 0, 0)));
        stage.run(500);
        let before = stage.world.server.feed().counters().bulletins;
        stage.run(500);
        assert_eq!(stage.world.server.feed().counters().bulletins - before, 5);
        assert!((0..=children).all(|index| stage.relay(index).viewers() > 0));
        assert!((stage.watchers.iter()).all(|watcher| watcher.view.mates().count() == 20));
    }
}

#[test]
fn a_group_that_nobody_watches_is_not_encoded() {
    let mut stage = spread_out(2, 2);
    stage.add_relay(0, 0, Some(0));
    stage.issuer.set_relays(&[stage.posts[1].entry]);
    stage.add_watcher(network(40, 0, 0));
    stage.run(500);
    stage.watchers[0].view.set_enabled(false);
    stage.run(200);
    let encoded = stage.world.server.feed().counters().bulletins;
    stage.run(500);
    assert!(encoded > 0);
    assert_eq!(stage.world.server.feed().counters().bulletins, encoded);
}

#[test]
fn one_who_is_put_out_and_withholds_its_tickets_is_cut_off_within_two_seconds() {
    let mut stage = spread_out(2, 2);
    stage.add_watcher(network(40, 0, 0));
    stage.run(1000);
    stage.watchers[0].drops_tickets = true;
    stage.world.groups.remove(&EntityId(0));
    let (put_out, mut last_news) = (stage.tiling.rate().tick_at(stage.now).0, None);
    stage.watch(4500, |stage| {
        last_news = last_news.max(newest(stage.view(), 1))
    });
    assert_eq!(
        (stage.view().group(), stage.relay(0).viewers()),
        (Some(RED), 1)
    );
    let ticks = last_news.unwrap() - put_out;
    assert!((150..=200).contains(&ticks), "{ticks} ticks");
}

#[test]
fn a_forged_or_a_borrowed_ticket_admits_to_no_group() {
    // Whose sealed claims the client forwards, which group those name, and whether it alters them.
    let mates_with = |player: u64, group: Option<GroupId>, is_altered: bool| {
        let mut stage = spread_out(3, 0);
        (stage.world.groups).extend([1, 2].map(|id| (EntityId(id), RED)));
        stage.add_watcher(network(40, 0, 0));
        stage.run(500);
        stage.watchers[0].drops_tickets = true;
        let viewer = Viewer {
            player: EntityId(player),
            epoch: Epoch(1),
            position: apart(0, 0.0).unwrap().position,
            velocity: Default::default(),
            wish: stage.view().wish(),
            group,
        };
        let issued = (stage.issuer).issue(stage.now, &viewer, &mut Holder::default());
        let mut ticket = Ticket::read(&issued.unwrap()).unwrap();
        ticket.group = Some(RED);
        // The claims end with the group's number, before a tag of 16 bytes.
        let number = ticket.sealed.len() - 17;
        ticket.sealed[number] ^= 3 * u8::from(is_altered);
        let watcher = &mut stage.watchers[0];
        (watcher.view).handle_ticket(watcher.clock, &postcard::to_stdvec(&ticket).unwrap());
        stage.run(700);
        assert_eq!(stage.view().group(), Some(RED));
        stage.view().mates().count()
    };
    assert_eq!(mates_with(0, Some(RED), false), 2);
    assert_eq!(mates_with(0, None, false), 0);
    assert_eq!(mates_with(0, Some(GroupId(2)), true), 0);
    assert_eq!(mates_with(1, Some(RED), false), 0);
}

#[test]
fn under_the_least_budget_mates_keep_their_rate_while_a_crowd_slows() {
    let script = |id: u64, seconds: f64| {
        let (turn, spread) = (id as f64 + seconds * 3.0, (id * 37 % 900) as f64);
        Some(at(
            50.0 + spread + turn.sin(),
            50.0 + (id * 91 % 900) as f64 + turn.cos(),
        ))
    };
    let mut stage = Stage::new(one_cell(), network(40, 0, 0), 1000, script);
    (stage.world.groups).extend([0, 15, 16, 17].map(|id| (EntityId(id), RED)));
    let budget = ViewSettings::MIN_BITS_PER_SECOND;
    stage.watchers[0].view.set_budget(budget);
    stage.run(1500);
    let (mut mate, mut stranger) = (Vec::new(), Vec::new());
    let before = stage.view().statistics().bytes_received;
    stage.watch(2000, |stage| {
        mate.extend(newest(stage.view(), 15));
        stranger.extend(newest(stage.view(), 25));
    });
    assert!((stage.view().statistics().bytes_received - before) * 8 / 2 <= budget.into());
    mate.dedup();
    stranger.dedup();
    assert!(
        mate.len() >= 20 && stranger.len() < 8,
        "{mate:?} {stranger:?}"
    );
}

#[test]
fn a_member_past_the_limit_sees_its_group_and_is_shown_once_there_is_room() {
    let mut stage = spread_out(MAX_GROUP_MEMBERS + 1, MAX_GROUP_MEMBERS as u64 + 1);
    let (last, is_mate) = (EntityId(0), |stage: &Stage, id| {
        stage.view().mates().any(|mate| mate.id == id)
    });
    stage.world.groups.remove(&last);
    stage.add_watcher(network(40, 0, 0));
    stage.run(300);
    stage.world.groups.insert(last, RED);
    stage.run(800);
    assert_eq!(stage.view().mates().count(), MAX_GROUP_MEMBERS);
    assert!(!is_mate(&stage, last));
    assert!(stage.world.server.feed().counters().members_refused > 0);
    stage.world.groups.remove(&EntityId(7));
    stage.run(1500);
    assert!(is_mate(&stage, last) && !is_mate(&stage, EntityId(7)));
}

#[test]
fn a_member_whose_leaving_was_never_told_is_soon_no_mate_though_it_stands_in_view() {
    let abreast = |id, _| Some(at(500.0 + id as f64, 500.0));
    let mut stage = Stage::new(one_cell(), network(40, 0, 0), 2, abreast);
    (stage.world.groups).extend([0, 1].map(|id| (EntityId(id), RED)));
    let mut is_mate_after = |muted, millis| {
        stage.world.muted = muted;
        stage.run(millis);
        assert!(stage.view().get(EntityId(1)).is_some());
        stage.view().mates().any(|mate| mate.id == EntityId(1))
    };
    assert!(is_mate_after(None, 1000) && is_mate_after(Some(1), 700));
    assert!(!is_mate_after(Some(1), 700));
    assert!(is_mate_after(None, 300), "it was only held up");
}

#[test]
fn a_groups_object_stays_in_view_through_a_flood_of_its_effects() {
    let (mut stage, id, red) = (spread_out(1, 1), EntityId(100), Audience::Group(RED));
    stage.add_watcher(network(40, 0, 0));
    let view = &mut stage.watchers[0].view;
    view.set_budget(ViewSettings::MIN_BITS_PER_SECOND);
    let put = Request::Put {
        id,
        object: Object::new(Position::default(), Solid::sphere(0.5)).seen_by(red),
        condition: Condition::Always,
    };
    stage.world.router.call(stage.now, put).unwrap();
    stage.run(2000);
    let mut shown = 0;
    for tick in 0..1200 {
        for kind in 0..30 {
            let effect = Effect::new(Position::default(), kind, [7; 32]).seen_by(red);
            stage.world.router.emit(effect).unwrap();
        }
        stage.run(10);
        shown += std::iter::from_fn(|| stage.watchers[0].view.poll_effect()).count();
        assert!(stage.view().object(id).is_some(), "at tick {tick}");
    }
    assert!(shown > 200, "{shown} effects");
}

#[test]
fn a_group_too_large_for_the_budget_is_all_shown_and_does_not_stall_a_near_stranger() {
    const STRANGER: u64 = MAX_GROUP_MEMBERS as u64;
    let script = |id: u64, seconds: f64| match id {
        STRANGER => Some(at(105.0 + seconds.sin(), 100.0)),
        0 => Some(at(100.0, 100.0)),
        _ => Some(at(9000.0, 9000.0 + seconds)),
    };
    let tiling = tiling(10_000.0, [1, 1], ViewSettings::default());
    let mut stage = Stage::new(tiling, network(40, 0, 0), MAX_GROUP_MEMBERS + 1, script);
    (stage.world.groups).extend((0..STRANGER).map(|id| (EntityId(id), RED)));
    let view = &mut stage.watchers[0].view;
    view.set_budget(ViewSettings::MIN_BITS_PER_SECOND);
    stage.run(3500);
    let (mut ticks, mut fewest) = (Vec::new(), usize::MAX);
    stage.watch(3000, |stage| {
        ticks.extend(newest(stage.view(), STRANGER));
        fewest = fewest.min(stage.view().mates().count());
    });
    let longest = ticks.windows(2).map(|it| it[1].saturating_sub(it[0])).max();
    let longest = longest.unwrap();
    // A whole bulletin is 0.35 s of this budget, and one chunk 0.07 s.
    assert!(longest <= 16, "{longest} ticks; {fewest} mates");
    assert_eq!(fewest, MAX_GROUP_MEMBERS);
}
