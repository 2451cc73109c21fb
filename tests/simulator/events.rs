//! What happens on a cluster without ct.

use crate::checker::model::Place;
use crate::generate::ClusterEvent;
use crate::site::Site;
use crate::slurm::{Request, State, TaskId};

/// Returns what has happened, in words. `None` if there was no job for it to happen to.
pub fn bring_about(site: &mut Site, host: usize, event: ClusterEvent) -> Option<String> {
    let cluster = &mut site.hosts[host].cluster;
    cluster.clock += 120;
    let words = match event {
        ClusterEvent::Start(most) => {
            cluster.start(most);
            format!("up to {most} jobs start")
        }
        ClusterEvent::Complete(pick) => end_one(site, host, pick, State::Completed)?,
        ClusterEvent::Fail(pick) => end_one(site, host, pick, State::Failed)?,
        ClusterEvent::FailAll => {
            site.start_jobs(host, usize::MAX);
            let cluster = &mut site.hosts[host].cluster;
            for id in cluster.tasks_in(State::Running) {
                if !is_by_hand(&cluster.jobs[id.job].request) {
                    cluster.end(id, State::Failed);
                }
            }
            "the jobs that can start do so, and fail".to_owned()
        }
        ClusterEvent::Requeue(pick) => {
            let id = running_job(site, host, pick)?;
            site.hosts[host].cluster.requeue(id);
            format!("{} is requeued", Place { host, id }.name(&site.hosts))
        }
        ClusterEvent::TimePasses => {
            (0..3).for_each(|_| site.tick(host));
            "time passes, and jobs start and end".to_owned()
        }
        ClusterEvent::Forget => {
            cluster.forget_ended_jobs();
            "Slurm forgets the jobs that have ended".to_owned()
        }
        ClusterEvent::ReuseNumbers => {
            cluster.reuse_numbers();
            "days go by, and the job numbers start anew".to_owned()
        }
        ClusterEvent::SetCap(cap) => {
            cluster.cap = cap;
            format!("the cap on queued jobs is {cap:?}")
        }
        ClusterEvent::Refuse(count) => {
            cluster.refusals = count;
            format!("sbatch refuses the next {count} jobs")
        }
        ClusterEvent::SetDown(is_down) => {
            site.hosts[host].is_down = is_down;
            format!("the host is {}", if is_down { "down" } else { "up" })
        }
        ClusterEvent::SetEdits(has_edits) => {
            site.hosts[host].has_edits = has_edits;
            format!(
                "the clone is {}",
                if has_edits { "edited" } else { "clean" }
            )
        }
        ClusterEvent::SubmitByHand => format!(
            "sbatch by hand makes job {}",
            submit_by_hand(site, host, None)
        ),
        ClusterEvent::SubmitChildByHand(pick) => {
            let job = pick_from(&cluster.tasks_in(State::Pending), pick)?.job;
            let parent = cluster.jobs[job].number;
            format!(
                "job {} is sent by hand to run after {parent}",
                submit_by_hand(site, host, Some(parent))
            )
        }
        ClusterEvent::HoldByHand(pick) => hold_by_hand(site, host, pick)?,
    };
    site.report_events(false);
    Some(words)
}

pub fn is_by_hand(request: &Request) -> bool {
    !request.env.contains_key("CT_COMMIT")
}

fn pick_from(tasks: &[TaskId], pick: usize) -> Option<TaskId> {
    tasks.get(pick % tasks.len().max(1)).copied()
}

/// Starts one if none runs.
fn running_job(site: &mut Site, host: usize, pick: usize) -> Option<TaskId> {
    if site.hosts[host].cluster.tasks_in(State::Running).is_empty() {
        site.start_jobs(host, 1);
    }
    pick_from(&site.hosts[host].cluster.tasks_in(State::Running), pick)
}

fn end_one(site: &mut Site, host: usize, pick: usize, state: State) -> Option<String> {
    let id = running_job(site, host, pick)?;
    site.hosts[host].cluster.end(id, state);
    Some(format!(
        "{} has run, and is {state:?}",
        Place { host, id }.name(&site.hosts)
    ))
}

/// Past any cap, as if by another account.
pub fn submit_by_hand(site: &mut Site, host: usize, parent: Option<u64>) -> u64 {
    let mut words = vec!["--kill-on-invalid-dep=yes".to_owned()];
    words.extend(parent.map(|number| format!("--dependency=afterok:{number}")));
    words.push("/home/me/other.sh".to_owned());
    let cluster = &mut site.hosts[host].cluster;
    let limits = (cluster.cap.take(), std::mem::take(&mut cluster.refusals));
    let number = cluster.sbatch(Request::parse(&words)).unwrap();
    (cluster.cap, cluster.refusals) = limits;
    site.report_events(false);
    number
}

/// Not a job that ct is holding, since nothing would show that the user has too.
fn hold_by_hand(site: &mut Site, host: usize, pick: usize) -> Option<String> {
    let cluster = &mut site.hosts[host].cluster;
    let job = pick_from(&cluster.tasks_in(State::Pending), pick)?.job;
    if cluster.jobs[job].tasks.iter().any(|task| task.is_held) || site.checker.has_allowed_a_move()
    {
        return None;
    }
    let number = cluster.jobs[job].number;
    cluster.set_hold(&number.to_string(), true);
    let mut held = cluster.tasks_of(job);
    held.retain(|id| cluster.task(*id).is_held);
    site.checker
        .held_by_user
        .extend(held.into_iter().map(|id| Place { host, id }));
    Some(format!("scontrol hold {number}"))
}
