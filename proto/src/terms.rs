//! What two processes must agree on before they work together.
//!
//! Each link between servers opens with [`Terms`] as text, in a form that never changes:
//! `NAME=VALUE` pairs joined by `;`, of which `protocol=OLDEST-NEWEST` is required. A name that only
//! one end states is ignored, so a later version may add some.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::fields::Outline;
use crate::session::{GameIdentity, MAX_OUTLINE_BYTES};
use crate::snapshot::ViewSettings;
use crate::{Grid, Rig, TickRate};

/// The versions of everything that servers say to each other that this release speaks.
pub const CLUSTER_PROTOCOL: Versions = Versions::new(1, 1);

/// The name under which [`Terms`] travel in HTTP headers and gRPC metadata.
pub const TERMS_HEADER: &str = "myriad-terms";

/// The longest [`Terms`], as text.
pub const MAX_TERMS_BYTES: usize = MAX_OUTLINE_BYTES + 4096;

const PROTOCOL: &str = "protocol";
const GAME: &str = "game";
const INPUT: &str = "input";
const RIG: &str = "rig";
/// Starts the name of each [`Outline`] to which a version may append.
const FIELDS: &str = "fields.";

/// A range of protocol versions, with both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Versions {
    /// The oldest that is still spoken.
    pub oldest: u16,
    /// The newest.
    pub newest: u16,
}

impl Versions {
    /// From `oldest` to `newest`.
    pub const fn new(oldest: u16, newest: u16) -> Self {
        Self { oldest, newest }
    }

    /// The newest version in both ranges.
    pub fn agree(self, other: Self) -> Option<u16> {
        let newest = self.newest.min(other.newest);
        (newest >= self.oldest.max(other.oldest)).then_some(newest)
    }
}

impl fmt::Display for Versions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.oldest, self.newest)
    }
}

/// Why a caller is refused. It reads the same in the logs of both ends.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Disagreement {
    /// Not [`Terms`].
    #[error("the link did not open with its protocol versions; is the other end Myriad?")]
    Malformed,
    /// No version in common.
    #[error(
        "the caller speaks protocol {caller} and the server {server}; upgrade through a release whose range meets both"
    )]
    Protocol {
        /// The caller's range.
        caller: Versions,
        /// The server's.
        server: Versions,
    },
    /// Another world, game or level.
    #[error(
        "{name} is {caller} at the caller but {cluster} in the cluster; give every server the same game, level, [world] and [view]"
    )]
    Differs {
        /// What differs.
        name: String,
        /// The caller's.
        caller: String,
        /// That of the server, or of the callers that it already serves.
        cluster: String,
    },
    /// Two versions of one game, neither of which has only appended to the other.
    #[error(
        "the game's {list} has {caller} at the caller but {cluster} in the cluster; versions that run together may differ only by fields appended to the deep and the shallow state"
    )]
    Fields {
        /// Which list of fields.
        list: String,
        /// The caller's field.
        caller: String,
        /// That of the callers that the server already serves.
        cluster: String,
    },
    /// A stance that two versions of one game both have, and have differently.
    #[error(
        "stance {0} of the game's rig is not the same at the caller as in the cluster; versions that run together may only append stances"
    )]
    Stance(usize),
    /// Appended stances that some routers would not look far enough for.
    #[error(
        "the game's rig reaches {caller} m at the caller but {cluster} m in the cluster; an appended stance may reach no farther than the earlier ones"
    )]
    Reach {
        /// The caller's.
        caller: String,
        /// That of the callers that the server already serves.
        cluster: String,
    },
}

/// One end's protocol versions, and what it knows of the world. By default, this release's
/// versions and nothing else.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Terms {
    protocol: Versions,
    facts: BTreeMap<String, String>,
}

impl Default for Terms {
    fn default() -> Self {
        Self::speaking(CLUSTER_PROTOCOL)
    }
}

impl Terms {
    /// With these versions and nothing else.
    pub const fn speaking(protocol: Versions) -> Self {
        let facts = BTreeMap::new();
        Self { protocol, facts }
    }

