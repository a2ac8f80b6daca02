//! The benchmark's figures. A cost is the median of its rounds.

use std::time::Duration;

use serde::Serialize;

use super::round::{Load, Sample};
use super::stopwatch::{Exchange, times_in_server};

/// Everything that was measured. Parts that were not run are left out.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The game on the generated world.
    #[serde(flatten)]
    pub default: Option<Comparison>,
    /// The game on the given level.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<Comparison>,
    /// The largest inputs and state that a game may have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub largest_game: Option<Comparison>,
    /// Other numbers of players.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scale: Vec<Scale>,
    /// A busy server's time to reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency: Option<Latency>,
    /// Play under a flood.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub junk: Option<Junk>,
}

fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}

fn median(samples: &[Sample], figure: impl Fn(&Sample) -> f64) -> f64 {
    let mut values: Vec<_> = samples.iter().map(figure).collect();
    values.sort_by(f64::total_cmp);
    rounded(values[values.len() / 2])
}

fn percent(samples: &[Sample], share: impl Fn(&Sample) -> (u64, u64)) -> f64 {
    let (part, whole) = samples
        .iter()
        .map(share)
        .fold((0, 0), |sum, each| (sum.0 + each.0, sum.1 + each.1));
    rounded(100.0 * part as f64 / whole.max(1) as f64)
}

fn inputs_lost_percent(samples: &[Sample]) -> f64 {
    percent(samples, |sample| {
        (sample.inputs_lost, sample.traffic.inputs)
    })
}

/// Server CPU on each path, softirq included, under one load.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// How many played.
    pub players: u32,
    /// The mean UDP payload of a request.
    pub bytes_up: usize,
    /// The mean UDP payload of a reply.
    pub bytes_down: usize,
    /// A whole input, over AF_XDP.
    pub xdp_us_per_input: f64,
    /// A whole input, over sockets.
    pub sockets_us_per_input: f64,
    /// A tokio UDP echo, with packets of those sizes at that rate.
    pub echo_us_per_packet: f64,
    /// The first against the echo.
    pub xdp_to_echo: f64,
    /// The second against the echo.
    pub sockets_to_echo: f64,
    /// Each round's costs: AF_XDP, sockets, echo.
    pub rounds_us: Vec<[f64; 3]>,
    /// Inputs that were made and never applied, on the worse path. Costs count applied ones only.
    pub inputs_lost_percent: f64,
}

impl Comparison {
    pub(super) fn new(load: Load, xdp: &[Sample], sockets: &[Sample], echo: &[Sample]) -> Self {
        let paths = [xdp, sockets, echo];
        let [xdp_us, sockets_us, echo_us] = paths.map(|path| median(path, Sample::us_per_input));
        let round = |round: usize| paths.map(|path| rounded(path[round].us_per_input()));
        Self {
            players: load.players,
            bytes_up: xdp[0].bytes_up(),
            bytes_down: xdp[0].bytes_down(),
            xdp_us_per_input: xdp_us,
            sockets_us_per_input: sockets_us,
            echo_us_per_packet: echo_us,
            xdp_to_echo: rounded(xdp_us / echo_us),
            sockets_to_echo: rounded(sockets_us / echo_us),
            rounds_us: (0..xdp.len()).map(round).collect(),
            inputs_lost_percent: inputs_lost_percent(xdp).max(inputs_lost_percent(sockets)),
        }
    }
}

/// AF_XDP on the generated world, with another number of players.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Scale {
    /// How many played.
    pub players: u32,
    /// The inputs that each made in a second.
    pub hz: u32,
    /// Server CPU for one.
    pub xdp_us_per_input: f64,
    /// Inputs that were made and never applied.
    pub inputs_lost_percent: f64,
    /// How much the server's resident memory grew for each player, QUIC included.
    pub bytes_per_player: u64,
}

impl Scale {
    pub(super) fn new(load: Load, samples: &[Sample]) -> Self {
        Self {
            players: load.players,
            hz: load.hz,
            xdp_us_per_input: median(samples, Sample::us_per_input),
            inputs_lost_percent: inputs_lost_percent(samples),
            bytes_per_player: median(samples, |sample| sample.memory_growth_bytes as f64) as u64
                / u64::from(load.players),
        }
    }
}

/// How long inputs wait at 70% of capacity, over all rounds together.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Latency {
    /// How many played.
    pub players: u32,
    /// How much of its CPU the server used.
    pub busy_percent: f64,
    /// The median time in the server: from an input's being written by a bot, through the card's
    /// batching and the worker's queue, to the end of the batch that answered it.
    pub server_ms_p50: f64,
    /// Its 99th percentile.
    pub server_ms_p99: f64,
    /// The same for each round alone, in which a pause of the machine stands out.
    pub server_ms_p99_by_round: Vec<f64>,
    /// The 99th percentile until the bot had read the reply.
    pub reply_ms_p99: f64,
    /// Inputs that were made and never applied.
    pub inputs_lost_percent: f64,
}

impl Latency {
    pub(super) fn new(load: Load, samples: &[Sample]) -> Self {
        let in_server = |sample: &Sample| Vec::from_iter(times_in_server(&sample.exchanges));
        let rounds: Vec<_> = samples.iter().map(in_server).collect();
        let exchanges = samples.iter().flat_map(|sample| &sample.exchanges);
        Self {
            players: load.players,
            busy_percent: median(samples, |sample| {
                100.0 * sample.cpu.div_duration_f64(sample.window)
            }),
            server_ms_p50: percentile_ms(rounds.concat(), 50),
            server_ms_p99: percentile_ms(rounds.concat(), 99),
            server_ms_p99_by_round: Vec::from_iter(
                rounds.into_iter().map(|r| percentile_ms(r, 99)),
            ),
            reply_ms_p99: percentile_ms(exchanges.map(Exchange::round_trip).collect(), 99),
            inputs_lost_percent: inputs_lost_percent(samples),
        }
    }
}

fn percentile_ms(mut times: Vec<Duration>, rank: usize) -> f64 {
    times.sort_unstable();
    let time = times.get(times.len() * rank / 100);
    time.map_or(f64::NAN, |time| time.as_micros() as f64 / 1000.0)
}

/// AF_XDP under junk: malformed packets, unknown ids, and forgeries with one player's id.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Junk {
    /// How much was sent.
    pub packets_per_second: f64,
    /// How much of it the XDP program dropped.
    pub dropped_by_xdp_percent: f64,
    /// Server CPU for an input, with its share of the junk.
    pub xdp_us_per_input: f64,
    /// Inputs that were made and never applied.
    pub inputs_lost_percent: f64,
    /// Players' packets that got no reply. Later packets repeat their inputs.
    pub packets_unanswered_percent: f64,
}

impl Junk {
    pub(super) fn new(samples: &[Sample]) -> Self {
        Self {
            packets_per_second: median(samples, |sample| {
                sample.traffic.junk as f64 / sample.window.as_secs_f64()
            })
            .round(),
            dropped_by_xdp_percent: percent(samples, |sample| {
                (sample.dropped_by_xdp, sample.junk_sent)
            }),
            xdp_us_per_input: median(samples, Sample::us_per_input),
            inputs_lost_percent: inputs_lost_percent(samples),
            packets_unanswered_percent: percent(samples, |sample| sample.unanswered),
        }
    }
}
