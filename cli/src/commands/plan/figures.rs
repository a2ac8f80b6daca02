//! The measurements that a plan starts from.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use serde::Serialize;
use serde_json::{Map, Value};

/// Each figure's key, and the benchmark that reports it.
const KEYS: [(&str, &str); 12] = [
    ("xdp_us_per_input", "input"),
    ("sockets_us_per_input", "input"),
    ("bytes_up", "input"),
    ("bytes_down", "input"),
    ("bytes_per_player", "input"),
    ("cell_cores", "world"),
    ("cell_bytes_per_update", "world"),
    ("history_mb_per_second", "world"),
    ("viewers_per_core", "relay"),
    ("down_bits_per_second", "relay"),
    ("packets_per_viewer_per_second", "relay"),
    ("source_bits_per_second", "relay"),
];

/// A benchmark under these rates merged its work, which makes it look cheap.
const KEPT_UP: [(&str, f64); 2] = [
    ("cell_updates_per_second", 950_000.0),
    ("ticks_per_viewer_per_second", 95.0),
];

#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Figures(BTreeMap<&'static str, f64>);

impl Figures {
    /// Takes what one report has.
    pub(super) fn add(&mut self, text: &str) -> anyhow::Result<()> {
        let mut report: Map<String, Value> = serde_json::from_str(text)?;
        // Memory is measured at several sizes, and means most at the largest, which is the last.
        let largest = report
            .get("scale")
            .and_then(|scale| scale.as_array()?.last());
        let memory = largest
            .and_then(|scale| scale.get("bytes_per_player"))
            .cloned();
        report.extend(memory.map(|bytes| ("bytes_per_player".to_owned(), bytes)));

        // The same cell fed by many workers, if that was measured, is the truer figure.
        let of_fleet = report
            .get("shared_streams")
            .and_then(Value::as_object)
            .cloned();
        report.extend(of_fleet.unwrap_or_default());
        for (key, least) in KEPT_UP {
            if let Some(rate) = report.get(key).and_then(Value::as_f64) {
                let remedy = "run it again on a quiet machine";
                ensure!(
                    rate >= least,
                    "the benchmark fell behind: {key} is {rate:.0}, under {least}; {remedy}"
                );
            }
        }

        let known = self.0.len();
        for (key, _) in KEYS {
            let Some(value) = report.get(key) else {
                continue;
            };
            let figure = value.as_f64().filter(|figure| *figure > 0.0);
            let figure =
                figure.with_context(|| format!("{key} is {value}, not a number above 0"))?;
            let is_new = self.0.insert(key, figure).is_none();
            ensure!(
                is_new,
                "an earlier report has {key} too; give one of each benchmark"
            );
        }
        let is_report = self.0.len() > known;
        ensure!(
            is_report,
            "it is no report of `bench input`, `bench world` or `bench relay`"
        );
        Ok(())
    }

    pub(super) fn get(&self, key: &str) -> anyhow::Result<f64> {
        self.0.get(key).copied().with_context(|| {
            let (_, bench) = KEYS
                .iter()
                .find(|(known, _)| *known == key)
                .expect("it is listed");
            format!(
                "no report has {key}; add that of a whole `myriad bench {bench} --report FILE.json`"
            )
        })
    }
}
