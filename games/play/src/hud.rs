//! What is laid over the world: crosshair, hit marker, health, kill feed and network graph.

use std::time::Duration;

use myriad_proto::glam::{Vec2, vec2};
use myriad_shooter::FIRE_INTERVAL_MICROS;
use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster_width};

use crate::graph::{SAMPLES, Sample};
use crate::round::{Round, fading};

pub(crate) const FONT: (FontWeight, RasterHeight) = (FontWeight::Regular, RasterHeight::Size16);
pub(crate) const GLYPH: Vec2 = vec2(get_raster_width(FONT.0, FONT.1) as f32, FONT.1.val() as f32);
/// The font has this many glyphs, by their ASCII codes. The first is solid.
pub(crate) const GLYPHS: u8 = 128;

type Colour = [f32; 4];
const WHITE: Colour = [1.0, 1.0, 1.0, 1.0];
const PANEL: Colour = [0.04, 0.06, 0.09, 0.62];
const RED: Colour = [1.0, 0.25, 0.2, 1.0];
const GOLD: Colour = [1.0, 0.82, 0.3, 1.0];
const GREEN: Colour = [0.45, 0.9, 0.5, 1.0];
const BLUE: Colour = [0.45, 0.75, 1.0, 1.0];
const MARGIN: f32 = 16.0;
const LINE: f32 = 20.0;

/// A rectangle or a glyph, in pixels from the top left.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quad {
    corner: Vec2,
    size: Vec2,
    colour: Colour,
    glyph: f32,
}

/// How many other players the SDK knows of, and how many of them are in front of the camera.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Census {
    pub(crate) in_view: usize,
    pub(crate) on_screen: usize,
}

struct Hud<'a> {
    quads: &'a mut Vec<Quad>,
    round: &'a Round,
    now: Duration,
    screen: Vec2,
}

pub(crate) fn compose(
    quads: &mut Vec<Quad>,
    round: &Round,
    now: Duration,
    (screen, census, has_mouse): (Vec2, Census, bool),
) {
    let mut hud = Hud {
        quads,
        round,
        now,
        screen,
    };
    let hurt = fading(round.flashes.hurt, now, 0.4);
    if hurt > 0.0 {
        hud.rectangle(Vec2::ZERO, screen, [0.8, 0.0, 0.0, 0.2 * hurt]);
    }
    hud.crosshair();
    hud.vitals();
    hud.feed();
    hud.graph(census);
    if let Some(text) = banner(round, has_mouse) {
        hud.label(vec2(screen.x / 2.0, screen.y * 0.3), 0.5, &text, WHITE);
    }
}

fn banner(round: &Round, has_mouse: bool) -> Option<String> {
    let client = round.client();
    Some(match round.ended {
        Some(reason) => format!("Disconnected: {reason}"),
        None if round.is_relinking() => "Finding another server...".into(),
        None if !client.is_playing() => "Joining...".into(),
        None if !has_mouse => {
            "Click to play: WASD moves, Space jumps, C crouches, R reloads. Esc quits.".into()
        }
        None if client.state().health == 0 => "You died. Respawning...".into(),
        None => return None,
    })
}

