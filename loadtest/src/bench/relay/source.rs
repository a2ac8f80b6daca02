//! The relay's source: a real world server's frames of a full cell, recorded first and then played
//! at the tick rate, which leaves the other cores to the audience.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::Ordering;
use std::time::Instant;

use myriad_net::quic::{self, LinkEvent, Links};
use myriad_net::tls::{Credentials, Role};
use myriad_proto::snapshot::TileId;
use myriad_proto::snapshot::link::{FrameHeader, Publisher, Record};
use myriad_proto::{Tick, WorldTime};
use rustc_hash::FxHashMap;

use super::{LOOPBACK, PLAYERS, Plan};
use crate::puppets::{Puppets, spread};

/// The recording's length. It starts with keyframes that stand alone, so it can be played again.
const TICKS: u32 = 1000;

/// Every message that a relay which wanted every tile would be sent.
fn record(Plan { trace, tiling, .. }: Plan) -> Vec<Vec<u8>> {
    let start = WorldTime::from_millis(1 << 40);
    let (mut world, mut messages) = (Puppets::new(start, &tiling, PLAYERS), Vec::new());
    world.want_everything(&tiling);
    for elapsed in (0..TICKS).map(|tick| tiling.rate().period() * tick) {
        world.publish(start + elapsed, |copy| {
            Some(spread(trace, tiling.grid(), copy, elapsed))
        });
        world.exchange(start + elapsed);
        world.server.advance(start + elapsed);
        let sent = std::iter::from_fn(|| world.server.feed().poll_message());
        messages.extend(sent.map(|(_, message)| Vec::from(message)));
    }
    messages
}

/// Returns the feed's address, and what plays the recording until the plan is done.
pub(super) fn start(plan: Plan<'_>) -> io::Result<(SocketAddr, impl FnOnce() + Send)> {
    let messages = record(plan);
    let runtime = super::runtime("world-link")?;
    let mut links = Links::new(|| {});
    let address = runtime.block_on(async {
        let credentials = Credentials::development(Role::WorldServer);
        let endpoint = quic::cluster_server(LOOPBACK, &credentials).map_err(io::Error::other)?;
        let address = endpoint.local_addr();
        links.listen(endpoint, &credentials);
        address
    })?;
    let play = move || {
        const SOUND: &str = "both ends are this program";
        let (mut publisher, began, mut ticks) = (Publisher::new(plan.tiling), Instant::now(), 0);
        let mut keyframes = FxHashMap::<TileId, (Tick, &[u8])>::default();
        let is_wanted = |_: &&Vec<u8>| !plan.done.load(Ordering::Relaxed);
        for message in messages.iter().cycle().take_while(is_wanted) {
            while let Some(event) = links.poll() {
                match event {
                    LinkEvent::Message(link, asked) => {
                        drop(publisher.handle_message(link, &asked).expect(SOUND))
                    }
                    LinkEvent::Closed(link) => drop(publisher.close(link)),
                    LinkEvent::Opened(..) => {}
                }
            }
            let (mut frame, mut records) = FrameHeader::read(message).expect(SOUND);
            frame.tick.0 = u64::from(TICKS + ticks);
            publisher.begin(frame, |tile, out| {
                let (tick, full) = keyframes.get(&tile)?;
                out.extend_from_slice(full);
                Some(*tick)
            });
            while !records.is_empty() {
                let record = Record::read(&mut records).expect(SOUND);
                publisher.publish(frame, &record);
                if record.age == 0 {
                    keyframes.insert(record.tile, (frame.tick, record.full));
                }
            }
            publisher.finish(frame);
            while let Some((link, message)) = publisher.poll_message() {
                links.send(link, message);
            }
            ticks += u32::from(!frame.continued);
            std::thread::sleep(
                (plan.tiling.rate().period() * ticks).saturating_sub(began.elapsed()),
            );
        }
        drop((links, runtime));
    };
    Ok((address, play))
}
