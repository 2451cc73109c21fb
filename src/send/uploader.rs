//! Sees to it that a clone has the commit that an operation needs. The cluster fetches it from
//! origin, unless the change is small or it cannot. It then gets it from the laptop over the open
//! connection.

use std::collections::BTreeSet;
use std::io::Write;

use super::setup_output::SetupOutput;
use crate::git::{Git, lfs_path, snapshot_ref};
use crate::interrupt;
use crate::model::error::{Error, Result, Warning};
use crate::model::names::{Branch, Host, ObjectId, RepoPath, Token};
use crate::model::plan::facts::{KnownCommits, Origin};
use crate::model::plan::job::Place;
use crate::model::project::target::{Fetch, Target};
use crate::remote::checkout::{Code, SetupRun, Tidying};
use crate::remote::cloning::{Made, MakeClone, Upstream};
use crate::remote::commit_upload::{Lack, PackKind, ReceivePack, Supplied, Supply, Want};
use crate::remote::send::SendJobs;
use crate::remote::{Operation, Runner};
use crate::ssh::CallOptions;
use crate::ssh::frame::Event;
use crate::store::records::Records;
use crate::store::upload_hosts::UploadHosts;
use crate::transfer::upload::{self, Outgoing};

/// About a second on a slow link.
const LARGEST_SMALL_UPLOAD: u64 = 256 << 10;

/// For one host.
pub struct Uploader<'a> {
    pub host: &'a Host,
    pub target: &'a Target,
    pub origin: &'a Origin,
    laptop: &'a Token,
    outputs: &'a [RepoPath],
    usual_branch: &'a Branch,
    runner: &'a Runner,
    git: &'a Git,
    upload_hosts: UploadHosts,
}

impl<'a> Uploader<'a> {
    pub fn new(
        runner: &'a Runner,
        records: &'a Records,
        host: &'a Host,
        target: &'a Target,
        origin: &'a Origin,
    ) -> Self {
        Self {
            host,
            target,
            origin,
            laptop: &records.runs.outbox.laptop,
            outputs: records.file.outputs(),
            usual_branch: &records.file.branch,
            runner,
            git: &records.project.repo.git,
            upload_hosts: UploadHosts::of(records.project),
        }
    }

    fn may_fetch(&self) -> bool {
        !self.upload_hosts.contains(self.host, self.target)
    }

    fn may_upload(&self) -> bool {
        self.target.fetch != Some(Fetch::Origin)
    }

