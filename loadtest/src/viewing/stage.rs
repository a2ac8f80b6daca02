//! The cores, and the network between them.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use myriad_client::view::View;
use myriad_proto::fields::Fields;
use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::packet::Secret;
use myriad_proto::snapshot::Tiling;
use myriad_proto::snapshot::link::LinkId;
use myriad_proto::ticket::{Holder, Issuer, RelayEntry, SiteId, Viewer, Wish};
use myriad_proto::{EntityId, Epoch, Pose, ServerId, Visibility, WorldTime};
use myriad_relay::{Packets, Relay, RelayConfig};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::impairment::{Direction, Impairment};
use crate::puppets::{Puppets, Shallow};

const SECRET: Secret = Secret([9; 32]);
pub(crate) const SOURCE: LinkId = LinkId(u64::MAX);

/// Just before the low 32 bits of a 100 Hz tick wrap, and the low 16 of a clock's milliseconds.
const START: WorldTime = WorldTime::from_millis(40 * (1 << 32) * 10 - 1500);

/// Where a puppet is after so many seconds, if it is in the world.
type Script = Box<dyn Fn(u64, f64) -> Option<Pose>>;

/// A viewer, who stands where the puppet of the same number does.
pub(crate) struct Watcher {
    pub(crate) view: View,
    pub(crate) port: u16,
    pub(crate) network: Impairment,
    /// The downlink's speed. What exceeds it queues without limit.
    pub(crate) bits_per_second: u64,
    /// Its clock's microseconds in a true millisecond.
    pub(crate) clock_rate: u64,
    pub(crate) clock: WorldTime,
    /// When its downlink's queue will be empty.
    pub(crate) busy_until: WorldTime,
    pub(crate) last_sent: Vec<u8>,
    directions: [Direction; 2],
    pub(crate) epoch: Epoch,
    /// How far its player server's clock is behind.
    pub(crate) issuer_lag: Duration,
    pub(crate) holder: Holder,
    /// While set, its view is handed no ticket.
    pub(crate) drops_tickets: bool,
    heard_wish: Wish,
}

pub(crate) struct Post {
    /// `None` while it is dead.
    pub(crate) relay: Option<Relay>,
    pub(crate) entry: RelayEntry,
    parent: Option<usize>,
    /// Added each way to every viewer's delay.
    distance: Duration,
}

enum Delivery {
    ToRelay(usize, SocketAddr, Vec<u8>),
    ToWatcher(SocketAddr, SocketAddr, Vec<u8>),
    Ticket(usize, Vec<u8>),
    Wish(usize, Wish),
}

pub(crate) struct Stage {
    pub(crate) now: WorldTime,
    pub(crate) tiling: Tiling,
    pub(crate) world: Puppets,
    /// While set, the world server does nothing.
    pub(crate) paused: bool,
    /// While set, frames gather here instead of reaching relays.
    pub(crate) held_frames: Option<Vec<(LinkId, Vec<u8>)>>,
    pub(crate) posts: Vec<Post>,
    pub(crate) watchers: Vec<Watcher>,
    pub(crate) visibility: Arc<Visibility>,
    pub(crate) issuer: Issuer,
    pub(crate) rng: ChaCha8Rng,
    script: Script,
    in_flight: BTreeMap<WorldTime, Vec<Delivery>>,
}

pub(crate) fn watcher_address(index: usize, port: u16) -> SocketAddr {
    (Ipv4Addr::from_bits(index as u32), port).into()
}

impl Stage {
    /// A world with no relays.
    pub(crate) fn bare(
        tiling: Tiling,
        puppets: usize,
        script: impl Fn(u64, f64) -> Option<Pose> + 'static,
    ) -> Self {
        Self {
            now: START,
            tiling,
            world: Puppets::new(START, &tiling, puppets),
            paused: false,
            held_frames: None,
            posts: Vec::new(),
            watchers: Vec::new(),
            visibility: Arc::default(),
            issuer: Issuer::new(&SECRET, *tiling.grid(), &[]),
            rng: ChaCha8Rng::seed_from_u64(1),
            script: Box::new(script),
            in_flight: BTreeMap::new(),
        }
    }

    /// A world with one relay and one watcher.
    pub(crate) fn new(
        tiling: Tiling,
        network: Impairment,
        puppets: usize,
        script: impl Fn(u64, f64) -> Option<Pose> + 'static,
    ) -> Self {
        let mut stage = Self::bare(tiling, puppets, script);
        stage.add_relay(0, 0, None);
        stage.add_watcher(network);
        stage
    }

