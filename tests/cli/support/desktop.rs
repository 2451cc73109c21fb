//! A second machine of the same user, with its home folder in `desktop`.

use super::{Outcome, World};

/// In front of a shell line, to run it in the project there.
const ON_DESKTOP: &str = r#"export HOME="${HOME%/*}/desktop"; cd "$HOME/demo";"#;

impl World {
    /// With the laptop's settings for ssh and git, and a clone in which `ct init` has not run.
    pub fn add_desktop(&self) -> &Self {
        self.sh("mkdir ../../desktop && cp -R ../.ssh ../.gitconfig ../../desktop && git clone -q \"$(git remote get-url origin)\" ../../desktop/demo")
            .ok();
        self
    }

    pub fn set_up_desktop(&self) -> Outcome {
        self.add_desktop()
            .desktop("init . -y --clusters hpc1,gpu1")
            .ok()
    }

    /// Runs `ct ARGS` there.
    pub fn desktop(&self, args: &str) -> Outcome {
        self.sh(&format!("{ON_DESKTOP} ct {args}"))
    }
}
