//! The `WorldService`, as other languages use it.

use std::process::Command;

use myriad_world_db::grpc::v1::query_request::Question;
use myriad_world_db::grpc::v1::world_service_client::WorldServiceClient;
use myriad_world_db::grpc::v1::*;
use tonic::Code;

use crate::client::{PATIENCE, PLAYER, host_player};
use crate::cluster::Cluster;

fn along_x(x: f64) -> Option<Vector> {
    Some(Vector { x, y: 0.0, z: 0.0 })
}

fn ask(question: Question) -> QueryRequest {
    QueryRequest {
        question: Some(question),
        ..QueryRequest::default()
    }
}

#[tokio::test]
async fn one_server_answers_for_the_whole_cluster() {
    let cluster = Cluster::start(false);
    let _player = host_player(&cluster).await;
    let mut world = WorldServiceClient::connect(format!("http://{}", cluster.address()))
        .await
        .unwrap();

    let sphere = Sphere {
        center: along_x(0.0),
        radius: 10.0,
    };
    let subscription = SubscribeRequest {
        query: Some(ask(Question::Within(sphere))),
        interval_us: 0,
    };
    let mut changes = world.subscribe(subscription).await.unwrap().into_inner();
    let first = tokio::time::timeout(PATIENCE, changes.message())
        .await
        .unwrap();
    assert_eq!(first.unwrap().unwrap().entered[0].position, along_x(5.0));

    let ray = |x| Ray {
        origin: along_x(-20.0),
        direction: along_x(x),
        max_distance: 99.0,
    };
    let rays = query_request::Rays {
        rays: vec![ray(-1.0), ray(2.0)],
    };
    let hits = world
        .query(ask(Question::Raycasts(rays)))
        .await
        .unwrap()
        .into_inner()
        .hits;
    let hits: Vec<_> = hits
        .iter()
        .map(|hit| (hit.ray, hit.distance, hit.hitbox.as_str()))
        .collect();
    assert_eq!(hits, [(1, 24.5, "head")]);

    let blast = SendEventRequest {
        key: Some(send_event_request::Key::default()),
        to: Some(send_event_request::To::Area(send_event_request::Area {
            sphere: Some(sphere),
            ..Default::default()
        })),
        ..SendEventRequest::default()
    };
    let outcomes = world.send_event(blast).await.unwrap().into_inner().outcomes;
    assert_eq!(
        (outcomes[0].target, &outcomes[0].reply[..]),
        (PLAYER.0, &[1][..])
    );

    let refused = world
        .query(ask(Question::Raycast(ray(f64::NAN))))
        .await
        .unwrap_err();
    assert_eq!(refused.code(), Code::InvalidArgument);
    let when = Some(When {
        kind: Some(when::Kind::TimeUs(0)),
    });
    let ancient = QueryRequest {
        when,
        ..ask(Question::Entity(PLAYER.0))
    };
    assert_eq!(
        world.query(ancient).await.unwrap_err().code(),
        Code::OutOfRange
    );
}

#[test]
#[ignore = "needs python3 with world-db/examples/python/requirements.txt"]
fn the_python_example_uses_health_reflection_and_mutual_tls() {
    use myriad_net::tls::Role;
    let (cluster, folder) = (Cluster::start(true), tempfile::tempdir().unwrap());
    let tool = folder.path().join("tool");
    std::fs::create_dir(&tool).unwrap();
    for (name, text) in crate::cluster::KEYS
        .issue(Role::Tool, &[], 1)
        .unwrap()
        .iter()
    {
        std::fs::write(tool.join(name), text).unwrap();
    }
    let output = Command::new("python3")
        .arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../world-db/examples/python/door.py"
        ))
        .arg(cluster.address().to_string())
        .arg(folder.path())
        .output()
        .unwrap();
    let expected = "health: SERVING\nclosed: hit at 9.95 m\nopen: miss\nrewound: hit at 9.95 m\nstale write: ABORTED\n";
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        expected,
        "{errors}"
    );
}
