//! The core and its link, as one thing for a frame loop.

use std::sync::Arc;

use myriad_game::{Actions, Game, Setup};
use myriad_proto::WorldTime;
use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::session::{DisconnectReason, RuleBook, RuleBookVersion};

use super::{Arrival, ClosingFile, Link, RecordingFile, SendError, local_time};
use crate::recording::RecordingOptions;
use crate::{Client, ClientError, Notice, Options, Relink};

/// A player's or a spectator's connection. Each frame, [`poll`](Self::poll) until it returns
/// `None`, call [`frame`](Self::frame), and draw what the [`client`](Self::client) shows.
///
/// If its server drains, it moves to another by itself. To survive a server's crash as well, give
/// its link a way to get grants, with [`Link::rejoin_with`].
///
/// Dropping it is like losing the network: the avatar waits for the player to come back. To go for
/// good, [`leave`](Self::leave).
pub struct Connection<G: Game> {
    client: Client<G>,
    link: Link,
    /// The latest time given to the core. A packet can be stamped just before a frame and read after.
    now: WorldTime,
    rule_book: Option<RuleBook>,
    /// The version last announced, until it has arrived.
    wanted_book: Option<RuleBookVersion>,
    ended: Option<DisconnectReason>,
    recording: Option<Box<RecordingFile>>,
}

impl<G: Game> Connection<G> {
    /// Starts playing. `setup` must hold the server's level.
    pub fn new(
        mut link: Link,
        setup: Arc<Setup<G>>,
        options: Options,
    ) -> Result<Self, ClientError> {
        Ok(Self {
            client: link.client(setup, options)?,
            link,
            now: local_time(),
            rule_book: None,
            wanted_book: None,
            ended: None,
            recording: None,
        })
    }

    /// Carries on over a new login, made with a new grant for the same player. Within the server's
    /// grace period, that is the same avatar.
    pub fn reconnect(&mut self, link: Link) -> Result<(), ClientError> {
        let (setup, options) = self.client.parts();
        let mut fresh = Self::new(link, setup, options)?;
        fresh.client.take_over(&mut self.client);
        fresh.rule_book = self.rule_book.take();
        fresh.recording = self.recording.take();
        *self = fresh;
        Ok(())
    }

    /// Takes in what has arrived, and returns the next thing that the game should know.
    ///
    /// Once the connection is over, this returns the reason, every time.
    pub fn poll(&mut self) -> Result<Option<Notice>, DisconnectReason> {
        while self.ended.is_none() {
            if let Some(arrival) = self.link.try_receive() {
                if let Some(notice) = self.take(arrival) {
                    return Ok(Some(notice));
                }
            } else if let Some(reason) = self.client.timed_out(local_time())
                && self.link.relinking().is_none()
            {
                self.link.close(reason);
                self.ended = Some(reason);
            } else {
                break;
            }
        }
        self.ended.map_or(Ok(None), Err)
    }

    fn take(&mut self, arrival: Arrival) -> Option<Notice> {
        match arrival {
            Arrival::Packet {
                at,
                from,
                mut bytes,
            } => {
                self.now = self.now.max(at);
                self.client.handle_packet(self.now, from, &mut bytes);
            }
            Arrival::Message(message) => match self.client.handle_message(message)? {
                Notice::RuleBook(version) => {
                    let held = self.rule_book().map(RuleBook::version);
                    self.wanted_book = Some(version).filter(|&version| Some(version) != held);
                    if self.wanted_book.is_some() {
                        self.link.fetch_rule_book();
                    }
                }
                notice => return Some(notice),
            },
            Arrival::RuleBook(book) => {
                // The server may have gone back to the book in hand while this one was on its way.
                self.wanted_book?;
                self.wanted_book.take_if(|wanted| *wanted == book.version());
                return Some(Notice::RuleBook(self.rule_book.insert(book).version()));
            }
            Arrival::Relinked(cause) => match self.link.succeed(&mut self.client) {
                Ok(()) => return Some(Notice::Relinked(cause)),
                Err(_) => {
                    self.link.close(DisconnectReason::Protocol);
                    self.ended = Some(DisconnectReason::Protocol);
                }
            },
            Arrival::Ended(reason) => self.ended = Some(reason),
        }
        None
    }

    /// Runs one frame: moves the view on, asks for the `controls`, and sends what is due. Returns
    /// what [`Client::input`] does. A spectator's controls are ignored.
    pub fn frame(
        &mut self,
        controls: impl FnOnce(&Client<G>) -> G::Input,
    ) -> Option<Actions<G::Action>> {
        if self.ended.is_some() {
            return None;
        }
        self.now = local_time();
        self.client.advance(self.now);
        let input = controls(&self.client);
        let actions = self.client.input(self.now, &input);
        let mut packet = [0; MAX_PACKET_BYTES];
        while let Some((to, length)) = self.client.poll_transmit(self.now, &mut packet) {
            // The core repeats what is lost, and times out if everything is.
            let _ = self.link.send(to, &packet[..length]);
        }
        if let Some(file) = &mut self.recording {
            file.drain(&mut self.client);
        }
        actions
    }

    /// Starts a [recording](crate::recording), and stops any other. If the file fails,
    /// [`Client::is_recording`] turns false, and stopping gives the reason.
    pub fn record(&mut self, file: RecordingFile, options: RecordingOptions) {
        self.stop_recording();
        (self.client).start_recording(local_time(), self.link.welcome(), options);
        self.recording = Some(Box::new(file));
    }

    /// Ends the recording, if there is one. [Wait](ClosingFile::wait) for it before the process
    /// exits.
    pub fn stop_recording(&mut self) -> Option<ClosingFile> {
        Some(self.recording.take()?.stop(&mut self.client))
    }

    /// Why it is on its way to another server, if it is.
    pub fn relinking(&self) -> Option<Relink> {
        self.link.relinking()
    }

    /// The player's state, the view and the statistics.
    pub const fn client(&self) -> &Client<G> {
        &self.client
    }

    /// The same, for a spectator's camera and the view's settings.
    pub const fn client_mut(&mut self) -> &mut Client<G> {
        &mut self.client
    }

    /// The newest rule book. Each is announced by [`Notice::RuleBook`] once it is here.
    pub const fn rule_book(&self) -> Option<&RuleBook> {
        self.rule_book.as_ref()
    }

    /// Queues a reliable message for the game's server code.
    pub fn send_message(&self, message: &[u8]) -> Result<(), SendError> {
        self.link.send_message(message)
    }

    /// See [`Link::rebind`].
    pub fn rebind(&mut self) {
        self.link.rebind();
    }

    /// Takes the player out of the world. Reliable messages still on their way may be lost.
    pub fn leave(mut self) {
        self.stop_recording();
        self.link.close(DisconnectReason::Left);
    }
}
