//! Plays a sequence: types its commands, tells the checker what they mean, and writes down the story.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;

use crate::checker::command::Command;
use crate::checker::model::{NEW_FILES, Parent, Place};
use crate::checker::{Broken, Checker};
use crate::generate::{Action, Sequence};
use crate::laptop::{Laptop, Output, version_at};
use crate::line::{GROW, Line, argument};
use crate::site::{Fault, FaultKind, HOSTS, Host, SharedSite, Site, position_of};
use crate::slurm::indexes_in;
use crate::tally::Tally;
use crate::{ending, events};

pub struct User<'a> {
    pub laptop: Laptop,
    pub site: SharedSite,
    /// What a person would type and see.
    pub story: Vec<String>,
    /// The last `run` of each study, and whether it succeeded.
    pub runs: BTreeMap<usize, (Line, Output)>,
    pub hints: Vec<Line>,
    tally: &'a mut Tally,
    last_command: Option<Line>,
    new_files: Vec<(String, usize)>,
    /// What `last` and `@last` meant to the commands that did not succeed, and so may mean again.
    open_meanings: Vec<Command>,
    /// The last command, if it was stopped.
    stopped: Option<Command>,
}

pub struct Played {
    pub story: Vec<String>,
    pub broken: Option<Broken>,
}

pub fn play(sequence: &Sequence, tally: &mut Tally) -> Played {
    let mut user = User::new(sequence, tally);
    for action in &sequence.actions {
        if user.broken().is_none() {
            user.act(action);
        }
    }
    if user.broken().is_none() {
        ending::finish_all(&mut user);
    }
    Played {
        broken: user.broken(),
        story: user.story,
    }
}

impl<'a> User<'a> {
    fn new(sequence: &Sequence, tally: &'a mut Tally) -> Self {
        let laptop = Laptop::new(sequence.hosts);
        let commit = laptop.tip_of("main");
        let hosts = (0..sequence.hosts).map(|host| Host::new(host, &commit, sequence.seed));
        let site = SharedSite::new(hosts.collect(), Checker::new(laptop.project.clone()));
        let mut user = Self {
            laptop,
            site,
            story: Vec::new(),
            runs: BTreeMap::new(),
            hints: Vec::new(),
            tally,
            last_command: None,
            new_files: Vec::new(),
            open_meanings: Vec::new(),
            stopped: None,
        };
        if sequence.pins_by_default {
            let settings = std::fs::read_to_string(".ct.toml").unwrap();
            user.laptop
                .write(".ct.toml", &format!("pin = true\n{settings}"));
            user.story.push("# .ct.toml has pin = true".to_owned());
        }
        user.ask("seen --reset");
        // As `ct init` would, each begins its journals.
        if sequence.has_two_machines {
            user.tally.with_two_machines += 1;
            user.site.lock().checker.has_two_machines = true;
            for _ in 0..2 {
                user.laptop.switch_machines();
                user.ask("sync --yes");
            }
        }
        user
    }

    pub fn switch_machines(&mut self) {
        self.laptop.switch_machines();
        let name = ["laptop", "desktop"][usize::from(self.laptop.is_desktop)];
        self.story.push(format!("# on the {name}"));
        self.stopped = None;
        self.site.lock().checker.note_other_machine();
    }

    pub fn broken(&self) -> Option<Broken> {
        self.site.lock().checker.broken.first().cloned()
    }

    fn act(&mut self, action: &Action) {
        let (line, fault) = match action {
            Action::Type(line, fault) => (self.with_jobs(line), fault),
            Action::SameAgain(fault) => (self.last_command.clone(), fault),
            Action::FollowHint(fault) => (self.hints.first().cloned(), fault),
            Action::OnCluster(host, event) => {
                let told = events::bring_about(&mut self.site.lock(), *host, *event);
                return self
                    .story
                    .extend(told.map(|words| format!("# {}: {words}", HOSTS[*host])));
            }
            Action::Edit => {
                self.story.push("echo more >>code.txt".to_owned());
                return self.laptop.edit();
            }
            Action::SwitchMachines => return self.switch_machines(),
            Action::Push => return self.push(),
            Action::PushNewScript(host) => {
                let name = format!("new{}", self.new_files.len());
                self.story.push(format!(
                    "cp slurm/hpc1/a.sbatch slurm/{}/{name}.sbatch",
                    HOSTS[*host]
                ));
                self.laptop.add_script(HOSTS[*host], &name);
                self.new_files.push((name, *host));
                return self.push();
            }
        };
        if let Some(line) = line {
            self.type_line(line, *fault);
        }
    }

