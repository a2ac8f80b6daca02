//! From a table that C filled in to rules that can be trusted to be whole.

use std::sync::OnceLock;

use myriad_proto::limits::{MAX_DEEP_BYTES, MAX_INPUT_BYTES, MAX_SHALLOW_BYTES};
use myriad_proto::{Hitbox, Layers, Rig, Solid, Stance};

use super::block::{INPUT_BYTES, SHALLOW_BYTES, STATE_BYTES};
use super::{MyriadHitbox, MyriadRules};
use crate::memory;
use crate::status::{Outcome, invalid, required};

const MAX_NAME_BYTES: usize = 64;

/// This process's game.
pub(super) static IDENTITY: OnceLock<Identity> = OnceLock::new();

/// What tells one game in C from another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Identity {
    pub(super) name: String,
    version: u32,
    /// Of the input, the state and the shallow state.
    sizes: [u32; 3],
}

impl Identity {
    /// The version that logins compare. The engine's own hash of the layout sees only the blocks, and
    /// the name must stay as it is for saves to outlive a state that grows, so the sizes go in here.
    /// A change to the version alone, or to the sizes alone, always changes it.
    pub(super) fn version_with_sizes(&self) -> u32 {
        const _: () = assert!(MAX_INPUT_BYTES < 1 << 10 && MAX_SHALLOW_BYTES < 1 << 10);
        const _: () = assert!(MAX_DEEP_BYTES < 1 << 10);
        let packed = self.sizes.iter().fold(0, |bits, size| bits << 10 | size);
        self.version ^ packed.wrapping_mul(0x9e37_79b1)
    }
}

/// Rules that have every required function, and structs that fit their blocks.
#[derive(Debug)]
pub(super) struct Checked {
    pub(super) rules: MyriadRules,
    pub(super) rig: Rig,
    /// By stance, in the rig's order.
    pub(super) hitboxes: Vec<Vec<MyriadHitbox>>,
}

// SAFETY: the header requires that the functions, with `user`, can be called from any thread. The
// other pointers are not read again.
unsafe impl Send for Checked {}
// SAFETY: as for `Send`.
unsafe impl Sync for Checked {}

impl Checked {
    /// The pointers in `rules` are null or as the header describes.
    pub(super) unsafe fn new(rules: MyriadRules) -> Outcome<Self> {
        // SAFETY: the caller promises the string.
        let name = unsafe { memory::text(rules.name, "name") }?;
        // SAFETY: the caller promises the array.
        let all =
            unsafe { memory::slice(rules.hitboxes, rules.hitbox_count as usize, "hitboxes") }?;
        required(rules.spawn, "spawn")?;
        required(rules.step, "step")?;
        required(rules.pose, "pose")?;
        fits("input", rules.input_size, INPUT_BYTES, MAX_INPUT_BYTES)?;
        fits("state", rules.state_size, STATE_BYTES, MAX_DEEP_BYTES)?;
        fits(
            "shallow",
            rules.shallow_size,
            SHALLOW_BYTES,
            MAX_SHALLOW_BYTES,
        )?;
        if rules.input_size == 0 || rules.state_size == 0 {
            return Err(invalid("`input_size` and `state_size` must be set"));
        }
        let last = all.iter().map(|hitbox| hitbox.stance).max().unwrap_or(0);
        let of = |stance| Vec::from_iter(all.iter().copied().filter(|it| it.stance == stance));
        let hitboxes = Vec::from_iter((0..=last).map(of));
        let rig = Rig::new(hitboxes.iter().map(|hitboxes| stance(hitboxes))).map_err(invalid)?;
        claim(name, &rules)?;
        Ok(Self {
            rules,
            rig,
            hitboxes,
        })
    }
}

fn fits(what: &str, size: u32, room: usize, limit: usize) -> Outcome<()> {
    if size as usize <= room {
        return Ok(());
    }
    Err(invalid(format_args!(
        "`{what}_size` is {size}, and this library has room for {room}; build it with \
         MYRIAD_C_{}_BYTES set to as much as {limit}",
        what.to_uppercase()
    )))
}

fn stance(hitboxes: &[MyriadHitbox]) -> Stance {
    let named = hitboxes.iter().enumerate().map(|(index, hitbox)| {
        let solid = match hitbox.from == hitbox.to {
            true => Solid::sphere(hitbox.radius).at(hitbox.from.into()),
            false => Solid::capsule(hitbox.from.into(), hitbox.to.into(), hitbox.radius),
        };
        Hitbox::new(index.to_string(), solid)
    });
    match hitboxes {
        [] => Stance::new(Layers::NONE, []),
        _ => Stance::new(Layers::DEFAULT, named),
    }
}

fn claim(name: &str, rules: &MyriadRules) -> Outcome<()> {
    if !(1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Err(invalid(format_args!(
            "`name` must have from 1 to {MAX_NAME_BYTES} bytes"
        )));
    }
    let identity = Identity {
        name: name.to_owned(),
        version: rules.version,
        sizes: [rules.input_size, rules.state_size, rules.shallow_size],
    };
    match IDENTITY.get_or_init(|| identity.clone()) {
        first if *first == identity => Ok(()),
        Identity {
            name,
            version,
            sizes,
        } => Err(invalid(format_args!(
            "this process already has the game {name:?} version {version}, with structs of {sizes:?} \
             bytes; restart it to load another"
        ))),
    }
}
