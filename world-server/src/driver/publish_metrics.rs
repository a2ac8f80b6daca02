//! Copies the core's counters to the process's metrics recorder.

use std::time::Duration;

use metrics::{counter, gauge};

use super::shared::Shared;

const INTERVAL: Duration = Duration::from_millis(250);

pub(super) async fn forever(shared: Shared) {
    loop {
        publish(&shared);
        tokio::time::sleep(INTERVAL).await;
    }
}

fn publish(shared: &Shared) {
    let mut core = shared.lock();
    let feed = core.server.feed().counters();
    let (totals, load) = (core.server.counters(), core.server.load());
    let server = [("server", core.server.node().config().id.to_string())];
    for (name, total) in [
        ("batches", totals.batches),
        ("states", totals.states),
        ("states_refused", totals.states_refused),
        ("poses_guessed", totals.poses_guessed),
        ("frames", totals.frames),
        ("queries", totals.queries),
        ("writes", totals.writes),
        ("events", totals.events),
        ("calls_deferred", totals.calls_deferred),
        ("effects_dropped", totals.effects_dropped),
        ("bulletins", feed.bulletins),
        ("group_members_refused", feed.members_refused),
        ("links_refused", totals.links_refused),
        ("players_superseded", totals.players_superseded),
        ("keepers_appointed", totals.keepers_appointed),
        ("pauses", totals.pauses),
        ("commits", totals.commits),
        ("storage_failures", totals.storage_failures),
    ] {
        counter!(format!("myriad_world_server_{name}_total"), &server).absolute(total);
    }
    for (name, level) in [
        ("cells", load.cells),
        ("cells_loading", load.cells_loading),
        ("links", load.links),
        ("players", load.players),
        ("actors", load.actors),
        ("objects", load.objects),
        ("history_bytes", load.history_bytes),
        ("suspended", core.server.node().is_suspended().into()),
    ] {
        gauge!(format!("myriad_world_server_{name}"), &server).set(level as f64);
    }
}
