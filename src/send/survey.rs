//! The start of a run: settles what earlier runs left open and looks at each clone, while origin is fetched.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Mutex, PoisonError};
use std::thread;

use super::judge::{self, Fate, unknown_error};
use super::{Contact, Dispatch};
use crate::model::error::{Error, or_rehearsed};
use crate::model::names::{Branch, Host, Token};
use crate::model::plan::order::Intent;
use crate::remote::survey::{self, Survey};
use crate::ssh::fan_out::fan_out;
use crate::ssh::{Patience, Ssh};
use crate::store::history::History;
use crate::store::outbox::Outbox;
use crate::store::project_file::ProjectFile;
use crate::store::records::Records;
use crate::view::progress::Progress;
use crate::workspace::Workspace;
use crate::{interrupt, view};

struct Surveyor<'a> {
    ssh: &'a Ssh,
    file: &'a ProjectFile,
    history: &'a History,
    outbox: &'a Outbox,
    /// Recovery writes on the cluster, so a dry run leaves it out, and a rehearsal only prints it.
    recovers: bool,
    fates: Mutex<HashMap<Token, Fate>>,
}

impl Surveyor<'_> {
    fn survey(&self, host: &Host) -> Result<Survey, Error> {
        let open: Vec<Intent> = self
            .outbox
            .sending
            .iter()
            .filter(|intent| intent.order.host == *host)
            .cloned()
            .collect();
        if self.recovers && !open.is_empty() {
            let mut taken = judge::taken_ids(self.history, host, &open);
            let (fates, error) = judge::recover(
                self.ssh,
                &self.outbox.laptop,
                &open,
                &mut taken,
                Patience::Usual,
            );
            self.fates
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .extend(fates);
            or_rehearsed(error.map_or(Ok(()), Err), || ())?;
        }
        let path = self.file.clone_on(host)?;
        // Jobs on other clusters behind this host run from the same clone. Few last a month.
        let month_ago = jiff::Timestamp::now().as_second() - 30 * 86400;
        let named = self
            .history
            .on_named_clusters()
            .filter(|sent| sent.order.host == *host && sent.at.as_second() > month_ago);
        let clusters = Vec::from_iter(
            named
                .filter_map(|sent| sent.cluster)
                .collect::<BTreeSet<_>>(),
        );
        let surveyed = self
            .ssh
            .ask(host, &survey::script(path, &clusters), |reply| {
                survey::parse(reply, host)
            });
        or_rehearsed(surveyed, || Survey::assumed(path))
    }
}

impl<'a> Dispatch<'a> {
    pub fn begin(
        workspace: &'a Workspace,
        records: Records<'a>,
        hosts: &[Host],
        branch: Option<&Branch>,
        contact: Contact,
    ) -> Result<Self, Error> {
        let (ssh, git) = (&workspace.ssh, &records.project.repo.git);
        let branch = branch.unwrap_or(&records.file.branch).clone();
        let surveyor = Surveyor {
            ssh,
            file: &records.file,
            history: &records.history,
            outbox: &records.outbox,
            recovers: !workspace.is_dry || ssh.is_rehearsal(),
            fates: Mutex::default(),
        };
        let progress = Progress::new();
        let (fetched, surveyed) = thread::scope(|scope| {
            let surveys = scope.spawn(|| {
                fan_out(hosts, |host| {
                    if contact == Contact::None {
                        return (surveyor.file.clone_on(host).map(Survey::assumed), None);
                    }
                    let _line = progress.line(host, "looking at the clone");
                    thread::scope(|scope| {
                        let opener = (contact == Contact::SurveyThenSend)
                            .then(|| scope.spawn(|| ssh.open(host)));
                        (
                            surveyor.survey(host),
                            opener.and_then(|opener| opener.join().ok()?),
                        )
                    })
                })
            });
            (
                git.fetch(&branch, ssh),
                surveys
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            )
        });
        let fates = surveyor.fates.into_inner().unwrap_or_default();
        let (mut surveys, mut opened, mut errors) = (BTreeMap::new(), HashMap::new(), Vec::new());
        for (host, (survey, session)) in hosts.iter().zip(surveyed) {
            surveys.extend(
                survey
                    .map_err(|error| errors.push(error))
                    .ok()
                    .map(|survey| (host.clone(), survey)),
            );
            opened.extend(session.map(|session| (host.clone(), session)));
        }
        // What recovery learnt can be learnt again, so stopping here loses nothing.
        interrupt::check()?;
        let commit = fetched.and_then(|()| records.project.repo.origin_commit(&branch))?;
        let mut dispatch = Self {
            workspace,
            records,
            branch,
            commit,
            surveys,
            errors,
            recovered: Vec::new(),
            opened,
        };
        dispatch.settle_recovered(hosts, &fates)?;
        Ok(dispatch)
    }

    fn settle_recovered(
        &mut self,
        hosts: &[Host],
        fates: &HashMap<Token, Fate>,
    ) -> Result<(), Error> {
        for intent in &self.records.outbox.sending {
            if let Some(Fate::Submitted {
                submission, job, ..
            }) = fates.get(&intent.token)
            {
                view::note(format!(
                    "an interrupted run had sent {} as {}",
                    intent.order.label(),
                    submission.reference()
                ));
                self.recovered.push((**submission).clone());
                self.errors.extend(judge::still_held(intent, job));
            }
        }
        if !fates.is_empty() {
            self.settle(fates)?;
            self.records.save_outbox()?;
        }
        for host in hosts {
            let open: Vec<_> = self
                .records
                .outbox
                .sending
                .iter()
                .filter(|intent| intent.order.host == *host)
                .collect();
            let why = open
                .iter()
                .find_map(|intent| match fates.get(&intent.token) {
                    Some(Fate::Unknown(why)) => Some(why.as_str()),
                    _ => None,
                });
            match unknown_error(&open, why.unwrap_or("")) {
                Some(error) if self.workspace.is_dry => view::warn_of(&error),
                error => self.errors.extend(error),
            }
        }
        Ok(())
    }
}
