//! Everyone else: the connection to a relay, and what to draw.
//!
//! A [`View`] owns no socket and no clock. `now` is any steady clock of the caller's; it need not
//! agree with the servers', because the drawn time is steered by when snapshots arrive.

mod connection;
#[cfg(test)]
mod damage;
mod lanes;
mod picking;
mod players;
mod playout;
mod restricted;
mod route;
mod scene;
mod sites;
mod track;

use std::net::SocketAddr;
use std::time::Duration;

use myriad_proto::fields::{Schema, Value};
use myriad_proto::packet::{Rejection, Secret, wire_bytes};
use myriad_proto::snapshot::datagram::dated_chunks;
pub use myriad_proto::snapshot::{Appearance, Effect, Tier};
use myriad_proto::snapshot::{FieldBytes, Tiling};
use myriad_proto::ticket::{Ticket, Wish};
use myriad_proto::{Aim, EntityId, Fraction, Moment, Pose, ServerId, Tick, WorldTime};
pub use picking::ViewHit;
pub use scene::SeenObject;

use self::lanes::Lanes;
use self::players::Players;
use self::playout::Playout;
use self::restricted::Restricted;
use self::route::{Route, Snapshot};
use self::scene::Scene;

/// A player or an actor, as drawn.
#[derive(Clone, Copy, Debug)]
pub struct Entity<'a> {
    /// Its id.
    pub id: EntityId,
    /// Where to draw it.
    pub pose: Pose,
    /// The tier that it is drawn from.
    pub tier: Tier,
    /// The two frames that its pose blends. In the near tier, unless it is gliding, a rewind to
    /// them gives the same pose.
    pub moment: Moment,
    /// Whether its pose is still on its way from where it was drawn before a change of tier or rate,
    /// or before a late update of a slow tier.
    pub gliding: bool,
    schema: &'a Schema,
    fields: [&'a [u8]; 2],
    /// Set if the game has fields that are not for everyone.
    restricted: Option<&'a Restricted>,
}

impl Entity<'_> {
    /// Its packed fields, blended as the schema says. Those that the server lacks, or that are not
    /// for this viewer, are zeroes.
    pub fn field_bytes(&self) -> FieldBytes {
        if let Some(restricted) = self.restricted {
            return restricted.field_bytes(self);
        }
        let mut blended = FieldBytes::from_elem(0, self.schema.bytes());
        let [from, to] = self.fields.map(|fields| {
            let mut whole = FieldBytes::from_slice(fields);
            whole.resize(self.schema.bytes(), 0);
            whole
        });
        let fraction = self.moment.fraction.min(Fraction::ONE);
        self.schema.blend(&from, &to, fraction, &mut blended);
        blended
    }

    /// Its fields as the game's shallow state. `None` if they hold no valid one.
    pub fn fields<T: Value>(&self) -> Option<T> {
        T::unpack(&self.field_bytes())
    }
}

/// How the view is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ViewStatistics {
    /// The relay that it is connected to.
    pub relay: Option<ServerId>,
    /// How long a near update usually waits between arriving and being drawn.
    pub delay: Duration,
    /// The share of recent packets that were lost.
    pub loss: f32,
    /// Genuine packets received.
    pub packets_received: u64,
    /// Their size, IP and UDP headers included.
    pub bytes_received: u64,
    /// The size of the packets sent, IP and UDP headers included.
    pub bytes_sent: u64,
    /// Packets, tickets and chunks that were dropped as malformed, forged or replayed.
    pub rejected: u64,
    /// Keyframes asked for again.
    pub repairs: u64,
    /// Connections made to relays.
    pub connections: u64,
}

/// What one client sees of the world.
#[derive(Debug)]
pub struct View {
    tiling: Tiling,
    schema: Schema,
    route: Route,
    playout: Playout,
    lanes: Lanes,
    players: Players,
    scene: Scene,
    restricted: Restricted,
    next_sweep: Tick,
    stats: ViewStatistics,
}

impl View {
    /// A view that wants tickets. `schema` is that of the game's shallow fields, and `seed` must be
    /// random and used for nothing else.
    #[doc(hidden)]
    pub fn new(tiling: Tiling, schema: Schema, seed: Secret) -> Self {
        Self {
            tiling,
            schema,
            route: Route::new(seed),
            playout: Playout::new(tiling.rate()),
            lanes: Lanes::new(tiling),
            players: Players::new(tiling),
            scene: Scene::default(),
            restricted: Restricted::new(tiling.rate()),
            next_sweep: Tick(0),
            stats: ViewStatistics::default(),
        }
    }

    /// Takes the place of `earlier`, the same player's view from before a move to another player
    /// server: its relay, its settings and all that it shows. `now` must go on by the same clock.
    /// Returns `false`, and changes nothing, if the two differ in tiling or fields.
    #[doc(hidden)]
    pub fn take_over(&mut self, earlier: &mut Self) -> bool {
        let is_alike = self.tiling.fingerprint() == earlier.tiling.fingerprint()
            && self.schema == earlier.schema;
        if is_alike {
            std::mem::swap(self, earlier);
        }
        is_alike
    }

    /// What to tell the player server, with every input.
    #[doc(hidden)]
    pub fn wish(&self) -> Wish {
        self.route.wish()
    }

    /// Turns the view off, which leaves its relay, or on again.
    pub fn set_enabled(&mut self, enabled: bool) {
        self.route.set_enabled(enabled);
    }

    /// Says where the player looks, once a frame. Tiles along the aim are raised to near.
    #[doc(hidden)]
    pub fn set_aim(&mut self, aim: Aim) {
        self.route.set_aim(aim);
    }

    /// Asks for no more than this, headers included. The relay has a limit of its own.
    pub fn set_budget(&mut self, bits_per_second: u32) {
        self.route.set_budget(bits_per_second);
    }

