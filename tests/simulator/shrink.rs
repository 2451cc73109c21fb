//! Takes away from a sequence all that it does not need to break the same promise.

use crate::generate::{Action, FLAGS_OF_POINTS, Sequence};
use crate::tally::Tally;
use crate::user::{Played, play};

/// The shortest that it finds, as it was played.
pub fn shrink(mut sequence: Sequence, mut played: Played) -> Played {
    let promise = played.broken.as_ref().map(|broken| broken.promise);
    let mut position = 0;
    let mut has_shrunk = false;
    loop {
        let Some(shorter) = shorter_ones(&sequence).into_iter().nth(position) else {
            if !std::mem::take(&mut has_shrunk) {
                return played;
            }
            position = 0;
            continue;
        };
        let again = play(&shorter, &mut Tally::default());
        if again.broken.as_ref().map(|broken| broken.promise) == promise {
            (sequence, played, has_shrunk) = (shorter, again, true);
        } else {
            position += 1;
        }
    }
}

fn shorter_ones(sequence: &Sequence) -> Vec<Sequence> {
    let mut all = Vec::new();
    for position in (0..sequence.actions.len()).rev() {
        let mut shorter = sequence.clone();
        shorter.actions.remove(position);
        all.push(shorter);
    }
    for (position, action) in sequence.actions.iter().enumerate() {
        for simpler in simpler_ones(action) {
            let mut shorter = sequence.clone();
            shorter.actions[position] = simpler;
            all.push(shorter);
        }
    }
    all
}

fn simpler_ones(action: &Action) -> Vec<Action> {
    let (line, fault) = match action {
        Action::Type(line, fault) => (line, *fault),
        Action::SameAgain(Some(_)) => return vec![Action::SameAgain(None)],
        Action::FollowHint(Some(_)) => return vec![Action::FollowHint(None)],
        _ => return Vec::new(),
    };
    let mut all = Vec::from_iter(fault.map(|_| Action::Type(line.clone(), None)));
    for (flag, _) in &line.flags {
        if flag != "yes" && flag != "json" && !FLAGS_OF_POINTS.contains(&flag.as_str()) {
            let mut simpler = line.clone();
            simpler.unset(flag);
            all.push(Action::Type(simpler, fault));
        }
    }
    all
}
