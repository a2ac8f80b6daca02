//! Who may call a world server, and how they reach it.

use std::error::Error;
use std::net::SocketAddr;
use std::time::Duration;

use myriad_net::tls::{Credentials, Peer, Role};
use myriad_proto::terms::{Disagreement, TERMS_HEADER, Terms};
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{Code, Request, Status};

use super::{KEEP_ALIVE, WINDOW_BYTES};

/// Past this the kernel's own retries grow slow, so it is better to start again.
const CONNECT_TIMEOUT: Duration = Duration::from_millis(1500);
/// World servers call each other on behalf of callers in other languages.
const CALLERS: &[Role] = &[
    Role::PlayerServer,
    Role::WorldServer,
    Role::Tool,
    Role::Operator,
];

/// An interceptor for services behind a [`myriad_net::tls::Listener`]. It refuses the roles that
/// may not read or write the world.
pub fn authorise(request: Request<()>) -> Result<Request<()>, Status> {
    let peer = request.extensions().get().copied();
    match peer.unwrap_or(Peer::Anonymous).require(CALLERS) {
        Ok(()) => Ok(request),
        Err(denied) if denied.is_anonymous() => Err(Status::unauthenticated(denied.to_string())),
        Err(denied) => Err(Status::permission_denied(denied.to_string())),
    }
}

/// The terms that a request states. A caller in another language states none.
pub fn terms_of<T>(request: &Request<T>) -> Result<Terms, Disagreement> {
    let stated = request.metadata().get(TERMS_HEADER);
    Terms::read(stated.map_or(&[], |value| value.as_bytes()))
}

/// `terms` as the value of [`TERMS_HEADER`].
pub fn terms_value(terms: &Terms) -> AsciiMetadataValue {
    (terms.to_string().try_into()).expect("terms are printable ASCII")
}

pub(super) fn stating<T>(terms: &AsciiMetadataValue, message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert(TERMS_HEADER, terms.clone());
    request
}

/// Whether a server said that it will not have this caller.
pub(super) fn is_refusal(error: &(dyn Error + 'static)) -> bool {
    let code = error.downcast_ref().map(Status::code);
    matches!(
        code,
        Some(Code::FailedPrecondition | Code::PermissionDenied | Code::Unauthenticated)
    )
}

/// Connects to the world server at `address`, with the keys of the moment.
pub async fn dial(
    address: SocketAddr,
    credentials: &Credentials,
) -> Result<Channel, tonic::transport::Error> {
    let mut endpoint = Endpoint::from_shared(format!("{}://{address}", credentials.scheme()))?
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(KEEP_ALIVE)
        .keep_alive_timeout(KEEP_ALIVE)
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES);
    if !credentials.is_development() {
        let keys = credentials.keys();
        let [authorities, certificate, key] = keys.pem();
        let tls = ClientTlsConfig::new()
            .domain_name(Role::WorldServer.dns_name())
            .ca_certificate(Certificate::from_pem(authorities))
            .identity(Identity::from_pem(certificate, key))
            .timeout(KEEP_ALIVE);
        endpoint = endpoint.tls_config(tls)?;
    }
    endpoint.connect().await
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// Whether nothing was there to answer.
pub(super) fn is_unreachable(error: &(dyn Error + 'static)) -> bool {
    use std::io::ErrorKind::{ConnectionRefused, HostUnreachable, NetworkUnreachable, TimedOut};
    let mut kinds =
        causes(error).filter_map(|cause| cause.downcast_ref().map(std::io::Error::kind));
    kinds.any(|kind| {
        matches!(
            kind,
            ConnectionRefused | HostUnreachable | NetworkUnreachable | TimedOut
        )
    })
}

/// The innermost cause. All that tonic says of a refused certificate is "transport error".
pub(super) fn explain(error: &(dyn Error + 'static)) -> String {
    let innermost = causes(error).last().unwrap_or(error);
    match innermost.downcast_ref::<Status>() {
        Some(status) => status.message().to_owned(),
        None if is_unreachable(error) => innermost.to_string(),
        None => {
            format!("{innermost}; if it is up, check that both ends have the same cluster's keys")
        }
    }
}
