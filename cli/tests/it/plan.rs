//! `myriad plan`, on figures that are easy to work through by hand.

use serde_json::{Value, json};

use crate::process::myriad;

const MACHINES: &str = r#"
[[machine]]
name = "big"
cores = 41
memory_gb = 128
nic_gbps = 10
monthly_price = 1000

[[machine]]
name = "fast card"
cores = 41
memory_gb = 128
nic_gbps = 100
monthly_price = 1500
price_per_tb = 1
included_tb = 1000
roles = ["relay"]
"#;

/// The plan, or the message of a refusal.
fn plan(machines: &[u8], arguments: &str) -> Result<Value, String> {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    let input = json!({"xdp_us_per_input": 5, "sockets_us_per_input": 10, "bytes_up": 59, "bytes_down": 34,
        "scale": [{"bytes_per_player": 1}, {"bytes_per_player": 32_000}]});
    let world =
        json!({"cell_cores": 0.8, "cell_bytes_per_update": 25, "history_mb_per_second": 20});
    let relay = json!({"viewers_per_core": 1000, "down_bits_per_second": 2_424_000,
        "packets_per_viewer_per_second": 250, "source_bits_per_second": 100e6});
    for (name, report) in [
        ("i", input),
        ("w", world),
        ("r", relay),
        ("x", json!({"io": "xdp"})),
        ("late", json!({"ticks_per_viewer_per_second": 60})),
    ] {
        write(name, report.to_string().as_bytes());
    }
    write("m", machines);
    let mut command = myriad(&format!("plan --machines m --report p {arguments}"));
    let output = command.current_dir(folder.path()).output().unwrap();
    if !output.status.success() {
        assert_eq!(output.status.code(), Some(2));
        return Err(String::from_utf8(output.stderr).unwrap());
    }
    Ok(serde_json::from_slice(&std::fs::read(folder.path().join("p")).unwrap()).unwrap())
}

fn tiers(machines: &str, flags: &str) -> Value {
    let plan = plan(
        machines.as_bytes(),
        &format!("i w r --headroom-percent 50 --spares 0 {flags}"),
    );
    let brief = |tier: &Value| json!([tier["machines"], tier["machine"], tier["bound_by"]]);
    plan.unwrap()["tiers"]
        .as_array()
        .unwrap()
        .iter()
        .map(brief)
        .collect()
}

#[test]
fn each_tier_gets_the_cheapest_machines_that_both_its_cpu_and_its_traffic_fit() {
    // Player servers: 500 cores at 20 a machine, against 102 Gbit/s at 5. World servers: 160 cells
    // of half a core, against 11 Gbit/s and 499 more copies of a cell, 45 in all.
    // Relays: 2,500 Gbit/s at 5 a machine cost 500,000, and at 50 cost 75,000, but
    // 746,000 more in traffic.
    assert_eq!(
        tiers(MACHINES, ""),
        json!([[25, "big", "cpu"], [10, "big", "nic"], [500, "big", "nic"]])
    );
    // With a tenth of the traffic to pay for, fast cards win, and fewer machines need a feed.
    assert_eq!(
        tiers(MACHINES, "--io sockets --mean-load-percent 10"),
        json!([
            [50, "big", "cpu"],
            [5, "big", "nic"],
            [50, "fast card", "cpu"]
        ])
    );
    assert_eq!(tiers(MACHINES, "--players 1000 --sites 10")[2][0], 10);
    let small = MACHINES.replace("memory_gb = 128", "memory_gb = 1");
    assert_eq!(tiers(&small, "")[0], json!([64, "big", "memory"]));
    // A core takes one cell of 0.4, and no part of another.
    let wide = MACHINES.replace("nic_gbps = 10\n", "nic_gbps = 400\n");
    assert_eq!(tiers(&wide, "--cells 20x10")[1], json!([5, "big", "cpu"]));
}

#[test]
fn the_cost_is_rent_and_the_traffic_beyond_what_is_included() {
    let flags = "i w r --headroom-percent 50 --spares 1 --mean-load-percent 10";
    let windows = MACHINES.replace('\n', "\r\n");
    let utf16 = "\u{feff}".encode_utf16().chain(windows.encode_utf16());
    let plan = plan(&Vec::from_iter(utf16.flat_map(u16::to_le_bytes)), flags).unwrap();
    // 242.4 Gbit/s for 2,629,800 s is 79,683 TB, of which 51,000 are included.
    let cost = 26_000.0 + 6000.0 + 51.0 * 1500.0 + 28_683.0;
    assert!(
        (plan["monthly_cost"].as_f64().unwrap() - cost).abs() < 1.0,
        "{plan}"
    );
    assert!((plan["monthly_cost_per_player"].as_f64().unwrap() - cost / 1e6).abs() < 1e-6);
}

#[test]
fn what_cannot_be_planned_is_refused_with_its_cause() {
    for (machines, arguments, cause) in [
        (MACHINES, "i w", "myriad bench relay"),
        (MACHINES, "i w late", "fell behind"),
        (
            &MACHINES.replace("= 10\n", "= 1\n"),
            "i w r --sites 9",
            "Gbit/s, which no world-server has",
        ),
        (MACHINES, "i w r r", "give one of each"),
        (MACHINES, "i w r x", "x: it is no report"),
        (MACHINES, "i w r --cells 10x10", "a cell takes 0.80 cores"),
        (
            &MACHINES.replace("= 10\n", "= 0\n"),
            "i w r",
            "\"big\" has nic_gbps = 0",
        ),
        (
            &MACHINES.replace("cores", "cpus"),
            "i w r",
            "unknown field `cpus`",
        ),
        (
            &MACHINES.replace("= 1000\n\n", "= 1000\nroles = []\n"),
            "i w r",
            "no machine has the role",
        ),
    ] {
        let refusal = plan(machines.as_bytes(), arguments).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
