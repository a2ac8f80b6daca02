//! From keys and the mouse to the game's input.

use myriad_game::movement::Controls;
use myriad_proto::Aim;
use myriad_shooter::Input;

/// Short of straight up, where the view would have no left and right.
const MAX_PITCH_DEGREES: f32 = 89.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Button {
    Forward,
    Back,
    Left,
    Right,
    Jump,
    Crouch,
    Fire,
    Reload,
}

#[derive(Debug, Default)]
pub(crate) struct Pilot {
    degrees_per_count: f32,
    yaw: f32,
    pitch: f32,
    /// A bit for each button.
    held: u8,
    /// Those pressed since an input was last taken, so that a tap between two inputs counts.
    tapped: u8,
}

impl Pilot {
    pub(crate) fn new(degrees_per_count: f32) -> Self {
        Self {
            degrees_per_count,
            ..Self::default()
        }
    }

    pub(crate) fn look(&mut self, right: f32, down: f32) {
        self.yaw = (self.yaw - right * self.degrees_per_count).rem_euclid(360.0);
        self.pitch -= down * self.degrees_per_count;
        self.pitch = self.pitch.clamp(-MAX_PITCH_DEGREES, MAX_PITCH_DEGREES);
    }

    pub(crate) fn press(&mut self, button: Button) {
        self.held |= 1 << button as u8;
        self.tapped |= 1 << button as u8;
    }

    pub(crate) fn release(&mut self, button: Button) {
        self.held &= !(1 << button as u8);
    }

    pub(crate) fn release_all(&mut self) {
        self.held = 0;
    }

    pub(crate) fn aim(&self) -> Aim {
        Aim::from_degrees(self.yaw, self.pitch)
    }

    pub(crate) fn input(&self) -> Input {
        let down = |button| (self.held | self.tapped) & (1 << button as u8) != 0;
        let axis = |plus, minus| (i8::from(down(plus)) - i8::from(down(minus))) * Controls::FULL;
        Input {
            controls: Controls {
                forward: axis(Button::Forward, Button::Back),
                strafe: axis(Button::Right, Button::Left),
                jump: down(Button::Jump),
                crouch: down(Button::Crouch),
                aim: self.aim(),
            },
            fire: down(Button::Fire),
            reload: down(Button::Reload),
        }
    }

    /// Notes that the SDK has taken the input.
    pub(crate) fn taken(&mut self) {
        self.tapped = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_click_between_two_inputs_fires_once() {
        let mut pilot = Pilot::new(1.0);
        pilot.press(Button::Fire);
        pilot.release(Button::Fire);
        pilot.press(Button::Left);
        assert!(pilot.input().fire);
        pilot.taken();
        assert_eq!(
            (pilot.input().fire, pilot.input().controls.strafe),
            (false, -127)
        );
    }

    #[test]
    fn the_mouse_turns_right_toward_z_and_stops_short_of_straight_up() {
        let mut pilot = Pilot::new(0.5);
        pilot.look(180.0, 0.0);
        assert!(pilot.aim().direction().z > 0.999);
        pilot.look(0.0, -10_000.0);
        assert_eq!(pilot.aim().to_degrees().1.round(), 89.0);
    }
}
