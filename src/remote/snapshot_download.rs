//! Gets a snapshot that another machine has uploaded to a cluster.

use super::{Operation, clone};
use crate::model::error::Result;
use crate::model::names::{Branch, Host, ObjectId};
use crate::model::remote_path::RemotePath;
use crate::ssh::reply::Reply;
use crate::ssh::script::{Needs, Script};

/// It leaves out what the clone has from origin.
const PACK: &str = r#"pack_snapshot() {
    { echo "$commit" && run_git for-each-ref --format='^%(objectname)' "refs/remotes/$(remote_name)/$branch"; } |
        run_git pack-objects -q --revs --thin --stdout
}
"#;

pub struct DownloadSnapshot<'a> {
    pub clone: &'a RemotePath,
    pub commit: &'a ObjectId,
    pub branch: &'a Branch,
}

impl Operation for DownloadSnapshot<'_> {
    /// A pack of git's.
    type Answer = Vec<u8>;

    fn script(&self) -> Script {
        let mut script = Script::new(Needs::Login, &[clone::LIBRARY, PACK]).keeping_session();
        clone::aim(&mut script, self.branch, self.commit);
        clone::enter(&mut script, self.clone);
        script.line("long_section 900 pack pack_snapshot");
        script.by_hand(format!("git show {}", self.commit.short()));
        script
    }

    fn parse(&self, reply: &Reply, host: &Host) -> Result<Vec<u8>> {
        clone::check_all(reply, host)?;
        Ok(reply.section("pack")?.data().to_vec())
    }

    fn assumed_answer(&self) -> Vec<u8> {
        Vec::new()
    }
}
