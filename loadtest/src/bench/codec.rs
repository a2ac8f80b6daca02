//! The snapshot codec on a recording: bytes an update, errors after decoding, and speed.

use std::collections::BTreeMap;
use std::time::Duration;

use myriad_proto::glam::DVec3;

use myriad_proto::snapshot::{
    Chunk, Encoded, LaneDecoder, Subject, Tier, TileEncoder, TileId, Tiling, ViewSettings, chunks,
};
use myriad_proto::{EntityId, Grid, Pose, Tick, TickRate, WorldTime};
use serde::Serialize;

use crate::Trace;
use crate::puppets::{Puppets, spread};
use crate::trace::Sample;

/// The reference cell.
const CELL_PLAYERS: usize = 10_000;

/// What `myriad bench codec` found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CodecReport {
    /// What a viewer receives for each row of the recording, at near precision: keyframes, ids and
    /// chunk headers included.
    pub bytes_per_update: f64,
    /// The same if every keyframe stood alone, as it does for a viewer who joins or lost one.
    pub bytes_per_update_with_full_keyframes: f64,
    /// The baseline: a byte that says which fields changed since the frame before, then those
    /// fields at 16 bits. It has no ids or headers, and would not survive a lost packet.
    pub bitmask_bytes_per_update: f64,
    /// The greatest distance from a decoded position to the recorded one.
    pub max_position_error_m: f64,
    /// The greatest error in a decoded yaw or pitch.
    pub max_angle_error_degrees: f64,
    /// The rows encoded.
    pub updates: u64,
    /// The recording's usual rate, which is taken as the tick rate.
    pub frames_per_second: u32,
    /// Bytes an update at the mid tier's rate and precision.
    pub mid_bytes_per_update: f64,
    /// Bytes an update at the far tier's.
    pub far_bytes_per_update: f64,
    /// What encoding adds to a world server with 10,000 copies of the recording in a 1 km cell at
    /// 100 Hz, when every tile of every tier is wanted.
    pub cell_encoding_cores: f64,
    /// What that world server sends a relay.
    pub cell_bits_per_second: f64,
}

/// The people in one frame, by their place in the recording.
type Frame<'a> = Vec<(usize, &'a Sample)>;

/// Encodes and decodes `trace`, then encodes a full cell for `duration` of world time.
pub fn run(trace: &Trace, duration: Duration) -> CodecReport {
    let frames = frames_of(trace);
    let tiling = one_tile(&frames);
    let [near, mid, far] = Tier::OF_PLAYERS.map(|tier| Pass::over(&frames, &tiling, tier));
    let (cell_encoding_cores, cell_bits_per_second) = encode_cell(trace, duration);
    let per_update = |bytes: usize, pass: &Pass| bytes as f64 / pass.updates as f64;
    CodecReport {
        bytes_per_update: per_update(near.bytes, &near),
        bytes_per_update_with_full_keyframes: per_update(near.bytes_with_fulls, &near),
        bitmask_bytes_per_update: per_update(bitmask_bytes(trace), &near),
        max_position_error_m: near.position_error,
        max_angle_error_degrees: near.angle_error,
        updates: near.updates,
        frames_per_second: tiling.rate().hz(),
        mid_bytes_per_update: per_update(mid.bytes, &mid),
        far_bytes_per_update: per_update(far.bytes, &far),
        cell_encoding_cores,
        cell_bits_per_second,
    }
}

/// Rows of one time are a frame. If people were sampled at different times, a frame runs until
/// one of them comes round again.
fn frames_of(trace: &Trace) -> Vec<Frame<'_>> {
    let mut by_time = BTreeMap::<WorldTime, Frame>::new();
    for (person, samples) in trace.people().iter().enumerate() {
        for sample in samples {
            by_time
                .entry(sample.time)
                .or_default()
                .push((person, sample));
        }
    }
    let mut frames = Vec::<Frame>::new();
    let mut last_frame = vec![0; trace.people().len()];
    for rows in by_time.into_values() {
        if rows
            .iter()
            .any(|(person, _)| last_frame[*person] == frames.len())
        {
            frames.push(Vec::new());
        }
        let count = frames.len();
        rows.iter()
            .for_each(|(person, _)| last_frame[*person] = count);
        frames[count - 1].extend(rows);
    }
    frames
}

