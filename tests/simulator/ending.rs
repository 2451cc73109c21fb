//! The end of every sequence: faults and caps stop, and the user does what ct says until all has run.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::checker::model::{NEW_FILES, Place, Unit};
use crate::events::submit_by_hand;
use crate::generate::PASSED_VARIABLE;
use crate::laptop::Output;
use crate::line::Line;
use crate::site::{HOSTS, Site, position_of};
use crate::slurm::State;
use crate::user::{User, owns_its_number};

const MOST_ROUNDS: usize = 8;

pub fn finish_all(user: &mut User) {
    user.story
        .push("# From here on nothing fails, and the user follows ct's hints.".to_owned());
    lift_all_obstacles(&mut user.site.lock());
    let mut idle_rounds = 0;
    for _ in 0..MOST_ROUNDS {
        let jobs_before = job_count(&user.site.lock());
        finish_what_is_open(user);
        if user.site.lock().checker.has_two_machines {
            user.switch_machines();
            finish_what_is_open(user);
        }
        let_jobs_run(user);
        let missing = missing_units(&user.site.lock());
        if user.broken().is_some() || missing.is_empty() && held_jobs(&user.site.lock()).is_empty()
        {
            return;
        }
        for study in missing
            .iter()
            .map(|unit| unit.study)
            .collect::<BTreeSet<_>>()
        {
            go_on_with(user, study);
        }
        let_jobs_run(user);
        idle_rounds += usize::from(job_count(&user.site.lock()) == jobs_before);
        if idle_rounds == 2 {
            break;
        }
    }
    let mut site = user.site.lock();
    let (missing, held) = (missing_units(&site), held_jobs(&site));
    if !held.is_empty() {
        site.checker.fail("no job is left held", held.join(" "));
    }
    if !missing.is_empty() {
        site.checker
            .fail("every point runs", format!("{missing:?}"));
    }
}

fn finish_what_is_open(user: &mut User) {
    user.hints.clear();
    answer_unknown_sends(user);
    user.type_line(Line::parse("st"), None);
    follow_hints(user);
}

fn job_count(site: &Site) -> usize {
    site.hosts.iter().map(|host| host.cluster.jobs.len()).sum()
}

fn lift_all_obstacles(site: &mut Site) {
    site.failure_percent = 0;
    for host in &mut site.hosts {
        host.is_down = false;
        host.has_edits = false;
        host.cluster.cap = None;
        host.cluster.refusals = 0;
    }
}

fn let_jobs_run(user: &mut User) {
    let mut site = user.site.lock();
    release_own_holds(&mut site);
    for host in 0..site.hosts.len() {
        site.start_jobs(host, usize::MAX);
        while !site.hosts[host].cluster.tasks_in(State::Running).is_empty() {
            site.tick(host);
        }
    }
    user.story
        .push("# every job that can run does, and completes".to_owned());
}

/// Unless the job has moved, which the user can see.
fn release_own_holds(site: &mut Site) {
    for place in site.checker.held_by_user.clone() {
        let record = place
            .unit(&site.hosts)
            .map(|unit| &site.checker.units[&unit]);
        let newest = record.and_then(|record| record.tries.last());
        let has_moved = newest.is_some_and(|tried| tried.place.host != place.host);
        if place.task(&site.hosts).state == State::Pending
            && (!has_moved || site.checker.is_superseded(place, &site.hosts))
        {
            let name = place.name(&site.hosts);
            site.hosts[place.host]
                .cluster
                .set_hold(name.split_once(':').unwrap().1, false);
            site.checker.held_by_user.remove(&place);
        }
    }
    site.report_events(false);
}

fn missing_units(site: &Site) -> Vec<Unit> {
    let units = site.checker.units.iter();
    let missing =
        units.filter(|(_, record)| record.is_expected && !record.has_completed(&site.hosts));
    missing.map(|(unit, _)| unit.clone()).collect()
}