    pub(crate) fn add_relay(&mut self, site: u8, distance_ms: u64, parent: Option<usize>) {
        let index = self.posts.len();
        self.posts.push(Post {
            relay: None,
            entry: RelayEntry {
                id: ServerId(index as u16),
                site: SiteId(site),
                address: (Ipv4Addr::BROADCAST, index as u16).into(),
            },
            parent,
            distance: Duration::from_millis(distance_ms),
        });
        self.boot(index);
        let entries: Vec<_> = self.posts.iter().map(|post| post.entry).collect();
        self.issuer.set_relays(&entries);
    }

    /// Starts a relay afresh.
    pub(crate) fn boot(&mut self, index: usize) {
        let boot = Secret(self.rng.random());
        let mut config = RelayConfig::new(ServerId(index as u16), SECRET, boot, self.tiling);
        config.visibility = self.visibility.clone();
        let mut relay = Relay::new(config);
        relay.connect_source(SOURCE, self.tiling.grid().cells());
        self.world.server.feed().close_link(LinkId(index as u64));
        self.posts[index].relay = Some(relay);
    }

    pub(crate) fn add_watcher(&mut self, network: Impairment) {
        let seed = Secret(self.rng.random());
        self.watchers.push(Watcher {
            view: View::new(self.tiling, Shallow::schema().unwrap(), seed),
            port: 1,
            network,
            bits_per_second: u64::MAX,
            clock_rate: 1000,
            clock: WorldTime::from_millis(7000),
            busy_until: self.now,
            last_sent: Vec::new(),
            directions: Default::default(),
            epoch: Epoch(1),
            issuer_lag: Duration::ZERO,
            holder: Holder::default(),
            drops_tickets: false,
            heard_wish: Wish::default(),
        });
    }

    /// The first watcher's view.
    pub(crate) fn view(&self) -> &View {
        &self.watchers[0].view
    }

    pub(crate) fn relay(&mut self, index: usize) -> &mut Relay {
        self.posts[index].relay.as_mut().unwrap()
    }

    pub(crate) fn seconds_at(&self, time: WorldTime) -> f64 {
        time.since(START).as_secs_f64()
    }

    /// Where a puppet really is at `time`.
    pub(crate) fn truth(&self, id: u64, time: WorldTime) -> Option<Pose> {
        (self.script)(id, self.seconds_at(time))
    }

    /// How old the first watcher's near tier is.
    pub(crate) fn age(&self) -> Duration {
        self.now
            .since(self.view().moment().time(self.tiling.rate()))
    }

    pub(crate) fn run(&mut self, millis: u64) {
        self.watch(millis, |_| {});
    }

    /// Calls `check` after each frame. Frames are 8 ms apart, and so out of step with ticks.
    pub(crate) fn watch(&mut self, millis: u64, mut check: impl FnMut(&mut Self)) {
        for _ in 0..millis {
            self.now += Duration::from_millis(1);
            self.watchers
                .iter_mut()
                .for_each(|watcher| watcher.clock.0 += watcher.clock_rate);
            self.step_world();
            while let Some(due) = self
                .in_flight
                .first_entry()
                .filter(|due| *due.key() <= self.now)
            {
                due.remove()
                    .into_iter()
                    .for_each(|delivery| self.deliver(delivery));
            }
            (0..self.posts.len()).for_each(|index| self.step_relay(index));
            let is_frame = self.now.0.is_multiple_of(8000);
            (0..self.watchers.len()).for_each(|index| self.step_watcher(index, is_frame));
            if is_frame {
                check(self);
            }
        }
    }

    fn step_world(&mut self) {
        let (now, seconds) = (self.now, self.seconds_at(self.now));
        if now.0.is_multiple_of(10_000) {
            self.world.publish(now, |id| (self.script)(id, seconds));
        }
        self.world.exchange(now);
        if !self.paused {
            self.world.server.advance(now);
        }
        while let Some((link, message)) = self.world.server.feed().poll_message() {
            self.hand_frame(link, &message);
        }
    }

    pub(crate) fn hand_frame(&mut self, link: LinkId, message: &[u8]) {
        if let Some(held) = &mut self.held_frames {
            held.push((link, message.into()));
        } else if let Some(relay) = &mut self.posts[link.0 as usize].relay {
            relay.handle_frame(self.now, SOURCE, message).unwrap();
        }
    }

    fn step_relay(&mut self, index: usize) {
        let Some(mut relay) = self.posts[index].relay.take() else {
            return;
        };
        let link = LinkId(index as u64);
        while let Some((_, message)) = relay.poll_subscriptions() {
            match self.posts[index]
                .parent
                .map(|parent| &mut self.posts[parent].relay)
            {
                Some(Some(parent)) => parent.handle_child(link, &message).unwrap(),
                Some(None) => {}
                None => self
                    .world
                    .server
                    .feed()
                    .handle_message(link, &message)
                    .unwrap(),
            }
        }
        while let Some((child, message)) = relay.poll_child_frame() {
            self.hand_frame(child, &message);
        }
        let mut packets = Packets::default();
        relay.advance(self.now, &mut packets);
        self.posts[index].relay = Some(relay);
        self.send_down(index, &mut packets);
    }