/// A world whose only tile, in every tier, holds the whole recording.
fn one_tile(frames: &[Frame]) -> Tiling {
    let times = frames
        .windows(2)
        .map(|pair| pair[1][0].1.time.since(pair[0][0].1.time));
    let mut gaps: Vec<_> = times.collect();
    gaps.sort_unstable();
    let hz = (1.0 / gaps[gaps.len() / 2].as_secs_f64())
        .round()
        .clamp(10.0, 128.0);
    let positions = || {
        frames
            .iter()
            .flatten()
            .map(|(_, sample)| sample.pose.position.to_metres())
    };
    let low = positions().fold(DVec3::MAX, DVec3::min);
    let size = positions().fold(DVec3::MIN, DVec3::max) - low;
    let side = size.x.max(size.z).ceil().clamp(4.0, 10_000.0);
    let mut settings = ViewSettings::default();
    settings.near_tile_metres = side as f32;
    settings.mid_tile_metres = side as f32;
    settings.far_tile_metres = side as f32;
    let grid = Grid::new([low.x, low.z], side, 1, 1).expect("it starts at a position");
    let rate = TickRate::new(hz as u32).expect("it is clamped to the range");
    Tiling::new(grid, rate, settings).expect("the sides are clamped to the range")
}

/// The recording, through one tier's encoder and decoders.
#[derive(Default)]
struct Pass {
    updates: u64,
    bytes: usize,
    bytes_with_fulls: usize,
    position_error: f64,
    angle_error: f64,
}

impl Pass {
    fn over(frames: &[Frame], tiling: &Tiling, tier: Tier) -> Self {
        let tile = TileId { tier, x: 0, z: 0 };
        let (mut encoder, mut decoders) = (TileEncoder::new(tiling, tile), BTreeMap::new());
        let (mut pass, mut encoded) = (Self::default(), Encoded::default());
        let ticks = (encoder.turn() as u64..).map(Tick);
        for (tick, frame) in ticks
            .zip(frames)
            .step_by(tiling.interval_ticks(tier) as usize)
        {
            let subject = |&(person, sample): &(usize, &Sample)| Subject {
                id: EntityId(person as u64),
                pose: sample.pose,
                fields: &[],
            };
            let mut subjects: Vec<_> = frame.iter().map(subject).collect();
            encoder.encode(
                tick,
                encoder.wants_keyframe(tick),
                &mut subjects,
                &mut encoded,
            );
            pass.bytes += encoded.live.len();
            pass.bytes_with_fulls += if encoded.age == 0 {
                &encoded.full
            } else {
                &encoded.live
            }
            .len();
            let mut unseen: BTreeMap<_, _> = frame.iter().copied().collect();
            for whole in chunks(&encoded.live) {
                let chunk = Chunk::read(whole).expect("the encoder wrote it");
                let decoder = decoders.entry(chunk.lane);
                let decoder = decoder.or_insert_with(|| LaneDecoder::new(tiling, tile));
                for update in decoder.decode(tick, &chunk).expect("no chunk was lost") {
                    let sample = unseen.remove(&(update.id.0 as usize));
                    pass.compare(update.pose, sample.expect("it is in the frame, once"));
                }
            }
            assert!(unseen.is_empty(), "everyone in a frame is decoded");
        }
        pass
    }

    fn compare(&mut self, decoded: Pose, sample: &Sample) {
        let [x, y, z, yaw, pitch] = sample.recorded;
        let distance = decoded.position.to_metres().distance(DVec3::new(x, y, z));
        let angles = decoded.aim.to_degrees();
        for turn in [f64::from(angles.0) - yaw, f64::from(angles.1) - pitch] {
            let error = ((turn + 180.0).rem_euclid(360.0) - 180.0).abs();
            self.angle_error = self.angle_error.max(error);
        }
        self.position_error = self.position_error.max(distance);
        self.updates += 1;
    }
}

fn bitmask_bytes(trace: &Trace) -> usize {
    let fields = |sample: &Sample| {
        let (at, aim) = (sample.pose.rounded().position, sample.pose.aim);
        [at.x, at.y, at.z, aim.yaw.into(), aim.pitch.into()]
    };
    let changed = |pair: &[Sample]| {
        let both = fields(&pair[0]).into_iter().zip(fields(&pair[1]));
        both.filter(|(before, after)| before != after).count()
    };
    let person = |samples: &Vec<Sample>| {
        samples.len() + 2 * (5 + samples.windows(2).map(changed).sum::<usize>())
    };
    trace.people().iter().map(person).sum()
}

