//! Job ids in every form that Slurm prints.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::model::error::Error;
use crate::model::stored_as_text;

/// Slurm's own ceiling on `MaxArraySize`.
const HIGHEST_TASK: u32 = 4_000_000;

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

    pub fn throttled_like(self, other: Option<&Self>) -> Self {
        Self {
            throttle: other.and_then(|tasks| tasks.throttle),
            ..self
        }
    }

    pub fn indexes(&self) -> impl Iterator<Item = u32> {
        self.spans
            .iter()
            .flat_map(|span| (span.first..=span.last).step_by(span.stride as usize))
    }

    fn parse(text: &str) -> Option<Self> {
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

impl FromStr for Tasks {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text)
            .ok_or_else(|| Error::usage(format!("{text:?} is not a list of array tasks")))
    }
}

impl fmt::Display for Tasks {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (position, span) in self.spans.iter().enumerate() {
            write!(out, "{}{}", if position > 0 { "," } else { "" }, span.first)?;
            if span.last > span.first {
                write!(out, "-{}", span.last)?;
                if span.stride > 1 {
                    write!(out, ":{}", span.stride)?;
                }
            }
        }
        self.throttle
            .map_or(Ok(()), |throttle| write!(out, "%{throttle}"))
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
}
