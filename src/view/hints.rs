//! A hint must work when it is pasted, so its commands get the flags that chose the project and the branch.

use crate::model::names::Branch;
use crate::model::words::pasteable;

#[derive(Default)]
pub struct HintFlags {
    pub project: Option<String>,
    pub branch: Option<Branch>,
}

impl HintFlags {
    pub fn add_to(&self, hint: &str) -> String {
        let mut hint = hint.to_owned();
        if let Some(branch) = &self.branch {
            hint = hint.replace(
                "`ct sync ",
                &format!("`ct sync --branch {} ", pasteable(branch)),
            );
        }
        if let Some(project) = &self.project {
            for command in ["get", "rerun", "run", "seen", "sh", "sync", "push"] {
                for end in [' ', '`'] {
                    hint = hint.replace(
                        &format!("`ct {command}{end}"),
                        &format!("`ct -p {} {command}{end}", pasteable(project)),
                    );
                }
            }
        }
        hint
    }
}
