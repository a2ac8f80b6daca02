//! Moves work between game code and the database: calls out, answers and events in.

use std::rc::Rc;

use myriad_game::host::{Caller, Command, Reply, Work};
use myriad_game::{DAMAGE_EVENT, Game};
use myriad_proto::session::{DisconnectReason, Origin};
use myriad_proto::{Epoch, InputNumber, WorldTime};
use myriad_world_db::{Answer, Error, Outcome, Request};

use super::{Exit, Output, Worker};

/// Game code that fails and retries at once could loop for ever. After this many turns it waits
/// for the next call, and packets get theirs.
const MAX_TURNS: usize = 8;

impl<G: Game, A: Copy + PartialEq> Worker<G, A> {
    #[inline]
    pub(super) fn pump(&mut self, now: WorldTime) {
        self.services.stirred |= self
            .services
            .tasks
            .next_deadline()
            .is_some_and(|alarm| alarm <= now);
        self.follow_posts(now);
        while let Some((player, epoch)) = self.services.router.poll_superseded() {
            self.supersede(now, player, Epoch(epoch.0.saturating_sub(1)));
        }
        for _ in 0..MAX_TURNS {
            self.take_events(now);
            while let Some((call, answer)) = self.services.router.poll_answer() {
                if let Some((reply, is_damage)) = self.calls.remove(&call) {
                    self.answer(reply, is_damage, answer);
                }
            }
            if !std::mem::take(&mut self.services.stirred) {
                return;
            }
            self.services.tasks.run(now);
            while let Some((caller, command)) = self.services.tasks.poll_command() {
                self.obey(now, &caller, command);
            }
        }
    }

    fn take_events(&mut self, now: WorldTime) {
        while let Some(delivery) = self.services.router.poll_delivery() {
            if delivery.target.is_actor() {
                let outcome = self.deliver_to_actor(now, &delivery);
                self.services.router.complete(delivery.receipt, outcome);
                continue;
            }
            let avatar = self
                .by_id
                .get(&delivery.target)
                .and_then(|&slot| self.players[slot].avatar.as_mut());
            // A player who has just moved is about to be reachable again.
            let absent = match self.is_draining {
                true => Outcome::Deferred,
                false => Outcome::NoSuchTarget,
            };
            let outcome = avatar.map_or(absent, |avatar| {
                avatar.deliver(now, &delivery, &mut self.services)
            });
            self.services.router.complete(delivery.receipt, outcome);
        }
    }

    fn answer(&mut self, reply: Reply, is_damage: bool, answer: Result<Answer, Error>) {
        let counters = &mut self.services.counters;
        match &answer {
            Ok(Answer::Outcome(_)) if is_damage => counters.damage_acknowledged += 1,
            Ok(Answer::Outcomes(each)) if is_damage => {
                let applied = each.iter().filter(|(_, outcome)| outcome.is_ok()).count();
                counters.damage_acknowledged += applied as u64;
                counters.damage_failed += (each.len() - applied) as u64;
            }
            Ok(_) => {}
            Err(_) => {
                counters.calls_failed += 1;
                counters.damage_failed += u64::from(is_damage);
            }
        }
        self.services.stirred |= reply.send(answer).is_ok();
    }

    fn obey(&mut self, now: WorldTime, caller: &Rc<Caller>, command: Command<G>) {
        // A leave hook may still be running when a player of the same id has joined anew.
        let slot = self.by_id.get(&caller.player).copied();
        let slot = slot.filter(|&slot| Rc::ptr_eq(&self.players[slot].caller, caller));
        match (command, slot) {
            (Command::Call(request, reply), _) => {
                let is_damage = !caller.player.is_actor()
                    && matches!(
                        &request,
                        Request::Event { event, .. } | Request::AreaEvent { event, .. } if event.kind == DAMAGE_EVENT
                    );
                let (player, epoch) = caller.author();
                match self.services.router.call_for(now, player, epoch, request) {
                    Ok(call) => drop(self.calls.insert(call, (reply, is_damage))),
                    Err(error) => self.answer(reply, is_damage, Err(error)),
                }
            }
            (Command::Spawn(launch), _) => self.launch(now, launch, Some(caller.player)),
            (Command::Effect(effect), _) => {
                self.services.counters.publishes_refused +=
                    u64::from(self.services.router.emit(effect).is_err());
            }
            (Command::Read(reply), slot) => {
                let avatar = slot.and_then(|slot| self.players[slot].avatar.as_ref());
                self.services.stirred |= reply.send(avatar.map(|avatar| avatar.state)).is_ok();
            }
            (Command::Update(update), Some(slot)) => {
                if let Some(avatar) = &mut self.players[slot].avatar {
                    avatar.change(now, Origin::Update, &mut self.services, |game, state| {
                        game.update(state, update)
                    });
                }
            }
            (Command::Send(message), Some(slot)) => {
                if let Some(connection) = &self.players[slot].connection {
                    self.outputs
                        .push_back(Output::Message(connection.channel.connection(), message));
                }
            }
            (Command::ShowStash, Some(_)) => {
                (self.services).start(caller, InputNumber::default(), Work::ShowStash);
            }
            (Command::Kick, Some(slot)) => {
                self.expel(now, slot, DisconnectReason::Kicked, Exit::Leave);
            }
            (_, None) => {}
        }
    }
}
