//! The web console and the load test's page.

mod browser;
mod console;
mod crowd;
mod page;
mod report;

use std::io::{BufRead, BufReader, Lines};
use std::process::{ChildStdout, Command, Stdio};
use std::sync::MutexGuard;

use axum::body::Bytes;
use axum::http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use myriad_client::Options;
use myriad_client::driver::{Connection, Network};
use myriad_game::Setup;
use myriad_shooter::{Input, Shooter};
use serde_json::{Value, json};

use crate::process::{Process, eventually, myriad, take_turn};

/// If it were ever taken for markup, it would leave an element behind and break the page's policy.
const MARKUP: &str = r#"</script><img id="pwned" src=x onerror=alert(1)>&amp;'"#;

/// One exchange of plain HTTP, whatever its status.
fn send(method: &str, url: &str, headers: &[(&str, &str)], body: String) -> Response<Bytes> {
    let mut request = Request::builder().method(method).uri(url);
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime.unwrap().block_on(async {
        let client = Client::builder(TokioExecutor::new()).build_http::<Full<Bytes>>();
        let response = client.request(request.body(body.into()).unwrap()).await;
        let (head, body) = response.expect(url).into_parts();
        Response::from_parts(head, body.collect().await.unwrap().to_bytes())
    })
}

pub(crate) fn get(url: &str) -> Response<Bytes> {
    send("GET", url, &[], String::new())
}

pub(crate) fn get_json(url: &str) -> Value {
    serde_json::from_slice(get(url).body()).expect(url)
}

/// Starts a program whose output must be read for as long as it runs.
fn spawn(command: &mut Command) -> (Process, Lines<BufReader<ChildStdout>>) {
    let spawned = command.stdout(Stdio::piped()).spawn();
    let mut child = spawned.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    (Process(child), lines)
}

/// A `myriad dev`, with the addresses that it printed.
struct Dev {
    join: String,
    console: String,
    database: String,
    metrics: String,
    network: Network,
    players: Vec<Connection<Shooter>>,
    process: Process,
    _output: Lines<BufReader<ChildStdout>>,
    _turn: MutexGuard<'static, ()>,
}

impl Dev {
    fn start(flags: &str) -> Self {
        let _turn = take_turn();
        let command = format!("dev --port 0 --console-port 0 --log warn {flags}");
        let (process, mut _output) = spawn(&mut myriad(&command));
        let mut address = |label| {
            let line = _output
                .by_ref()
                .map(Result::unwrap)
                .find(|line| line.starts_with(label));
            line.expect(label).rsplit(' ').next().unwrap().to_owned()
        };
        let [join, console, database, metrics] =
            ["join", "console", "database", "metrics"].map(&mut address);
        let (network, players) = (Network::new().unwrap(), Vec::new());
        Self {
            join,
            console,
            database,
            metrics,
            network,
            players,
            process,
            _output,
            _turn,
        }
    }

    /// Joins as a studio's backend and its client would.
    fn add_player(&mut self, id: &str, name: &str) {
        let body = json!({"player": id, "claims": {"name": name}}).to_string();
        let grant = send("POST", &format!("{}/v1/join", self.join), &[], body);
        let grant = serde_json::from_slice(grant.body()).unwrap();
        let link = self.network.log_in::<Shooter>(grant).wait().unwrap();
        let setup = Setup::new(Shooter, link.generated_level().unwrap()).unwrap();
        self.players
            .push(Connection::new(link, setup, Options::default()).unwrap());
    }

    /// Keeps its players playing until there is a result.
    #[track_caller]
    fn play_until<T>(&mut self, mut attempt: impl FnMut() -> Option<T> + Send) -> T
    where
        T: Send,
    {
        std::thread::scope(|scope| {
            let waiting = scope.spawn(|| eventually(&mut attempt));
            while !waiting.is_finished() {
                for player in &mut self.players {
                    while player.poll().unwrap().is_some() {}
                    player.frame(|_| Input::default());
                }
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
            waiting.join().unwrap()
        })
    }
}
