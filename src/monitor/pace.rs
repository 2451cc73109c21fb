//! How long a monitor rests between two looks. Sites forbid tight polling, and they count each of
//! Slurm's commands, so a look that took several rests for each of them.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const SLOW: Duration = Duration::from_secs(60);
const ATTENDED: Duration = Duration::from_secs(5);
const ATTENTION_SPAN: Duration = Duration::from_secs(600);
/// Far beyond any watch, and far from what a clock can hold.
const LONGEST: Duration = Duration::from_secs(365 * 86400);

/// Seconds after each of the first commands. They leave room for the few that end a watch.
const WAITING_START: [u64; 8] = [2, 3, 4, 6, 8, 10, 15, 15];
const FOLLOWING_START: [u64; 7] = [4, 5, 6, 7, 10, 14, 15];
const FOLLOWING: u64 = 15;
/// A watch that follows may hurry so many commands at its start, and then one in each `HURRY_SPAN`.
const HURRIED_AT_START: usize = 3;
const HURRY_SPAN: Duration = Duration::from_secs(40);
const HURRIED_REST: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum Pace {
    /// The user's own.
    Every(Duration),
    /// At most 12 commands in the first minute, and one a minute after ten.
    Waiting,
    /// At most 12 commands in the first minute, and 6 a minute after that, hurried ones included.
    Following,
    /// Quick while someone is at the keyboard.
    Attended(Attention),
}

/// When the last key was pressed.
#[derive(Clone)]
pub struct Attention(Arc<Mutex<Instant>>);

impl Attention {
    pub fn starting_now() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }

    pub fn renew(&self) {
        if let Ok(mut last_key) = self.0.lock() {
            *last_key = Instant::now();
        }
    }

    pub fn has_lapsed(&self) -> bool {
        self.0
            .lock()
            .is_ok_and(|last_key| last_key.elapsed() >= ATTENTION_SPAN)
    }
}

/// One host's pace, and how far it has come.
pub struct Schedule {
    pace: Pace,
    /// `poll` in the config.
    floor: Duration,
    commands_before: usize,
    /// Of the last look.
    commands: usize,
    watched_for: Duration,
    failures_in_a_row: u32,
    /// How many commands came before their time, and when the last did.
    hurried: usize,
    last_hurried: Duration,
}

impl Pace {
    /// The rest after the command with this number.
    pub fn interval(&self, command: usize, watched_for: Duration) -> Duration {
        match self {
            Self::Every(interval) => *interval,
            Self::Waiting => match WAITING_START.get(command) {
                Some(&seconds) => Duration::from_secs(seconds),
                None => (watched_for / 9).clamp(Duration::from_secs(20), SLOW),
            },
            Self::Following => {
                Duration::from_secs(*FOLLOWING_START.get(command).unwrap_or(&FOLLOWING))
            }
            Self::Attended(attention) if attention.has_lapsed() => SLOW,
            Self::Attended(_) => ATTENDED,
        }
    }
}

impl Schedule {
    pub fn new(pace: Pace, floor: Duration) -> Self {
        Self {
            pace,
            floor,
            commands_before: 0,
            commands: 0,
            watched_for: Duration::ZERO,
            failures_in_a_row: 0,
            hurried: 0,
            last_hurried: Duration::ZERO,
        }
    }

    /// The least time from the last look to one that comes early, since there is a sign of news.
    pub fn hurried_interval(&self) -> Duration {
        let mut rest = HURRIED_REST.max(self.floor);
        if self.hurried + self.commands > HURRIED_AT_START || self.watched_for >= SLOW / 2 {
            let span = HURRY_SPAN * self.commands as u32;
            rest = rest.max((self.last_hurried + span).saturating_sub(self.watched_for));
        }
        rest.min(self.interval())
    }

    /// Before a look that comes early.
    pub fn note_hurry(&mut self, watched_for: Duration) {
        self.hurried += self.commands;
        self.last_hurried = watched_for;
    }

    pub fn note_answer(&mut self, commands: usize, watched_for: Duration) {
        self.note_look(commands, watched_for);
        self.failures_in_a_row = 0;
    }

    pub fn note_failure(&mut self, watched_for: Duration) {
        self.note_look(1, watched_for);
        self.failures_in_a_row += 1;
    }

    /// From the last look to the next. It can change meanwhile, with a key.
    pub fn interval(&self) -> Duration {
        let usual = self.usual_interval().max(self.floor).min(LONGEST);
        let doublings = self.failures_in_a_row.saturating_sub(1).min(10);
        (usual * 2_u32.pow(doublings)).min(SLOW).max(usual)
    }