    fn push(&mut self) {
        self.story.push("echo more >>code.txt; ct push".to_owned());
        self.laptop.push("main");
    }

    /// With real references for the generator's. `None` if it is then about nothing.
    fn with_jobs(&mut self, line: &Line) -> Option<Line> {
        let mut line = line.clone();
        if let Some(parent) = line.value("after").map(String::from) {
            let parent = if parent == "hand" {
                Some(self.parent_by_hand(&line))
            } else {
                self.reference_for(&parent)
            };
            line.unset("after");
            line.flags
                .extend(parent.map(|parent| ("after".to_owned(), parent)));
        }
        let words = std::mem::take(&mut line.positionals);
        line.positionals = words
            .iter()
            .filter_map(|word| self.reference_for(word))
            .unique()
            .collect();
        (words.is_empty() || !line.positionals.is_empty()).then_some(line)
    }

    /// On the cluster that the command is most likely for.
    fn parent_by_hand(&mut self, line: &Line) -> String {
        let mut site = self.site.lock();
        let named = line
            .value("on")
            .or(line.positionals.first().map(String::as_str));
        let named = named.and_then(|word| HOSTS.iter().position(|host| word.starts_with(host)));
        let tries = site.checker.units.values().flat_map(|record| &record.tries);
        let host = named
            .or(tries.last().map(|tried| tried.place.host))
            .unwrap_or(0);
        let number = events::submit_by_hand(&mut site, host, None);
        self.story.push(format!(
            "# {}: sbatch by hand makes job {number}",
            HOSTS[host]
        ));
        format!("{}:{number}", HOSTS[host])
    }

    /// A person names a job by its number only while that is not another job's.
    fn reference_for(&self, word: &str) -> Option<String> {
        let Some([kind, study, pick]) = word.split('/').collect_array() else {
            return Some(word.to_owned());
        };
        let site = self.site.lock();
        let (study, pick): (usize, usize) = (study.parse().unwrap(), pick.parse().unwrap());
        let is_new_files = self
            .runs
            .get(&NEW_FILES)
            .is_some_and(|(line, _)| tag_of(line) == study);
        let study = if is_new_files { NEW_FILES } else { study };
        let records = site
            .checker
            .units
            .iter()
            .filter(|(unit, _)| unit.study == study);
        let places = records
            .flat_map(|(_, record)| &record.tries)
            .map(|tried| tried.place);
        let mut places: Vec<_> = places
            .filter(|place| owns_its_number(*place, &site.hosts))
            .collect();
        places.sort_by_key(|place| (place.host, place.id.job));
        let name = places.get(pick % places.len().max(1))?.name(&site.hosts);
        Some(if kind == "task" {
            name
        } else {
            name.split('_').next()?.to_owned()
        })
    }

    /// For a look that is no part of the story.
    pub fn ask(&self, text: &str) -> Output {
        self.site.lock().begin_command(None);
        self.laptop
            .ct(&Line::parse(text).words(), Arc::new(self.site.clone()))
    }

    pub fn type_line(&mut self, line: Line, fault: Option<Fault>) -> Output {
        if self.broken().is_some() {
            return Output::default();
        }
        let command = self.meaning_of(&line);
        let mut site = self.site.lock();
        site.begin_command(fault);
        let Site { checker, hosts, .. } = &mut *site;
        checker.begin(command.clone(), hosts);
        drop(site);

        let output = self.laptop.ct(&line.words(), Arc::new(self.site.clone()));

        let mut site = self.site.lock();
        let struck = fault.filter(|_| site.struck.is_some());
        let is_stopped =
            is_surely_stopped(&line, &output, struck.filter(|_| site.struck == Some(true)));
        site.fault = None;
        let Site { checker, hosts, .. } = &mut *site;
        self.tally.count(&line, checker.sent_now, struck);
        checker.end(&output, is_stopped, hosts);
        if line.verb == "show" {
            checker.check_table(&output.json(), hosts);
        }
        drop(site);
        self.tell(&line, struck, &output);
        self.remember(command, &output, is_stopped);
        output
    }

