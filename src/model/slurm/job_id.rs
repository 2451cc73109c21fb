//! Job ids in every form that Slurm prints.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::model::error::Error;
use crate::model::stored_as_text;

/// Slurm's own ceiling on `MaxArraySize`.
const HIGHEST_TASK: u32 = 4_000_000;
/// Slurm refuses an `--array` of more than 4,096 bytes.
const LONGEST_LIST: usize = 4000;

/// The `123` that all parts of an array or a heterogeneous job share.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct JobNumber(pub u64);

impl JobNumber {
    pub fn parse(text: &str) -> Option<Self> {
        digits(text).map(Self)
    }
}

impl fmt::Display for JobNumber {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct JobId {
    pub number: JobNumber,
    pub part: Part,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Part {
    /// `123`: a plain job, or all of an array or heterogeneous job.
    #[default]
    Whole,
    /// `123_4`
    Task(u32),
    /// `123_[1-9%2]`
    Tasks(Tasks),
    /// `123+0`
    Component(u32),
}

/// Array indexes as `--array` takes them: `1,3,7-19:2%4`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Tasks {
    spans: Vec<Span>,
    throttle: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Span {
    first: u32,
    last: u32,
    stride: u32,
}

/// Digits only: `str::parse` would take a leading `+`.
pub fn digits<T: FromStr>(text: &str) -> Option<T> {
    if !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    text.parse().ok()
}

impl Tasks {
    /// The shortest spelling of `indexes` with no strides; `None` if there are none.
    pub fn from_indexes(indexes: &BTreeSet<u32>) -> Option<Self> {
        let mut spans: Vec<Span> = Vec::new();
        for &index in indexes {
            match spans.last_mut() {
                Some(span) if span.last + 1 == index => span.last = index,
                _ => spans.push(Span {
                    first: index,
                    last: index,
                    stride: 1,
                }),
            }
        }
        (!spans.is_empty()).then_some(Self {
            spans,
            throttle: None,
        })
    }

    /// These tasks in as few arrays as sbatch will take. The arrays share the throttle of `original`.
    pub fn in_arrays_like(&self, original: Option<&Self>) -> Vec<Self> {
        let mut lists: Vec<Vec<Span>> = Vec::new();
        let mut length = 0;
        for span in &self.spans {
            let span_length = span.to_string().len() + 1;
            length += span_length;
            match lists.last_mut() {
                Some(list) if length <= LONGEST_LIST => list.push(*span),
                _ => {
                    lists.push(vec![*span]);
                    length = span_length;
                }
            }
        }
        let count = lists.len() as u32;
        let throttle = original
            .and_then(|tasks| tasks.throttle)
            .map(|most| share_of(most, count));
        lists
            .into_iter()
            .map(|spans| Self { spans, throttle })
            .collect()
    }

    /// With a throttle of at most `most`.
    pub fn throttled(&self, most: u32) -> Self {
        let own = self.throttle.filter(|own| *own > 0).unwrap_or(most);
        Self {
            spans: self.spans.clone(),
            throttle: Some(own.min(most)),
        }
    }

    pub fn indexes(&self) -> impl Iterator<Item = u32> {
        self.spans
            .iter()
            .flat_map(|span| (span.first..=span.last).step_by(span.stride as usize))
    }

    fn parse(text: &str) -> Option<Self> {
        // sbatch takes the list in brackets too.
        let bare = text.replace(['[', ']'], "");
        let text = bare.as_str();
        let (list, throttle) = match text.split_once('%') {
            Some((list, throttle)) => (list, Some(digits(throttle)?)),
            None => (text, None),
        };
        let span = |text: &str| {
            let (range, stride) = text.split_once(':').unwrap_or((text, "1"));
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let span = Span {
                first: digits(first)?,
                last: digits(last)?,
                stride: digits(stride)?,
            };
            (span.first <= span.last && span.last <= HIGHEST_TASK && span.stride > 0)
                .then_some(span)
        };
        let spans: Vec<Span> = list.split(',').map(span).collect::<Option<_>>()?;
        let size: u64 = spans
            .iter()
            .map(|s| u64::from((s.last - s.first) / s.stride))
            .sum();
        (size <= HIGHEST_TASK.into()).then_some(Self { spans, throttle })
    }
}

/// A throttle of 0 means none, so no share of a real one may be 0.
fn share_of(throttle: u32, arrays: u32) -> u32 {
    match throttle {
        0 => 0,
        _ => (throttle / arrays).max(1),
    }
}

impl FromStr for Tasks {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text)
            .ok_or_else(|| Error::usage(format!("{text:?} is not a list of array tasks")))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            first,
            last,
            stride,
        } = self;
        if first == last {
            write!(out, "{first}")
        } else if *stride == 1 {
            write!(out, "{first}-{last}")
        } else {
            write!(out, "{first}-{last}:{stride}")
        }
    }
}

impl fmt::Display for Tasks {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.spans.iter().format(","))?;
        match self.throttle {
            Some(throttle) => write!(out, "%{throttle}"),
            None => Ok(()),
        }
    }
}

impl JobId {
    pub fn whole(number: JobNumber) -> Self {
        Self {
            number,
            part: Part::Whole,
        }
    }

    pub fn task(number: JobNumber, index: u32) -> Self {
        Self {
            number,
            part: Part::Task(index),
        }
    }

