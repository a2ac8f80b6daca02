//! The measured process, and the line of JSON each way by which a round starts it.

use std::io::{BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};
use myriad_game::Game;
use myriad_net::tls::{self, Credentials, KeyFiles};
use myriad_net::udp::XdpOptions;
use myriad_player_server::{Options, Settings};
use myriad_proto::token::{BootId, CertificateHash};
use myriad_proto::{ServerId, TickRate};
use myriad_storage::Storage;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Scene;
use super::largest::Largest;

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub(super) cpu: usize,
    pub(super) listen: SocketAddr,
    pub(super) role: Role,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Role {
    Echo { reply_bytes: usize },
    Players(Players),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Players {
    pub(super) game: String,
    pub(super) level: Option<PathBuf>,
    pub(super) xdp_interface: Option<String>,
    pub(super) capacity: usize,
    pub(super) keys: KeyFiles,
    pub(super) world_server: SocketAddr,
    pub(super) storage: PathBuf,
}

/// What a token and a client need.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Ready {
    pub(super) login: SocketAddr,
    pub(super) boot: BootId,
    pub(super) certificate: CertificateHash,
}

/// What a player server says when its input ends.
#[derive(Serialize, Deserialize)]
pub(super) struct Totals {
    pub(super) dropped_by_xdp: u64,
}

/// The round's end of the server, which dies with it.
pub(super) struct Process {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Process {
    pub(super) fn start<T: DeserializeOwned>(
        command: &mut Command,
        order: &Order,
    ) -> Result<(Self, T)> {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let output = BufReader::new(child.stdout.take().expect("it was piped"));
        let mut process = Self { child, output };
        say(process.child.stdin.as_mut().expect("it was piped"), order)?;
        let ready = hear(&mut process.output).context("the server did not start")?;
        Ok((process, ready))
    }

    pub(super) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(super) fn resident_bytes(&self) -> Result<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id()))?;
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix("RssAnon:"));
        let kib: u64 = line
            .context("the server has died")?
            .trim_end_matches("kB")
            .trim()
            .parse()?;
        Ok(kib << 10)
    }

    pub(super) fn finish(mut self) -> Result<Totals> {
        self.child.stdin = None;
        hear(&mut self.output).context("the server has died")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn say(mut to: impl Write, message: &impl Serialize) -> Result<()> {
    Ok(writeln!(to, "{}", serde_json::to_string(message)?)?)
}

fn hear<T: DeserializeOwned>(from: impl BufRead) -> Result<T> {
    Ok(serde_json::from_str(
        &from.lines().next().context("it said nothing")??,
    )?)
}

/// Acts as the benchmark's server: takes an order on standard input, and serves until that ends.
pub fn serve<G: Game>(game: G) -> Result<()> {
    let order: Order = hear(std::io::stdin().lock())?;
    myriad_net::thread::pin_to(order.cpu)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        match order.role {
            Role::Echo { reply_bytes } => echo(order.listen, reply_bytes).await,
            Role::Players(players) if players.game == Largest::NAME => {
                play(Largest, order.listen, players).await
            }
            Role::Players(players) => play(game, order.listen, players).await,
        }
    })
}

/// The baseline: no cipher, no game, no state.
async fn echo(listen: SocketAddr, reply_bytes: usize) -> Result<()> {
    let socket = tokio::net::UdpSocket::bind(listen).await?;
    say(std::io::stdout(), &())?;
    let mut packet = [0; 1500];
    loop {
        let (_, from) = socket.recv_from(&mut packet).await?;
        socket.send_to(&packet[..reply_bytes], from).await?;
    }
}

async fn play<G: Game>(game: G, listen: SocketAddr, players: Players) -> Result<()> {
    let scene = Scene::new(game, players.level)?;
    let settings = Settings::new(ServerId(0), scene.world.grid, TickRate::default());
    let mut options = Options::new(settings, scene.layout());
    (options.listen, options.login) = (listen, SocketAddr::new(listen.ip(), 0));
    options.credentials = Credentials::new(tls::Role::PlayerServer, players.keys)?;
    options.storage = Some(Storage::open(myriad_storage::Options::sqlite(
        players.storage,
    ))?);
    options.capacity = players.capacity;
    options.xdp = players.xdp_interface.map(XdpOptions::new);
    options
        .layout
        .addresses
        .insert(ServerId(0), players.world_server);
    let server = myriad_player_server::start(options, scene.setup)?;
    let ready = Ready {
        login: server.login_address(),
        boot: server.boot(),
        certificate: server.certificate_hash(),
    };
    say(std::io::stdout(), &ready)?;

    tokio::task::spawn_blocking(|| std::io::read_to_string(std::io::stdin())).await??;
    let statistics = server.statistics();
    let filter = statistics.filter.unwrap_or_default();
    let totals = Totals {
        dropped_by_xdp: filter.malformed + filter.unknown_connection + filter.over_rate,
    };
    say(std::io::stdout(), &totals)
}
