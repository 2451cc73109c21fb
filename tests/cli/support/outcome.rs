//! What a command did, and assertions about it.

use std::process::Output;

use serde_json::Value;

pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Outcome {
    #[track_caller]
    fn check(self, is_so: bool, expectation: &str) -> Self {
        assert!(
            is_so,
            "expected {expectation}\nstatus {}\n-- stdout\n{}\n-- stderr\n{}",
            self.status, self.stdout, self.stderr
        );
        self
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        let is_so = self.status == status;
        self.check(is_so, &format!("status {status}"))
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// On stdout, where any run of spaces counts as one.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        let squeezed = self
            .stdout
            .split(' ')
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join(" ");
        self.check(squeezed.contains(text), &format!("{text:?} on stdout"))
    }

    #[track_caller]
    pub fn prints_only(self, text: &str) -> Self {
        let is_so = self.stdout == text;
        self.check(is_so, &format!("stdout to be {text:?}"))
    }

    /// On stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let is_so = self.stderr.contains(text);
        self.check(is_so, &format!("{text:?} on stderr"))
    }

    #[track_caller]
    pub fn lacks(self, text: &str) -> Self {
        let is_so = !self.stdout.contains(text) && !self.stderr.contains(text);
        self.check(is_so, &format!("no {text:?}"))
    }

    pub fn lines(&self) -> Vec<String> {
        self.stdout.lines().map(str::to_owned).collect()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in\n{}\n{}", self.stdout, self.stderr))
    }
}

/// Some fields of each object in a list, as `a b, a b`.
#[track_caller]
pub fn column(list: &Value, fields: &str) -> String {
    let text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    let row = |object: &Value| {
        fields
            .split(' ')
            .map(|field| text(&object[field]))
            .collect::<Vec<_>>()
            .join(" ")
    };
    list.as_array()
        .unwrap()
        .iter()
        .map(row)
        .collect::<Vec<_>>()
        .join(", ")
}
