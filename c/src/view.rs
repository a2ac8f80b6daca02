//! What to draw. Until a client has logged in, each of these returns `EMPTY`.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use myriad_client::view::{SeenObject, View};
use myriad_game::Level;
use myriad_proto::glam::Vec3;
use myriad_proto::{EntityId, Shape};

use crate::client::{MyriadClient, with_session};
use crate::geometry::{MyriadPose, MyriadVector};
use crate::memory::{self, Target};
use crate::session::Sight;
use crate::status::{MyriadStatus, Outcome, required};

/// Another player, as it is to be drawn in this frame.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MyriadPlayer {
    /// Its id.
    pub id: u64,
    /// Its interpolated pose.
    pub pose: MyriadPose,
    /// How closely it is followed: 0 is near, 1 mid and 2 far.
    pub tier: u32,
}

/// The form of an object.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MyriadShape {
    /// Each half extent is its radius.
    Sphere = 0,
    /// It lies along Y, and its half extent along X is its radius.
    Capsule = 1,
    /// A box.
    Cuboid = 2,
}

/// An object of the world database, such as a door or a chest.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct MyriadObject {
    /// Its id.
    pub id: u64,
    /// The game's own bytes, which last until the client's next poll or frame. Null if they are too
    /// many for viewers to be sent.
    pub payload: *const u8,
    /// How many.
    pub payload_size: usize,
    /// Where it is.
    pub pose: MyriadPose,
    /// Its form.
    pub shape: MyriadShape,
    /// Half the size of the box around that form.
    pub half_extents: MyriadVector,
    /// Where the form's centre is, from the pose.
    pub center: MyriadVector,
    /// How the form is turned about its centre, as a quaternion's X, Y, Z and W.
    pub rotation: [f32; 4],
    /// Its layers, a bit each.
    pub layers: u64,
}

/// What a network graph shows. Counts run from the login.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MyriadStatistics {
    /// The smoothed round trip.
    pub round_trip_ms: f32,
    /// Its mean deviation.
    pub jitter_ms: f32,
    /// The share of packets to the server that were lost, over about a second.
    pub loss_up: f32,
    /// The same from the server.
    pub loss_down: f32,
    /// Over about a second, with IP and UDP headers.
    pub bits_per_second_up: u32,
    /// The same, received.
    pub bits_per_second_down: u32,
    /// Inputs made.
    pub inputs_made: u64,
    /// Those that the server has applied.
    pub inputs_applied: u64,
    /// Times that the server's state differed from the prediction.
    pub corrections: u64,
    /// The corrections that no event from outside the player explains.
    pub mispredictions: u64,
    /// Shots fired.
    pub shots: u64,
    /// Those that hit someone in this client's own view.
    pub hits_on_screen: u64,
    /// Those of them that the server judged alike.
    pub hits_confirmed: u64,
}