fn held_jobs(site: &Site) -> Vec<String> {
    let mut names = Vec::new();
    for (host, own) in site.hosts.iter().enumerate() {
        for id in own.cluster.tasks_in(State::Pending) {
            if own.cluster.task(id).is_held {
                names.push(Place { host, id }.name(&site.hosts));
            }
        }
    }
    names
}

fn follow_hints(user: &mut User) {
    let hints = std::mem::take(&mut user.hints);
    for mut hint in hints.into_iter().unique_by(Line::to_string) {
        // With no cap there is nothing to wait for.
        hint.unset("wait");
        type_and_fix(user, hint);
    }
}

/// The user looks at the queue, as the hint says, and tells ct what is there.
fn answer_unknown_sends(user: &mut User) {
    if user.ask("seen --json").stdout.contains("unknown") {
        user.type_line(Line::parse("sync --yes"), None);
    }
    let output = user.ask("seen --json");
    let listed = output.json();
    let Some(files) = listed["files"].as_array() else {
        return user
            .site
            .lock()
            .checker
            .fail("ct reads what it stores", output.stderr);
    };
    let unknown = files.iter().filter(|file| file["status"] == "unknown");
    for path in unknown.map(|file| file["path"].as_str().unwrap()).unique() {
        while let Some(job) = unrecorded_job_of(user, path) {
            if !confirm(user, path, job) {
                break;
            }
        }
        if user.ask("seen --json").json()["files"]
            .to_string()
            .contains(&format!(r#""{path}","status":"unknown""#))
        {
            user.type_line(Line::parse(&format!("seen --forget={path}")), None);
        }
    }
}

/// Returns whether ct has taken it.
fn confirm(user: &mut User, path: &str, job: Place) -> bool {
    let site = user.site.lock();
    let request = job.job(&site.hosts).request.clone();
    let reference = format!("{}:{}", HOSTS[job.host], job.job(&site.hosts).number);
    drop(site);
    let mut type_it = |name: &str| {
        let mut line = Line::parse("seen");
        line.positionals = ["--sent", name, &reference].map(String::from).into();
        user.type_line(line, None)
    };
    let mut output = type_it(path);
    let args = request.args.join(" ");
    let listed = output
        .stderr
        .lines()
        .find(|line| line.contains(&format!("{args} at ")));
    if let Some(token) = listed
        .and_then(|line| line.split_whitespace().next())
        .map(String::from)
    {
        output = type_it(&token);
    }
    output.status == Some(0)
}

fn unrecorded_job_of(user: &User, path: &str) -> Option<Place> {
    let history = std::fs::read_to_string(".git/ct/history.jsonl").unwrap_or_default();
    let site = user.site.lock();
    let tries = site.checker.units.values().flat_map(|record| &record.tries);
    let places: Vec<_> = tries
        .map(|tried| tried.place)
        .filter(|place| place.id.task == 0)
        .collect();
    let has_id = |place: &Place, number: u64| {
        place.job(&site.hosts).number == number
            && place.job(&site.hosts).request.script.ends_with(path)
    };
    places.iter().rev().copied().find(|place| {
        let number = place.job(&site.hosts).number;
        let id = format!(r#""id":"{number}""#);
        let recorded = history
            .lines()
            .filter(|line| line.contains(&id) && line.contains(path))
            .count();
        has_id(place, number)
            && recorded < places.iter().filter(|other| has_id(other, number)).count()
    })
}

fn go_on_with(user: &mut User, study: usize) {
    let site = user.site.lock();
    let mut missing = missing_units(&site);
    missing.retain(|unit| unit.study == study);
    let lacks_a_job = missing
        .iter()
        .any(|unit| site.checker.units[unit].tries.is_empty());
    let has_one_run = study != NEW_FILES && !site.checker.studies[&study].is_forked;
    drop(site);

    let last_run = user.runs.get(&study).cloned();
    if study == NEW_FILES && lacks_a_job {
        type_and_fix(user, Line::parse("run all --yes -- --tag 8"));
    } else if let Some((line, _)) = last_run
        .clone()
        .filter(|(_, output)| lacks_a_job && output.status != Some(0))
    {
        type_and_fix(user, line);
    }
    let name = last_run
        .and_then(|(line, _)| line.value("as").map(String::from))
        .filter(|_| has_one_run);
    let mut needs_names = true;
    if let Some(name) = name {
        let output = type_and_fix(user, Line::parse(&format!("rerun @{name} --yes")));
        needs_names = output.says("UNKNOWN") || output.says("--after REF");
    }
    follow_hints(user);
    if needs_names {
        rerun_by_name(user, study);
    }
}

/// The jobs that ct cannot know to have failed, or whose run has no name.
fn rerun_by_name(user: &mut User, study: usize) {
    let mut site = user.site.lock();
    let mut jobs = Vec::new();
    for unit in missing_units(&site)
        .iter()
        .filter(|unit| unit.study == study)
    {
        let record = &site.checker.units[unit];
        if needs_a_nameless_job(unit, &site) {
            // Nothing that ct has promised is at stake.
            site.checker.units.get_mut(unit).unwrap().is_expected = false;
        } else if let Some(place) = record.tries.last().map(|tried| tried.place)
            && !place.task(&site.hosts).state.is_live()
        {
            jobs.push((place.id.job, place.name(&site.hosts)));
        }
    }
    drop(site);
    jobs.sort();
    for (_, job) in jobs {
        type_and_fix(user, Line::parse(&format!("rerun {job} --yes")));
    }
}

/// Its own job, or one that it waits for, has lost its number to another job.
fn needs_a_nameless_job(unit: &Unit, site: &Site) -> bool {
    let mut needed = vec![unit.clone()];
    let mut seen = BTreeSet::new();
    while let Some(unit) = needed.pop() {
        let record = &site.checker.units[&unit];
        let newest = record.tries.last();
        if newest.is_some_and(|tried| !owns_its_number(tried.place, &site.hosts)) {
            return true;
        }
        if seen.insert(unit) {
            let wishes = record.possible_wishes().into_iter().flatten();
            let parents = wishes.flat_map(|wish| wish.parents);
            needed.extend(parents.flat_map(|parent| parent.units));
        }
    }
    false
}

/// Where a parent that ct did not send has failed, the hint asks for another.
fn give_another_parent(user: &mut User, output: &Output) {
    let mut pairs = output.stderr.lines().tuple_windows();
    let Some((error, hint)) = pairs.find(|(_, hint)| hint.contains("--after REF")) else {
        return;
    };
    let host = error.split(": ").nth(1).unwrap();
    let run = hint.split(' ').find(|word| word.starts_with('@')).unwrap();
    let parent = submit_by_hand(&mut user.site.lock(), position_of(host), None);
    user.type_line(
        Line::parse(&format!("rerun {run} --yes --after={host}:{parent}")),
        None,
    );
}

/// Types it, and once more without what ct has objected to.
fn type_and_fix(user: &mut User, mut line: Line) -> Output {
    line.unset("wait");
    let output = user.type_line(line.clone(), None);
    give_another_parent(user, &output);
    let mut fixed = line.clone();
    if output.says("Invalid partition") {
        fixed.set("sbatch", "--partition=batch");
    }
    let parent_words = [
        "was to run after",
        "cannot wait for",
        "not sent\n",
        "there is no job",
        "has no run",
        "has sent no job",
    ];
    if parent_words.iter().any(|words| output.says(words)) {
        fixed.unset("after");
    }
    if output.says("--latest gives them one commit") {
        fixed.set("latest", "");
    }
    if output.says("--again replaces") {
        fixed.set("again", "");
    }
    if output.says("add --env") {
        fixed.set("env", PASSED_VARIABLE);
    }
    if output.says("cannot be used with") {
        fixed.unset("spread");
        fixed.unset("no-pin");
        fixed.unset("branch");
    }
    if fixed == line {
        return output;
    }
    user.type_line(fixed, None)
}
