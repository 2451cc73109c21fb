//! A key of the live screen runs the ct command that a user would type. In a process of its own,
//! that keeps its lock, its guarantees and its words, and cannot print over the screen.

use std::process::{Command, Stdio};

use super::watch::News;
use crate::child::without_terminal;
use crate::workspace::Workspace;

pub struct OwnCommand(Command);

impl OwnCommand {
    pub fn new(workspace: &Workspace, words: &[String]) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap_or("ct".into()));
        if let Some(name) = &workspace.project_name {
            command.args(["-p", name]);
        }
        command.args(words);
        Self(command)
    }

    pub fn run_to_end(self) -> News {
        let (words, has_succeeded) = match self.detached().output() {
            Ok(output) => (
                String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned(),
                output.status.success(),
            ),
            Err(error) => (format!("cannot run ct: {error}"), false),
        };
        News::CommandEnded {
            words,
            has_succeeded,
        }
    }

    /// Returns whether it succeeded.
    pub fn run_on_terminal(mut self) -> bool {
        self.0.status().is_ok_and(|status| status.success())
    }

    pub fn detached(mut self) -> Command {
        without_terminal(&mut self.0).stdin(Stdio::null());
        self.0
    }
}
