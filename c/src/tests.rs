//! The functions as C calls them, where no server is needed.

#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "these calls stand in for C"
)]

use std::ffi::{CStr, CString, c_void};
use std::mem::MaybeUninit;
use std::net::UdpSocket;
use std::ptr::{null, null_mut};

use myriad_game::level::Mesh;
use myriad_game::{Game, Level, Step};
use myriad_proto::glam::DVec3;
use myriad_proto::token::{CertificateHash, Grant, Token};
use myriad_proto::{Pose, Rig, RigError};

use crate::client::*;
use crate::event::MyriadEvent;
use crate::geometry::*;
use crate::level::*;
use crate::memory::{Source, Target, fill};
use crate::movement::*;
use crate::rules::*;
use crate::shooter::*;
use crate::status::MyriadStatus::{self, Empty, InvalidArgument, Panic};
use crate::status::myriad_last_error;
use crate::view::*;
use crate::{Exported, MyriadGame};

#[track_caller]
fn fails(status: MyriadStatus, expected: MyriadStatus, words: &str) {
    let text = unsafe { CStr::from_ptr(myriad_last_error()) }.to_string_lossy();
    assert_eq!(status, expected, "{text}");
    assert!(text.contains(words), "{text}");
}

/// A socket that never answers, and a grant that names it.
fn silent_server() -> (UdpSocket, CString) {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let grant = Grant {
        token: Token(vec![1]),
        login: socket.local_addr().unwrap(),
        certificate_hash: CertificateHash([0; 32]),
    };
    (
        socket,
        CString::new(serde_json::to_vec(&grant).unwrap()).unwrap(),
    )
}

fn connect(
    game: &MyriadGame,
    grant: &CStr,
    options: *const MyriadOptions,
) -> (MyriadStatus, Option<Box<MyriadClient>>) {
    let (mut client, size) = (MaybeUninit::uninit(), size_of::<MyriadOptions>());
    let status = unsafe {
        myriad_client_connect(Some(game), grant.as_ptr(), options, size, Some(&mut client))
    };
    (status, unsafe { client.assume_init() })
}

fn poll(client: Option<&MyriadClient>) -> MyriadStatus {
    let mut event = MaybeUninit::<MyriadEvent>::uninit();
    unsafe { myriad_client_poll(client, event.as_mut_ptr(), size_of_val(&event)) }
}

/// Its input indexes an array, as careless game code might.
#[derive(Clone)]
struct Careless;

impl Game for Careless {
    type Input = Block<1>;
    type State = Block<1>;
    type Shallow = Block<1>;
    type Action = ();
    type Update = ();
    const NAME: &'static str = "careless";
    const VERSION: u32 = 1;

    fn rig(&self) -> Result<Rig, RigError> {
        Rig::new([])
    }
    fn spawn(&self, _: &Level, _: u64) -> Block<1> {
        Block::default()
    }
    fn step(&self, _: &mut Block<1>, _: &Block<1>, _: &mut Step<'_, ()>) {}
    fn idle(&self, last: &Block<1>) -> Block<1> {
        *last
    }
    fn pose(&self, _: &Block<1>) -> Pose {
        Pose::default()
    }
    fn shallow(&self, state: &Block<1>) -> Block<1> {
        *state
    }
}

impl Exported for Careless {
    type CInput = MyriadShooterInput;
    type CState = ();
    type CShallow = ();
    type CAction = ();

