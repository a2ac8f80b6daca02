//! Puts answers in their one order, and joins those of several cells into that of one store.

use std::cmp::Ordering;

use crate::limits::MAX_RESULTS;
use crate::{Answer, Error, Hit, Question};

#[inline]
pub(crate) fn hit_order(a: &Hit, b: &Hit) -> Ordering {
    a.distance.total_cmp(&b.distance).then(a.id.cmp(&b.id))
}

/// Sorts a list, and cuts or refuses one that is too long.
pub(crate) fn tidy(question: &Question, mut answer: Answer) -> Result<Answer, Error> {
    match &mut answer {
        Answer::Hits(hits) => {
            Error::check_limit("results", hits.len(), MAX_RESULTS)?;
            hits.sort_unstable_by(hit_order);
        }
        Answer::Entities(found) => {
            let wanted = match question {
                Question::Nearest { count, .. } => *count,
                _ => found.len(),
            };
            Error::check_limit("results", wanted, MAX_RESULTS)?;
            // The bits of a distance, which is never negative, sort as the number does.
            found.sort_unstable_by_key(|nearby| (nearby.distance.to_bits(), nearby.id));
            found.truncate(wanted);
        }
        Answer::Outlines(found) => {
            Error::check_limit("results", found.len(), MAX_RESULTS)?;
            found.sort_unstable_by_key(|outline| outline.id);
        }
        _ => {}
    }
    Ok(answer)
}

/// Joins two cells' answers. An object that reaches into both is in both, and is kept once.
pub(crate) fn merge(question: &Question, a: Answer, b: Answer) -> Result<Answer, Error> {
    let nearer = |a: Option<Hit>, b| a.into_iter().chain(b).min_by(hit_order);
    let merged = match (a, b) {
        (Answer::Hit(a), Answer::Hit(b)) => Answer::Hit(nearer(a, b)),
        (Answer::EachHit(a), Answer::EachHit(b)) => {
            Answer::EachHit(a.into_iter().zip(b).map(|(a, b)| nearer(a, b)).collect())
        }
        (Answer::Hits(a), Answer::Hits(b)) => Answer::Hits(union(a, b, |hit| (hit.id, hit.kind))),
        (Answer::Entities(a), Answer::Entities(b)) => {
            Answer::Entities(union(a, b, |nearby| (nearby.id, nearby.kind)))
        }
        (Answer::Outlines(a), Answer::Outlines(b)) => Answer::Outlines(union(a, b, |one| one.id)),
        (Answer::Track(a), Answer::Track(b)) => Answer::Track(union(a, b, |(time, _)| *time)),
        (Answer::Entity(a), Answer::Entity(b)) => {
            Answer::Entity(a.into_iter().chain(b).min_by_key(|entity| entity.kind))
        }
        _ => {
            return Err(Error::Invalid(
                "cells gave answers of different kinds".into(),
            ));
        }
    };
    tidy(question, merged)
}

fn union<T, K: Ord>(mut a: Vec<T>, b: Vec<T>, key: impl Fn(&T) -> K) -> Vec<T> {
    if !b.is_empty() {
        a.extend(b);
        a.sort_by_key(&key);
        a.dedup_by_key(|item| key(item));
    }
    a
}
