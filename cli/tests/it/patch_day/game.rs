//! Two versions of one game. Players stand in a row across a cell border, dig, and shoot the next in
//! the row with numbered damage. The second version appends what digging now also finds.

use std::marker::PhantomData;

use myriad_game::prelude::*;

pub(super) const PLAYERS: u8 = 12;

fields! {
    pub(super) struct Input {
        /// Its place in the row, from one. Zero in the inputs that a server makes up.
        1 => pub(super) seat: u8,
        /// Each new number is one shot, or one dig.
        2 => pub(super) shot: u16,
        3 => pub(super) dig: u8,
    }

    /// Of an odd size, so that the appended fields begin inside a word of a state delta.
    pub(super) struct Miner {
        1 => pub(super) steps: u32,
        2 => seat: u8,
        3 => last_shot: u16,
        4 => pub(super) ore: u8,
        /// A bit for each shot that it has taken.
        5 => wounds: [u8; 255],
        6 => pub(super) wounded_twice: u16,
    }

    pub(super) struct Old { 1 => miner: Miner }
    pub(super) struct OldShallow { 1 => pub(super) ore: u8 }

    pub(super) struct New {
        1 => miner: Miner,
        /// Changes with every input, so any comparison of it with an old server's would fail.
        2 => wear: u8,
        3 => pub(super) gems: u16,
    }
    pub(super) struct NewShallow {
        1 => pub(super) ore: u8,
        2 for Owner => pub(super) gems_in_secret: u16,
        3 => pub(super) gems: u16,
    }
}

impl Miner {
    pub(super) fn has_taken(&self, shot: u16) -> bool {
        self.wounds[usize::from(shot / 8)] >> (shot % 8) & 1 == 1
    }
}

/// A version's deep state.
pub(super) trait Version: Fields {
    type Shallow: Fields;

    fn miner(&mut self) -> &mut Miner;
    fn step_appended(&mut self, _has_dug: bool) {}
    fn shallow(&self) -> Self::Shallow;
}

impl Version for Old {
    type Shallow = OldShallow;

    fn miner(&mut self) -> &mut Miner {
        &mut self.miner
    }

    fn shallow(&self) -> OldShallow {
        let ore = self.miner.ore;
        OldShallow { ore }
    }
}

impl Version for New {
    type Shallow = NewShallow;

    fn miner(&mut self) -> &mut Miner {
        &mut self.miner
    }

    fn step_appended(&mut self, has_dug: bool) {
        self.wear = self.wear.wrapping_add(1);
        self.gems += 300 * u16::from(has_dug);
    }

    fn shallow(&self) -> NewShallow {
        NewShallow {
            ore: self.miner.ore,
            gems_in_secret: self.gems,
            gems: self.gems,
        }
    }
}

/// High over the level, 4 m apart, and half on each side of X = 64 m.
fn place_of(seat: u8) -> Position {
    Position::new(38_000 + 4000 * i32::from(seat), 300_000, 30_000)
}

pub(super) struct Quarry<V>(pub(super) PhantomData<V>);

impl<V: Version> Game for Quarry<V> {
    type Input = Input;
    type State = V;
    type Shallow = V::Shallow;
    type Action = (Ray, u16);
    type Update = ();

    const NAME: &'static str = "quarry";
    const VERSION: u32 = 1;

    fn rig(&self) -> Result<Rig, RigError> {
        let body = Hitbox::new("body", Solid::sphere(1.5));
        Rig::new([Stance::new(Layers::DEFAULT, [body])])
    }

    fn spawn(&self, _: &Level, _: u64) -> V {
        V::default()
    }

    fn step(&self, state: &mut V, input: &Input, step: &mut Step<'_, (Ray, u16)>) {
        let miner = state.miner();
        if input.seat == 0 {
            return;
        }
        (miner.steps, miner.seat) = (miner.steps + 1, input.seat);
        if input.shot > miner.last_shot {
            miner.last_shot = input.shot;
            let above = place_of(input.seat % PLAYERS + 1).offset(Vec3::Y * 5.0);
            step.start((Ray::new(above, Vec3::NEG_Y, 6.0).unwrap(), input.shot));
        }
        let has_dug = input.dig > miner.ore;
        miner.ore += u8::from(has_dug);
        state.step_appended(has_dug);
    }

    fn idle(&self, _: &Input) -> Input {
        Input::default()
    }

    fn pose(&self, state: &V) -> Pose {
        let miner = *{ *state }.miner();
        let mut position = place_of(miner.seat);
        position.z += (miner.steps % 100).abs_diff(50) as i32 * 20;
        Pose {
            position,
            warp: miner.seat,
            ..Pose::default()
        }
    }

    fn shallow(&self, state: &V) -> V::Shallow {
        state.shallow()
    }

    fn shot(&self, action: &(Ray, u16)) -> Option<Ray> {
        Some(action.0)
    }

    fn take_damage(&self, state: &mut V, damage: Damage, _: Cause) -> Injury {
        let miner = state.miner();
        miner.wounded_twice += u16::from(miner.has_taken(damage.amount));
        miner.wounds[usize::from(damage.amount / 8)] |= 1 << (damage.amount % 8);
        Injury::default()
    }

    /// Tells the shooter of each hit that has been applied, and of each miss as shot zero.
    async fn act(&self, world: World<Self>, (ray, amount): (Ray, u16)) -> Result<(), ActionError> {
        let Some(hit) = world.raycast(ray).await? else {
            return world.send(vec![0, 0]);
        };
        world.damage(hit.id, Damage { amount, kind: 0 }).await?;
        world.send(amount.to_le_bytes().into())
    }
}
