//! Recorded human movement, and endless time-shifted copies of it.

mod reader;

use std::f32::consts::TAU;
use std::time::Duration;

use myriad_client::Motion;
use myriad_proto::glam::Vec3;
use myriad_proto::{Aim, Fraction, Pose, Position, WorldTime};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
pub use reader::TraceError;
use serde::{Deserialize, Serialize};

/// A step both longer and faster than these is a teleport or a respawn.
const TELEPORT_METRES: f32 = 2.0;
const TELEPORT_METRES_PER_SECOND: f32 = 60.0;

/// One row of a recording.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Sample {
    /// From the start of the recording.
    pub(crate) time: WorldTime,
    pub(crate) pose: Pose,
    /// X, Y, Z, yaw and pitch as recorded, to measure errors against.
    pub(crate) recorded: [f64; 5],
}

/// A recording of people playing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Rows", into = "Rows")]
pub struct Trace {
    /// Each person's samples, in rising time. There is someone, and each has at least two.
    people: Vec<Vec<Sample>>,
    /// For each person, the sample in force at the start of each of as many equal stretches of
    /// time. A search by halves would miss the cache at every step.
    starts: Vec<Vec<u32>>,
}

/// A trace on its way to another host: each person's times, and what was recorded at them.
type Rows = Vec<Vec<(u64, [f64; 5])>>;

impl From<Trace> for Rows {
    fn from(trace: Trace) -> Self {
        let row = |sample: &Sample| (sample.time.0, sample.recorded);
        Vec::from_iter((trace.people.iter()).map(|person| person.iter().map(row).collect()))
    }
}

impl TryFrom<Rows> for Trace {
    type Error = &'static str;

    fn try_from(rows: Rows) -> Result<Self, Self::Error> {
        let sample = |&(time, recorded): &(u64, _)| {
            Sample::new(WorldTime(time), recorded).filter(|_| time < 1 << 62)
        };
        let people = rows
            .iter()
            .map(|person| person.iter().map(sample).collect());
        let trace = people.collect::<Option<_>>().and_then(Self::new);
        trace.ok_or("these rows are no recording")
    }
}

impl Trace {
    /// Orders each person's samples and marks their teleports. `None` if nobody has two.
    fn new(mut people: Vec<Vec<Sample>>) -> Option<Self> {
        for samples in &mut people {
            samples.sort_by_key(|sample| sample.time);
            samples.dedup_by_key(|sample| sample.time);
            for index in 1..samples.len() {
                let [before, after] = [samples[index - 1], samples[index]];
                let metres = after
                    .pose
                    .position
                    .relative_to(before.pose.position)
                    .length();
                let walkable =
                    TELEPORT_METRES_PER_SECOND * after.time.since(before.time).as_secs_f32();
                let jumped = metres > walkable.max(TELEPORT_METRES);
                samples[index].pose.warp = before.pose.warp.wrapping_add(jumped.into());
            }
        }
        people.retain(|samples| samples.len() >= 2);
        let starts_of = |samples: &Vec<Sample>| {
            let (first, stretch) = (samples[0].time.0, stretch_of(samples));
            let in_force = |time| samples.partition_point(|sample| sample.time.0 <= time) - 1;
            let stretches = 0..samples.len() as u64;
            stretches
                .map(|index| in_force(first + index * stretch) as u32)
                .collect()
        };
        let starts = people.iter().map(starts_of).collect();
        (!people.is_empty()).then_some(Self { people, starts })
    }

    /// A minute of eight runners who swerve, stop and look about at random, at 30 Hz. It stands in
    /// when there is no recording, and is no evidence of what people do.
    pub fn generate(seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut person = |_| {
            let (mut at, mut velocity, mut wish) = (Vec3::ZERO, Vec3::ZERO, Vec3::ZERO);
            let (mut look, mut turn) = ([0.0f32; 2], [0.0f32; 2]);
            let frame = |frame: u64| {
                if rng.random_bool(0.08) {
                    let (sin, cos) = rng.random_range(0.0..TAU).sin_cos();
                    let heading = (Vec3::new(cos, 0.0, sin) - at / 40.0).normalize_or_zero();
                    wish = heading * rng.random_range(-2.0..9.0f32).max(0.0);
                    turn = [rng.random_range(-6.0..6.0), rng.random_range(-1.0..1.0)];
                }
                velocity = velocity.lerp(wish, 0.25);
                at += velocity / 30.0;
                look = [look[0] + turn[0], (look[1] + turn[1]) * 0.95];
                let recorded = [at.x, at.y, at.z, look[0], look[1]].map(f64::from);
                Sample::new(WorldTime(frame * 1_000_000 / 30), recorded)
                    .expect("it stays near zero")
            };
            (0..1800).map(frame).collect()
        };
        Self::new((0..8).map(&mut person).collect()).expect("each has 1,800 samples")
    }