    fn with(mut self, name: &str, value: impl fmt::Display) -> Self {
        // Only what any HTTP header can hold.
        let fits = |c: char| (c == ' ' || c.is_ascii_graphic()) && c != ';';
        let escape = |c: char| match fits(c) {
            true => c.to_string(),
            false => c.escape_unicode().to_string(),
        };
        let value = value.to_string().chars().map(escape).collect();
        self.facts.insert(name.to_owned(), value);
        self
    }

    /// Also states the grid, the tick, and the view but for its budget, which each relay may choose.
    #[must_use]
    pub fn with_world(mut self, grid: &Grid, rate: TickRate, view: &ViewSettings) -> Self {
        macro_rules! state {
            ($($setting:ident)*) => {
                let ViewSettings { $($setting,)* budget_bits_per_second: _ } = view;
                $(self = self.with(concat!("view.", stringify!($setting)), $setting);)*
            };
        }
        state!(near_tile_metres near_radius_metres mid_tile_metres mid_radius_metres mid_hz
            far_tile_metres far_radius_metres far_hz scene_radius_metres aim_cone_degrees
            aim_cone_metres aim_beam_metres aim_range_metres everyone_at_full_rate fog_of_war);
        let origin = grid.origin().to_metres();
        self.with("world.cells", format!("{}x{}", grid.columns(), grid.rows()))
            .with("world.cell_metres", f64::from(grid.cell_mm()) / 1000.0)
            .with("world.origin", format!("[{}, {}]", origin.x, origin.z))
            .with("world.tick_hz", rate.hz())
    }

    /// Also states the game, and the digest of its level.
    #[must_use]
    pub fn with_game(self, game: &GameIdentity, level_digest: u64) -> Self {
        self.with(GAME, game)
            .with(INPUT, &game.input)
            .with(&format!("{FIELDS}state"), &game.state)
            .with(&format!("{FIELDS}shallow"), &game.shallow)
            .with("level", format!("{level_digest:016x}"))
    }

    /// Also states how far the game's rig reaches, and the CRC-32 of each stance.
    #[must_use]
    pub fn with_rig(self, rig: &Rig) -> Self {
        let digests = Vec::from(rig.clone()).into_iter().map(|stance| {
            let bytes = postcard::to_stdvec(&stance).expect("a Vec has room");
            format!(",{:08x}", crc32fast::hash(&bytes))
        });
        self.with(RIG, rig.reach().to_string() + &String::from_iter(digests))
    }

    /// Whether they are a player server's. World and join servers run no game, and hold each
    /// player server to the terms of those that they already serve.
    pub fn states_game(&self) -> bool {
        self.facts.contains_key(GAME)
    }

    /// Reads what `Display` wrote, in any version.
    pub fn read(bytes: &[u8]) -> Result<Self, Disagreement> {
        let read = || {
            let is_text = bytes.iter().all(|&b| b == b' ' || b.is_ascii_graphic());
            let text = str::from_utf8(bytes).ok();
            let text = text.filter(|text| is_text && text.len() <= MAX_TERMS_BYTES)?;
            let pairs = text.split(';').filter_map(|pair| pair.split_once('='));
            let mut facts = BTreeMap::from_iter(pairs.map(|(n, v)| (n.to_owned(), v.to_owned())));
            let protocol: String = facts.remove(PROTOCOL)?;
            let (oldest, newest) = protocol.split_once('-')?;
            let protocol = Versions::new(oldest.parse().ok()?, newest.parse().ok()?);
            Some(Self { protocol, facts })
        };
        read().ok_or(Disagreement::Malformed)
    }

    /// The version that a server with these terms speaks to `caller`.
    pub fn admit(&self, caller: &Self) -> Result<u16, Disagreement> {
        let version = self.protocol.agree(caller.protocol);
        let version = version.ok_or(Disagreement::Protocol {
            caller: caller.protocol,
            server: self.protocol,
        })?;
        self.match_facts(caller).map(|()| version)
    }