    fn tell(&mut self, line: &Line, struck: Option<Fault>, output: &Output) {
        let mut text = line.to_string();
        if let Some(Fault {
            kind,
            host,
            step,
            sender_lives,
        }) = struck
        {
            let unheard = if sender_lives {
                ", and the script goes on"
            } else {
                ""
            };
            text += &format!("   # {kind:?} at step {step} on {}{unheard}", HOSTS[host]);
        }
        for line in output.stderr.lines().chain(output.stdout.lines()) {
            text += &format!("\n#     {line:.200}");
        }
        let status = output
            .status
            .map_or("killed".to_owned(), |status| format!("status {status}"));
        self.story.push(format!("{text}\n#     [{status}]"));
    }

    fn remember(&mut self, command: Command, output: &Output, is_stopped: bool) {
        let line = command.line.clone();
        let hints = hints_in(&output.stderr);
        if !hints.is_empty() {
            self.hints = hints;
        }
        if line.verb == "kill" {
            self.runs
                .retain(|study, _| !command.studies.contains(study));
        }
        if !matches!(line.verb.as_str(), "run" | "rerun" | GROW) {
            return;
        }
        if line.verb == "run" && !line.sends_nothing() {
            let study = if line.positionals[0] == "all" {
                NEW_FILES
            } else {
                tag_of(&line)
            };
            self.runs.insert(study, (line.clone(), output.clone()));
        }
        self.last_command = Some(line);
        self.stopped = is_stopped.then(|| command.clone());
        if output.status != Some(0) {
            self.open_meanings.push(command);
        }
    }

    /// A command that goes on with an interrupted one means by `last` what that one did.
    fn meaning_of(&self, line: &Line) -> Command {
        let mut command = self.present_meaning_of(line);
        if let Some(stopped) = self
            .stopped
            .as_ref()
            .filter(|stopped| stopped.line == *line)
        {
            let is_ended = |study| {
                self.site
                    .lock()
                    .checker
                    .studies
                    .get(study)
                    .is_none_or(|study| study.stopped.is_none())
            };
            if !stopped.studies.iter().any(is_ended) && line.verb == "rerun" {
                command.studies.clone_from(&stopped.studies);
            }
        }
        for earlier in self
            .open_meanings
            .iter()
            .filter(|earlier| earlier.line.verb == line.verb)
        {
            if earlier.line.positionals == line.positionals && line.verb == "rerun" {
                command.studies.extend(&earlier.studies);
                command.jobs.extend(&earlier.jobs);
            }
            let is_alike = line.verb == "run" && earlier.line.args == line.args
                || earlier.line.value("after") == line.value("after");
            if line.has("after") && is_alike {
                command.after.extend(earlier.after.clone());
            }
        }
        command.jobs = command.jobs.into_iter().unique().collect();
        command.after.dedup();
        command
    }

    fn present_meaning_of(&self, line: &Line) -> Command {
        let version_of = |branch| version_at(&self.laptop.project, &self.laptop.tip_of(branch));
        let mut command = Command {
            line: line.clone(),
            new_files: self.new_files.clone(),
            ..Command::default()
        };
        command.version = match line.verb.as_str() {
            "run" | GROW if line.has("wip") => self.laptop.version_here(),
            "run" => version_of(line.value("branch").unwrap_or("main")),
            _ => format!("{}|{}", version_of("main"), version_of("dev")),
        };
        if line.has("branch") {
            command.new_files.clear();
        }
        for word in line.positionals.iter().filter(|_| line.verb != "run") {
            command.studies.extend(self.studies_called(word));
            command
                .jobs
                .extend(self.jobs_called(word, line.verb == "rerun"));
        }
        command
            .after
            .extend(line.value("after").map(|word| self.parent_called(word)));
        command
    }

    fn studies_called(&self, word: &str) -> BTreeSet<usize> {
        if !word.starts_with('@') {
            return BTreeSet::new();
        }
        let shown = self.ask(&format!("show {word} --json")).json();
        let mut site = self.site.lock();
        let Site { checker, hosts, .. } = &mut *site;
        checker.check_table(&shown, hosts);
        let mut studies: BTreeSet<_> = Checker::study_in_table(&shown).into_iter().collect();
        // ct may yet find a job that it does not know of.
        studies.extend(
            word.strip_prefix("@s")
                .and_then(|tag| tag.parse::<usize>().ok()),
        );
        studies
    }

