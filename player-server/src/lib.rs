//! The Myriad role that owns players and runs game code.
//!
//! It is internal to Myriad: any release may change its API.
//!
//! A [`Gate`] judges logins and a [`Worker`] steps players. Both are cores: they own no socket,
//! clock or thread. Nothing here knows a particular game, or how world servers store what they get.
//!
//! ```
//! use myriad_player_server::Settings;
//! use myriad_proto::{Grid, ServerId, TickRate};
//!
//! let grid = Grid::new([0.0, 0.0], 1000.0, 10, 10)?;
//! let mut settings = Settings::new(ServerId(0), grid, TickRate::default());
//! settings.rewind_cap = std::time::Duration::from_millis(200);
//! # Ok::<(), myriad_proto::GridError>(())
//! ```

#![doc(hidden)]
mod actor;
mod audit;
mod avatar;
mod connection;
mod counters;
#[cfg(target_os = "linux")]
mod driver;
mod gate;
mod mirror;
mod path;
mod record;
mod saves;
mod settings;
mod stamp;
mod time_budget;
mod worker;

pub use counters::{Counters, Entry};
#[cfg(target_os = "linux")]
pub use driver::{Handle, Logins, Options, StartError, Statistics, WorkerStatistics, start};
pub use gate::{Admission, Gate};
pub use record::RecordError;
pub use saves::{Occasion, Save, Saves};
pub use settings::Settings;
pub use worker::{Output, Worker};
