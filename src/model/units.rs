//! Durations and sizes, as Slurm spells them and as people read them.

use jiff::Timestamp;

use crate::model::slurm::job_id::digits;

/// `M:SS`, `H:MM:SS` or `D-HH:MM:SS`; `None` for `UNLIMITED` and other words.
pub fn parse_clock(text: &str) -> Option<u64> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let parts: Vec<u32> = clock.split(':').map(digits).collect::<Option<_>>()?;
    let [hours, minutes, seconds] = match parts[..] {
        [minutes, seconds] => [0, minutes, seconds],
        [hours, minutes, seconds] => [hours, minutes, seconds],
        _ => return None,
    }
    .map(u64::from);
    Some(((u64::from(digits::<u32>(days)?) * 24 + hours) * 60 + minutes) * 60 + seconds)
}

/// As `--time` takes it, where a bare number is minutes and one after the days is hours.
pub fn parse_time_limit(text: &str) -> Option<u64> {
    let clock = match (text.contains('-'), text.matches(':').count()) {
        (true, 0) => format!("{text}:0:0"),
        (true, 1) | (false, 0) => format!("{text}:0"),
        _ => text.to_owned(),
    };
    parse_clock(&clock)
}

/// The inverse of [`parse_clock`]. `--time` takes this form too.
pub fn clock(seconds: u64) -> String {
    match (
        seconds / 86400,
        seconds / 3600 % 24,
        seconds / 60 % 60,
        seconds % 60,
    ) {
        (0, 0, minutes, seconds) => format!("{minutes}:{seconds:02}"),
        (0, hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
        (days, hours, minutes, seconds) => format!("{days}-{hours:02}:{minutes:02}:{seconds:02}"),
    }
}

/// The two largest units: `45s`, `10m`, `2h05m`, `1d12h`.
pub fn brief(seconds: u64) -> String {
    match (
        seconds / 86400,
        seconds / 3600 % 24,
        seconds / 60 % 60,
        seconds % 60,
    ) {
        (0, 0, 0, seconds) => format!("{seconds}s"),
        (0, 0, minutes, 0) => format!("{minutes}m"),
        (0, 0, minutes, seconds) => format!("{minutes}m{seconds:02}s"),
        (0, hours, 0, _) => format!("{hours}h"),
        (0, hours, minutes, _) => format!("{hours}h{minutes:02}m"),
        (days, 0, ..) => format!("{days}d"),
        (days, hours, ..) => format!("{days}d{hours:02}h"),
    }
}

/// A number with an optional K, M, G, T or P, in powers of 1024.
pub fn parse_size(text: &str) -> Option<u64> {
    let (digits, unit) =
        text.split_at(text.find(|c: char| c.is_alphabetic()).unwrap_or(text.len()));
    let power = ["", "K", "M", "G", "T", "P"]
        .iter()
        .position(|known| *known == unit)?;
    let value = digits.parse::<f64>().ok()? * 1024_f64.powi(power as i32);
    // The ceiling keeps sums over any reply far from overflow.
    (0.0..1e17).contains(&value).then_some(value as u64)
}

/// `in 2h05m`, `3m ago`.
pub fn from_now(time: Timestamp) -> String {
    let ahead = time.as_second() - Timestamp::now().as_second();
    let mut seconds = ahead.unsigned_abs();
    if seconds >= 7 * 86400 {
        seconds -= seconds % 86400;
    } else if seconds >= 60 {
        seconds -= seconds % 60;
    }
    match ahead {
        0 => "now".to_owned(),
        1.. => format!("in {}", brief(seconds)),
        _ => format!("{} ago", brief(seconds)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_read_and_print() {
        for (text, seconds, short) in [
            ("0:05", 5, "5s"),
            ("10:00", 600, "10m"),
            ("2:05:00", 7500, "2h05m"),
            ("1-12:00:00", 129_600, "1d12h"),
        ] {
            assert_eq!(parse_clock(text), Some(seconds));
            assert_eq!(clock(seconds), text);
            assert_eq!(brief(seconds), short);
        }
        for word in [
            "UNLIMITED",
            "NOT_SET",
            "INVALID",
            "Partition_Limit",
            "5",
            "",
        ] {
            assert_eq!(parse_clock(word), None);
        }
    }

    #[test]
    fn sizes_are_binary() {
        assert_eq!(parse_size("62.50G"), Some(64_000 << 20));
        assert_eq!(parse_size("4"), Some(4));
        assert_eq!(parse_size("a100"), None);
    }
}
