//! `ct new`

use serde::Serialize;

use super::flags::Format;
use crate::model::error::{Done, Error};
use crate::model::names::{Branch, Host, RepoPath, Sha256};
use crate::model::plan::ledger::Standing;
use crate::send::local::warn_of_unpushed;
use crate::send::warn_of_unknown;
use crate::store::records::Records;
use crate::view;
use crate::view::table::{Fit, Table};
use crate::workspace::Workspace;

/// Show the new sbatch files on origin; start nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ct new\n  ct new --branch sweep --json")]
pub struct Args {
    /// The branch to look at [default: the project's]
    #[arg(long, value_name = "B")]
    branch: Option<Branch>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Serialize)]
struct File<'a> {
    host: &'a Host,
    path: &'a RepoPath,
    status: &'static str,
    sha256: &'a Sha256,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<Done, Error> {
    let project = workspace.project()?;
    let records = Records::read(&project)?;
    let branch = args.branch.as_ref().unwrap_or(&records.file.branch);
    records.ledger()?;
    project.repo.git.fetch(branch, &workspace.ssh)?;
    let commit = project.repo.origin_commit(branch)?;
    let files = project.repo.sbatch_files(&commit)?;
    let mut shown = Vec::new();
    for file in files
        .iter()
        .filter(|file| records.file.targets.contains_key(&file.host))
    {
        shown.extend(
            Some((file, records.standing(file)?))
                .filter(|(_, standing)| !matches!(standing, Standing::Seen(_))),
        );
    }
    if args.format.json {
        let files = shown.iter().map(|(file, standing)| File {
            host: &file.host,
            path: &file.path,
            status: standing.word(),
            sha256: &file.sha256,
        });
        view::json::print_list("files", &files.collect::<Vec<_>>(), &[])?;
    } else {
        let mut table = Table::new([
            ("HOST", Fit::Whole),
            ("FILE", Fit::Cut),
            ("STATUS", Fit::State),
        ]);
        shown.iter().for_each(|(file, standing)| {
            table.add([
                file.host.as_str(),
                file.path.as_str(),
                &standing.to_string(),
            ])
        });
        table.print()?;
        if shown.is_empty() {
            view::note(format!("nothing new on origin/{branch}"));
            warn_of_unpushed(&project.repo, branch, &commit);
        }
    }
    records.warn_of_folders_without_target(&files);
    warn_of_unknown(&records);
    Ok(Done::default())
}
