//! A load test's page in Chromium.

use serde_json::{Value, json};

use super::MARKUP;
use super::browser::Browser;
use crate::process::{myriad, take_turn};

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_page_of_a_load_test_shows_its_report_and_keeps_strings_as_text() {
    let (_turn, folder) = (take_turn(), tempfile::tempdir().unwrap());
    let flags = "--players 4 --seconds 2.5 --rtt-ms 20 --max-input-to-state-ms 1 --log warn";
    let mut loadtest = myriad(&format!("loadtest {flags} --report r.json --html r.html"));
    assert_eq!(
        loadtest
            .current_dir(&folder)
            .output()
            .unwrap()
            .status
            .code(),
        Some(1)
    );
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let mut report: Value = serde_json::from_str(&read("r.json")).unwrap();

    let browser = Browser::start();
    browser.open(&format!("file://{}/r.html", folder.path().display()));
    browser.wait_for("#verdict strong", "Failed");
    assert_eq!(
        json!(browser.texts("#missed li")),
        report["objectives_missed"]
    );
    assert_eq!(browser.texts("#headlines b")[0], "4");
    assert_eq!(browser.texts("#servers tbody tr").len(), 4);
    let drawn = "[...document.querySelectorAll('.plot')].filter((plot) => plot.querySelector('.line')?.getTotalLength()).length";
    crate::process::eventually(|| (browser.evaluate(drawn) == 9).then_some(()));
    assert_eq!(
        browser.evaluate("performance.getEntriesByType('resource').length"),
        0
    );
    browser.assert_clean();

    // The same page with another report in it: a search, and markup in every string.
    report["objectives_missed"] = json!([]);
    report["scenario"] = json!(MARKUP);
    report["login_failures"] = json!({MARKUP: 2});
    report["servers"][0]["name"] = json!(MARKUP);
    let trial =
        json!({"players": 8000, "objectives_missed": [MARKUP], "servers": report["servers"]});
    report["capacity"] = json!({"players": 4000, "is_lower_bound": true, "trials": [trial]});
    let page = read("r.html");
    let (before, rest) = page.split_once(r#"application/json">"#).unwrap();
    let (data, after) = (
        report.to_string().replace('<', "\\u003c"),
        &rest[rest.find('<').unwrap()..],
    );
    std::fs::write(
        folder.path().join("s.html"),
        format!(r#"{before}application/json">{data}{after}"#),
    )
    .unwrap();
    browser.open(&format!("file://{}/s.html", folder.path().display()));
    browser.wait_for("#verdict", "Capacity: at least 4,000 players");
    assert_eq!(browser.texts("#verdict strong"), ["Passed"]);
    for place in ["header", "#trials", "#servers", "#failures", ".legend"] {
        browser.wait_for(place, MARKUP);
    }
    browser.assert_clean();
}
