//! The client on real sockets, for a game's own frame loop.
//!
//! A [`Network`] does the waiting in the background. Nothing that a frame calls blocks or is
//! `async`, and the game needs no runtime of its own.
//!
//! ```no_run
//! use myriad_client::Options;
//! use myriad_client::driver::{Connection, Network};
//! use myriad_game::{Game, Setup};
//! use myriad_proto::token::Grant;
//!
//! fn play<G: Game>(game: G, grant: Grant, controls: fn() -> G::Input) -> Result<(), Box<dyn std::error::Error>> {
//!     let link = Network::new()?.log_in::<G>(grant).wait()?;
//!     let level = link.generated_level().ok_or("load the server's level file")?;
//!     let mut connection = Connection::new(link, Setup::new(game, level)?, Options::default())?;
//!     loop {
//!         // An error here is the reason why the connection ended.
//!         while let Some(notice) = connection.poll()? {
//!             println!("{notice:?}");
//!         }
//!         connection.frame(|_| controls());
//!         // Draw `connection.client().pose()` and `connection.client().view()`.
//!     }
//! }
//! ```

mod connection;
mod link;
mod login;
mod network;
mod recording_file;
mod reliable;
mod succession;
mod udp;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use myriad_proto::WorldTime;

pub use connection::Connection;
pub use link::{Arrival, Link, MAX_UNSENT_MESSAGES, SendError};
pub use login::{LOGIN_TIMEOUT, LoggingIn, LoginError};
pub use network::Network;
pub use recording_file::{ClosingFile, RecordingFile};
pub use succession::{GrantError, REJOIN_TIMEOUT};

/// The clock that the driver gives to [`Client`](crate::Client). It is this process's own, so
/// setting the host's clock does not disturb it.
pub fn local_time() -> WorldTime {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    // Far enough from zero that subtracting a delay never saturates.
    WorldTime::default() + Duration::from_secs(3600) + START.elapsed()
}
