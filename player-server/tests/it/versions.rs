//! Clients of other releases, whose first messages are written out as the specification gives them.

use myriad_net::quic::{self, MessageReader};
use myriad_proto::session::{Refusal, Welcome};

use crate::harness::Server;

async fn answer_to(server: &Server, hello: &[u8]) -> Result<Welcome, Refusal> {
    let (login, pin) = (
        server.handle.login_address(),
        server.handle.certificate_hash(),
    );
    let endpoint = quic::login_client(login).unwrap();
    let connection = quic::connect_login(&endpoint, login, pin).await.unwrap();
    let (mut writer, stream) = connection.open_bi().await.unwrap();
    quic::write_message(&mut writer, hello).await.unwrap();
    let answer = MessageReader::new(stream, 1 << 16).next().await;
    postcard::from_bytes(&answer.unwrap().unwrap()).unwrap()
}

#[tokio::test]
async fn a_later_client_is_welcomed_if_it_still_speaks_this_version_and_else_told_why_not() {
    let server = Server::start(|_| {});
    let fields = (server.token(1), server.setup.identity(), "a later field");
    let both = postcard::to_extend(&fields, vec![1, 3]).unwrap();
    assert_eq!(answer_to(&server, &both).await.unwrap().protocol, 1);

    let refusal = answer_to(&server, &[2, 3, 0xff, 0xff, 0xff]).await;
    assert_eq!(
        refusal.unwrap_err().to_string(),
        "the client speaks protocol 2-3 and the server 1-1; update the older one"
    );
}
