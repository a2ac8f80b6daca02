use clap::Parser;

use super::*;

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    args: Args,
}

fn replies(input: &[u8], prompt: bool) -> Vec<String> {
    let command = Command::parse_from(["db", "--embedded", "--cells", "2x2"]);
    let (mut backend, mut output) = (Backend::open(&command.args).unwrap(), Vec::new());
    serve(&mut backend, input, &mut output, prompt).unwrap();
    String::from_utf8(output)
        .unwrap()
        .lines()
        .map(str::to_owned)
        .collect()
}

/// Each line is a request, ` -> `, and its answer.
fn check(script: &str, prompt: bool) {
    let pairs = script
        .trim()
        .lines()
        .map(|line| line.split_once(" -> ").unwrap());
    let (requests, expected): (Vec<&str>, Vec<&str>) = pairs.unzip();
    assert_eq!(
        replies(requests.join("\r\n\n").as_bytes(), prompt),
        expected
    );
}

#[test]
fn a_pipe_answers_between_puts_and_across_cells() {
    let script = r#"
{"op":"put","id":7,"time_ms":100,"position":[10,1,20],"shape":{"sphere":0.5}} -> {"ok":true}
{"op":"raycast","time_ms":100,"origin":[0,1,20],"direction":[1,0,0],"max_distance":200} -> {"hit":{"id":7,"distance":9.5}}
{"op":"within","time_ms":100,"center":[12,1,20],"radius":5} -> {"ids":[7]}
{"op":"put","id":7,"time_ms":300,"position":[1990,1,20],"shape":{"sphere":0.5}} -> {"ok":true}
{"op":"raycast","time_ms":200.5,"origin":[900,1,20],"direction":[3,0,0],"max_distance":200} -> {"hit":{"id":7,"distance":104.45}}
{"op":"raycast","time_ms":99,"origin":[0,1,20],"direction":[1,0,0],"max_distance":200} -> {"hit":null}
{"op":"within","time_ms":301,"center":[0,0,0],"radius":5} -> {"error":"301 ms is outside the history, which runs from 0 ms to 300 ms"}
"#;
    check(script, false);
}

#[test]
fn the_prompt_takes_words_and_has_teleports_conditions_and_expiry() {
    let script = r#"
put id=1 time_ms=0 position=[0, 0, 0] shape={"box":[2,1,1]} yaw=90 if_version=0 -> {"ok":true}
put id=1 position=[9,0,0] shape={"sphere":1} if_version=0 -> {"error":"the condition failed: the object is at version 1"}
sphere_cast origin=[-5,0,0] direction=[1,0,0] max_distance=9 radius=0.5 -> {"hit":{"id":1,"distance":3.5}}
put id=1 time_ms=100 position=[50,0,0] shape={"sphere":1} teleport=true ttl_ms=50 -> {"ok":true}
within ago_ms=50 center=[25,0,0] radius=20 -> {"ids":[]}
put id=2 time_ms=150 position=[60,0,0] shape={"sphere":1} layers=2 -> {"ok":true}
nearest center=[0,0,0] count=5 -> {"ids":[2]}
nearest center=[0,0,0] count=5 time_ms=149 layers=1 -> {"ids":[1]}
get id=1 -> {"object":null}
"#;
    check(script, true);
}

#[test]
fn puts_may_come_out_of_order_and_whole_numbers_may_have_a_point() {
    let script = r#"
put id=7.0 time_ms=300 position=[1500,0,0] shape={"sphere":1} layers=1e0 -> {"ok":true}
put id=7 time_ms=400 position=[0,0,1500] shape={"sphere":1} teleport=true -> {"ok":true}
put id=7 time_ms=100 position=[500,0,0] shape={"sphere":1} -> {"ok":true}
put id=7 time_ms=320 position=[1520,0,0] shape={"sphere":1} -> {"ok":true}
within time_ms=200 center=[1000,0,0] radius=0.01 -> {"ids":[7]}
within time_ms=310 center=[1510,0,0] radius=0.01 -> {"ids":[7]}
within time_ms=399 center=[1520,0,0] radius=0.01 -> {"ids":[7]}
nearest center=[0,0,1500] count=1.0 max_distance=1 ignore=[8.0] -> {"ids":[7]}
get id=7.5 -> {"error":"`id`: invalid type: floating point `7.5`, expected u64"}
"#;
    check(script, true);
}

#[test]
fn a_bad_line_names_its_cause_and_the_next_is_served() {
    let long = format!("{{\"op\":\"{}\"}}", "x".repeat(MAX_LINE_BYTES));
    let cases: [(&[u8], &str); 8] = [
        (b"put id=1", "one JSON object"),
        (b"{\"op\":\"\xff\"}", "one JSON object"),
        (long.as_bytes(), "at most 1048576 bytes"),
        (br#"{"op":"fly"}"#, "no op `fly`"),
        (br#"{"op":"within","center":[0,0],"radius":1}"#, "`center`"),
        (
            br#"{"op":"within","center":[0,0,0],"radius":1e300}"#,
            "200000 m",
        ),
        (
            br#"{"op":"raycast","origin":[0,0,0],"direction":[0,0,0],"max_distance":1}"#,
            "not zero",
        ),
        (
            br#"{"op":"put","id":1,"time":5,"position":[0,0,0],"shape":{"sphere":1}}"#,
            "no `time`",
        ),
    ];
    for (line, cause) in cases {
        let replies = replies(&[line, b"\n{\"op\":\"get\",\"id\":1}"].concat(), false);
        assert!(
            replies[0].starts_with("{\"error\":") && replies[0].contains(cause),
            "{replies:?}"
        );
        assert_eq!(replies[1..], [r#"{"object":null}"#]);
    }
}