impl Hud<'_> {
    fn rectangle(&mut self, corner: Vec2, size: Vec2, colour: Colour) {
        self.quads.push(Quad {
            corner,
            size,
            colour,
            glyph: 0.0,
        });
    }

    fn text(&mut self, corner: Vec2, text: &str, colour: Colour) {
        let glyphs = text.bytes().enumerate().map(|(column, code)| Quad {
            corner: corner.round() + Vec2::X * GLYPH.x * column as f32,
            size: GLYPH,
            colour,
            glyph: code.clamp(b' ', GLYPHS - 1).into(),
        });
        self.quads.extend(glyphs);
    }

    /// Text on a panel. `align` is the share of its width that lies left of `anchor`.
    fn label(&mut self, anchor: Vec2, align: f32, text: &str, colour: Colour) {
        let size = vec2(GLYPH.x * text.len() as f32 + 16.0, LINE + 2.0);
        let corner = anchor - Vec2::X * size.x * align;
        self.rectangle(corner, size, PANEL);
        self.text(corner + vec2(8.0, 3.0), text, colour);
    }

    fn crosshair(&mut self) {
        let (middle, flashes) = ((self.screen / 2.0).round(), self.round.flashes);
        for (grown, colour) in [(1.0, PANEL), (0.0, WHITE)] {
            for way in [Vec2::X, Vec2::Y, Vec2::NEG_X, Vec2::NEG_Y] {
                let half = way.abs() * 2.0 + 1.0 + grown;
                self.rectangle(middle + way * 7.0 - half, half * 2.0, colour);
            }
        }
        let markers = [(flashes.hit, 0.35, GOLD), (flashes.killed, 0.7, RED)];
        for (happened, seconds, [r, g, b, _]) in markers {
            let alpha = (2.0 * fading(happened, self.now, seconds)).min(1.0);
            for way in [
                vec2(1.0, 1.0),
                vec2(1.0, -1.0),
                vec2(-1.0, 1.0),
                vec2(-1.0, -1.0),
            ] {
                for pixels in 9..18u8 {
                    let dot = middle + way * f32::from(pixels) - 1.5;
                    self.rectangle(dot, Vec2::splat(3.0), [r, g, b, alpha]);
                }
            }
        }
    }

    fn vitals(&mut self) {
        let state = self.round.client().state();
        let corner = vec2(self.screen.x / 2.0 - 150.0, self.screen.y - MARGIN - 46.0);
        self.rectangle(corner, vec2(300.0, 46.0), PANEL);
        let rounds = match state.cooldown > FIRE_INTERVAL_MICROS {
            true => "--".to_owned(),
            false => state.ammunition.to_string(),
        };
        let text = format!(
            "health {:<3}    ammo {rounds:<2}    kills {}",
            state.health, state.kills
        );
        self.text(corner + vec2(10.0, 6.0), &text, WHITE);
        let colour = if state.health > 25 { GREEN } else { RED };
        self.rectangle(
            corner + vec2(10.0, 28.0),
            vec2(2.8 * f32::from(state.health), 9.0),
            colour,
        );
    }

    fn feed(&mut self) {
        let (round, me) = (self.round, self.round.client().player());
        for (row, kill) in round.feed.lines(self.now).enumerate() {
            let anchor = vec2(self.screen.x - MARGIN, MARGIN + (LINE + 5.0) * row as f32);
            let colour = if kill.involves(me) { GOLD } else { WHITE };
            self.label(anchor, 1.0, &kill.text(me), colour);
        }
    }

    fn graph(&mut self, census: Census) {
        let (client, graph) = (self.round.client(), &self.round.graph);
        let (link, view) = (
            client.statistics(),
            client.view().map(|view| view.statistics()),
        );
        let ms = |time: Duration| time.as_secs_f32() * 1000.0;
        let delay = ms(view.unwrap_or_default().delay);
        let (up, down) = (
            link.bits_per_second_up / 1000,
            link.bits_per_second_down / 1000,
        );
        let (lost_up, lost_down) = (link.loss_up * 100.0, link.loss_down * 100.0);
        let mut at = Vec2::splat(MARGIN);
        self.rectangle(
            at,
            vec2(3.0 * SAMPLES as f32 + 20.0, 6.0 * LINE + 82.0),
            PANEL,
        );
        at += vec2(10.0, 8.0);

        let text = format!(
            "round trip {:.1} ms, jitter {:.1}",
            ms(link.round_trip),
            ms(link.jitter)
        );
        self.plot(&mut at, &text, GREEN, 20.0, |sample| {
            (sample.round_trip_ms, sample.mispredicted)
        });
        let text = format!("down {down} kbit/s, up {up}");
        self.plot(&mut at, &text, BLUE, 200.0, |sample| {
            (sample.kilobits_down, sample.lossy)
        });
        for line in [
            format!("loss {lost_down:.0}% down, {lost_up:.0}% up; buffer {delay:.0} ms"),
            format!(
                "hits {}/{}, mispredictions {}",
                link.hits_confirmed, link.hits_on_screen, link.mispredictions
            ),
            format!(
                "{} players in view, {} ahead",
                census.in_view, census.on_screen
            ),
            format!("frame {:.2} ms of CPU", graph.median_frame_ms()),
        ] {
            self.text(at, &line, WHITE);
            at.y += LINE;
        }
    }

    /// A title over bars that reach at least to `least`. `read` gives a height, and whether it is red.
    fn plot(
        &mut self,
        at: &mut Vec2,
        title: &str,
        colour: Colour,
        least: f32,
        read: fn(&Sample) -> (f32, bool),
    ) {
        const HEIGHT: f32 = 30.0;
        self.text(*at, title, colour);
        at.y += LINE + HEIGHT;
        let samples = self.round.graph.samples();
        let top = samples.iter().map(|it| read(it).0).fold(least, f32::max);
        for (column, (value, is_bad)) in (SAMPLES - samples.len()..).zip(samples.iter().map(read)) {
            let size = vec2(2.0, (value / top * HEIGHT).max(1.0).round());
            let corner = *at + vec2(3.0 * column as f32, -size.y);
            self.rectangle(corner, size, if is_bad { RED } else { colour });
        }
        at.y += 4.0;
    }
}
