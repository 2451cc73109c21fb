//! Each look at a cluster's queue also brings what other machines have sent there for the project.

use std::sync::Mutex;

use crate::model::journal::bookmark::{Bookmark, JournalAnswer};
use crate::model::names::Host;
use crate::store::journals::Journals;
use crate::workspace::Workspace;

pub struct OtherMachines<'a> {
    workspace: &'a Workspace,
    /// `None` outside a project, and for a command that changes nothing.
    journals: Option<Journals>,
    were_known: bool,
    /// The hosts' threads take turns, or all but one would find the project locked.
    turn: Mutex<()>,
}

impl<'a> OtherMachines<'a> {
    pub(super) fn new(workspace: &'a Workspace) -> Self {
        let project = workspace.chosen_project().ok().flatten();
        let project = project.filter(|_| !workspace.is_read_only());
        let mut others = Self {
            workspace,
            journals: project.as_ref().map(Journals::of),
            were_known: false,
            turn: Mutex::new(()),
        };
        others.were_known = others.are_known();
        others
    }

    /// Then the command has not asked about their jobs, and should start over.
    pub fn were_just_found(&self) -> bool {
        !self.were_known && self.are_known()
    }

    pub(super) fn bookmark(&self, host: &Host) -> Option<Bookmark> {
        self.journals.as_ref()?.bookmarks().ok()?.hosts.remove(host)
    }

    /// The queue is worth showing even if this fails.
    pub(super) fn learn(&self, host: &Host, bookmark: &Bookmark, reading: &JournalAnswer) {
        if !bookmark.is_behind(reading) {
            return;
        }
        let _turn = self.turn.lock();
        if let Err(error) = self.workspace.learn_in_passing(host, reading) {
            self.workspace.sink.warn(&error);
        }
    }

    fn are_known(&self) -> bool {
        let bookmarks = self.journals.as_ref().map(Journals::bookmarks);
        matches!(bookmarks, Some(Ok(bookmarks)) if bookmarks.has_other_machines())
    }
}
