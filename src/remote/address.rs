//! Takes the laptop's credentials out of a clone that was made with them.

use super::{Operation, clone};
use crate::model::error::Result;
use crate::model::names::{Host, Sha256};
use crate::model::remote_path::RemotePath;
use crate::model::secrets::without_credentials;
use crate::ssh::reply::Reply;
use crate::ssh::script::{Needs, Script};
use crate::ssh::word::Word;

/// Enough to tell the laptop's address from one that the user gave the clone, and too few to guess it by.
const DIGEST_DIGITS: usize = 6;

const CLEAN: &str = r#"clean() {
    [[ $(printf %s "$(run_git config remote.origin.url)" | sha256sum) == "$1"* ]] || return 0
    run_git config remote.origin.url "$2" && echo cleaned
}
"#;

pub struct CleanAddress<'a> {
    pub clone: &'a RemotePath,
    /// As the laptop has it.
    pub url: &'a str,
}

impl Operation for CleanAddress<'_> {
    /// Whether the clone had them.
    type Answer = bool;

    fn script(&self) -> Script {
        let mut script = Script::new(Needs::Login, &[clone::LIBRARY, CLEAN]).keeping_session();
        clone::enter(&mut script, self.clone);
        let digest = Sha256::of(self.url.as_bytes());
        let clean_url = Word::text(without_credentials(self.url));
        script.line(format!(
            "section address clean {:.DIGEST_DIGITS$} {clean_url}",
            digest.as_str()
        ));
        script.by_hand(format!(
            "git remote set-url origin {clean_url}  # if it has your credentials"
        ));
        script
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<bool> {
        Ok(reply.output("address") == Some("cleaned"))
    }

    fn assumed_answer(&self) -> bool {
        false
    }
}
