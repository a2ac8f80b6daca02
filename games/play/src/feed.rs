//! The kill feed.

use std::collections::VecDeque;
use std::time::Duration;

use myriad_proto::EntityId;

const MAX_LINES: usize = 6;
const LIFETIME: Duration = Duration::from_secs(8);
/// Less than a respawn takes, so two reports within it are of one death.
const SAME_DEATH: Duration = Duration::from_millis(1500);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Kill {
    pub(crate) at: Duration,
    /// Zero for a fall.
    pub(crate) killer: EntityId,
    pub(crate) victim: EntityId,
}

impl Kill {
    pub(crate) fn involves(&self, player: EntityId) -> bool {
        self.killer == player || self.victim == player
    }

    pub(crate) fn text(&self, me: EntityId) -> String {
        let name = |id: EntityId| match id == me {
            true => "YOU".to_owned(),
            false => format!("#{}", id.0),
        };
        match self.killer.0 {
            0 => format!("{} fell", name(self.victim)),
            _ => format!("{} killed {}", name(self.killer), name(self.victim)),
        }
    }
}

/// The newest deaths. In a crowd, the player's own outlast those of others.
#[derive(Debug, Default)]
pub(crate) struct Feed(VecDeque<Kill>);

impl Feed {
    /// A death may be reported twice: by its effect, and by the player's own state.
    pub(crate) fn add(&mut self, kill: Kill, me: EntityId) {
        self.0.retain(|old| kill.at < old.at + LIFETIME);
        let repeats = |old: &Kill| old.victim == kill.victim && kill.at < old.at + SAME_DEATH;
        if self.0.iter().any(repeats) {
            return;
        }
        if self.0.len() == MAX_LINES {
            let strangers = self.0.iter().position(|old| !old.involves(me));
            self.0.remove(strangers.unwrap_or(0));
        }
        self.0.push_back(kill);
    }

    /// Oldest first.
    pub(crate) fn lines(&self, now: Duration) -> impl Iterator<Item = &Kill> {
        self.0.iter().filter(move |kill| now < kill.at + LIFETIME)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(kills: &[(u64, u64, u64)], second: u64) -> Vec<String> {
        let (mut feed, me) = (Feed::default(), EntityId(1));
        for &(at, killer, victim) in kills {
            let (at, killer, victim) =
                (Duration::from_secs(at), EntityId(killer), EntityId(victim));
            feed.add(Kill { at, killer, victim }, me);
        }
        let lines = feed.lines(Duration::from_secs(second));
        lines.map(|kill| kill.text(me)).collect()
    }

    #[test]
    fn a_death_is_shown_once_and_then_fades() {
        let kills = [(0, 1, 2), (1, 1, 2), (3, 0, 2)];
        assert_eq!(shown(&kills, 3), ["YOU killed #2", "#2 fell"]);
        assert_eq!(shown(&kills, 9), ["#2 fell"]);
    }

    #[test]
    fn a_crowd_does_not_push_out_the_players_own_death() {
        let crowd = (10..30).map(|victim| (0, 5, victim));
        let lines = shown(&Vec::from_iter([(0, 7, 1)].into_iter().chain(crowd)), 0);
        assert_eq!(lines.len(), 6);
        assert_eq!([&lines[0], &lines[5]], ["#7 killed YOU", "#5 killed #29"]);
    }
}
