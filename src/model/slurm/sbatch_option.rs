//! An option for sbatch from the command line.

use std::fmt;
use std::str::FromStr;

use super::options::recognise;
use crate::model::error::Error;
use crate::model::stored_as_text;

/// One word that sbatch cannot take for the name of a script.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SbatchOption(String);

impl SbatchOption {
    pub fn long(name: &str, value: impl fmt::Display) -> Self {
        Self(format!("--{name}={value}"))
    }

    /// `options` without those that a later one of the same name replaces.
    pub fn without_overridden(options: Vec<Self>) -> Vec<Self> {
        let mut kept: Vec<Self> = Vec::new();
        for option in options {
            kept.retain(|earlier| earlier.name() != option.name());
            kept.push(option);
        }
        kept
    }

    /// With `change` applied to its value.
    pub fn map_value(&self, change: impl Fn(&str) -> String) -> Self {
        let length = recognise(&self.0)
            .and_then(|option| option.value)
            .map_or(0, str::len);
        let (name, value) = self.0.split_at(self.0.len() - length);
        Self(format!("{name}{}", change(value)))
    }

    /// In full, however it is spelled.
    pub fn name(&self) -> &str {
        recognise(&self.0).map_or(&self.0, |option| option.name)
    }

    /// Whether a value is in the same word: `--qos=high`, `-pgpu`.
    pub fn has_value(&self) -> bool {
        if self.0.starts_with("--") {
            self.0.contains('=')
        } else {
            self.0.len() > 2
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for SbatchOption {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = |why: &str| Err(Error::usage(format!("{text:?} {why}")));
        let name = text.split(['=', ' ']).next().unwrap_or(text);
        if !name.starts_with('-') || name.trim_start_matches('-').is_empty() {
            return refuse("is not an option; write it as in --sbatch=--qos=high");
        }
        match name {
            "--wr" | "--wra" | "--wrap" => {
                return refuse("would run something that is not on the git remote");
            }
            "--test-only" => return refuse("submits nothing; use `ct run --check`"),
            "--wait" | "-W" => return refuse("would hold up the other jobs; use ct's own --wait"),
            "--help" | "-h" | "--usage" | "--version" | "-V" => return refuse("submits nothing"),
            _ => {}
        }
        // People copy `-p gpu` and `--qos high` from their scripts.
        Ok(Self(
            match text[name.len()..].strip_prefix(' ').map(str::trim_start) {
                Some(value) if name.starts_with("--") => format!("{name}={value}"),
                Some(value) => format!("{name}{value}"),
                None => text.to_owned(),
            },
        ))
    }
}

impl fmt::Display for SbatchOption {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

stored_as_text!(SbatchOption);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_is_one_word_and_never_a_script() {
        for (typed, expected) in [
            ("--comment=two words", Some("--comment=two words")),
            ("--qos high", Some("--qos=high")),
            ("-p gpu", Some("-pgpu")),
            ("--hold", Some("--hold")),
            ("other.sh", None),
            ("--", None),
            ("-", None),
            ("--wrap=ls", None),
        ] {
            let option = typed.parse::<SbatchOption>().ok();
            assert_eq!(
                option.as_ref().map(SbatchOption::as_str),
                expected,
                "{typed}"
            );
        }
    }
}
