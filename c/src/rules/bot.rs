//! The bot of a game that is written in C.

use myriad_client::{Bot, Client, Orders};
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::block::INPUT_BYTES;
use super::{Block, CGame};

/// Plays as the rules' `bot` function says.
#[derive(Debug)]
pub struct CBot {
    rng: ChaCha8Rng,
    input: Block<INPUT_BYTES>,
}

impl Bot<CGame> for CBot {
    fn new(seed: u64) -> Self {
        Self {
            rng: ChaCha8Rng::seed_from_u64(seed),
            input: Block::default(),
        }
    }

    fn think(&mut self, client: &Client<CGame>, orders: &Orders) -> Block<INPUT_BYTES> {
        let rules = &client.setup().game().0.rules;
        if let Some(bot) = rules.bot {
            let (input, state) = (self.input.as_mut_ptr(), client.state().as_ptr());
            let (random, may_fire) = (self.rng.next_u64(), orders.may_fire.into());
            // SAFETY: the blocks have room for the sizes that the rules declare.
            unsafe { bot(rules.user, input, state, random, may_fire) };
        }
        self.input
    }
}
