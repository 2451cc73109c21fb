//! Facts and decisions, with no input or output.

pub mod delivery;
pub mod error;
pub mod journal;
pub mod names;
pub mod plan;
pub mod project;
pub mod reference;
pub mod remote_path;
pub mod results;
pub mod run;
#[cfg(test)]
pub mod samples;
pub mod secrets;
pub mod slurm;
pub mod spread;
pub mod track;
pub mod units;
pub mod words;

/// Stores a type in TOML and JSON as its `Display` text, checked by `FromStr` on the way in.
macro_rules! stored_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                String::deserialize(from)?
                    .parse()
                    .map_err(serde::de::Error::custom)
            }
        }
    };
}
use stored_as_text;