    /// Origin's commit in the clone, with no check for edits.
    pub fn code(&self, setup_run: SetupRun) -> Code<'a> {
        Code {
            host: self.host,
            laptop: self.laptop,
            target: self.target,
            outputs: self.outputs,
            branch: &self.origin.branch,
            is_usual_branch: self.origin.branch == *self.usual_branch,
            commit: &self.origin.commit,
            is_snapshot: false,
            is_fetched: self.may_fetch(),
            fetches_tags: false,
            place: Place::MovedClone,
            pin_is_automatic: false,
            refuses_edits: false,
            setup_run,
        }
    }

    pub fn make_clone(&self, upstream: &Upstream) -> Result<Vec<Warning>> {
        let operation = MakeClone {
            upstream,
            path: &self.target.path,
        };
        if self.run(&operation, &self.code(SetupRun::Never), |_| {})? == Made::Whole {
            return Ok(Vec::new());
        }
        self.remember_to_upload();
        self.advance(SetupRun::Never)
    }

    /// Brings the clone to origin's commit.
    pub fn advance(&self, setup_run: SetupRun) -> Result<Vec<Warning>> {
        let code = self.code(setup_run);
        let answer = self.run(
            &SendJobs::without_jobs(&code, &Tidying::default()),
            &code,
            |_| {},
        )?;
        match answer.error.or(answer.cut) {
            Some(error) => Err(error),
            None => Ok(answer.warnings),
        }
    }

    /// Runs `operation`, and again after each thing that it lacked has been uploaded.
    pub fn run<O: Operation>(
        &self,
        operation: &O,
        code: &Code,
        on_section: impl FnMut(&str),
    ) -> Result<O::Answer> {
        self.run_with(operation, code, CallOptions::default(), on_section)
    }

    pub fn run_with<O: Operation>(
        &self,
        operation: &O,
        code: &Code,
        options: CallOptions,
        mut on_section: impl FnMut(&str),
    ) -> Result<O::Answer> {
        let mut may_want = self.may_upload() || code.is_snapshot;
        let mut tried = BTreeSet::new();
        let mut setup_output = SetupOutput::new(self.host, &*self.runner.sink);
        loop {
            let supplied = Supplied {
                operation,
                may_fetch: self.may_fetch(),
                may_want,
            };
            let supply = self
                .runner
                .run_with(self.host, &supplied, options, |event| {
                    setup_output.take(event);
                    if let Event::Open { name, .. } = event {
                        on_section(name);
                    }
                })?;
            let mut lack = match supply {
                Supply::Done(answer) => return Ok(answer),
                Supply::Lacks(lack) => lack,
            };
            lack.wants.retain(|want| tried.insert(want.clone()));
            may_want = !lack.wants.is_empty();
            self.upload_all(&lack, code)
                .map_err(|error| error.on(self.host))?;
        }
    }

    /// Of a commit of origin's, the branch's tip is uploaded, which has it.
    pub fn upload_commit(&self, code: &Code, known_commits: &KnownCommits) -> Result<()> {
        let (commit, kind) = if code.is_snapshot {
            (code.commit, PackKind::Snapshot(snapshot_ref(code.commit)))
        } else {
            (&self.origin.commit, PackKind::TipOf(&self.origin.branch))
        };
        if known_commits.tips.contains(commit) {
            return Ok(());
        }
        // A boundary would cut a clone that has commits off from them.
        let boundaries = if known_commits.tips.is_empty() {
            self.git.boundaries_before(commit)?
        } else {
            Vec::new()
        };
        self.send_pack(
            self.git,
            &ReceivePack {
                clone: &self.target.path,
                commit,
                kind,
                boundaries: &boundaries,
            },
            known_commits,
        )
    }

    /// A cluster's own fetch takes about fifteen round trips, and an upload one. If this one does not
    /// help, the cluster still fetches.
    pub fn upload_if_small(&self, code: &Code, clone_head: ObjectId) -> Result<()> {
        let is_wanted = self.may_upload() && *code.commit == self.origin.commit;
        let is_small = || {
            let bytes = self.git.bytes_between(&clone_head, code.commit);
            bytes.is_some_and(|bytes| (1..=LARGEST_SMALL_UPLOAD).contains(&bytes))
        };
        if !is_wanted || !is_small() {
            return Ok(());
        }
        let known_commits = KnownCommits {
            tips: vec![clone_head],
            boundaries: Vec::new(),
        };
        match self.upload_commit(code, &known_commits) {
            Err(error) if error.may_pass() => Err(error),
            _ => interrupt::check(),
        }
    }

    /// Says once that the cluster cannot read origin.
    fn remember_to_upload(&self) {
        let host = self.host;
        if self.may_fetch() {
            self.upload_hosts.add(host);
            self.runner.sink.note(&format!("{host} cannot read origin, so from now on ct uploads origin's commits to it from this computer"));
        }
    }

    fn upload_all(&self, lack: &Lack, code: &Code) -> Result<()> {
        let mut lfs_objects = Vec::new();
        let mut lfs_folder = "";
        for want in &lack.wants {
            match want {
                Want::Commit => {
                    self.upload_commit(code, &lack.known_commits)?;
                    if !code.is_snapshot {
                        self.remember_to_upload();
                    }
                }
                Want::Submodule { commit, path } => self
                    .upload_submodule(path.as_str(), commit, code, &lack.known_commits)
                    .or_else(|error| self.go_on_despite(error))?,
                Want::LfsObject { id, folder } => {
                    lfs_objects.push(id.clone());
                    lfs_folder = folder;
                }
            }
        }
        if lfs_objects.is_empty() {
            return Ok(());
        }
        let paths = self
            .git
            .lfs_files(&self.origin.remote, code.commit, &lfs_objects)?;
        let mut files = Vec::new();
        for (path, object) in paths.into_iter().zip(&lfs_objects) {
            files.push(Outgoing::of(path, lfs_folder, &lfs_path(object))?);
        }
        upload::send(self.runner, self.host, &files, |_| {})
    }

    fn upload_submodule(
        &self,
        path: &str,
        commit: &ObjectId,
        code: &Code,
        known_commits: &KnownCommits,
    ) -> Result<()> {
        let submodule = self.git.submodule_with(path, commit)?;
        if !code.is_snapshot {
            submodule.require_pushed(commit)?;
        }
        let boundaries = &submodule.boundaries_before(commit)?;
        self.send_pack(
            &submodule,
            &ReceivePack {
                clone: &self.target.path,
                commit,
                kind: PackKind::Submodule,
                boundaries,
            },
            known_commits,
        )
    }

    /// A submodule that cannot be had may be one that no job needs.
    fn go_on_despite(&self, error: Error) -> Result<()> {
        interrupt::check()?;
        if error.may_pass() {
            return Err(error);
        }
        self.runner.sink.warn(&error.on(self.host));
        Ok(())
    }

    fn send_pack(
        &self,
        git: &Git,
        operation: &ReceivePack,
        known_commits: &KnownCommits,
    ) -> Result<()> {
        let _progress = self.runner.sink.progress(self.host, "uploading the commit");
        let pack = |to: &mut dyn Write| git.write_pack(operation.commit, known_commits, to);
        self.runner
            .run_with(self.host, operation, CallOptions::with_input(&pack), |_| {})
    }
}
