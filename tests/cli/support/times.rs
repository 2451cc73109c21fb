//! Moves the times in Slurm's recorded answers, so that no test depends on the day that it runs.

/// Three hours, and a margin so that the ages on a screen do not change during a test.
const AGE_SECONDS: i64 = 3 * 3600 + 20;

/// The seconds to add, so that the earliest time in `answers` was three hours ago.
pub fn shift_for(answers: &[String]) -> i64 {
    let fields = answers.iter().flat_map(|answer| answer.split("<S>"));
    match fields.filter_map(unix_time).min() {
        Some(earliest) => jiff::Timestamp::now().as_second() - AGE_SECONDS - earliest,
        None => 0,
    }
}

pub fn shifted(answer: &str, seconds: i64) -> String {
    let mut fields = Vec::new();
    for field in answer.split("<S>") {
        match unix_time(field) {
            Some(time) => fields.push((time + seconds).to_string()),
            None => fields.push(field.to_owned()),
        }
    }
    fields.join("<S>")
}

/// No other number in these answers has ten digits.
fn unix_time(field: &str) -> Option<i64> {
    field.parse().ok().filter(|_| field.len() == 10)
}
