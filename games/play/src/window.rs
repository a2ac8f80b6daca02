//! The window: its events go to the pilot, and each frame goes to the GPU.

use std::time::Instant;

use miniquad::conf::Conf;
use miniquad::{EventHandler, KeyCode, KeyMods, MouseButton, window};
use myriad_proto::glam::Vec2;

use crate::gpu::Gpu;
use crate::picture::Picture;
use crate::pilot::{Button, Pilot};
use crate::round::Round;

#[derive(clap::Args)]
#[group(id = "window")]
pub(crate) struct Flags {
    /// Fill the screen.
    #[arg(long)]
    fullscreen: bool,
    /// Do without anti-aliasing, which is slow where there is no GPU.
    #[arg(long)]
    no_antialiasing: bool,
}

struct Window {
    /// Until the player quits.
    round: Option<Round>,
    gpu: Gpu,
    picture: Picture,
    start: Instant,
    has_mouse: bool,
}

pub(crate) fn check_display() -> anyhow::Result<()> {
    anyhow::ensure!(
        !cfg!(target_os = "linux") || std::env::var_os("DISPLAY").is_some(),
        "DISPLAY is not set; run it on a desktop with X11 or XWayland"
    );
    Ok(())
}

/// Plays until the window is closed.
pub(crate) fn run(round: Round, flags: &Flags) {
    let conf = Conf {
        window_title: "Myriad".into(),
        window_width: 1280,
        window_height: 720,
        sample_count: if flags.no_antialiasing { 1 } else { 4 },
        fullscreen: flags.fullscreen,
        ..Conf::default()
    };
    miniquad::start(conf, move || {
        let gpu = Gpu::new(round.client().setup().level());
        Box::new(Window {
            gpu: gpu.unwrap_or_else(|error| fail(&error)),
            round: Some(round),
            picture: Picture::default(),
            start: Instant::now(),
            has_mouse: false,
        })
    });
}

/// On some platforms the event loop never returns, so an error cannot be passed back through it.
fn fail(error: &anyhow::Error) -> ! {
    crate::report(error);
    std::process::exit(1)
}

fn button(key: KeyCode) -> Option<Button> {
    Some(match key {
        KeyCode::W | KeyCode::Up => Button::Forward,
        KeyCode::S | KeyCode::Down => Button::Back,
        KeyCode::A | KeyCode::Left => Button::Left,
        KeyCode::D | KeyCode::Right => Button::Right,
        KeyCode::Space => Button::Jump,
        KeyCode::C | KeyCode::LeftControl => Button::Crouch,
        KeyCode::R => Button::Reload,
        _ => return None,
    })
}

impl Window {
    fn steer(&mut self, change: impl FnOnce(&mut Pilot)) {
        if let Some(round) = self.round.as_mut().filter(|_| self.has_mouse) {
            change(&mut round.pilot);
        }
    }

    fn hold_mouse(&mut self, held: bool) {
        self.steer(Pilot::release_all);
        self.has_mouse = held;
        window::set_cursor_grab(held);
        window::show_mouse(!held);
    }
}

impl EventHandler for Window {
    fn update(&mut self) {}

    fn draw(&mut self) {
        let Some(round) = &mut self.round else {
            return;
        };
        let (now, screen) = (self.start.elapsed(), Vec2::from(window::screen_size()));
        round.advance(now);
        let camera = self.picture.compose(round, now, screen, self.has_mouse);
        let statistics = round.client().statistics();
        round
            .graph
            .add(now, &statistics, self.start.elapsed() - now);
        self.gpu.draw(&camera, &self.picture);
    }

    fn raw_mouse_motion(&mut self, right: f32, down: f32) {
        self.steer(|pilot| pilot.look(right, down));
    }

    fn mouse_button_down_event(&mut self, button: MouseButton, _: f32, _: f32) {
        match button {
            MouseButton::Left if self.has_mouse => self.steer(|pilot| pilot.press(Button::Fire)),
            MouseButton::Left => self.hold_mouse(true),
            _ => {}
        }
    }

    fn mouse_button_up_event(&mut self, button: MouseButton, _: f32, _: f32) {
        if button == MouseButton::Left {
            self.steer(|pilot| pilot.release(Button::Fire));
        }
    }

    fn key_down_event(&mut self, key: KeyCode, _: KeyMods, is_repeat: bool) {
        match (key, button(key)) {
            (_, Some(button)) => self.steer(|pilot| pilot.press(button)),
            _ if is_repeat => {}
            (KeyCode::Escape, _) if self.has_mouse => self.hold_mouse(false),
            (KeyCode::Escape, _) => window::request_quit(),
            _ => {}
        }
    }

    fn key_up_event(&mut self, key: KeyCode, _: KeyMods) {
        if let Some(button) = button(key) {
            self.steer(|pilot| pilot.release(button));
        }
    }

    /// This is also how the loss of focus is reported.
    fn window_minimized_event(&mut self) {
        self.hold_mouse(false);
    }

    fn quit_requested_event(&mut self) {
        if let Some(Err(error)) = self.round.take().map(Round::leave) {
            fail(&error);
        }
    }
}
