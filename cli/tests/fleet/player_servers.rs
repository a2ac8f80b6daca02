use std::time::Duration;

use myriad_client::Relink;
use myriad_net::tls::Role::PlayerServer;
use myriad_proto::session::DisconnectReason;
use rustix::process::Signal;

use crate::bots::{Bots, Diary};
use crate::cluster::{Cluster, Kind};
use crate::game::PLAYERS;
use crate::witness::Witness;
use crate::{wait, within};

const HALF: usize = PLAYERS as usize / 2;

fn relinked(bots: &Bots) -> Vec<Diary> {
    let diaries = bots.diaries().into_iter();
    diaries.filter(|diary| !diary.relinks.is_empty()).collect()
}

pub(crate) fn a_killed_servers_players_are_back_within_10_s() {
    let cluster = Cluster::start(Kind::EtcdAndPostgresql);
    let (bots, witness) = (Bots::start(&cluster), Witness::start(&cluster));
    // Long enough that starting afresh would lose too much.
    wait(11.0);
    cluster.signal((PlayerServer, 0), Signal::KILL);
    within(10, "its players are back", || relinked(&bots).len() == HALF);
    bots.expect_full_play();
    for diary in relinked(&bots) {
        let (pause, lost) = (diary.longest_pause, diary.lost.unwrap_or_default());
        println!("a killed server's player was back after {pause:?}, and had lost {lost:?}");
        assert!(pause.max(lost) < Duration::from_secs(10));
        assert_eq!((diary.relinks.len(), diary.state.returns), (1, 1));
    }
    assert_eq!(cluster.players_of((PlayerServer, 1)), PLAYERS as usize);
    witness.expect_nothing_amiss(&cluster, 0);
}

pub(crate) fn a_stopped_servers_players_move_whole_within_500_ms() {
    let mut cluster = Cluster::start(Kind::EtcdAndPostgresql);
    let (bots, witness) = (Bots::start(&cluster), Witness::start(&cluster));
    cluster.signal((PlayerServer, 0), Signal::TERM);
    cluster.expect_clean_exit((PlayerServer, 0));
    bots.expect_each_poke_once();
    assert_eq!(relinked(&bots).len(), HALF);
    for diary in relinked(&bots) {
        println!(
            "a stopped server's player paused for {:?}",
            diary.longest_pause
        );
        assert!(diary.longest_pause < Duration::from_millis(500));
        assert_eq!(diary.relinks, [Relink::Moved]);
        assert_eq!((diary.lost, diary.state.returns), (None, 0));
    }
    let drawn = bots.diaries().iter().map(|diary| diary.fewest_drawn).min();
    assert_eq!(drawn, Some(PLAYERS as usize), "somebody blinked");
    witness.expect_nothing_amiss(&cluster, 0);

    // Whoever is kicked stays out.
    cluster.run("kick 3 --config cluster.toml");
    within(5, "the kick arrives", || bots.diaries()[2].ended.is_some());
    assert_eq!(bots.diaries()[2].ended, Some(DisconnectReason::Kicked));
}

pub(crate) fn a_frozen_server_wakes_with_no_second_avatar() {
    let cluster = Cluster::start(Kind::EtcdAndPostgresql);
    let (bots, witness) = (Bots::start(&cluster), Witness::start(&cluster));
    // Until everyone has a save, and so comes back on the other spot.
    wait(5.5);
    cluster.signal((PlayerServer, 0), Signal::STOP);
    within(10, "its players go", || relinked(&bots).len() == HALF);
    bots.expect_full_play();
    assert!(relinked(&bots).iter().all(|diary| diary.state.returns == 1));

    bots.turn_page();
    cluster.signal((PlayerServer, 0), Signal::CONT);
    within(5, "it gives up its players", || {
        cluster.players_of((PlayerServer, 0)) == 0
    });
    bots.expect_full_play();
    bots.expect_undisturbed();
    witness.expect_nothing_amiss(&cluster, 0);
}