    /// Compares all but the protocol, as for two callers of one server. Two that each match a third
    /// need not match each other, since they may have appended different fields.
    pub fn match_facts(&self, caller: &Self) -> Result<(), Disagreement> {
        let differing = self.facts.iter().filter_map(|(name, ours)| {
            let theirs = caller.facts.get(name).filter(|theirs| *theirs != ours)?;
            Some((name, ours, theirs))
        });
        let (lists, plain): (Vec<_>, Vec<_>) = differing.partition(|(name, ..)| {
            [INPUT, RIG].contains(&name.as_str()) || name.starts_with(FIELDS)
        });
        // The last, so that the world's settings are named before the level that they shape.
        if let Some(&(name, ours, theirs)) = plain.last() {
            return Err(Disagreement::Differs {
                name: name.clone(),
                caller: theirs.clone(),
                cluster: ours.clone(),
            });
        }
        lists.into_iter().try_for_each(|(name, ours, theirs)| {
            if name == RIG {
                return match_rigs(ours, theirs);
            }
            let [ours, theirs] = [ours, theirs].map(|text| Outline::from_text(text));
            let (list, shared) = match name.strip_prefix(FIELDS) {
                Some(list) => (list, ours.shared(&theirs)),
                None => (INPUT, ours.same(&theirs)),
            };
            shared.map(drop).map_err(|divergence| Disagreement::Fields {
                list: list.to_owned(),
                caller: divergence.theirs,
                cluster: divergence.ours,
            })
        })
    }
}

/// Whether one rig has only appended stances to the other, within the same reach.
fn match_rigs(ours: &str, theirs: &str) -> Result<(), Disagreement> {
    let mut pairs = ours.split(',').zip(theirs.split(','));
    let (cluster, caller) = pairs.next().unwrap_or_default();
    match pairs.position(|(ours, theirs)| ours != theirs) {
        Some(stance) => Err(Disagreement::Stance(stance)),
        None if caller == cluster => Ok(()),
        None => Err(Disagreement::Reach {
            caller: caller.to_owned(),
            cluster: cluster.to_owned(),
        }),
    }
}