fn cpu_time() -> Duration {
    myriad_net::thread::cpu_time(std::process::id()).expect("a process can read its own clock")
}

/// Closes the same frames on two world servers, of which only one has a relay. Returns the cores
/// that the relay's tiles add, and the bits a second that it is sent.
fn encode_cell(trace: &Trace, duration: Duration) -> (f64, f64) {
    const WARM_UP_TICKS: u64 = 100;
    let grid = Grid::new([0.0; 2], 1000.0, 1, 1).expect("one cell of 1 km");
    let tiling = Tiling::new(grid, TickRate::default(), ViewSettings::default());
    let (tiling, start) = (
        tiling.expect("the defaults"),
        WorldTime::from_millis(1 << 40),
    );
    let mut worlds = [(); 2].map(|()| Puppets::new(start, &tiling, CELL_PLAYERS));
    worlds[1].want_everything(&tiling);
    let (period, hz) = (tiling.rate().period(), f64::from(tiling.rate().hz()));
    let ticks = (duration.as_secs_f64() * hz).ceil().max(1.0);
    let (mut spent, mut bytes) = ([Duration::ZERO; 2], 0);
    for tick in 0..WARM_UP_TICKS + ticks as u64 {
        if tick == WARM_UP_TICKS {
            (spent, bytes) = ([Duration::ZERO; 2], 0);
        }
        let elapsed = period * tick as u32;
        for (world, spent) in worlds.iter_mut().zip(&mut spent) {
            world.publish(start + elapsed, |copy| {
                Some(spread(trace, &grid, copy, elapsed))
            });
            world.exchange(start + elapsed);
            let began = cpu_time();
            world.server.advance(start + elapsed);
            while let Some((_, message)) = world.server.feed().poll_message() {
                bytes += message.len();
            }
            *spent += cpu_time() - began;
        }
    }
    let seconds = ticks / hz;
    (
        spent[1].saturating_sub(spent[0]).as_secs_f64() / seconds,
        bytes as f64 * 8.0 / seconds,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Half a centimetre and half a millimetre on each axis; half a 12-bit and half a 16-bit step.
    fn assert_near_precision(trace: &Trace) -> f64 {
        let frames = frames_of(trace);
        let pass = Pass::over(&frames, &one_tile(&frames), Tier::Near);
        assert_eq!(
            pass.updates as usize,
            trace.people().iter().map(Vec::len).sum::<usize>()
        );
        assert!(
            pass.position_error <= 0.0055 * 3f64.sqrt(),
            "{}",
            pass.position_error
        );
        assert!(
            pass.angle_error <= 180.0 / 4096.0 + 181.0 / 65_536.0,
            "{}",
            pass.angle_error
        );
        pass.bytes as f64 / pass.updates as f64
    }

    #[test]
    fn every_row_comes_back_within_the_near_tiers_precision() {
        assert_near_precision(&Trace::generate(1));
    }

    #[test]
    fn coarser_tiers_cost_less_a_second_and_stay_within_half_a_step() {
        let trace = Trace::generate(1);
        let frames = frames_of(&trace);
        let [near, mid, far] =
            Tier::OF_PLAYERS.map(|tier| Pass::over(&frames, &one_tile(&frames), tier));
        assert!(far.bytes < mid.bytes && mid.bytes < near.bytes);
        assert!(mid.position_error <= 0.0205 * 3f64.sqrt() && mid.angle_error <= 0.71);
        assert!(far.position_error <= 0.1255 * 3f64.sqrt() && far.angle_error <= 5.63);
    }

    #[test]
    #[ignore = "needs ../shared/data"]
    fn people_playing_quake_cost_at_most_six_and_a_half_bytes_an_update() {
        let path = concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../shared/data/traces/qw_4on4_dm2.csv"
        );
        let bytes = assert_near_precision(&Trace::load(path.as_ref()).unwrap());
        assert!(bytes <= 6.5, "{bytes}");
    }
}
