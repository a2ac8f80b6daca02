//! The database's Rust examples, compiled from their own files.

use crate::cluster::Cluster;

#[path = "../../../world-db/examples/embedded.rs"]
#[expect(dead_code, reason = "its `main` only prints")]
mod embedded;
#[path = "../../../world-db/examples/loot.rs"]
#[expect(dead_code, reason = "its `main` only prints")]
mod loot;

#[test]
fn the_embedded_example_misses_now_and_hits_the_head_in_the_past() {
    let mut printed = Vec::new();
    embedded::run(&mut printed).unwrap();
    let expected = "at 800 ms: a miss\nat 655 ms: the head of 1, 29.85 m away\n";
    assert_eq!(String::from_utf8(printed).unwrap(), expected);
}

#[tokio::test]
async fn the_loot_example_gives_the_item_to_one_player() {
    let (cluster, mut printed) = (Cluster::start(false), Vec::new());
    loot::run(cluster.address(), &mut printed).await.unwrap();
    let expected = "1 appeared\nthe first player has it\nthe second player was too late\n1 gone\n";
    assert_eq!(String::from_utf8(printed).unwrap(), expected);
}
