//! Headless Chromium, driven over WebDriver.

use std::io::{BufReader, Lines};
use std::process::{ChildStdout, Command};

use serde_json::{Value, json};

use super::{send, spawn};
use crate::process::{Process, eventually};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --window-size=1440,1000";

pub(super) struct Browser {
    session: String,
    _driver: Process,
    _output: Lines<BufReader<ChildStdout>>,
}

fn post(url: &str, body: Value) -> Value {
    let response = send("POST", url, &[], body.to_string());
    let mut answer: Value = serde_json::from_slice(response.body()).unwrap();
    assert!(response.status().is_success(), "{url}: {answer}");
    answer["value"].take()
}

impl Browser {
    /// Needs `chromedriver` on the path.
    pub(super) fn start() -> Self {
        let (_driver, mut _output) = spawn(Command::new("chromedriver").arg("--port=0"));
        let port = _output.by_ref().map(Result::unwrap).find_map(|line| {
            let (_, port) = line.split_once("successfully on port ")?;
            Some(port.trim_end_matches('.').to_owned())
        });
        let is_root = rustix::process::geteuid().is_root();
        let flags = Vec::from_iter(
            FLAGS
                .split_whitespace()
                .chain(is_root.then_some("--no-sandbox")),
        );
        let wanted = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "WARNING"}});
        let sessions = format!("http://127.0.0.1:{}/session", port.unwrap());
        let opened = post(&sessions, json!({"capabilities": {"alwaysMatch": wanted}}));
        let session = format!("{sessions}/{}", opened["sessionId"].as_str().unwrap());
        Self {
            session,
            _driver,
            _output,
        }
    }

    fn order(&self, command: &str, body: Value) -> Value {
        post(&format!("{}/{command}", self.session), body)
    }

    pub(super) fn open(&self, url: &str) {
        self.order("url", json!({"url": url}));
    }

    /// The value of an expression, or of the promise that it is.
    pub(super) fn evaluate(&self, expression: &str) -> Value {
        let script = format!("return (\n{expression}\n)");
        self.order("execute/sync", json!({"script": script, "args": []}))
    }

    /// The text of each element that `selector` finds.
    pub(super) fn texts(&self, selector: &str) -> Vec<String> {
        let found =
            format!("[...document.querySelectorAll({selector:?})].map((e) => e.textContent)");
        serde_json::from_value(self.evaluate(&found)).unwrap()
    }

    pub(super) fn shows(&self, selector: &str, text: &str) -> bool {
        self.texts(selector)
            .iter()
            .any(|shown| shown.contains(text))
    }

    #[track_caller]
    pub(super) fn wait_for(&self, selector: &str, text: &str) {
        eventually(|| self.shows(selector, text).then_some(()));
    }

    /// Moves the mouse to the middle of an element, and clicks there.
    pub(super) fn click(&self, selector: &str) {
        let steps = json!([
            {"type": "pointerMove", "origin": self.element(selector), "x": 0, "y": 0},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerUp", "button": 0},
        ]);
        self.act("pointer", steps);
    }

    /// Turns the wheel over the middle of an element.
    pub(super) fn scroll(&self, selector: &str, pixels: i32) {
        let origin = self.element(selector);
        let step = json!({"type": "scroll", "origin": origin, "x": 0, "y": 0, "deltaX": 0, "deltaY": pixels});
        self.act("wheel", json!([step]));
    }

    fn element(&self, selector: &str) -> Value {
        self.evaluate(&format!("document.querySelector({selector:?})"))
    }

    fn act(&self, device: &str, steps: Value) {
        self.order(
            "actions",
            json!({"actions": [{"type": device, "id": device, "actions": steps}]}),
        );
    }

    /// No exception, failed request or breach of the page's policy, and no markup from a string.
    #[track_caller]
    pub(super) fn assert_clean(&self) {
        assert_eq!(self.order("se/log", json!({"type": "browser"})), json!([]));
        assert!(self.texts("#pwned").is_empty());
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        send("DELETE", &self.session, &[], String::new());
    }
}