    fn import_input(input: &MyriadShooterInput) -> Block<1> {
        [Block::default(); 2][usize::from(input.fire)]
    }
    fn export_state(_: &Block<1>) {}
    fn export_shallow(_: &Block<1>) {}
    fn export_action((): &()) {}
}

#[test]
fn a_panic_becomes_a_status_and_leaves_a_client_that_can_only_be_freed() {
    let (_socket, grant) = silent_server();
    let client = connect(&MyriadGame::new(Careless), &grant, null()).1;
    let frame = |fire| {
        let input = MyriadShooterInput {
            fire,
            ..Default::default()
        };
        unsafe {
            myriad_client_frame(
                client.as_deref(),
                (&raw const input).cast(),
                size_of_val(&input),
            )
        }
    };
    assert_eq!(frame(1), Empty);
    fails(frame(7), Panic, "the len is 2 but the index is 7");
    fails(frame(1), Panic, "can only be freed");
    fails(poll(client.as_deref()), Panic, "can only be freed");
    myriad_client_free(client);
}

#[test]
fn bad_arguments_are_refused_by_name_and_the_client_carries_on() {
    let (game, (_socket, grant)) = (myriad_game_shooter(), silent_server());
    fails(
        connect(&game, c"{}", null()).0,
        InvalidArgument,
        "`grant` is not the JSON",
    );
    fails(
        connect(&game, c"\xff", null()).0,
        InvalidArgument,
        "not UTF-8",
    );
    let hasty = MyriadOptions {
        input_hz: 1000,
        ..unsafe { std::mem::zeroed() }
    };
    fails(
        connect(&game, &grant, &hasty).0,
        InvalidArgument,
        "from 20 to 250 Hz",
    );
    fails(poll(None), InvalidArgument, "`client` is null");

    let owned = connect(&game, &grant, null()).1;
    let (client, byte) = (owned.as_deref(), c"".as_ptr().cast::<c_void>());
    unsafe {
        fails(
            myriad_client_poll(client, null_mut(), 8),
            InvalidArgument,
            "`event` is null",
        );
        fails(
            myriad_client_frame(client, null(), 8),
            InvalidArgument,
            "`input` is null",
        );
        fails(
            myriad_client_frame(client, byte, 0),
            InvalidArgument,
            "not 0",
        );
        fails(
            myriad_client_frame(client, byte, usize::MAX),
            InvalidArgument,
            "4096",
        );
        fails(
            myriad_client_send(client, null(), 3),
            InvalidArgument,
            "`message` is null",
        );
        fails(
            myriad_client_reconnect(client, null()),
            InvalidArgument,
            "`grant` is null",
        );
        fails(
            myriad_client_players(client, null_mut(), 0, 0, None),
            InvalidArgument,
            "`count`",
        );
    }
    fails(
        myriad_client_pose(client, None),
        InvalidArgument,
        "`pose` is null",
    );
    assert_eq!(
        myriad_client_pose(client, Some(&mut MaybeUninit::uninit())),
        Empty
    );
    assert_eq!(poll(client), Empty);
    let nested = with_session(client, |_| Ok(poll(client)));
    fails(nested, MyriadStatus::Busy, "another call");
    myriad_client_free(owned);
    myriad_client_free(None);
}

#[test]
fn structs_of_an_older_or_a_newer_caller_are_understood() {
    let read = |bytes: &[u8]| {
        let source = unsafe { Source::new(bytes.as_ptr(), bytes.len(), "input") }.unwrap();
        let input = source.read::<MyriadShooterInput>().ok();
        input.map(|input| (input.controls.forward, input.fire))
    };
    assert_eq!(read(&[0, 0, 0, 0, 9]), Some((9, 0)));
    assert_eq!(read(&[0, 0, 0, 0, 9, 0, 0, 0, 1, 0, 0, 0]), Some((9, 1)));
    assert_eq!(read(&[0, 0, 0, 0, 9, 0, 0, 0, 1, 0, 0, 5]), None);

    for (size, expected) in [(1, [1, 7, 7, 7]), (3, [1, 2, 0, 7])] {
        let mut bytes = [7u8; 4];
        unsafe { Target::new(bytes.as_mut_ptr(), size, "out") }
            .unwrap()
            .write([1u8, 2]);
        assert_eq!(bytes, expected);
    }
    let mut bytes = [7u8; 5];
    assert_eq!(unsafe { fill(bytes.as_mut_ptr(), 2, 2, 1..=9) }.unwrap(), 9);
    assert_eq!(bytes, [1, 0, 2, 0, 7]);
}

#[test]
fn rules_that_lack_something_or_do_not_fit_are_refused_with_the_remedy() {
    extern "C" fn spawn(_: *const c_void, _: *mut c_void, _: MyriadPosition) {}
    extern "C" fn pose(_: *const c_void, _: *const c_void, _: *mut MyriadPose) {}
    extern "C" fn step(
        _: *const c_void,
        _: *mut c_void,
        _: *const c_void,
        _: u32,
        _: *const Level,
        _: *mut MyriadStep,
    ) {
    }
    let make = |change: &dyn Fn(&mut MyriadRules)| {
        let mut rules: MyriadRules = unsafe { std::mem::zeroed() };
        (rules.name, rules.input_size, rules.state_size) = (c"tag".as_ptr(), 4, 4);
        rules.spawn = Some(spawn);
        rules.step = Some(step);
        rules.pose = Some(pose);
        change(&mut rules);
        let mut game = MaybeUninit::uninit();
        let status =
            unsafe { myriad_game_from_rules(&rules, size_of_val(&rules), Some(&mut game)) };
        assert_eq!(
            unsafe { game.assume_init() }.is_some(),
            status == MyriadStatus::Ok
        );
        status
    };
    fails(
        make(&|rules| rules.step = None),
        InvalidArgument,
        "`step` is null",
    );
    fails(
        make(&|rules| rules.hitbox_count = 1),
        InvalidArgument,
        "`hitboxes` is null",
    );
    fails(
        make(&|rules| rules.state_size = 1001),
        InvalidArgument,
        "MYRIAD_C_STATE_BYTES",
    );
    assert_eq!(make(&|_| {}), MyriadStatus::Ok);
    assert_eq!(CGame::name_and_version().0, "tag");
    fails(
        make(&|rules| rules.state_size = 8),
        InvalidArgument,
        "[4, 4, 0] bytes",
    );
    fails(
        make(&|rules| rules.version = 2),
        InvalidArgument,
        "\"tag\" version 0",
    );
}

/// A floor at height zero, and a wall across X at 3 m.
fn corner() -> Level {
    let floor = [[-50., 0., -50.], [50., 0., -50.], [0., 0., 50.]];
    let wall = [[3., -9., -50.], [3., -9., 50.], [3., 50., 0.]];
    let vertices = floor.into_iter().chain(wall).map(DVec3::from).collect();
    Level::from_mesh(
        Mesh::new(vertices, vec![[0, 1, 2], [3, 4, 5]]).unwrap(),
        Vec::new(),
    )
}

#[test]
fn a_sliding_body_keeps_its_own_velocity_until_a_wall_takes_it() {
    let (level, mut tuning) = (corner(), MyriadTuning::default());
    let size = size_of_val(&tuning);
    unsafe { myriad_tuning_default(&mut tuning, size) };
    let mut body = MyriadBody {
        velocity: [2000, 0, 1000],
        ..Default::default()
    };
    body.position.y = 1000;
    let slide = |body: &mut _, tuning: &MyriadTuning, dt_us| unsafe {
        myriad_body_slide(Some(body), Some(&level), tuning, size, dt_us)
    };
    (0..100).for_each(|_| assert_eq!(slide(&mut body, &tuning, 10_000), MyriadStatus::Ok));
    assert_eq!(
        body.position,
        MyriadPosition {
            x: 2000,
            y: 1000,
            z: 1000
        }
    );
    (0..100).for_each(|_| assert_eq!(slide(&mut body, &tuning, 10_000), MyriadStatus::Ok));
    assert!(
        (2630..=2650).contains(&body.position.x),
        "a radius from the wall: {body:?}"
    );
    assert_eq!((body.position.z, body.velocity), (2000, [0, 0, 1000]));

    let before = body;
    fails(
        slide(&mut body, &tuning, 50_001),
        InvalidArgument,
        "at most 50ms",
    );
    tuning.radius = f32::NAN;
    fails(slide(&mut body, &tuning, 1000), InvalidArgument, "`radius`");
    assert_eq!(body, before);
}

#[test]
fn a_ray_finds_the_wall_misses_the_sky_and_needs_a_direction() {
    let (level, mut hit) = (corner(), MaybeUninit::zeroed());
    let mut cast = |x, y| {
        let origin = MyriadPosition { x: 0, y: 500, z: 0 };
        myriad_level_raycast(
            Some(&level),
            origin,
            MyriadVector { x, y, z: 0.0 },
            9.0,
            Some(&mut hit),
        )
    };
    assert_eq!((cast(5.0, 0.0), cast(0.0, 1.0)), (MyriadStatus::Ok, Empty));
    fails(cast(0.0, 0.0), InvalidArgument, "direction");
    let hit = unsafe { hit.assume_init() };
    assert_eq!(
        (hit.distance, hit.position.x, hit.normal.x),
        (3.0, 3000, -1.0)
    );
}
