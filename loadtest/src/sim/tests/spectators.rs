//! A token that views without playing.

use myriad_proto::token::Seat;

use super::drill::*;
use super::*;
use crate::sim::household::{Machine, player_of};

#[test]
fn a_spectator_who_joins_mid_game_sees_every_player_within_a_second_and_is_seen_by_none() {
    let mut field = field(&load(6, 1));
    field.wait(2000);
    let spectator = field.add(Machine {
        seat: Seat::Spectator,
        ..field.households[0].machine
    });
    field.wait(1000);
    let seen_by = |index: usize| {
        let client = &field.households[index].session.as_ref().unwrap().client;
        let mut ids: Vec<_> = client.view().unwrap().entities().map(|e| e.id).collect();
        ids.sort_unstable();
        ids
    };
    let players: Vec<_> = (0..6).map(player_of).collect();
    assert_eq!([seen_by(spectator), seen_by(0)], [&players[..]; 2]);
}
