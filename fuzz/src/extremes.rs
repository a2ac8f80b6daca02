//! A mutation that puts an extreme number in the place of a field.
//!
//! libFuzzer seldom does so by itself where numbers vary in length, as postcard's and protobuf's do.

use libfuzzer_sys::fuzzer_mutate;

const INTEGERS: [u64; 8] = [
    0,
    0xffff,
    (1 << 31) - 1,
    1 << 31,
    (1 << 32) - 1,
    (1 << 48) - 1,
    (1 << 63) - 1,
    u64::MAX,
];
const FLOATS: [f32; 4] = [f32::NAN, f32::INFINITY, f32::MAX, f32::MIN_POSITIVE];
const DECIMALS: [&str; 4] = ["4294967295", "18446744073709551615", "-1e308", "1e-320"];

/// Changes the first `size` bytes of `data`, half of the time in libFuzzer's own way. Returns the
/// new size.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let (form, choice) = (seed % 8, (seed >> 3) as usize % 8);
    let place = (seed >> 6) as usize % size.max(1);
    let rest = &data[place..size];
    let run_of = |belongs: fn(&u8) -> bool| rest.iter().take_while(|&byte| belongs(byte)).count();
    let (replaced, number) = match form {
        0 => (
            run_of(|&byte| byte >= 0x80) + 1,
            postcard::to_stdvec(&INTEGERS[choice]).unwrap(),
        ),
        1 => (4, (INTEGERS[choice] as u32).to_le_bytes().into()),
        2 if run_of(u8::is_ascii_digit) > 0 => {
            (run_of(u8::is_ascii_digit), DECIMALS[choice % 4].into())
        }
        3 => (4, FLOATS[choice % 4].to_le_bytes().into()),
        _ => return fuzzer_mutate(data, size, max_size),
    };
    let mutated = [&data[..place], &number, &rest[replaced.min(rest.len())..]].concat();
    let size = mutated.len().min(max_size);
    data[..size].copy_from_slice(&mutated[..size]);
    size
}
