//! What the user's ssh config says about one destination, as `ssh -G` resolves it.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use crate::child::{Piped, without_terminal};

pub const LOCAL_DEADLINE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct UserSettings {
    pub control_path: Option<PathBuf>,
    pub connect_timeout: Option<Duration>,
}

impl UserSettings {
    /// A config that ssh cannot read has none, and the call that follows says why.
    pub fn of(program: &OsStr, destination: &str) -> Self {
        let mut settings = Self::default();
        for line in resolve(program, destination).unwrap_or_default().lines() {
            match line.split_once(' ') {
                Some(("controlpath", path)) => settings.control_path = Some(path.into()),
                Some(("connecttimeout", seconds)) => {
                    let seconds: Option<u32> = seconds.parse().ok().filter(|seconds| *seconds > 0);
                    settings.connect_timeout =
                        seconds.map(|seconds| Duration::from_secs(seconds.into()));
                }
                _ => {}
            }
        }
        settings
    }
}

fn resolve(program: &OsStr, destination: &str) -> Option<String> {
    let mut command = Command::new(program);
    command.args(["-G", "--", destination]);
    let mut ssh = Piped::spawn(without_terminal(&mut command)).ok()?;
    ssh.feed(Vec::new());
    let finished = ssh.finish(LOCAL_DEADLINE).ok()??;
    Some(String::from_utf8_lossy(&finished.stdout).into_owned())
}
