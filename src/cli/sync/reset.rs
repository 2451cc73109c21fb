//! `ct sync --reset`

use super::Synced;
use crate::cli::flags::Answers;
use crate::model::error::{ErrorKind, Result, successes};
use crate::model::names::Host;
use crate::model::plan::code_change::CodeChange;
use crate::remote::checkout::SetupRun;
use crate::remote::reset::{CloneCommit, Rebuilding, RecentCommits, Reset};
use crate::send::{Surveyed, Uploader};
use crate::sink::Sink;
use crate::ssh::fan_out::fan_out;
use crate::store::records::Records;
use crate::view::prompt::Enter;
use crate::view::{Ui, text};
use crate::workspace::Workspace;

pub struct Resetter<'a> {
    pub ui: &'a Ui,
    pub workspace: &'a Workspace,
    pub answers: &'a Answers,
    pub setup_run: SetupRun,
    pub records: &'a Records<'a>,
    pub surveyed: &'a Surveyed,
}

/// Why a clone needs a reset.
struct Finding {
    host: Host,
    /// What would be set aside, in words.
    losses: Vec<String>,
    is_damaged: bool,
}

impl Resetter<'_> {
    /// Leaves in `synced.to_move` only the clones that have nothing to set aside.
    pub fn reset_where_needed(&self, synced: &mut Synced) -> Result<()> {
        let mut agreed = Vec::new();
        for finding in self.findings(synced)? {
            let host = &finding.host;
            synced.to_move.remove(host);
            if !self.confirm(&finding)? {
                synced.leave_alone(host);
            } else if !self.answers.dry_run {
                agreed.push(finding);
            }
        }
        self.reset(&agreed, synced)
    }

    /// One for each clone that needs a reset.
    fn findings(&self, synced: &mut Synced) -> Result<Vec<Finding>> {
        let hosts: Vec<Host> = synced.to_move.iter().cloned().collect();
        let mut findings = Vec::new();
        for (host, commits) in hosts.iter().zip(self.own_commits(&hosts)?) {
            let losses = match commits {
                Ok(commits) => self.describe_losses(host, &commits),
                Err(error) => {
                    synced.to_move.remove(host);
                    synced.errors.push(error);
                    continue;
                }
            };
            // Under CT_SSH=echo each clone is assumed to be clean, but the user wants to see a reset.
            if !losses.is_empty() || self.workspace.is_echo() {
                findings.push(Finding {
                    host: host.clone(),
                    losses,
                    is_damaged: false,
                });
            }
        }
        for error in synced
            .errors
            .extract_if(.., |error| error.kind == ErrorKind::Damaged)
        {
            let losses = vec![
                "the damaged .git folder, and each tracked file that differs from origin's"
                    .to_owned(),
            ];
            findings.extend(error.host.map(|host| Finding {
                host,
                losses,
                is_damaged: true,
            }));
        }
        Ok(findings)
    }

    /// For each host, the commits of its clone that origin lacks.
    fn own_commits(&self, hosts: &[Host]) -> Result<Vec<Result<Vec<CloneCommit>>>> {
        let origin = &self.surveyed.origin;
        let on_origin = self.records.project.repo.git.ancestry(&origin.commit)?;
        let runner = &self.workspace.runner;
        let settings = &self.records.file;
        Ok(fan_out(hosts, |host| {
            let mut commits = runner.run(
                host,
                &RecentCommits {
                    path: settings.clone_on(host)?,
                    origin,
                },
            )?;
            commits.retain(|commit| !on_origin.contains(&commit.id));
            Ok(commits)
        }))
    }

    fn describe_losses(&self, host: &Host, commits: &[CloneCommit]) -> Vec<String> {
        let mut losses = Vec::new();
        for commit in commits {
            losses.push(format!("commit {} {}", commit.id.short(), commit.subject));
        }
        for path in &self.surveyed.surveys[host].position.edited {
            losses.push(format!("edits in {path}"));
        }
        losses
    }

    fn confirm(&self, finding: &Finding) -> Result<bool> {
        let Finding { host, losses, .. } = finding;
        let origin = &self.surveyed.origin;
        if !losses.is_empty() {
            self.ui.note(&format!(
                "{host}: a reset would set aside\n  {}",
                losses.join("\n  ")
            ));
        }
        if let Some(survey) = self.surveyed.surveys.get(host) {
            let change = CodeChange::of(host, survey, origin, &self.records.project.repo);
            self.ui
                .warn_of_all(change.map(|change| change.warning()).as_slice());
        }
        let question = format!("Reset {host} to {}?", origin.commit.short());
        self.answers
            .confirm(self.ui, self.workspace, &question, Enter::No)
    }

    fn reset(&self, findings: &[Finding], synced: &mut Synced) -> Result<()> {
        let time = text::local_time(jiff::Timestamp::now(), "%Y%m%d-%H%M%S%.3f");
        let saved_ref = &format!("refs/ct/saved/{time}");
        let kept_as = &format!(".ct/damaged-{time}.git");
        let origin = &self.surveyed.origin;
        let url = &self.records.project.repo.git.url_of(&origin.remote)?;
        let mut uploaders = Vec::new();
        for Finding { host, .. } in findings {
            uploaders.push(Uploader::new(
                &self.workspace.runner,
                self.records,
                host,
                self.records.file.settings_for(host)?,
                origin,
            ));
        }
        let setup_run = self.setup_run;
        let results = fan_out(findings.iter().zip(&uploaders), |(finding, uploader)| {
            let rebuilding = finding.is_damaged.then_some(Rebuilding { url, kept_as });
            let reset = Reset {
                path: &uploader.target.path,
                origin,
                saved_ref,
                rebuilding,
            };
            uploader.run(&reset, &uploader.code(setup_run), |_| {})?;
            Ok(uploader.advance(setup_run))
        });
        for (
            Finding {
                host, is_damaged, ..
            },
            result,
        ) in findings.iter().zip(results)
        {
            match result {
                Ok(completed) => {
                    self.ui
                        .warn_of_all(&successes([completed], &mut synced.errors).concat());
                    self.ui
                        .report(&format!("{host}: what was set aside is under {saved_ref}"));
                    if *is_damaged {
                        self.ui
                            .report(&format!("{host}: the damaged git folder is now {kept_as}"));
                    }
                    synced.reset.insert(host.clone());
                }
                Err(error) => synced.errors.push(error),
            }
        }
        synced.saved_ref = saved_ref.clone();
        Ok(())
    }
}
