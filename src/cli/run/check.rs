//! `ct run --check`: when would each file start? It advises, and sends nothing.

use jiff::Timestamp;
use serde::Serialize;

use super::{Args, Request, named};
use crate::model::error::{Done, Error, ErrorKind, sift};
use crate::model::names::{Host, RepoPath};
use crate::model::plan::grid::Point;
use crate::model::plan::ledger::SbatchFile;
use crate::model::plan::order::Order;
use crate::model::remote_path::RemotePath;
use crate::remote::check::{self, Forecast};
use crate::send::Dispatch;
use crate::ssh::Ssh;
use crate::ssh::fan_out::fan_out;
use crate::view::table::{Fit, Table};
use crate::view::{self, text};
use crate::workspace::Workspace;

#[derive(Serialize)]
struct Check {
    host: Host,
    path: RepoPath,
    status: &'static str,
    expected_start_at: Option<Timestamp>,
    partition: Option<String>,
    nodes: Option<String>,
    message: Option<String>,
}

#[derive(Serialize)]
struct Checks<'a> {
    jobs: [(); 0],
    checks: &'a [Check],
}

fn chosen<'a>(
    dispatch: &Dispatch,
    request: &Request,
    files: &'a [SbatchFile],
) -> Result<Vec<&'a SbatchFile>, Error> {
    let (hosts, names) = match request {
        Request::All(hosts) => return dispatch.records.offered(files, hosts),
        Request::Named(hosts, names) => (hosts, names),
    };
    let files: Vec<_> = files
        .iter()
        .filter(|file| hosts.contains(&file.host))
        .collect();
    let mut chosen = if names.is_empty() {
        files.clone()
    } else {
        Vec::new()
    };
    for name in names {
        let before = chosen.len();
        for on_host in files.chunk_by(|a, b| a.host == b.host) {
            chosen.extend(named::find(dispatch, on_host, name)?);
        }
        if chosen.len() == before {
            return Err(named::not_found(dispatch, &files, name));
        }
    }
    Ok(chosen)
}

fn ask(
    ssh: &Ssh,
    host: &Host,
    path: &RemotePath,
    mut orders: &[(&Order, &str)],
) -> Result<Vec<Check>, Error> {
    let mut checks = Vec::new();
    while !orders.is_empty() {
        let (script, count) = check::script(path, orders);
        for ((order, _), result) in orders
            .iter()
            .zip(ssh.ask(host, &script, |reply| check::parse(reply, host))?)
        {
            let (status, forecast, message) = match result {
                Ok(forecast) => ("ok", forecast, None),
                Err(error) if error.kind == ErrorKind::Sbatch => {
                    ("refused", Forecast::default(), Some(error.message))
                }
                Err(error) => return Err(error.on(host)),
            };
            let Forecast {
                start,
                nodes,
                partition,
            } = forecast;
            checks.push(Check {
                host: host.clone(),
                path: order.path.clone(),
                status,
                expected_start_at: start,
                partition,
                nodes,
                message,
            });
        }
        orders = &orders[count..];
    }
    Ok(checks)
}

pub fn run(
    workspace: &Workspace,
    args: &Args,
    dispatch: &Dispatch,
    request: &Request,
    files: &[SbatchFile],
) -> Result<Done, Error> {
    let mut errors = Vec::new();
    let with_text = |file: &SbatchFile| {
        let order = args.order(
            file,
            (&dispatch.branch, &dispatch.commit),
            false,
            Point::new(),
        );
        Ok((
            order,
            dispatch
                .records
                .project
                .repo
                .script(&dispatch.commit, &file.path)?,
        ))
    };
    let mut orders = sift(
        chosen(dispatch, request, files)?.into_iter().map(with_text),
        &mut errors,
    );
    orders.sort_by_key(|(order, _)| order.host.clone());
    let orders: Vec<_> = orders
        .iter()
        .map(|(order, text)| (order, text.as_str()))
        .collect();
    let (ssh, file) = (&workspace.ssh, &dispatch.records.file);
    let results = fan_out(orders.chunk_by(|a, b| a.0.host == b.0.host), |orders| {
        let host = &orders[0].0.host;
        ask(ssh, host, file.clone_on(host)?, orders)
    });
    let mut checks: Vec<_> = sift(results, &mut errors).into_iter().flatten().collect();
    checks.sort_by_key(|check| {
        (
            check.path.file_name().to_owned(),
            check.message.is_some(),
            check.expected_start_at,
        )
    });
    let status = checks.iter().any(|check| check.message.is_some()).into();
    if args.afterwards.json {
        view::json::print(
            Checks {
                jobs: [],
                checks: &checks,
            },
            &errors,
        )?;
        return Ok(Done { errors, status });
    }
    let mut table = Table::new([
        ("HOST", Fit::Whole),
        ("FILE", Fit::Cut),
        ("STATUS", Fit::State),
        ("START", Fit::Wrap),
    ]);
    for check in &checks {
        table.add([
            check.host.as_str(),
            check.path.as_str(),
            check.status,
            &check.message.clone().unwrap_or_else(|| forecast(check)),
        ]);
    }
    table.print()?;
    if orders.is_empty() {
        view::note("nothing to check");
    }
    Ok(Done { errors, status })
}

fn forecast(check: &Check) -> String {
    let start = match check.expected_start_at {
        Some(start) if start.as_second() <= Timestamp::now().as_second() + 1 => "now".to_owned(),
        Some(start) => format!(
            "{} ({})",
            text::from_now(start),
            text::local_time(start, "%a %H:%M")
        ),
        None => "Slurm gives no time".to_owned(),
    };
    let place = check
        .nodes
        .as_ref()
        .zip(check.partition.as_ref())
        .map(|(nodes, partition)| format!(" on {nodes} in {partition}"));
    start + &place.unwrap_or_default()
}