    /// Each person's samples.
    pub(crate) fn people(&self) -> &[Vec<Sample>] {
        &self.people
    }

    /// The two samples of `copy` around `elapsed`, and how far between them it lies. Copies take
    /// the people in turn, start at scattered times, and begin again at the end.
    #[inline]
    fn around(&self, copy: u64, elapsed: Duration) -> ([&Sample; 2], Fraction, u64) {
        let person = (copy % self.people.len() as u64) as usize;
        let samples = &self.people[person];
        let start = samples[0].time.0;
        let length = samples[samples.len() - 1].time.0 - start;
        let shift =
            (u128::from(copy.wrapping_mul(0x9e37_79b9_7f4a_7c15)) * u128::from(length)) >> 64;
        let played = shift as u64 + elapsed.as_micros() as u64;
        let time = WorldTime(start + played % length);
        let mut next =
            self.starts[person][((time.0 - start) / stretch_of(samples)) as usize] as usize + 1;
        while samples[next].time <= time {
            next += 1;
        }
        let [from, to] = [&samples[next - 1], &samples[next]];
        (
            [from, to],
            Fraction::between(from.time, to.time, time),
            played / length,
        )
    }

    /// Where a copy is, in the recording's own coordinates.
    pub fn pose(&self, copy: u64, elapsed: Duration) -> Pose {
        let ([from, to], fraction, laps) = self.around(copy, elapsed);
        let pose = from.pose.blend(to.pose, fraction);
        let warp = pose.warp.wrapping_add((laps * 101) as u8);
        Pose { warp, ..pose }
    }

    /// How a copy moves and looks. Across a teleport it stands still.
    pub fn motion(&self, copy: u64, elapsed: Duration) -> Motion {
        let ([from, to], fraction, _) = self.around(copy, elapsed);
        let moved = to.pose.position.relative_to(from.pose.position);
        let walked = if from.pose.warp == to.pose.warp {
            moved
        } else {
            Vec3::ZERO
        };
        Motion {
            velocity: walked / to.time.since(from.time).as_secs_f32(),
            aim: from.pose.blend(to.pose, fraction).aim,
        }
    }
}

/// The microseconds in each of as many equal stretches as there are samples.
fn stretch_of(samples: &[Sample]) -> u64 {
    (samples[samples.len() - 1].time.0 - samples[0].time.0).div_ceil(samples.len() as u64)
}

impl Sample {
    /// `None` if the position is outside any world.
    fn new(time: WorldTime, recorded: [f64; 5]) -> Option<Self> {
        let [x, y, z, yaw, pitch] = recorded;
        // Some games write a downward pitch as 270 to 360.
        let pitch = (pitch + 180.0).rem_euclid(360.0) - 180.0;
        let pose = Pose {
            position: Position::from_metres([x, y, z])?,
            aim: Aim::from_degrees(yaw.rem_euclid(360.0) as f32, pitch as f32),
            ..Pose::default()
        };
        Some(Self {
            time,
            pose,
            recorded,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_copy_walks_the_recording_stands_across_a_teleport_and_begins_again() {
        let text =
            "t_ms,player,x,y,z,yaw,pitch\n0,a,0,0,0,350,0\n100,a,1,0,0,10,0\n200,a,51,0,0,10,0";
        let trace = Trace::parse(text).unwrap();
        let at = Duration::from_millis;
        let walking = Motion {
            velocity: Vec3::X * 10.0,
            aim: Aim::default(),
        };
        assert_eq!(trace.motion(0, at(50)), walking);
        assert_eq!(trace.pose(0, at(50)).position, Position::new(500, 0, 0));
        assert_eq!(trace.motion(0, at(150)).velocity, Vec3::ZERO);
        assert_eq!(trace.pose(0, at(150)).position, Position::new(1000, 0, 0));
        assert_eq!(trace.motion(0, at(250)), walking);
        assert_ne!(trace.pose(1, at(0)), trace.pose(0, at(0)));
    }
}