    fn jobs_called(&self, word: &str, must_be_own: bool) -> Vec<(Place, bool)> {
        let mut word = word.to_owned();
        let is_last = word == "last";
        if is_last {
            let shown = self.ask("wait last --timeout=0 --json").json();
            let reference = shown["jobs"][0]["ref"].as_str().unwrap_or("");
            word = reference.split('_').next().unwrap().to_owned();
        }
        let site = self.site.lock();
        let Some((host, id)) = word.split_once(':') else {
            // Its cluster is down, so it may be any job there.
            let tries = site.checker.units.values().flat_map(|record| &record.tries);
            let unknown = tries.filter(|tried| is_last && site.hosts[tried.place.host].is_down);
            return unknown.map(|tried| (tried.place, false)).collect();
        };
        let (number, list) = id.split_once('_').unwrap_or((id, ""));
        let host = position_of(host);
        let cluster = &site.hosts[host].cluster;
        let mut jobs = Vec::new();
        for job in cluster
            .jobs
            .iter()
            .positions(|job| job.number.to_string() == number)
        {
            for id in cluster.tasks_of(job) {
                let index = cluster.task(id).index.unwrap_or(0);
                if list.is_empty() || indexes_in(list).contains(&index) {
                    jobs.push((Place { host, id }, !list.is_empty()));
                }
            }
        }
        // Of two jobs with the number, ct's newer one.
        let own = jobs
            .iter()
            .filter(|(place, _)| !is_last && !must_be_own || place.unit(&site.hosts).is_some());
        let newest = own.map(|(place, _)| place.id.job).max();
        jobs.retain(|(place, _)| Some(place.id.job) == newest);
        jobs
    }

    fn parent_called(&self, word: &str) -> Parent {
        let (studies, jobs) = (self.studies_called(word), self.jobs_called(word, false));
        let site = self.site.lock();
        let mut parent = Parent {
            units: Vec::new(),
            other_job: None,
            is_link_of_chain: false,
            may_be_waived: false,
        };
        for (place, _) in jobs
            .into_iter()
            .filter(|(place, _)| word != "last" || !site.hosts[place.host].is_down)
        {
            match place.unit(&site.hosts) {
                Some(unit) => parent.units.push(unit),
                None => parent.other_job = Some(place),
            }
        }
        for (unit, record) in &site.checker.units {
            if studies.contains(&unit.study)
                && !record.tries.is_empty()
                && unit.study != NEW_FILES
                && !site.checker.studies[&unit.study].is_forked
            {
                parent.units.push(unit.clone());
            }
        }
        parent
    }
}

fn tag_of(run: &Line) -> usize {
    argument(run.args.as_ref().unwrap(), "--tag")
        .unwrap()
        .parse()
        .unwrap()
}

pub fn owns_its_number(place: Place, hosts: &[Host]) -> bool {
    let number = place.job(hosts).number;
    let later = &hosts[place.host].cluster.jobs[place.id.job + 1..];
    later.iter().all(|job| {
        job.number != number && job.tasks.iter().all(|task| task.own_number != Some(number))
    })
}

/// `struck` is the fault that struck while jobs were sent.
fn is_surely_stopped(line: &Line, output: &Output, struck: Option<Fault>) -> bool {
    let is_cut = |fault: Fault| match fault.kind {
        FaultKind::Kill | FaultKind::CtrlC => true,
        FaultKind::LostConnection | FaultKind::HostGoesDown => !line.has("wait"),
        FaultKind::SbatchTimesOut | FaultKind::JobsStart => false,
    };
    let mut errors = output
        .stderr
        .lines()
        .filter(|line| line.starts_with("error: "));
    let is_capped = errors.any(|line| line.contains("limit on queued jobs stopped"));
    output.status != Some(0) && (is_capped || struck.is_some_and(is_cut))
}

/// The reruns that ct's hints name, as far as they need nothing filled in.
fn hints_in(stderr: &str) -> Vec<Line> {
    let mut hints = Vec::new();
    for line in stderr.lines().filter(|line| line.contains("hint: ")) {
        let commands = line.split('`').skip(1).step_by(2);
        for text in commands.filter(|text| text.starts_with("ct rerun ") && !text.contains("REF")) {
            let mut hint = Line::parse(&text["ct ".len()..]);
            hint.set("yes", "");
            hints.push(hint);
        }
    }
    hints
}