    /// These tasks of the array `number`; `None` if there are none.
    pub fn of_tasks(number: JobNumber, indexes: &BTreeSet<u32>) -> Option<Self> {
        let part = match indexes.len() {
            1 => Part::Task(*indexes.first()?),
            _ => Part::Tasks(Tasks::from_indexes(indexes)?),
        };
        Some(Self { number, part })
    }

    /// The array indexes that this id spells out.
    pub fn tasks(&self) -> BTreeSet<u32> {
        match &self.part {
            Part::Task(index) => BTreeSet::from([*index]),
            Part::Tasks(tasks) => tasks.indexes().collect(),
            Part::Whole | Part::Component(_) => BTreeSet::new(),
        }
    }

    pub fn is_array(&self) -> bool {
        matches!(self.part, Part::Task(_) | Part::Tasks(_))
    }

    /// How many jobs a row with this id stands for.
    pub fn count(&self) -> usize {
        match &self.part {
            Part::Tasks(tasks) => tasks.indexes().count(),
            _ => 1,
        }
    }

    /// The part of `row` that this id asks for.
    pub fn overlap(&self, row: &Self) -> Option<Self> {
        if self.number != row.number {
            return None;
        }
        if self.part == Part::Whole || self == row {
            return Some(row.clone());
        }
        Self::of_tasks(self.number, &(&self.tasks() & &row.tasks()))
    }

    /// The same jobs with no throttle or stride, which scancel refuses.
    pub fn plain(&self) -> Self {
        Self::of_tasks(self.number, &self.tasks()).unwrap_or_else(|| self.clone())
    }

    fn parse(text: &str) -> Option<Self> {
        let (number, rest) = text.split_at(text.find(['_', '+']).unwrap_or(text.len()));
        let part = if rest.is_empty() || rest == "_*" {
            Part::Whole
        } else if let Some(list) = rest.strip_prefix("_[") {
            Part::Tasks(Tasks::parse(list.strip_suffix(']')?)?)
        } else if let Some(index) = rest.strip_prefix('_') {
            Part::Task(digits(index).filter(|index| *index <= HIGHEST_TASK)?)
        } else {
            Part::Component(digits(rest.strip_prefix('+')?)?)
        };
        Some(Self {
            number: JobNumber::parse(number)?,
            part,
        })
    }
}

impl FromStr for JobId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text).ok_or_else(|| Error::usage(format!("{text:?} is not a job id")))
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let number = self.number;
        match &self.part {
            Part::Whole => write!(out, "{number}"),
            Part::Task(index) => write!(out, "{number}_{index}"),
            Part::Tasks(tasks) => write!(out, "{number}_[{tasks}]"),
            Part::Component(offset) => write!(out, "{number}+{offset}"),
        }
    }
}

stored_as_text!(JobId);
stored_as_text!(Tasks);

#[cfg(test)]
mod tests {
    use super::*;

    fn id(text: &str) -> JobId {
        text.parse().unwrap()
    }

    #[test]
    fn ids_print_as_slurm_spelt_them() {
        for text in [
            "123",
            "123_4",
            "123_[1-9]",
            "123_[1,3,7-9%2]",
            "123_[0-98:2]",
            "123+0",
        ] {
            assert_eq!(id(text).to_string(), text);
        }
    }

    #[test]
    fn other_text_is_no_id() {
        for text in [
            "",
            "-1",
            "+1",
            "1_",
            "1_[]",
            "1_[9-1]",
            "1_[1-5:0]",
            "1;ls",
            "1_[0-9999999]",
        ] {
            assert!(text.parse::<JobId>().is_err(), "{text}");
        }
    }

    #[test]
    fn scancel_gets_no_throttle_or_stride() {
        assert_eq!(id("7_[1-9%2]").plain(), id("7_[1-9]"));
        assert_eq!(id("7_[0-6:2]").plain(), id("7_[0,2,4,6]"));
        assert_eq!(id("7+1").plain(), id("7+1"));
    }

    #[test]
    fn overlap_is_the_part_asked_for() {
        for (asked, row, expected) in [
            ("7", "7_[1-9%2]", Some("7_[1-9%2]")),
            ("7_3", "7_[1-9%2]", Some("7_3")),
            ("7_[1-4]", "7_[3-9]", Some("7_[3-4]")),
            ("7_3", "7_4", None),
            ("7_3", "7", None),
            ("7", "8", None),
        ] {
            assert_eq!(
                id(asked).overlap(&id(row)),
                expected.map(id),
                "{asked} {row}"
            );
        }
    }

    #[test]
    fn a_long_list_of_tasks_becomes_several_arrays_that_share_the_throttle() {
        let indexes: BTreeSet<u32> = (0..1000).map(|index| 10_000 + 2 * index).collect();
        let original = "[0-20000%6]".parse().unwrap();
        let arrays = Tasks::from_indexes(&indexes)
            .unwrap()
            .in_arrays_like(Some(&original));
        assert_eq!(arrays.len(), 2);
        assert!(
            arrays
                .iter()
                .all(|tasks| tasks.to_string().len() < 4096 && tasks.throttle == Some(3))
        );
        assert_eq!(
            arrays
                .iter()
                .flat_map(Tasks::indexes)
                .collect::<BTreeSet<_>>(),
            indexes
        );
    }
}
