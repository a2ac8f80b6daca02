//! One substep in the air, and what happens when a substep finds no room.

use glam::DVec3;

use super::mover::{Mover, SKIN, SLACK};
use super::push::{MAX_PUSHES, Planes};
use super::surroundings::Nearby;
use super::walk::{GLANCING, Reach, leash};
use crate::level::{Capsule, Contact};

/// A falling body counts as wedged when contacts leave it less than this share of its fall.
const HELD: f64 = 0.25;

impl Mover<'_> {
    /// Moves by `way`, sliding along what it meets, or landing on it.
    pub(super) fn fly(&mut self, nearby: &mut Nearby<'_>, way: DVec3) {
        let leash = leash(way.length_squared().sqrt());
        let mut reach = self.hull(self.base);
        reach.radius += leash;
        reach.length += self.radius;
        nearby.gather(reach);
        let mut planes = Planes::default();
        let mut base = self.base + way;
        while let Some(contact) = nearby.deepest(&self.hull(base), SLACK) {
            if self.land(nearby, base, leash, contact) {
                return;
            }
            match planes.push(contact.normal, contact.depth) {
                Some(push) if (base + push).distance_squared(self.base) <= leash * leash => {
                    base += push;
                }
                _ => return self.stop(nearby),
            }
        }
        let falling = self.velocity.y;
        self.base = base;
        self.velocity = planes.slide(self.velocity);
        let left = planes.slide(DVec3::NEG_Y).y;
        self.wedged = falling <= 0.0 && left > -HELD;
    }

    /// Stands the body at `base` on what it has touched, if that is walkable and has room.
    fn land(&mut self, nearby: &Nearby<'_>, base: DVec3, leash: f64, contact: Contact) -> bool {
        let normal = contact.normal;
        let lands = if self.velocity.y <= 0.0 {
            normal.y > GLANCING
        } else {
            normal.y >= self.walkable && normal.dot(self.velocity) < 0.0
        };
        if !lands {
            return false;
        }
        let lowest = base.y - SKIN / GLANCING;
        let reach = Reach {
            touch: (f64::MAX, base.y + leash),
            centre: (lowest, lowest),
            ceiling: self.base.y + self.radius,
        };
        let Some(stride) = self.stride(nearby, base, leash, reach) else {
            return false;
        };
        let footing = stride.support.and_then(|support| support.footing);
        footing.map(|footing| self.take(stride, footing)).is_some()
    }

    /// Stays put. A body that was placed inside something works its way out instead.
    #[cold]
    pub(super) fn stop(&mut self, nearby: &mut Nearby<'_>) {
        self.wedged = self.footing.is_none() && self.velocity.y <= 0.0;
        self.velocity = DVec3::ZERO;
        let limit = self.radius / 2.0;
        nearby.gather(Capsule {
            radius: self.radius + SKIN + limit,
            ..self.hull(self.base)
        });
        let mut planes = Planes::default();
        let mut moved = DVec3::ZERO;
        for _ in 0..MAX_PUSHES {
            let hull = self.hull(self.base + moved);
            let overlap = nearby.deepest(&hull, SKIN + SLACK);
            let Some(push) = overlap.and_then(|contact| planes.push(contact.normal, contact.depth))
            else {
                break;
            };
            moved = (moved + push).clamp_length_max(limit);
        }
        if moved != DVec3::ZERO {
            self.base += moved;
            self.footing = None;
        }
    }
}
