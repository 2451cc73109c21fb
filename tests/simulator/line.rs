//! A command line, taken apart as a reader of the manual would.

use std::fmt;

/// The verb of `ct run @NAME`, which has little in common with any other `ct run`.
pub const GROW: &str = "grow";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    pub verb: String,
    pub positionals: Vec<String>,
    /// By their long names. One with no value has an empty one.
    pub flags: Vec<(String, String)>,
    /// After `--`.
    pub args: Option<Vec<String>>,
}

impl Line {
    /// With no `ct` in front. A flag has its value after `=`, but for `--on` as hints write it.
    pub fn parse(text: &str) -> Self {
        let mut words = shlex::split(&text.replace("--on ", "--on="))
            .unwrap()
            .into_iter();
        let mut line = Self {
            verb: words.next().unwrap(),
            ..Self::default()
        };
        while let Some(word) = words.next() {
            match word.strip_prefix("--") {
                Some("") => line.args = Some(words.by_ref().collect()),
                Some(flag) => {
                    let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
                    line.flags.push((name.to_owned(), value.to_owned()));
                }
                None => line.positionals.push(word),
            }
        }
        line
    }

    pub fn words(&self) -> Vec<String> {
        let mut words = vec![self.verb.replace(GROW, "run")];
        words.extend(self.positionals.clone());
        for (name, value) in &self.flags {
            let equals = if value.is_empty() { "" } else { "=" };
            words.push(format!("--{name}{equals}{value}"));
        }
        if let Some(args) = &self.args {
            words.push("--".to_owned());
            words.extend(args.clone());
        }
        words
    }

    pub fn has(&self, name: &str) -> bool {
        self.value(name).is_some()
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        let (_, value) = self.flags.iter().find(|(own, _)| own == name)?;
        Some(value)
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.unset(name);
        self.flags.push((name.to_owned(), value.to_string()));
    }

    pub fn unset(&mut self, name: &str) {
        self.flags.retain(|(own, _)| own != name);
    }

    pub fn sends_nothing(&self) -> bool {
        self.has("dry-run") || self.has("check")
    }
}

/// Of arguments such as `--tag 3`.
pub fn argument<'a>(args: &'a [String], name: &str) -> Option<&'a str> {
    let after = args.iter().skip_while(|word| *word != name).nth(1);
    after.map(String::as_str)
}

impl fmt::Display for Line {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let quoted = |word: &String| {
            if word.contains(['[', '{']) {
                format!("'{word}'")
            } else {
                word.clone()
            }
        };
        let words: Vec<_> = self.words().iter().map(quoted).collect();
        write!(out, "ct {}", words.join(" "))
    }
}
