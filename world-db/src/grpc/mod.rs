//! The database over gRPC: the async [`Client`], the [`Links`] that carry a router's batches, and
//! the [`Gateway`] that serves other languages.

mod access;
mod client;
mod follow;
mod gateway;
mod layout;
mod links;
mod replies;
mod requests;
mod trunk;

#[doc(hidden)]
pub use access::{authorise, dial, terms_of, terms_value};
pub use client::{Client, ClientOptions, ConnectError, Player, Subscription};
#[doc(hidden)]
pub use gateway::Gateway;
#[doc(hidden)]
pub use layout::Layout;
#[doc(hidden)]
pub use links::Links;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use requests::decode_request;
#[doc(hidden)]
pub use trunk::Trunks;

/// The messages and services of `world.proto`, which documents them.
#[allow(missing_docs, clippy::all)]
pub mod v1 {
    tonic::include_proto!("myriad.world.v1");

    /// The encoded file descriptors, for reflection.
    pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");
}

/// The service of `link.proto`, which only Myriad's own servers and clients speak.
#[doc(hidden)]
#[allow(missing_docs, clippy::all)]
pub mod link {
    tonic::include_proto!("myriad.link.v1");
}

/// The largest gRPC message. A batch is cut off well before.
#[doc(hidden)]
pub const MAX_MESSAGE_BYTES: usize = 32 << 20;
/// HTTP/2 flow control: how much may be on its way on one stream.
#[doc(hidden)]
pub const WINDOW_BYTES: u32 = 2 << 20;
/// How often a quiet connection is pinged, and how long the answer may take.
#[doc(hidden)]
pub const KEEP_ALIVE: std::time::Duration = std::time::Duration::from_secs(3);
