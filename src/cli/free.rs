//! `ct free`

use super::Done;
use super::flags::Format;
use crate::model::error::{Error, Result, successes};
use crate::model::names::Host;
use crate::remote::nodes::{Detail, Nodes, NodesQuery};
use crate::ssh::fan_out::{fan_out, in_waves};
use crate::view::Ui;
use crate::view::free::FreeRoom;
use crate::workspace::Workspace;

/// Show where there is room: partitions, nodes and GPUs
#[derive(clap::Args)]
#[command(after_help = "\
Counts are free/total, over the nodes that can take jobs.

Examples:
  ct free
  ct free hpc1 --topology     would --switches=1 fit?")]
pub struct Args {
    /// [default: all clusters]
    #[arg(value_name = "CLUSTER")]
    clusters: Vec<String>,
    /// Show the free nodes and GPUs under each leaf switch or block
    #[arg(long)]
    topology: bool,
    #[command(flatten)]
    pub format: Format,
}

struct Answer<'a> {
    host: &'a Host,
    nodes: Nodes,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let mut names = args.clusters.clone();
    names.retain(|name| name != "all" || workspace.host(name).is_ok());
    let hosts = workspace.clusters(&names)?;
    let query = NodesQuery(if args.topology {
        Detail::WithTopology
    } else {
        Detail::WithQueue
    });
    let ask = |host| {
        let nodes = workspace.runner.run(host, &query)?;
        Ok(Answer { host, nodes })
    };
    let mut errors = Vec::new();
    if args.format.json {
        let room = sum_up(fan_out(&hosts, ask), &mut errors);
        ui.json(room, &errors)?;
    } else {
        in_waves(&hosts, ask, |wave| {
            let room = sum_up(wave, &mut errors);
            if args.topology {
                room.print_topology(ui)
            } else {
                room.print_partitions(ui)
            }
        })?;
    }
    Ok(Done::with_errors(errors))
}

fn sum_up(answers: Vec<Result<Answer>>, errors: &mut Vec<Error>) -> FreeRoom {
    let mut room = FreeRoom::default();
    for Answer { host, nodes } in successes(answers, errors) {
        room.add(host, &nodes);
    }
    room
}
