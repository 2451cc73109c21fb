//! A number that a job printed.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

const SHOWN_DIGITS: i32 = 4;

/// It may be nan or infinite, which JSON has as text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number(pub f64);

impl Number {
    /// Four significant digits, and all of a whole number's.
    pub fn brief(self) -> String {
        let Self(value) = self;
        if !value.is_finite() || value.fract() == 0.0 && value.abs() < 1e12 {
            return self.to_string();
        }
        if !(1e-3..1e6).contains(&value.abs()) {
            return format!("{value:.3e}").replace(".000e", "e");
        }
        let decimals = (SHOWN_DIGITS - 1 - value.abs().log10().floor() as i32).max(0) as usize;
        let rounded = format!("{value:.decimals$}");
        rounded
            .parse()
            .map_or(rounded, |short: f64| short.to_string())
    }
}

impl FromStr for Number {
    type Err = std::num::ParseFloatError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

/// With full precision.
impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.0.is_nan() {
            return out.write_str("nan");
        }
        write!(out, "{}", self.0)
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if self.0.is_finite() {
            to.serialize_f64(self.0)
        } else {
            to.collect_str(self)
        }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Stored {
            Finite(f64),
            Word(String),
        }
        match Stored::deserialize(from)? {
            Stored::Finite(value) => Ok(Self(value)),
            Stored::Word(word) => word.parse().map_err(serde::de::Error::custom),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_gets_four_digits() {
        for (value, expected) in [
            (0.312_345, "0.3123"),
            (0.31, "0.31"),
            (-91.249, "-91.25"),
            (12_345.6, "12346"),
            (1_234_567.0, "1234567"),
            (0.000_012_346, "1.235e-5"),
            (0.0001, "1e-4"),
            (0.0, "0"),
            (f64::NAN, "nan"),
            (f64::NEG_INFINITY, "-inf"),
        ] {
            assert_eq!(Number(value).brief(), expected);
        }
    }
}