    fn usual_interval(&self) -> Duration {
        let commands = match self.pace {
            Pace::Every(_) | Pace::Attended(_) => 1,
            Pace::Waiting | Pace::Following => self.commands,
        };
        let numbers = self.commands_before..self.commands_before + commands;
        numbers
            .map(|number| self.pace.interval(number, self.watched_for))
            .sum()
    }

    fn note_look(&mut self, commands: usize, watched_for: Duration) {
        self.commands_before += self.commands;
        self.commands = commands.max(1);
        self.watched_for = watched_for;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second at which each command of an hour's watch runs.
    fn seconds_of_commands(pace: Pace, floor: u64, commands_a_look: usize) -> Vec<u64> {
        let mut schedule = Schedule::new(pace, Duration::from_secs(floor));
        let mut now = Duration::ZERO;
        let mut seconds = Vec::new();
        while now.as_secs() < 3600 {
            seconds.extend(vec![now.as_secs(); commands_a_look]);
            schedule.note_answer(commands_a_look, now);
            now += schedule.interval();
        }
        seconds
    }

    fn most_in(seconds: &[u64], from: u64, span: u64) -> usize {
        let in_span = |start| {
            seconds
                .iter()
                .filter(|second| (start..start + span).contains(*second))
                .count()
        };
        (from..=seconds[seconds.len() - 1])
            .map(in_span)
            .max()
            .unwrap()
    }

    #[test]
    fn each_pace_keeps_to_its_budget() {
        // The pace, its floor, the commands of a look, a start and a span, and the most in that span.
        for (pace, floor, commands, from, span, expected) in [
            (Pace::Waiting, 0, 1, 0, 60, 8),
            (Pace::Waiting, 0, 2, 0, 60, 8),
            (Pace::Waiting, 0, 1, 600, 60, 1),
            (Pace::Waiting, 0, 2, 600, 600, 10),
            (Pace::Following, 0, 1, 0, 60, 7),
            (Pace::Following, 0, 2, 0, 60, 8),
            (Pace::Following, 60, 1, 0, 60, 1),
            (Pace::Every(Duration::from_secs(1)), 0, 1, 0, 60, 60),
            (Pace::Every(Duration::from_secs(1)), 30, 1, 0, 60, 2),
        ] {
            assert_eq!(
                most_in(&seconds_of_commands(pace, floor, commands), from, span),
                expected
            );
        }
    }

    #[test]
    fn hurried_looks_stay_within_the_budget() {
        let mut random = fastrand::Rng::with_seed(1);
        for (commands, floor) in [(1, 0), (2, 0), (1, 30)].repeat(40) {
            let mut schedule = Schedule::new(Pace::Following, Duration::from_secs(floor));
            let eagerness = random.f64() * 1.5;
            let mut now = Duration::ZERO;
            let mut seconds = Vec::new();
            while now.as_secs() < 400 {
                seconds.extend(vec![now.as_secs(); commands]);
                schedule.note_answer(commands, now);
                let (early, usual) = (schedule.hurried_interval(), schedule.interval());
                assert!(early.as_secs() >= floor);
                if early < usual && random.f64() < eagerness {
                    now += early;
                    schedule.note_hurry(now);
                } else {
                    now += usual;
                }
            }
            assert!(most_in(&seconds, 0, 60) <= 12, "{seconds:?}");
            assert!(most_in(&seconds, 60, 60) <= 6, "{seconds:?}");
        }
    }

    #[test]
    fn a_dead_link_is_tried_less_and_less_often() {
        let mut schedule = Schedule::new(Pace::Every(ATTENDED), Duration::ZERO);
        for expected in [5, 10, 20, 40, 60, 60] {
            schedule.note_failure(Duration::ZERO);
            assert_eq!(schedule.interval().as_secs(), expected);
        }
        schedule.note_answer(1, Duration::ZERO);
        assert_eq!(schedule.interval(), ATTENDED);
    }

    #[test]
    fn a_key_brings_the_quick_pace_back() {
        let attention = Attention::starting_now();
        let schedule = Schedule::new(Pace::Attended(attention.clone()), Duration::ZERO);
        *attention.0.lock().unwrap() -= ATTENTION_SPAN;
        assert_eq!(schedule.interval(), SLOW);
        attention.renew();
        assert_eq!(schedule.interval(), ATTENDED);
    }
}
