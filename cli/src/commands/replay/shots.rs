//! Shots as the shooter saw them and as the server judged them, as text.

use anyhow::Context;
use myriad_client::recording::{Drawn, Fate, Shot, ShotCase};
use myriad_client::view::Tier;
use myriad_proto::fields::Fields;
use myriad_proto::session::{Finding, Impact, Verdict};
use myriad_proto::{Aim, Moment, Position, Ray, Rig, TickRate};

use super::summary::{labelled, seconds};
use crate::table::align;

/// What it takes to put a shot into words.
pub(super) struct Screen<'a> {
    pub(super) rig: &'a Rig,
    pub(super) rate: TickRate,
}

impl Screen<'_> {
    pub(super) fn list(&self, shots: &[ShotCase]) -> String {
        let titles = ["SHOT", "TIME", "INPUT", "ON SCREEN", "ON THE SERVER", ""];
        let rows = (1..).zip(shots).map(|(number, case): (usize, _)| {
            [
                number.to_string(),
                seconds(case.time),
                case.input.to_string(),
                self.on_screen(case),
                self.on_server(case),
                if case.is_disputed() { "DISPUTED" } else { "" }.into(),
            ]
        });
        align(&Vec::from_iter(
            [titles.map(String::from)].into_iter().chain(rows),
        ))
    }

    /// `F` is the game's shallow state.
    pub(super) fn detail<F: Fields>(
        &self,
        shots: &[ShotCase],
        number: usize,
    ) -> anyhow::Result<String> {
        let case = shots.get(number.wrapping_sub(1)).with_context(|| {
            let count = shots.len();
            format!("there is no shot {number}: the recording has {count}, counted from 1")
        })?;
        let mark = if case.is_disputed() { ", DISPUTED" } else { "" };
        let title = format!(
            "{number}: input {}, at {}{mark}",
            case.input,
            seconds(case.time)
        );
        let mut rows = vec![("shot", title), ("on screen", self.on_screen(case))];
        if let Some(shot) = &case.seen {
            rows.extend(shot.named.map(|named| ("  moment", moment(named))));
            rows.push(("  ray", ray(&shot.ray)));
            rows.extend(shot.hit.map(|hit| ("  target", place(hit.pose.position))));
        }
        rows.push(("on the server", self.on_server(case)));
        if let Fate::Judged(verdict) = case.fate {
            rows.push(("  moment", moment(verdict.moment)));
            rows.push(("  ray", ray(&verdict.ray)));
            if let Finding::Player(hit) = verdict.finding {
                rows.push(("  target", place(hit.pose.position)));
            }
            let confirmed = case.confirmed.iter();
            rows.extend(confirmed.map(|id| ("  confirmed", format!("a hit on {id}"))));
            if let Some(shot) = case.seen.as_ref().filter(|_| case.is_disputed()) {
                let causes = self.causes(shot, &verdict).into_iter();
                rows.extend(causes.map(|cause| ("why", cause)));
            }
        }
        let drawn = case.seen.iter().map(drawn_near::<F>);
        Ok(labelled(rows) + &String::from_iter(drawn))
    }

    fn on_screen(&self, case: &ShotCase) -> String {
        match &case.seen {
            None => "not predicted".into(),
            Some(shot) if shot.named.is_none() => "no view".into(),
            Some(shot) => shot.hit.map_or("miss".into(), |hit| self.hit(hit)),
        }
    }

    fn on_server(&self, case: &ShotCase) -> String {
        match case.fate {
            Fate::Judged(verdict) => match verdict.finding {
                Finding::Miss => "miss".into(),
                Finding::Player(hit) => self.hit(hit),
                Finding::Object(distance) => format!("hit an object at {distance:.2} m"),
                Finding::Failed => "the world database did not answer".into(),
            },
            Fate::Skipped => "the input was skipped, as too late or too early".into(),
            Fate::NotFired => "not fired: its state was not the predicted one".into(),
            _ => match case.confirmed.first() {
                Some(id) => format!("no verdict; confirmed a hit on {id}"),
                None => "no verdict".into(),
            },
        }
    }

    fn hit(&self, hit: Impact) -> String {
        let part = self.rig.hitbox_name(hit.pose.stance, hit.hitbox);
        let (id, distance) = (hit.id, hit.distance);
        format!("hit {id} ({}) at {distance:.2} m", part.unwrap_or("?"))
    }

    /// Each way in which the server's question differed from the screen's.
    fn causes(&self, shot: &Shot, verdict: &Verdict) -> Vec<String> {
        let mut causes = Vec::new();
        if let Some(named) = shot.named.filter(|&named| named != verdict.moment) {
            let [named, used] = [named, verdict.moment].map(|it| it.time(self.rate).0 as f64);
            causes.push(format!(
                "the server could not rewind to the moment named, and moved it by {:+.1} ms",
                (used - named) / 1000.0
            ));
        }
        if (shot.ray.origin, shot.ray.direction) != (verdict.ray.origin, verdict.ray.direction) {
            let apart = shot.ray.origin.relative_to(verdict.ray.origin).length();
            causes.push(format!(
                "the shooter was mispredicted: the server's ray starts {apart:.3} m away"
            ));
        }
        let judged = match verdict.finding {
            Finding::Player(hit) => Some(hit.id),
            Finding::Object(_) => return vec!["an object was in the way".into()],
            Finding::Miss | Finding::Failed => None,
        };
        let seen = shot.hit.map(|hit| hit.id);
        for id in seen.into_iter().chain(judged.filter(|_| judged != seen)) {
            let drawn = shot.nearby.iter().find(|(drawn, _)| drawn.id == id);
            let flaw = match drawn {
                None => "was not drawn near the ray",
                Some((drawn, _)) if drawn.tier != Tier::Near => "was drawn from a coarse tier",
                Some((drawn, _)) if drawn.gliding => "was gliding from an earlier place",
                Some((_, at)) if Some(*at) != shot.named => "was drawn at another moment",
                Some(_) => continue,
            };
            causes.push(format!("{id} {flaw}"));
        }
        causes
    }
}

