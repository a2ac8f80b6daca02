//! `myriad level`, run as a user runs it.

use std::process::Command;

use serde_json::{Value, json};

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/data");

/// A floor of 20 × 20 m at a height of 1 m.
const FLOOR: &str = "v 0 1 0\nv 20 1 0\nv 20 1 20\nv 0 1 20\nf 1 2 3 4\n";

struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

/// Runs `myriad level` in a folder that holds `files`.
fn level(arguments: &[&str], files: &[(&str, &str)]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_myriad"));
    let output = command
        .arg("level")
        .args(arguments)
        .current_dir(&folder)
        .output()
        .unwrap();
    Run {
        status: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

fn raycast(rays: &str, flags: &[&str]) -> Run {
    let arguments = [&["raycast", "a.obj", "--rays", "rays.csv"], flags].concat();
    level(&arguments, &[("a.obj", FLOOR), ("rays.csv", rays)])
}

fn check(obj: &str, flags: &[&str]) -> Run {
    level(&[&["check", "a.obj"], flags].concat(), &[("a.obj", obj)])
}

#[test]
fn raycast_prints_one_line_a_row_in_metres_from_either_side() {
    let run = raycast(
        "ox,oy,oz,dx,dy,dz\n5,5,5,30,-40,0\n5,5,5,0,1,0\n5,-1,5,0,0.1,0\n",
        &[],
    );
    assert_eq!(
        (run.status, &*run.stdout),
        (0, "5.000000\nmiss\n2.000000\n")
    );
}

#[test]
fn raycast_follows_the_flags_that_place_the_level() {
    let run = raycast(
        "-70,0,5,0,-1,0",
        &["--scale", "2", "--offset", "-100,-10,0"],
    );
    assert_eq!(run.stdout, "8.000000\n");
    assert_eq!(raycast("5,5,0,0,0,-1", &["--up", "z"]).stdout, "1.000000\n");
}

#[test]
fn bad_input_exits_with_2_and_prints_no_results() {
    for (run, cause) in [
        (
            raycast("5,5,5,0,-1,0\n5,5,five,0,-1,0\n", &[]),
            "rays.csv: line 2: `oz` must be a plain number such as 12.5, not `five`",
        ),
        (raycast("5,5,5,0,-1,0", &["--scale", "-1"]), "`scale`"),
        (check("f 1 2 3\n", &[]), "a.obj: line 1"),
        (check(FLOOR, &["--offset", "1,2"]), "3 numbers"),
        (level(&["check", "gone.glb"], &[]), "gone.glb"),
    ] {
        assert_eq!((run.status, &*run.stdout), (2, ""));
        assert!(
            run.stderr.contains(cause),
            "{:?} lacks {cause:?}",
            run.stderr
        );
    }
}

#[test]
fn check_reports_triangles_and_bounds() {
    let run = check(FLOOR, &["--json", "--strict"]);
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(report["triangles"], 2);
    assert_eq!(report["bounds_min"], json!([0.0, 1.0, 0.0]));
    assert_eq!(report["bounds_max"], json!([20.0, 1.0, 20.0]));
    assert_eq!((run.status, &report["problems"]), (0, &json!([])));
}

#[test]
fn check_names_each_problem_and_fails_for_it_only_when_strict() {
    let with_sliver = format!("{FLOOR}v 10 1 0\nf 1 5 2\n");
    let cases: [(&str, &[&str], &str); _] = [
        (&with_sliver, &[], "zero area"),
        (FLOOR, &["--up", "z"], "no walkable ground"),
        (FLOOR, &["--up", "z"], "--up y"),
        (FLOOR, &["--scale", "0.01"], "only 0.200 m across"),
        (FLOOR, &["--scale", "100"], "centimetres"),
        (FLOOR, &["--scale", "10000"], "at most 100000 m"),
        (
            FLOOR,
            &["--spawn", "5,1,5", "--spawn", "-5,1,5"],
            "[-5.0, 1.0, 5.0]",
        ),
    ];
    for (obj, flags, problem) in cases {
        let run = check(obj, flags);
        assert_eq!(run.status, 0);
        assert!(
            run.stdout.contains(problem),
            "{:?} lacks {problem:?}",
            run.stdout
        );
    }
    assert_eq!(check(&with_sliver, &["--strict"]).status, 1);
}

/// How many of the recorded rays `file` answers differently, by more than `tolerance` metres.
fn disagreements(file: &str, rays: &str, tolerance: f64) -> usize {
    let rays = format!("{DATA}/rays/{rays}_rays.csv");
    let run = level(
        &["raycast", &format!("{DATA}/{file}"), "--rays", &rays],
        &[],
    );
    assert_eq!(run.stdout.lines().count(), 1000, "{}", run.stderr);
    let table = std::fs::read_to_string(rays).unwrap();
    let agree = |row: &str, answer: &str| match row.rsplit(',').next().unwrap().parse::<f64>() {
        Ok(expected) => answer
            .parse()
            .is_ok_and(|found: f64| (found - expected).abs() <= tolerance),
        Err(_) => answer == "miss",
    };
    let pairs = table.lines().skip(1).zip(run.stdout.lines());
    pairs.filter(|(row, answer)| !agree(row, answer)).count()
}

#[test]
#[ignore = "needs ../shared/data"]
fn raycast_agrees_with_trimesh_to_a_millimetre() {
    assert_eq!(disagreements("levels/zdm2.glb", "zdm2", 0.001), 0);
    assert_eq!(disagreements("levels/dungeon.obj", "dungeon", 0.001), 0);
}

#[test]
#[ignore = "needs ../shared/data"]
fn lossy_compression_moves_few_rays_by_five_centimetres() {
    for file in ["formats/zdm2_draco.glb", "formats/zdm2_meshopt.glb"] {
        assert!(disagreements(file, "zdm2", 0.05) <= 20, "{file}");
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn check_counts_the_arenas_published_zero_area_triangles() {
    let run = level(
        &["check", "--json", &format!("{DATA}/levels/zdm2.glb")],
        &[],
    );
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(report["zero_area_triangles"], 1134);
}