    fn send_down(&mut self, relay: usize, packets: &mut Packets) {
        let Post {
            entry, distance, ..
        } = self.posts[relay];
        for (to, packet) in packets.drain() {
            let SocketAddr::V4(v4) = to else { continue };
            let Some(watcher) = self.watchers.get_mut(v4.ip().to_bits() as usize) else {
                continue;
            };
            let micros = (packet.len() as u64 + 28) * 8_000_000 / watcher.bits_per_second;
            watcher.busy_until = watcher.busy_until.max(self.now) + Duration::from_micros(micros);
            for delay in watcher
                .network
                .fate(&mut watcher.directions[0], &mut self.rng)
            {
                let due = self.in_flight.entry(watcher.busy_until + distance + delay);
                due.or_default()
                    .push(Delivery::ToWatcher(to, entry.address, packet.into()));
            }
        }
    }

    fn send(&mut self, index: usize, distance: Duration, delivery: impl Fn() -> Delivery) {
        let watcher = &mut self.watchers[index];
        for delay in watcher
            .network
            .fate(&mut watcher.directions[1], &mut self.rng)
        {
            let due = self.in_flight.entry(self.now + distance + delay);
            due.or_default().push(delivery());
        }
    }

    fn step_watcher(&mut self, index: usize, is_frame: bool) {
        if is_frame {
            let watcher = &mut self.watchers[index];
            watcher.view.advance(watcher.clock);
            let wish = watcher.view.wish();
            self.send(index, Duration::ZERO, || Delivery::Wish(index, wish));
            self.issue_ticket(index);
        }
        let mut packet = [0; MAX_PACKET_BYTES];
        loop {
            let Watcher {
                view,
                clock,
                port,
                last_sent,
                ..
            } = &mut self.watchers[index];
            let is_due = view.next_deadline().is_some_and(|due| due <= *clock);
            let Some((to, bytes)) = is_due
                .then(|| view.poll_transmit(*clock, &mut packet))
                .flatten()
            else {
                return;
            };
            *last_sent = packet[..bytes].into();
            let (relay, from) = (usize::from(to.port()), watcher_address(index, *port));
            let delivery = || Delivery::ToRelay(relay, from, packet[..bytes].into());
            self.send(index, self.posts[relay].distance, delivery);
        }
    }

    /// As a player server would. A watcher without a puppet is a spectator in the grid's corner.
    fn issue_ticket(&mut self, index: usize) {
        let tenth = Duration::from_millis(100);
        let [now, before] = [self.now, self.now - tenth].map(|time| self.truth(index as u64, time));
        let position = now.unwrap_or_default().position;
        let walked = before.filter(|before| Some(before.warp) == now.map(|now| now.warp));
        let viewer = Viewer {
            group: self.world.groups.get(&EntityId(index as u64)).copied(),
            player: EntityId(index as u64),
            epoch: self.watchers[index].epoch,
            position,
            velocity: position.relative_to(walked.map_or(position, |from| from.position)) * 10.0,
            wish: self.watchers[index].heard_wish,
        };
        let watcher = &mut self.watchers[index];
        let clock = self.now - watcher.issuer_lag;
        if let Some(ticket) = self.issuer.issue(clock, &viewer, &mut watcher.holder) {
            self.send(index, Duration::ZERO, || {
                Delivery::Ticket(index, ticket.to_vec())
            });
        }
    }

    /// Hands a relay a packet at once.
    pub(crate) fn inject(&mut self, relay: usize, from: SocketAddr, mut packet: Vec<u8>) {
        let mut replies = Packets::default();
        if let Some(relay) = &mut self.posts[relay].relay {
            relay.handle_packet(self.now, from, &mut packet, &mut replies);
        }
        self.send_down(relay, &mut replies);
    }

    fn deliver(&mut self, delivery: Delivery) {
        match delivery {
            Delivery::ToRelay(relay, from, packet) => self.inject(relay, from, packet),
            Delivery::ToWatcher(to, from, mut packet) => {
                let mut watchers = self.watchers.iter_mut().enumerate();
                let found =
                    watchers.find(|(index, watcher)| watcher_address(*index, watcher.port) == to);
                if let Some((_, watcher)) = found {
                    watcher.view.handle_packet(watcher.clock, from, &mut packet);
                }
            }
            Delivery::Ticket(index, _) if self.watchers[index].drops_tickets => {}
            Delivery::Ticket(index, ticket) => {
                let watcher = &mut self.watchers[index];
                watcher.view.handle_ticket(watcher.clock, &ticket);
            }
            Delivery::Wish(index, wish) => self.watchers[index].heard_wish = wish,
        }
    }
}