impl fmt::Display for Terms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PROTOCOL}={}", self.protocol)?;
        (self.facts.iter()).try_for_each(|(name, value)| write!(f, ";{name}={value}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Hitbox, Layers, Solid, Stance};

    fn admit(server: &str, caller: &str) -> Result<u16, String> {
        let admitted = Terms::read(caller.as_bytes())
            .and_then(|caller| Terms::read(server.as_bytes())?.admit(&caller));
        admitted.map_err(|refusal| refusal.to_string())
    }

    #[test]
    fn the_newest_version_in_both_ranges_is_spoken() {
        let ranges = || (0..5).flat_map(|oldest| (0..5).map(move |newest| (oldest, newest)));
        for ((a, b), (c, d)) in ranges().flat_map(|one| ranges().map(move |other| (one, other))) {
            let common = (a..=b).filter(|version| (c..=d).contains(version)).max();
            assert_eq!(Versions::new(a, b).agree(Versions::new(c, d)), common);
        }
    }

    #[test]
    fn what_only_one_end_states_is_ignored() {
        let later = "weather=rain;protocol=2-9;a flag;world.tick_hz=60";
        assert_eq!(admit("protocol=1-3;world.tick_hz=60;game=g", later), Ok(3));
    }

    #[test]
    fn a_refusal_names_what_differs_and_both_values() {
        for (caller, start) in [
            (
                "protocol=4-5",
                "the caller speaks protocol 4-5 and the server 1-3",
            ),
            (
                "protocol=1-1;level=b",
                "level is b at the caller but a in the cluster",
            ),
            ("level=a", "the link did not open"),
            ("protocol=1-1;level=\n", "the link did not open"),
        ] {
            let refusal = admit("protocol=1-3;level=a", caller).unwrap_err();
            assert!(refusal.starts_with(start), "{refusal}");
        }
    }

    #[test]
    fn fields_may_be_appended_to_any_list_but_the_input() {
        let cluster = "protocol=1-1;input=1:a:u8;fields.state=1:a:u8,2:b:u8";
        let admit = |facts| admit(cluster, &format!("protocol=1-1;{facts}"));
        assert_eq!(admit("input=1:renamed:u8;fields.state=1:a:u8"), Ok(1));
        assert_eq!(admit("fields.state=1:a:u8,2:b:u8,3:c:a later type"), Ok(1));
        for (facts, start) in [
            (
                "input=1:a:u8,2:b:u8",
                "the game's input has `2 => b: u8` at the caller but no further field in",
            ),
            (
                "fields.state=1:a:u8,3:c:u8",
                "the game's state has `3 => c: u8` at the caller but `2 => b: u8` in",
            ),
        ] {
            let refusal = admit(facts).unwrap_err();
            assert!(refusal.starts_with(start), "{refusal}");
        }
    }

    fn with_balls(radii: &[f32]) -> Terms {
        let ball = |&radius| [Hitbox::new("b", Solid::sphere(radius))];
        let stances = radii.iter().map(|it| Stance::new(Layers(1), ball(it)));
        Terms::default().with_rig(&Rig::new(stances).unwrap())
    }

    #[test]
    fn a_rig_may_gain_stances_that_reach_no_farther() {
        let verdict = |radii| with_balls(&[2.0, 1.0]).match_facts(&with_balls(radii));
        assert_eq!(verdict(&[2.0]), Ok(()));
        assert_eq!(verdict(&[2.0, 1.0, 1.5]), Ok(()));
        assert_eq!(verdict(&[2.0, 3.0]), Err(Disagreement::Stance(1)));
        let refusal = verdict(&[2.0, 1.0, 2.5]).unwrap_err().to_string();
        assert!(refusal.contains("2.5 m at the caller but 2 m"), "{refusal}");
    }

    #[test]
    fn the_most_fields_and_stances_fit_together() {
        let game = GameIdentity {
            name: "g".repeat(100),
            state: Outline::from_text(&"x".repeat(MAX_OUTLINE_BYTES)),
            ..GameIdentity::default()
        };
        let grid = Grid::new([-0.5, 8.0], 62.5, 2, 1).unwrap();
        let terms = with_balls(&[0.123_456_7; 256])
            .with_world(&grid, TickRate::default(), &ViewSettings::default())
            .with_game(&game, 0);
        assert_eq!(Terms::read(terms.to_string().as_bytes()), Ok(terms));
    }

    /// Releases compare these as text, so no name and no way of writing a value may change.
    #[test]
    fn the_terms_of_a_player_server_are_worded_as_in_version_1() {
        let grid = Grid::new([-0.5, 8.0], 62.5, 2, 1).unwrap();
        let game = GameIdentity {
            name: "g".into(),
            version: 3,
            input: Outline::from_text("1:a:u8"),
            ..GameIdentity::default()
        };
        let view = ViewSettings {
            mid_hz: 12.5,
            ..ViewSettings::default()
        };
        let terms = Terms::default().with_world(&grid, TickRate::new(60).unwrap(), &view);
        let rig = Rig::new([Stance::new(Layers(1), [])]).unwrap();
        let text = terms.with_game(&game, 0xab).with_rig(&rig).to_string();
        let pairs = "fields.shallow=;fields.state=;game=\"g\" version 3;input=1:a:u8;\
            level=00000000000000ab;view.fog_of_war=false;view.mid_hz=12.5;world.cell_metres=62.5;\
            world.cells=2x1;world.origin=[-0.5, 8];world.tick_hz=60;rig=0,58c223be";
        for pair in pairs.split(';') {
            assert!(text.split(';').any(|found| found == pair), "{pair}: {text}");
        }
    }

    #[test]
    fn any_name_of_a_game_survives_the_text() {
        let game = GameIdentity {
            name: "a;protocol=9-9 é\n".to_owned(),
            ..GameIdentity::default()
        };
        let terms = Terms::default().with_game(&game, 3);
        assert_eq!(Terms::read(terms.to_string().as_bytes()), Ok(terms));
    }
}
