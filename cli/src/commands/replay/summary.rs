//! What a replay found, as text.

use std::time::Duration;

use myriad_client::recording::{Difference, Ending, Fate, Header, Replay};
use myriad_game::{Game, Setup};
use myriad_proto::session::Origin;

use crate::table::align;

pub(super) fn seconds(time: Duration) -> String {
    format!("{:.3} s", time.as_secs_f64())
}

pub(super) fn describe<G: Game>(header: &Header, replay: &Replay<G>) -> String {
    let mut game = format!("{:?} version {}", header.game, header.game_version);
    let ours = Setup::<G>::identity_of_game().version;
    if ours != header.game_version {
        game += &format!(", stepped by version {ours}");
    }
    let ending = match replay.ending {
        Ending::Whole => "",
        Ending::Cut => ", cut off there",
        Ending::Unreadable(_) => ", unreadable from there",
    };
    let inputs = replay.inputs;
    let disputed = replay.shots.iter().filter(|shot| shot.is_disputed());
    let unjudged = replay
        .shots
        .iter()
        .filter(|shot| shot.fate == Fate::Unknown);
    let mut rows = vec![
        ("game", game),
        ("player", header.player.to_string()),
        ("length", seconds(replay.duration) + ending),
        ("connections", replay.connections.to_string()),
        ("snapshots", replay.snapshots.to_string()),
        (
            "inputs",
            format!(
                "{}: {} checked against the server, {} skipped by it, {} unanswered",
                inputs.recorded, inputs.checked, inputs.skipped, inputs.unanswered
            ),
        ),
        ("events", replay.changes.len().to_string()),
        (
            "shots",
            format!(
                "{}: {} disputed, {} without a verdict",
                replay.shots.len(),
                disputed.count(),
                unjudged.count()
            ),
        ),
    ];
    if replay.dropped > 0 {
        let cause = "records, which were not written out in time";
        rows.push(("dropped", format!("{} {cause}", replay.dropped)));
    }
    match &replay.difference {
        None if inputs.checked == 0 => rows.push(("result", "no input could be checked".into())),
        None => {
            let share = 100 * inputs.checked / inputs.recorded.max(1);
            rows.push((
                "result",
                format!("no difference in the {share}% of inputs that were checked"),
            ));
        }
        Some(difference) => rows.extend(explain(difference, replay.connections)),
    }
    labelled(rows)
}

pub(super) fn labelled(rows: Vec<(&str, String)>) -> String {
    let rows = rows.into_iter().map(|(label, text)| [label.into(), text]);
    align(&Vec::from_iter(rows))
}

pub(super) fn name<G: Game>(difference: &Difference<G>, connections: u32) -> String {
    let (number, time) = (difference.number, seconds(difference.time));
    match connections {
        1 => format!("input {number}, at {time},"),
        _ => format!(
            "input {number} of connection {}, at {time},",
            difference.connection
        ),
    }
}

fn explain<G: Game>(it: &Difference<G>, connections: u32) -> Vec<(&'static str, String)> {
    let (ours, servers) = (it.checksum, it.server_checksum);
    let client = match it.predicted_checksum {
        Some(predicted) if predicted == servers => "; the client had predicted the server's",
        Some(predicted) if predicted == ours => "; the client had predicted this build's",
        _ => "",
    };
    let mut rows = vec![
        ("result", format!("{} differs", name(it, connections))),
        (
            "checksum",
            format!("{servers:08x} on the server, {ours:08x} in this build{client}"),
        ),
        ("before", format!("{:?}", it.before)),
        ("input", format!("{:?} for {:?}", it.input, it.dt)),
        ("after", format!("{:?}", it.after)),
    ];
    if let Some((number, servers, ours)) = it.later.filter(|later| later.1 != later.2) {
        rows.push(("later", format!("after input {number}:")));
        let pairs = changed_lines(&format!("{servers:#?}"), &format!("{ours:#?}"));
        rows.extend(pairs.into_iter().map(|pair| ("", pair)));
    }
    rows
}

/// The values that differ between two pretty-printed states, each under the path of its field.
fn changed_lines(servers: &str, ours: &str) -> Vec<String> {
    let (mut path, mut changed) = (Vec::new(), Vec::new());
    for (server, ours) in servers.lines().zip(ours.lines()) {
        let [(name, server), (_, ours)] = [server, ours].map(|line| {
            let line = line.trim().trim_end_matches(',');
            line.split_once(": ").unwrap_or(("", line))
        });
        if server.ends_with(['{', '[', '(']) {
            path.push(name);
        } else if server.starts_with(['}', ']', ')']) {
            path.pop();
        } else if server != ours {
            let names = path.iter().copied().chain([name]);
            let field = Vec::from_iter(names.filter(|name| !name.is_empty())).join(".");
            changed.push(format!(
                "{field} is {server} on the server, {ours} in this build"
            ));
        }
    }
    changed
}

pub(super) fn events(changes: &[(Duration, Origin)]) -> String {
    let row = |&(time, origin): &(Duration, Origin)| {
        let what = match origin {
            Origin::Damage(source) => format!("damage from {source}"),
            Origin::Event(source, kind) => format!("event {kind} from {source}"),
            Origin::Idle => "the server stepped the silent player".into(),
            _ => "an update by the game's server code".into(),
        };
        [seconds(time), what]
    };
    let titles = ["HEARD", "EVENT"].map(String::from);
    align(&Vec::from_iter(
        [titles].into_iter().chain(changes.iter().map(row)),
    ))
}

#[cfg(test)]
mod tests {
    use myriad_proto::{Pose, Position};

    #[test]
    fn differing_values_are_named_by_the_path_of_their_field() {
        let moved = Pose {
            position: Position::new(0, 7, 0),
            warp: 2,
            ..Pose::default()
        };
        let [servers, ours] = [Pose::default(), moved].map(|pose| format!("{pose:#?}"));
        let expected = [
            "position.y is 0 on the server, 7 in this build",
            "warp is 0 on the server, 2 in this build",
        ];
        assert_eq!(super::changed_lines(&servers, &ours), expected);
    }
}
