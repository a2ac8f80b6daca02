use myriad_proto::packet::Rejection;
use myriad_proto::session::{
    DisconnectReason, MAX_MESSAGE_BYTES, Refusal, RuleBook, ServerMessage,
};
use myriad_proto::{EntityId, token::TokenRefusal};

use crate::harness::{Count, PATIENCE, POISON, Server, TAR, until};

#[tokio::test]
async fn at_capacity_a_join_is_refused_while_those_playing_go_on_and_may_reconnect() {
    let server = Server::start(|options| options.capacity = 2);
    let (mut first, _second) = (server.join(1).await, server.join(2).await);
    assert_eq!(
        server.log_in(server.token(3)).await.err(),
        Some(Refusal::Full)
    );
    first.play(5).await;
    let second = server.join(2).await;

    second.quic.close(DisconnectReason::Left.code().into(), b"");
    until(|| server.handle.players() == [EntityId(1)]).await;
    server.join(3).await;
    let logins = server.handle.statistics().logins;
    assert_eq!((logins.accepted, logins.full), (4, 1));
}

#[tokio::test]
async fn a_login_that_never_plays_gives_its_room_back_and_its_token_is_spent() {
    let server = Server::start(|options| options.capacity = 1);
    let token = server.token(1);
    let player = server.log_in(token.clone()).await.unwrap();
    assert_eq!(server.handle.players(), [EntityId(1)]);
    player.quic.close(0u32.into(), b"");
    until(|| server.handle.players().is_empty()).await;
    assert_eq!(
        server.log_in(token).await.err(),
        Some(Refusal::Token(TokenRefusal::Used))
    );
}

#[tokio::test]
async fn a_player_who_logs_in_again_keeps_one_avatar_whichever_worker_gets_its_packets() {
    let server = Server::start(|options| options.workers = Some(4));
    let mut player = server.join(1).await;
    // Three new connections in four are steered to a worker that doesn't hold the avatar.
    for _ in 0..12 {
        let sum = player.sum();
        let mut again = server.log_in(server.token(1)).await.unwrap();
        again.play(sum + 2).await;
        assert!(again.client.statistics().inputs_applied <= u64::from(again.sum() - sum));
        assert_eq!(player.end().await, DisconnectReason::Replaced);
        player = again;
    }
    until(|| {
        server
            .handle
            .statistics()
            .total(|worker| worker.core.reconnects)
            == 12
    })
    .await;
    let statistics = server.handle.statistics();
    assert_eq!(statistics.total(|worker| worker.players as u64), 1);
    assert!(statistics.total(|worker| worker.forwarded) > 0);
}

#[tokio::test]
async fn a_new_port_is_followed_and_junk_is_counted() {
    let server = Server::start(|options| options.listen = "[::1]:0".parse().unwrap());
    let mut player = server.join(1).await;
    player.change_port();
    player.socket.send(b"short").unwrap();
    player.socket.send(&[1; 40]).unwrap();
    player.play(5).await;
    until(|| server.handle.statistics().workers[0].core.address_changes == 1).await;
    let rejected = server.handle.statistics().workers[0].core.rejected;
    assert_eq!(rejected[Rejection::Malformed as usize], 1);
    assert_eq!(rejected[Rejection::UnknownConnection as usize], 1);
}

#[tokio::test]
async fn messages_keep_their_order_and_the_rule_book_is_announced_and_served() {
    let server = Server::start(|_| {});
    let mut player = server.log_in(server.token(1)).await.unwrap();
    for bytes in [vec![1; 100_000], vec![2; 10]] {
        let book = RuleBook::new(bytes).unwrap();
        server.handle.set_rule_book(book.clone());
        assert_eq!(
            player.hear().await,
            Some(ServerMessage::RuleBook(book.version()))
        );
        let (mut request, mut stream) = player.quic.open_bi().await.unwrap();
        request.finish().unwrap();
        assert_eq!(stream.read_to_end(1 << 20).await.unwrap(), book.bytes());
    }
    // The first is sent before any worker has the player.
    assert!(player.say(vec![0]).await);
    player.play(1).await;
    assert!(player.say(vec![1; MAX_MESSAGE_BYTES]).await);
    assert_eq!(player.hear().await, Some(ServerMessage::Game(vec![0])));
    assert_eq!(
        player.hear().await,
        Some(ServerMessage::Game(vec![1; MAX_MESSAGE_BYTES]))
    );

    player.writer.write_all(&[0xff; 8]).await.unwrap();
    assert_eq!(player.end().await, DisconnectReason::Protocol);
}

#[tokio::test]
async fn a_client_that_stops_reading_is_dropped_and_the_others_notice_nothing() {
    let server = Server::start(|_| {});
    let (mut stalled, mut other) = (server.join(1).await, server.join(2).await);
    let overruns = || {
        server.handle.statistics().workers[0].core.disconnects[DisconnectReason::Overrun as usize]
    };
    for _ in 0..100 {
        stalled.say(vec![0; MAX_MESSAGE_BYTES]).await;
    }
    until(|| overruns() == 1).await;
    other.play(5).await;
    assert_eq!(stalled.end().await, DisconnectReason::Overrun);
}

#[tokio::test]
async fn clients_are_told_of_a_shutdown_and_the_port_is_free_at_once() {
    let server = Server::start(|_| {});
    let (mut player, address) = (server.join(1).await, server.handle.address());
    server.handle.shutdown().await;
    assert_eq!(player.end().await, DisconnectReason::Shutdown);
    Server::start(|options| options.listen = address)
        .join(1)
        .await;
}

#[tokio::test]
async fn a_panic_in_the_games_step_is_reported() {
    let server = Server::start(|_| {});
    let mut player = server.join(1).await;
    let poison = until(|| {
        player.frame(&Count { value: POISON });
        false
    });
    let either = async {
        tokio::select! {
            () = poison => {}
            cause = server.handle.failed() => assert!(cause.contains("panicked")),
        }
    };
    tokio::time::timeout(PATIENCE, either).await.unwrap();
}

#[tokio::test]
async fn a_worker_that_sticks_is_reported_and_left_behind() {
    let server = Server::start(|_| {});
    let mut player = server.join(1).await;
    let tar = async {
        loop {
            player.frame(&Count { value: TAR });
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        () = tar => {}
        () = tokio::time::sleep(PATIENCE * 3) => panic!("it was not noticed"),
        cause = server.handle.failed() => assert!(cause.contains("worker 0 has been stuck")),
    }
    server.handle.shutdown().await;
}

#[tokio::test]
async fn an_idle_server_sleeps() {
    let server = Server::start(|_| {});
    let turns = || server.handle.statistics().workers[0].turns;
    let start = std::time::Instant::now();
    until(|| turns() >= 3).await;
    // A slow machine only makes this more true.
    assert!(start.elapsed().as_millis() > 500 && turns() < 10);
}
