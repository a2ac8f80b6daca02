//! A packet's way through a worker: open, step, publish, reply.

use myriad_game::Game;
use myriad_proto::fields::Value;
use myriad_proto::limits::MAX_DEEP_BYTES;
use myriad_proto::packet::{Channel, Header, Outlet, Rejection};
use myriad_proto::session::{Downlink, Status, Uplink};
use myriad_proto::ticket::{Viewer, Wish};
use myriad_proto::{Position, WorldTime};

use super::{Player, Services, Worker};

impl<G: Game, A: Copy + PartialEq> Worker<G, A> {
    /// Takes one UDP packet and answers it.
    ///
    /// # Errors
    /// The packet was dropped, and counted. The exception is [`Rejection::UnknownConnection`],
    /// which leaves the packet untouched and uncounted, since it may be another worker's.
    #[inline]
    pub fn handle_packet(
        &mut self,
        now: WorldTime,
        from: &A,
        packet: &mut [u8],
        outlet: &mut impl Outlet<A>,
    ) -> Result<(), Rejection> {
        self.check_lease(now);
        let result = Header::read(packet).and_then(|header| {
            let slot = self
                .by_connection
                .get(&header.connection)
                .ok_or(Rejection::UnknownConnection)?;
            self.players[*slot].handle_packet(now, from, packet, outlet, &mut self.services)
        });
        match result {
            Ok(()) => self.services.counters.packets += 1,
            Err(Rejection::UnknownConnection) => {}
            Err(rejection) => self.services.counters.rejected[rejection as usize] += 1,
        }
        result
    }
}

impl<G: Game, A: Copy + PartialEq> Player<G, A> {
    #[inline]
    fn handle_packet(
        &mut self,
        now: WorldTime,
        from: &A,
        packet: &mut [u8],
        outlet: &mut impl Outlet<A>,
        services: &mut Services<G>,
    ) -> Result<(), Rejection> {
        let connection = self
            .connection
            .as_mut()
            .ok_or(Rejection::UnknownConnection)?;
        let opened = connection.channel.open(packet)?;
        let (status, camera) = match (Uplink::read(opened.body)?, &mut self.avatar) {
            (
                Uplink::Inputs {
                    status,
                    range,
                    chain,
                },
                Some(avatar),
            ) => {
                let is_audited = status.audit && services.settings.audits;
                if is_audited != avatar.audit.is_some() && opened.is_newest {
                    avatar.set_audited(is_audited.then_some(connection.state_bytes));
                }
                connection.apply_inputs(now, range, chain, avatar, services)?;
                (status, None)
            }
            (Uplink::Watch { status, position }, None) => (status, Some(position)),
            (Uplink::Response(nonce), _) => {
                connection.hear(now, None);
                services.counters.address_changes +=
                    u64::from(connection.path.respond(*from, nonce));
                return Ok(());
            }
            _ => return Err(Rejection::Malformed),
        };
        connection.hear(now, Some(&status));

        let proven = connection.path.proven();
        if proven != Some(*from) && opened.is_newest {
            // Smaller than any packet that gets here, so a forged source gains no amplification.
            let nonce = connection.path.challenge(*from, || services.random());
            send(&mut connection.channel, from, outlet, |body| {
                Downlink::Challenge(nonce).write(body)
            });
        }
        if let Some(to) = proven {
            self.reply(now, &to, &status, camera, outlet, services);
        }
        Ok(())
    }

    /// Sends the deep state, and a relay ticket if one is due.
    #[inline]
    fn reply(
        &mut self,
        now: WorldTime,
        to: &A,
        status: &Status,
        camera: Option<Position>,
        outlet: &mut impl Outlet<A>,
        services: &mut Services<G>,
    ) {
        let Some(connection) = &mut self.connection else {
            return;
        };
        let avatar = self.avatar.as_ref();
        let viewer = Viewer {
            player: self.caller.player,
            epoch: self.caller.epoch.get(),
            position: avatar.map_or(camera.unwrap_or_default(), |avatar| avatar.pose.position),
            velocity: avatar.map(|avatar| avatar.velocity).unwrap_or_default(),
            wish: Wish::from_bytes(status.wish),
            group: avatar.and_then(|avatar| services.setup.game().group(&avatar.state)),
        };
        let mut ticket = services.tickets.issue(now, &viewer, &mut self.tickets);

        let mut state = [0; MAX_DEEP_BYTES];
        let state = &mut state[..G::State::BYTES.next_multiple_of(4)];
        if let Some(avatar) = avatar {
            avatar.state.pack(state);
        }
        let progress = connection.progress(now, status, avatar);
        send(&mut connection.channel, to, outlet, |body| {
            let mut length = Downlink::State {
                progress,
                rest: &[],
            }
            .write(body);
            length +=
                connection
                    .history
                    .write_delta(state, status.state_version, &mut body[length..]);
            if let Some(ticket) = ticket.take_if(|ticket| length + ticket.len() <= body.len()) {
                body[length..][..ticket.len()].copy_from_slice(&ticket);
                length += ticket.len();
            }
            length
        });
        if let Some(ticket) = ticket {
            send(&mut connection.channel, to, outlet, |body| {
                Downlink::Ticket(&ticket).write(body)
            });
        }
    }
}

#[inline]
fn send<A>(
    channel: &mut Channel,
    to: &A,
    outlet: &mut impl Outlet<A>,
    write: impl FnOnce(&mut [u8]) -> usize,
) {
    let packet = outlet.buffer();
    let body_bytes = write(Channel::body_of(packet));
    let bytes = channel.seal(packet, body_bytes);
    outlet.send(bytes, to);
}