    /// The least interpolation delay. It rises above this by itself, with jitter and loss.
    pub fn set_delay_floor(&mut self, floor: Duration) {
        self.playout.set_floor(floor);
    }

    /// Takes a ticket from the player server.
    #[doc(hidden)]
    pub fn handle_ticket(&mut self, now: WorldTime, ticket: &[u8]) {
        match Ticket::read(ticket) {
            Ok(ticket) if self.route.is_news(&ticket) => {
                self.restricted.set_group(ticket.group, &mut self.players);
                self.route.handle_ticket(now, ticket);
            }
            Ok(_) => {}
            Err(_) => self.stats.rejected += 1,
        }
    }

    /// Takes a packet that may be from a relay. `now` should be when it arrived.
    #[doc(hidden)]
    pub fn handle_packet(&mut self, now: WorldTime, from: SocketAddr, packet: &mut [u8]) {
        let bytes = wire_bytes(from, packet.len());
        match self.route.handle_packet(now, packet, &mut self.stats) {
            Ok(snapshot) => {
                self.stats.packets_received += 1;
                self.stats.bytes_received += bytes;
                if let Some(snapshot) = snapshot {
                    self.take_in(now, snapshot);
                }
            }
            // A relay that was left a moment ago still has packets on the way.
            Err(Rejection::UnknownConnection) => {}
            Err(_) => self.stats.rejected += 1,
        }
    }

    fn take_in(&mut self, now: WorldTime, snapshot: Snapshot) {
        self.players.reach(now, snapshot.tick);
        let mut oldest_near = None;
        for (tick, whole) in dated_chunks(snapshot.tick, snapshot.chunks) {
            let sinks = (&mut self.players, &mut self.scene, &mut self.restricted);
            match self.lanes.take_in(now, &snapshot, (tick, whole), sinks) {
                Ok(true) => oldest_near = Some(tick.min(oldest_near.unwrap_or(tick))),
                Ok(false) => {}
                Err(_) => self.stats.rejected += 1,
            }
        }
        self.playout.observe(now, snapshot.tick, oldest_near);
        if snapshot.tick >= self.next_sweep {
            self.next_sweep = Tick(snapshot.tick.0 + u64::from(self.tiling.rate().hz() / 2));
            self.lanes.sweep(snapshot.tick, &mut self.scene);
            self.players.sweep();
            self.restricted.sweep(snapshot.tick);
        }
    }

    /// Writes the next packet to send into `packet`, which must hold
    /// [`MAX_PACKET_BYTES`](myriad_proto::limits::MAX_PACKET_BYTES).
    #[doc(hidden)]
    pub fn poll_transmit(
        &mut self,
        now: WorldTime,
        packet: &mut [u8],
    ) -> Option<(SocketAddr, usize)> {
        let repairs = || {
            let repairs = self.lanes.repairs(now);
            self.stats.repairs += repairs.len() as u64;
            repairs
        };
        let (to, bytes) = self.route.poll_transmit(now, packet, repairs)?;
        self.stats.bytes_sent += wire_bytes(to, bytes);
        Some((to, bytes))
    }

    /// When [`View::poll_transmit`] next has work, which may be in the past.
    #[doc(hidden)]
    pub fn next_deadline(&self) -> Option<WorldTime> {
        self.route.next_deadline()
    }

    /// Fixes the moment that is drawn, once a frame. Poses are worked out only when asked for.
    #[doc(hidden)]
    pub fn advance(&mut self, now: WorldTime) {
        self.players.draw_at(self.playout.advance(now));
        self.restricted.draw_at(self.players.drawn());
    }

    /// The moment that near players are drawn at, when no update is missing.
    pub fn moment(&self) -> Moment {
        self.players.drawn().moment()
    }

    /// Every player and actor in view, the viewer's own included, in no particular order.
    pub fn entities(&self) -> impl Iterator<Item = Entity<'_>> {
        let restricted = self.restricted_fields();
        (self.players.draw_all(&self.schema)).map(move |entity| Entity {
            restricted,
            ..entity
        })
    }

    /// One player or actor, if it is in view.
    pub fn get(&self, id: EntityId) -> Option<Entity<'_>> {
        let (entity, restricted) = (
            self.players.draw(id, &self.schema)?,
            self.restricted_fields(),
        );
        Some(Entity {
            restricted,
            ..entity
        })
    }

    fn restricted_fields(&self) -> Option<&Restricted> {
        (!self.schema.is_public()).then_some(&self.restricted)
    }

    /// Every object in view, as last heard of, in no particular order.
    pub fn objects(&self) -> impl Iterator<Item = SeenObject<'_>> {
        let restricted = self.restricted.objects();
        (self.scene.objects()).chain(restricted.filter(|it| self.scene.object(it.id).is_none()))
    }

    /// One object, if it is in view.
    pub fn object(&self, id: EntityId) -> Option<SeenObject<'_>> {
        self.scene.object(id).or_else(|| self.restricted.object(id))
    }

    /// The next effect whose tick has been drawn.
    pub fn poll_effect(&mut self) -> Option<Effect> {
        self.scene.poll_effect(self.players.drawn().tick())
    }

    /// How many players, not counting actors, have had an update in the second before `now`. It
    /// looks at each.
    pub fn players_updated(&self, now: WorldTime) -> usize {
        self.players.updated_since(now - Duration::from_secs(1))
    }

    /// The figures so far.
    pub fn statistics(&self) -> ViewStatistics {
        let (relay, loss) = self.route.relay_and_loss().unzip();
        ViewStatistics {
            relay,
            loss: loss.unwrap_or(0.0),
            delay: self.playout.delay(),
            ..self.stats
        }
    }
}
