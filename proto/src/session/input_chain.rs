//! The redundant inputs in a packet: newest first, each as a change from the one before it.
//!
//! Newest first, because a server that has lost nothing needs only the first and stops there.

use std::time::Duration;

use bytes::{Buf, BufMut};

use crate::fields::Value;
use crate::limits::MAX_INPUT_BYTES;
use crate::packet::{Rejection, widen};
use crate::{Fraction, Moment, Tick};

/// The most inputs in one packet.
pub const MAX_INPUTS_PER_PACKET: usize = 10;

/// The shortest time that one input may cover.
pub const MIN_DT: Duration = Duration::from_millis(1);

/// The longest time that one input may cover.
pub const MAX_DT: Duration = Duration::from_millis(50);

/// `dt`, then the moment's older frame, its span and its fraction.
const PREFIX_BYTES: usize = 2 + 4 + 1 + 2;
const MAX_RECORD_BYTES: usize = PREFIX_BYTES + MAX_INPUT_BYTES;

const WHOLE: u8 = 0;
const CHANGES: u8 = 1;

/// One input as it travels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InputRecord<I> {
    /// The time that it covers, in whole microseconds from [`MIN_DT`] to [`MAX_DT`].
    pub dt: Duration,
    /// What the screen showed, if the input started an action.
    pub seen: Option<Moment>,
    /// The game's own input.
    pub input: I,
}

impl<I: Value> InputRecord<I> {
    const BYTES: usize = {
        assert!(
            I::BYTES <= MAX_INPUT_BYTES,
            "a game's input is at most 100 bytes"
        );
        PREFIX_BYTES + I::BYTES
    };

    #[inline]
    fn pack(&self, mut out: &mut [u8]) {
        let seen = self.seen.unwrap_or_default();
        let span = seen
            .to
            .0
            .saturating_sub(seen.from.0)
            .clamp(1, u8::MAX.into()) as u8;
        out.put_u16_le(self.dt.subsec_micros() as u16);
        out.put_u32_le(seen.from.0 as u32);
        out.put_u8(if self.seen.is_some() { span } else { 0 });
        out.put_u16_le(seen.fraction.0);
        self.input.pack(out);
    }

    #[inline]
    fn unpack(mut bytes: &[u8], now: Tick) -> Option<Self> {
        let dt = Duration::from_micros(bytes.get_u16_le().into());
        let (from, span, fraction) = (bytes.get_u32_le(), bytes.get_u8(), bytes.get_u16_le());
        let seen = (span != 0).then(|| {
            let from = widen(from.into(), 32, now.0);
            Moment {
                from: Tick(from),
                to: Tick(from + u64::from(span)),
                fraction: Fraction(fraction),
            }
        });
        let input = I::unpack(bytes)?;
        (MIN_DT..=MAX_DT)
            .contains(&dt)
            .then_some(Self { dt, seen, input })
    }
}

/// Reads or writes one packet's inputs.
#[derive(Debug)]
pub struct InputChain {
    previous: [u8; MAX_RECORD_BYTES],
}

impl Default for InputChain {
    #[inline]
    fn default() -> Self {
        Self {
            previous: [0; MAX_RECORD_BYTES],
        }
    }
}

impl InputChain {
    /// Writes the next older input and returns its size.
    #[inline]
    pub fn write<I: Value>(&mut self, record: &InputRecord<I>, out: &mut [u8]) -> usize {
        let size = InputRecord::<I>::BYTES;
        let mut packed = [0; MAX_RECORD_BYTES];
        record.pack(&mut packed);
        let (packed, previous) = (&packed[..size], &mut self.previous[..size]);
        let changed = packed
            .iter()
            .zip(&*previous)
            .filter(|(new, old)| new != old)
            .count();
        let mut length = 1 + size.div_ceil(8);
        if length + changed > size {
            out[0] = WHOLE;
            out[1..=size].copy_from_slice(packed);
            length = 1 + size;
        } else {
            out[0] = CHANGES;
            out[1..length].fill(0);
            for index in (0..size).filter(|&index| packed[index] != previous[index]) {
                out[1 + index / 8] |= 1 << (index % 8);
                out[length] = packed[index];
                length += 1;
            }
        }
        previous.copy_from_slice(packed);
        length
    }

