//! `ct run all`: every file that the ledger has not seen.

use super::Args;
use crate::model::error::{Done, Error, sift};
use crate::model::names::Host;
use crate::model::plan::grid::Point;
use crate::model::plan::ledger::SbatchFile;
use crate::model::track::reference::JobRef;
use crate::model::units::count;
use crate::send::Dispatch;
use crate::send::plan::Plan;
use crate::view::table::Stream;
use crate::view::{self, prompt, text};
use crate::workspace::Workspace;

/// Above this many files, a stray Enter cancels.
const MANY: usize = 10;

pub fn run(
    workspace: &Workspace,
    args: &Args,
    mut dispatch: Dispatch,
    hosts: &[Host],
    files: &[SbatchFile],
    after: &[JobRef],
) -> Result<Done, Error> {
    dispatch.records.warn_of_folders_without_target(files);
    let offered = dispatch.records.offered(files, hosts)?;
    let items: Vec<_> = offered
        .iter()
        .map(|file| args.item(&dispatch, file, Point::new(), after))
        .collect();
    let items = sift(items, &mut dispatch.errors);
    let mut plan = Plan::new(items, args.allow_dirty);
    plan.advance = hosts.iter().cloned().collect();
    dispatch.trim(&mut plan);

    if args.answers.dry_run {
        return dispatch.rehearse(&plan, &args.afterwards);
    }
    let moves_under_jobs = dispatch.preview(&plan, Stream::Stderr)?;
    // Only of hosts about which ct has no doubt.
    let is_quiet = |host: &&Host| {
        !offered.iter().any(|file| file.host == **host)
            && !dispatch
                .errors
                .iter()
                .any(|error| error.host.as_ref() == Some(host))
    };
    if plan.items.is_empty() && hosts.iter().any(|host| is_quiet(&host)) {
        view::note(format!(
            "nothing new for {}",
            text::some_of(hosts.iter().filter(is_quiet))
        ));
    }
    let goes_on = match plan.items.len() {
        _ if args.answers.are_given(workspace) => true,
        0 => {
            !moves_under_jobs
                || !view::can_ask()
                || prompt::confirm("Move the clones anyway?", true)?
        }
        _ => choose(&mut plan, &offered)?,
    };
    if goes_on {
        dispatch.carry_out(&plan, &args.afterwards, true)
    } else {
        dispatch.cancel(&args.afterwards)
    }
}

/// Returns `false` for cancel. Files left out of a subset become skipped.
fn choose(plan: &mut Plan, offered: &[&SbatchFile]) -> Result<bool, Error> {
    let total = plan.items.len();
    let choices = ["Submit all", "Select a subset", "Cancel"];
    match prompt::choose(
        &format!("Submit {}", count(total, "file")),
        &choices,
        if total > MANY { 2 } else { 0 },
    )? {
        Some(0) => Ok(true),
        Some(1) => {
            let items: Vec<_> = plan
                .items
                .iter()
                .map(|item| (format!("{}  {}", item.order.path, item.status), false))
                .collect();
            let Some(ticked) =
                prompt::checklist("Submit which? The others are marked skipped", &items, "")?
            else {
                return Ok(false);
            };
            let all = std::mem::take(&mut plan.items).into_iter().enumerate();
            for (position, item) in all {
                if ticked.contains(&position) {
                    plan.items.push(item);
                } else {
                    plan.skipped.extend(
                        offered
                            .iter()
                            .find(|file| file.path == item.order.path)
                            .map(|file| (*file).clone()),
                    );
                }
            }
            Ok(true)
        }
        _ => Ok(false),
    }
}
