//! What run, rerun and sync share: survey, plan, send, settle. Every job leaves through here.

mod afterwards;
mod judge;
pub mod local;
pub mod plan;
mod report;
mod resume;
mod send;
mod settle;
mod survey;

use std::collections::{BTreeMap, HashMap};

pub use afterwards::Afterwards;
pub use judge::warn_of_unknown;

use crate::model::error::Error;
use crate::model::names::{Branch, Host, ObjectId};
use crate::model::plan::order::Submission;
use crate::remote::survey::Survey;
use crate::ssh::Opened;
use crate::store::records::Records;
use crate::workspace::Workspace;

/// How much of the clusters a command looks at before it plans.
#[derive(Clone, Copy, PartialEq)]
pub enum Contact {
    /// `run -n`: each clone is assumed to be fine.
    None,
    Survey,
    /// A send will follow with no question between, so its session is opened during the survey.
    SurveyThenSend,
}

/// One run, from its survey to its report. It holds the project's lock.
pub struct Dispatch<'a> {
    workspace: &'a Workspace,
    pub records: Records<'a>,
    pub branch: Branch,
    /// Origin's commit.
    pub commit: ObjectId,
    /// The hosts that answered.
    pub surveys: BTreeMap<Host, Survey>,
    pub errors: Vec<Error>,
    /// Jobs that an earlier run had sent without learning of it.
    recovered: Vec<Submission>,
    opened: HashMap<Host, Opened>,
}