    /// Takes the next older input off `bytes`. Frame numbers are widened to lie near `now`.
    #[inline]
    pub fn read<I: Value>(
        &mut self,
        bytes: &mut &[u8],
        now: Tick,
    ) -> Result<InputRecord<I>, Rejection> {
        let record = &mut self.previous[..InputRecord::<I>::BYTES];
        match bytes.try_get_u8()? {
            WHOLE => bytes.try_copy_to_slice(record)?,
            CHANGES => {
                let mask = bytes
                    .split_off(..record.len().div_ceil(8))
                    .ok_or(Rejection::Malformed)?;
                for index in super::state_delta::set_bits(mask) {
                    *record.get_mut(index).ok_or(Rejection::Malformed)? = bytes.try_get_u8()?;
                }
            }
            _ => return Err(Rejection::Malformed),
        }
        InputRecord::unpack(record, now).ok_or(Rejection::Malformed)
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::WorldTime;
    use crate::packet::MAX_BODY_BYTES;
    use crate::session::{InputRange, Status, Uplink, VersionName};

    const NOW: Tick = Tick((40 << 32) + 3);

    fn record<I>(input: I) -> InputRecord<I> {
        InputRecord {
            dt: Duration::from_millis(10),
            seen: None,
            input,
        }
    }

    #[test]
    fn ten_of_the_largest_inputs_fit_one_packet_and_come_back_whole() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(2);
        for churn in [0.0, 0.1, 0.5, 0.9, 1.0] {
            let mut input = [0u8; MAX_INPUT_BYTES];
            let records = [(); MAX_INPUTS_PER_PACKET].map(|()| {
                for byte in &mut input {
                    *byte = byte.wrapping_add(rng.random_bool(churn).into());
                }
                let from = Tick(NOW.0 - rng.random_range(0..9));
                let seen = Moment {
                    from,
                    to: Tick(from.0 + 2),
                    fraction: Fraction(rng.random()),
                };
                InputRecord {
                    seen: rng.random_bool(churn).then_some(seen),
                    ..record(input)
                }
            });
            let mut body = [0; MAX_BODY_BYTES];
            let head = Uplink::Inputs {
                status: Status::default(),
                range: InputRange::default(),
                chain: &[],
            };
            let start = head.write(&mut body);
            let (mut end, mut writer, mut reader) =
                (start, InputChain::default(), InputChain::default());
            let name = VersionName::of(WorldTime(1 << 40));
            for record in &records {
                end += name.write(&mut body[end..]);
                end += writer.write(record, &mut body[end..]);
            }
            let mut bytes = &body[start..end];
            for record in records {
                assert_eq!(VersionName::read(&mut bytes), Some(name));
                assert_eq!(VersionName::read(&mut bytes), None);
                assert_eq!(reader.read(&mut bytes, NOW), Ok(record));
            }
            assert!(bytes.is_empty());
        }
    }

    #[test]
    fn a_float_that_is_not_finite_or_a_dt_out_of_range_is_refused() {
        let with_dt = |micros| InputRecord {
            dt: Duration::from_micros(micros),
            ..record(1.0)
        };
        for bad in [
            record(f32::NAN),
            record(f32::NEG_INFINITY),
            with_dt(999),
            with_dt(50_001),
        ] {
            let mut bytes = [0; 32];
            InputChain::default().write(&bad, &mut bytes);
            assert_eq!(
                InputChain::default().read::<f32>(&mut &bytes[..], NOW),
                Err(Rejection::Malformed)
            );
        }
    }
}
