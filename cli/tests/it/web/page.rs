//! The console in Chromium.

use rustix::process::Signal;

use super::browser::Browser;
use super::{Dev, MARKUP};

/// Whether anything is drawn at the middle of the players' canvas.
const INK: &str = "(({ width, height }, context) => {
    context.drawImage(dots, -width >> 1, -height >> 1);
    return context.getImageData(0, 0, 1, 1).data[3] > 0;
})(dots, new OffscreenCanvas(1, 1).getContext('2d'))";

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_page_shows_a_cluster_and_follows_a_player_whose_name_stays_text() {
    let mut dev = Dev::start("--cells 2x2");
    let (browser, id) = (Browser::start(), "76561198000000001");
    browser.open(&dev.console);
    dev.add_player(id, MARKUP);
    dev.add_player("76561198000000002", "Ada");
    let mut until = |selector, text| dev.play_until(|| browser.shows(selector, text).then_some(()));
    until("#showing", "2 players in view");
    until("#health", "Healthy");
    until("#roll bdi", MARKUP);
    until("#servers li", "World server 02 players4 cells");
    assert_eq!(browser.texts("#servers li").len(), 4);
    assert_eq!(browser.texts("#headlines dd")[0], "2");
    let lines = "[...document.querySelectorAll('.plot .line')].filter((line) => line.getTotalLength()).length";
    dev.play_until(|| (browser.evaluate(lines) == 8).then_some(()));

    // Choosing it from the list brings it to the middle of the map.
    let whole_scale = browser.texts("#scale");
    browser.click("#roll button");
    dev.play_until(|| {
        (browser.shows("#scale", "10 m") && browser.evaluate(INK) == true).then_some(())
    });
    assert_eq!(browser.texts("#selected h3"), [MARKUP]);
    assert_eq!(browser.texts("#selected dd")[..2], [id, "0"]);
    browser.scroll("#dots", -400);
    dev.play_until(|| browser.shows("#scale", "5 m").then_some(()));
    browser.click("#fit");
    let is_let_go = || browser.evaluate("selected.hidden") == true;
    dev.play_until(|| (browser.texts("#scale") == whole_scale && is_let_go()).then_some(()));
    browser.assert_clean();

    let elsewhere = format!(
        "fetch('{}', {{ mode: 'no-cors' }}).then(() => 'loaded', () => 'refused')",
        dev.metrics
    );
    assert_eq!(browser.evaluate(&elsewhere), "refused");
    assert_eq!(dev.process.stop(Signal::INT), Some(0));
    browser.wait_for("#health", "Disconnected");
}