fn drawn_near<F: Fields>(shot: &Shot) -> String {
    if shot.nearby.is_empty() {
        return String::new();
    }
    let titles = [
        "DRAWN", "FEET", "FACING", "STANCE", "TIER", "MOMENT", "FIELDS",
    ];
    let rows = shot.nearby.iter().map(|(drawn, at): &(Drawn, Moment)| {
        let gliding = if drawn.gliding { ", gliding" } else { "" };
        let fields = F::from_bytes(&drawn.fields).map(|fields| format!("{fields:?}"));
        [
            drawn.id.to_string(),
            place(drawn.pose.position),
            aim(drawn.pose.aim),
            drawn.pose.stance.to_string(),
            format!("{:?}{gliding}", drawn.tier).to_lowercase(),
            match Some(*at) == shot.named {
                true => "as named".into(),
                false => moment(*at),
            },
            fields.unwrap_or_default(),
        ]
    });
    let rows = [titles.map(String::from)].into_iter().chain(rows);
    format!("\n{}", align(&Vec::from_iter(rows)))
}

fn moment(moment: Moment) -> String {
    let (from, to) = (moment.from.0, moment.to.0);
    format!("{:.3} from tick {from} to {to}", moment.fraction.to_f32())
}

fn ray(ray: &Ray) -> String {
    let (from, along) = (place(ray.origin), aim(Aim::along(ray.direction)));
    format!("from {from}, {along}, for {:.2} m", ray.max_distance)
}

fn place(position: Position) -> String {
    let [x, y, z] = position.to_metres().into();
    format!("({x:.3}, {y:.3}, {z:.3})")
}

fn aim(aim: Aim) -> String {
    let (yaw, pitch) = aim.to_degrees();
    format!("yaw {yaw:.2} pitch {pitch:.2}")
}
