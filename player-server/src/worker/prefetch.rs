//! Fetches what a batch of packets will need, all at once.
//!
//! A player is next heard from a hundredth of a second later, when little of it is left in the
//! core's cache. Handled one by one, packets would wait for a dozen misses each, in series. Here each
//! pass starts one level of misses for every packet, and the next pass finds them served.

use arrayvec::ArrayVec;
use myriad_game::Game;
use myriad_net::{prefetch, prefetch_bytes};
use myriad_proto::packet::Header;

use super::Worker;

/// More would push the first out of the cache again.
const MAX_PLAYERS: usize = 64;

impl<G: Game, A: Copy + PartialEq> Worker<G, A> {
    /// Makes [`Worker::handle_packet`] faster for up to 64 packets that are about to be handled. It
    /// changes nothing.
    pub fn prefetch<'a>(&self, packets: impl Iterator<Item = &'a [u8]>) {
        let headers = packets.filter_map(|packet| Header::read(packet).ok());
        let slots =
            headers.filter_map(|header| self.by_connection.get(&header.connection).copied());
        let slots: ArrayVec<_, MAX_PLAYERS> = slots.take(MAX_PLAYERS).collect();
        // Finding a player in the slab reads its tag, so this loop does nothing else.
        let players: ArrayVec<_, MAX_PLAYERS> =
            slots.iter().map(|&slot| &self.players[slot]).collect();
        players.iter().for_each(|&player| prefetch(player));

        let mut feet = ArrayVec::<_, MAX_PLAYERS>::new();
        for player in players {
            prefetch(&*player.caller);
            if let Some(connection) = &player.connection {
                connection.history.prefetch(prefetch_bytes);
            }
            feet.extend(player.avatar.as_ref().map(|avatar| avatar.pose.position));
        }
        self.services.setup.level().prefetch(&feet, prefetch_bytes);
    }
}
