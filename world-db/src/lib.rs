//! A spatial database with history, for game servers.

mod answer;
mod error;
mod event;
mod ledger;
pub mod limits;
mod object;
mod query;
mod request;

pub use answer::{Answer, EntityKind, EntityState, Hit, Nearby};
pub use error::Error;
pub use event::{Blast, Delivery, Effect, Event, Outcome, Receipt};
pub use ledger::EventLedger;
pub use object::{Condition, Object, Record, Version};
pub use query::{Filter, Query, Question, When};
pub use request::Request;