fn with_sight(
    client: Option<&MyriadClient>,
    body: impl FnOnce(Option<Sight<'_>>) -> Outcome,
) -> MyriadStatus {
    with_session(client, |session| body(session.sight()))
}

/// Sets `place` if there is a value.
fn offer<T>(place: &mut MaybeUninit<T>, value: Option<T>) -> MyriadStatus {
    value.map_or(MyriadStatus::Empty, |value| {
        place.write(value);
        MyriadStatus::Ok
    })
}

/// Where to draw this player: its predicted pose, with small corrections faded in.
#[unsafe(no_mangle)]
pub extern "C" fn myriad_client_pose(
    client: Option<&MyriadClient>,
    pose: Option<&mut MaybeUninit<MyriadPose>>,
) -> MyriadStatus {
    with_sight(client, |sight| {
        let drawn = sight.map(|sight| sight.pose.into());
        Ok(offer(required(pose, "pose")?, drawn))
    })
}

/// Moves a spectator's camera. A player's follows the player.
#[unsafe(no_mangle)]
pub extern "C" fn myriad_client_set_camera(
    client: Option<&MyriadClient>,
    camera: Option<&MyriadPose>,
) -> MyriadStatus {
    with_session(client, |session| {
        let camera = *required(camera, "camera")?;
        camera.position.checked("camera")?;
        Ok(session.set_camera(camera.into()))
    })
}

/// The level that is being played. It lasts as long as the client, and is not to be freed.
#[unsafe(no_mangle)]
pub extern "C" fn myriad_client_level(
    client: Option<&MyriadClient>,
    level: Option<&mut MaybeUninit<*const Level>>,
) -> MyriadStatus {
    with_sight(client, |sight| {
        let played = sight.map(|sight| std::ptr::from_ref(sight.level));
        Ok(offer(required(level, "level")?, played))
    })
}

/// Lists the other players in view, in no order. Writes at most `capacity`, and sets `count` to how
/// many there are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn myriad_client_players(
    client: Option<&MyriadClient>,
    players: *mut MyriadPlayer,
    player_size: usize,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> MyriadStatus {
    with_sight(client, |sight| {
        let count = required(count, "count")?.write(0);
        let Some(Sight { player, view, .. }) = sight else {
            return Ok(MyriadStatus::Empty);
        };
        let all = view.into_iter().flat_map(View::entities);
        let others = all.filter(|seen| seen.id != player);
        let others = others.map(|seen| MyriadPlayer {
            id: seen.id.0,
            pose: seen.pose.into(),
            tier: seen.tier as u32,
        });
        // SAFETY: the header's contract.
        *count = unsafe { memory::fill(players, player_size, capacity, others) }?;
        Ok(MyriadStatus::Ok)
    })
}

/// What others see of a player beside its pose, in the game's own struct. `EMPTY` if it is not in view.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn myriad_client_shallow(
    client: Option<&MyriadClient>,
    player: u64,
    shallow: *mut c_void,
    shallow_size: usize,
) -> MyriadStatus {
    with_session(client, |session| {
        // SAFETY: the header's contract.
        let shallow = unsafe { Target::new(shallow, shallow_size, "shallow") }?;
        Ok(session.shallow(EntityId(player), shallow))
    })
}

/// Lists the objects in view, as `myriad_client_players` does players.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn myriad_client_objects(
    client: Option<&MyriadClient>,
    objects: *mut MyriadObject,
    object_size: usize,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> MyriadStatus {
    with_sight(client, |sight| {
        let count = required(count, "count")?.write(0);
        let Some(sight) = sight else {
            return Ok(MyriadStatus::Empty);
        };
        let all = sight.view.into_iter().flat_map(View::objects).map(object);
        // SAFETY: the header's contract.
        *count = unsafe { memory::fill(objects, object_size, capacity, all) }?;
        Ok(MyriadStatus::Ok)
    })
}

fn object(seen: SeenObject<'_>) -> MyriadObject {
    let (solid, payload) = (seen.appearance.solid, seen.appearance.payload);
    let (shape, half_extents) = match solid.shape {
        Shape::Sphere { radius } => (MyriadShape::Sphere, Vec3::splat(radius)),
        Shape::Capsule {
            half_height,
            radius,
        } => (MyriadShape::Capsule, Vec3::Y * half_height + radius),
        Shape::Box { half_extents } => (MyriadShape::Cuboid, half_extents),
    };
    MyriadObject {
        id: seen.id.0,
        payload: payload.map_or(std::ptr::null(), <[u8]>::as_ptr),
        payload_size: payload.map_or(0, <[u8]>::len),
        pose: seen.pose.into(),
        shape,
        half_extents: half_extents.into(),
        center: solid.center.into(),
        rotation: solid.rotation.to_array(),
        layers: seen.appearance.layers.0.into(),
    }
}

/// Round trip, loss, bandwidth, corrections and hits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn myriad_client_statistics(
    client: Option<&MyriadClient>,
    statistics: *mut MyriadStatistics,
    statistics_size: usize,
) -> MyriadStatus {
    with_sight(client, |sight| {
        let figures = sight.map(|Sight { statistics: s, .. }| MyriadStatistics {
            round_trip_ms: s.round_trip.as_secs_f32() * 1000.0,
            jitter_ms: s.jitter.as_secs_f32() * 1000.0,
            loss_up: s.loss_up,
            loss_down: s.loss_down,
            bits_per_second_up: s.bits_per_second_up,
            bits_per_second_down: s.bits_per_second_down,
            inputs_made: s.inputs_made,
            inputs_applied: s.inputs_applied,
            corrections: s.corrections,
            mispredictions: s.mispredictions,
            shots: s.shots,
            hits_on_screen: s.hits_on_screen,
            hits_confirmed: s.hits_confirmed,
        });
        // SAFETY: the header's contract.
        Ok(unsafe { Target::new(statistics, statistics_size, "statistics") }?.offer(figures))
    })
}
