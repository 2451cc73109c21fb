//! A login node. It reads the lines that ct writes into a script, and does what ct's shell functions
//! would. The fault test on real Slurm covers those functions themselves.

use std::collections::HashMap;
use std::fmt::Write;

use cluster_tool::{Ending, SimulatedReply};
use itertools::Itertools;

use crate::generate::PASSED_VARIABLE;
use crate::listing::{self, Row, Sharing};
use crate::site::{FaultKind, Host, Killed, Site};
use crate::slurm::Request;

pub const CLONE: &str = "/home/me/demo";
/// This script's `#SBATCH` line makes it an array.
pub const ARRAY_SCRIPT: &str = "arr";
pub const ARRAY_TASKS: &str = "1-3";
const TIMEOUT_WORDS: &str =
    "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation";

/// Sections that do nothing of interest here, and succeed.
const IDLE_SECTIONS: [&str; 9] = [
    "version",
    "own_file",
    "last_lines",
    "known_commits",
    "pack",
    "timer",
    "reflog",
    "reasons",
    "partitions",
];

struct Shell<'a> {
    site: &'a mut Site,
    position: usize,
    variables: HashMap<String, String>,
    lanes: Vec<Vec<u64>>,
    folder: String,
    stdout: String,
    is_sending: bool,
    /// What has come between ct and this script, which ct then no longer hears.
    cut_by: Option<FaultKind>,
    has_finished: bool,
    /// sbatch has given an answer after which the other jobs are not tried.
    is_batch_over: bool,
    /// How many logs the script lists.
    log_count: usize,
}

pub fn run_script(
    site: &mut Site,
    position: usize,
    script: &str,
) -> Result<SimulatedReply, Killed> {
    let mut shell = Shell {
        site,
        position,
        variables: HashMap::new(),
        lanes: Vec::new(),
        folder: CLONE.to_owned(),
        stdout: String::new(),
        is_sending: script.contains("\nsubmit "),
        cut_by: None,
        has_finished: false,
        is_batch_over: false,
        log_count: script.matches(r#"$1 "$f""#).count(),
    };
    if shell.host().is_down {
        shell.cut_by = Some(FaultKind::HostGoesDown);
    } else {
        shell.run(script);
    }
    let ending = match shell.cut_by {
        None => Ending::Normal,
        Some(FaultKind::Kill) => return Err(Killed),
        Some(FaultKind::CtrlC) => Ending::CtrlC,
        Some(_) => Ending::ConnectionLost,
    };
    Ok(SimulatedReply {
        stdout: shell.stdout.into_bytes(),
        ending,
    })
}

fn words_of(line: &str) -> Vec<String> {
    shlex::split(line).unwrap_or_else(|| panic!("cannot split {line}"))
}

impl Shell<'_> {
    fn run(&mut self, script: &str) {
        // The lines inside ct's shell functions are indented.
        let mut lines: Vec<_> = script
            .lines()
            .filter(|line| !line.starts_with(' '))
            .collect();
        // This value has several lines.
        if let Some((before, _)) = script.split_once("\nsection journal_lines") {
            let start = before.find("\nentry=").unwrap() + 1;
            lines.retain(|line| !line.contains("entry=") && !line.starts_with("{\""));
            self.set_variables(&before[start..]);
        }
        for line in &lines {
            self.take_variables(line);
        }
        // ct has stored these jobs, whether or not the script gets to them.
        for line in lines.iter().filter(|line| line.starts_with("submit ")) {
            let request = self.request_in(line);
            self.site.checker.note_planned(&request);
        }
        self.step();
        for line in lines {
            if !self.has_finished {
                self.run_line(line);
            }
        }
        self.mark("end");
    }

    fn take_variables(&mut self, line: &str) {
        let names = [
            "tag=",
            "long_format=",
            "branch=",
            "commit=",
            "own_journal=",
            "subjects=",
            "stamp=",
        ];
        if let Some(names) = line.strip_prefix("pass_on ") {
            self.variables.insert("passed".to_owned(), names.to_owned());
        }
        if names.iter().any(|name| line.starts_with(name)) {
            self.set_variables(line);
        }
    }

    fn set_variables(&mut self, line: &str) {
        for word in words_of(line) {
            let (name, value) = word.split_once('=').unwrap();
            self.variables.insert(name.to_owned(), value.to_owned());
        }
    }

    fn run_line(&mut self, line: &str) {
        let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
        match command {
            "section" => self.run_section(rest),
            "long_section" => self.run_section(without_seconds(rest)),
            "tell" => self.tell(rest),
            "if" if rest.contains("section clock") => self.run_section("clock date"),
            "queue" => self.squeue(&words_of(rest)),
            "fast_forward" => self.fast_forward(rest.contains("is_unedited")),
            "pin" => self.folder = format!("{CLONE}/{rest}"),
            "recover" => self.recover(without_seconds(rest)),
            "find_earlier" => self.find_earlier(&words_of(rest)),
            "submit" if !self.is_batch_over => self.submit(line),
            "put_claims" => self.put_claims(),
            "read_journals" => self.read_journals(&words_of(rest)),
            _ if line.starts_with("entry=") => self.set_variables(line),
            _ => self.keep_lanes(line),
        }
    }

    fn run_section(&mut self, line: &str) {
        let (name, command) = line.split_once(' ').unwrap();
        let (commit, branch) = self.host().head.clone();
        match name {
            "position" => self.print(name, &format!("{commit}\nrefs/heads/{branch}\n")),
            "edited" => drop(self.list_edits(name)),
            "\"edits" if self.folder == CLONE => self.has_finished |= self.list_edits("edits "),
            "head" if commit != self.variables["commit"] => self.fail_and_finish(name),
            "clock" => {
                let clock = self.host().cluster.clock;
                self.print(name, &clock.to_string());
            }
            "check" => self.test_only(),
            "nodes" => {
                let room = self.host().outlook.map_or(2, |outlook| outlook.room);
                let node =
                    format!("node1 batch* up infinite mixed 0/{room}/0/64 9 0 (null) (null)\n");
                self.print(name, &node);
            }
            "accounting" | "lines" => self.sacct(name, &words_of(command.trim_end_matches('&'))),
            "waiters" => self.list_waiters(),
            "hold" | "split" | "bridge" => self.scontrol(name, &words_of(command)[2..]),
            "cancel" => self.scancel(&words_of(command)[3..]),
            "clues" => self.find_no_logs(name),
            "journal_lines" => {
                self.add_to_journal(&self.variables["entry"].clone());
                self.print(name, "");
            }
            "head" | "\"edits" => {}
            _ if IDLE_SECTIONS.contains(&name) => self.print(name, ""),
            _ => panic!("the simulator does not know the section {line}"),
        }
    }

    fn host(&mut self) -> &mut Host {
        &mut self.site.hosts[self.position]
    }

    /// A moment at which the fault may strike. Returns whether sbatch is to time out.
    fn step(&mut self) -> bool {
        self.host().steps += 1;
        let (position, steps) = (self.position, self.host().steps);
        let is_now = |fault: &mut crate::site::Fault| fault.host == position && fault.step < steps;
        let Some(fault) = self.site.fault.take_if(is_now) else {
            return false;
        };
        self.site.struck = Some(self.is_sending);
        match fault.kind {
            FaultKind::SbatchTimesOut => return true,
            FaultKind::JobsStart => {
                (0..self.site.hosts.len()).for_each(|host| self.site.start_jobs(host, usize::MAX));
            }
            kind => {
                self.host().is_down = kind == FaultKind::HostGoesDown;
                self.cut_by = Some(kind);
                self.has_finished = !fault.sender_lives;
            }
        }
        false
    }

    fn mark(&mut self, words: &str) {
        if self.cut_by.is_none() {
            writeln!(self.stdout, "\x1e{} {words}", self.variables["tag"]).unwrap();
        }
    }

    fn answer(&mut self, name: &str, output: &str, status: i32, stderr: &str) {
        if self.cut_by.is_some() {
            return;
        }
        self.mark(&format!("section 15 {name}"));
        self.stdout += output;
        self.mark(&format!("status {status}"));
        self.stdout += stderr;
        self.mark("close");
    }

    fn print(&mut self, name: &str, output: &str) {
        self.answer(name, output, 0, "");
    }

    fn fail_and_finish(&mut self, name: &str) {
        self.answer(name, "", 1, "");
        self.has_finished = true;
    }

    fn tell(&mut self, line: &str) {
        match line.split(' ').next().unwrap() {
            "folder" => self.print("folder", CLONE),
            "asked" => self.print("asked", "1"),
            name => self.print(name, ""),
        }
    }

    /// Returns whether there are any.
    fn list_edits(&mut self, name: &str) -> bool {
        let has_edits = self.host().has_edits;
        let edits = if has_edits { " M code.txt\n" } else { "" };
        self.answer(name, edits, i32::from(has_edits && name != "edited"), "");
        has_edits
    }

    fn fast_forward(&mut self, refuses_edits: bool) {
        let wanted = (
            self.variables["commit"].clone(),
            self.variables["branch"].clone(),
        );
        if self.host().head != wanted && refuses_edits && self.list_edits("edits") {
            self.has_finished = true;
            return;
        }
        let old = std::mem::replace(&mut self.host().head, wanted);
        let Site { checker, hosts, .. } = &mut *self.site;
        checker.check_clone_s_move(&hosts[self.position], &old.0);
    }

    fn squeue(&mut self, words: &[String]) {
        let number = words.iter().skip_while(|word| *word != "-j").nth(1);
        let is_by_task = words.iter().any(|word| word == "-r");
        let sharing = if is_by_task {
            Sharing::None
        } else {
            Sharing::Waiting
        };
        let mut rows = listing::queue(&self.site.hosts[self.position].cluster, sharing);
        rows.retain(|row| number.is_none_or(|number| row.has_number(number.parse().unwrap())));
        let mut output = String::new();
        for row in rows {
            for field in self.variables["long_format"].split(',') {
                let (name, suffix) = field.split_once(":0").unwrap();
                write!(output, "{}{suffix}", row.field(name)).unwrap();
            }
            output.push('\n');
        }
        self.print("queue", &output);
    }

    fn sacct(&mut self, name: &str, words: &[String]) {
        let cluster = &self.site.hosts[self.position].cluster;
        if !cluster.has_accounting {
            return self.answer(name, "", 1, "Slurm accounting storage is disabled");
        }
        let numbers = words.iter().skip_while(|word| *word != "-j").nth(1);
        let is_asked_for = |row: &Row| match numbers {
            Some(numbers) => numbers
                .split(',')
                .any(|number| row.has_number(number.parse().unwrap())),
            None => true,
        };
        let mut output = String::new();
        for row in listing::accounting(cluster)
            .iter()
            .filter(|row| is_asked_for(row))
        {
            for field in words[1].split(',') {
                write!(
                    output,
                    "{}{}",
                    row.field(field),
                    self.variables["separator"]
                )
                .unwrap();
            }
            output.push('\n');
        }
        self.print(name, &output);
    }

    fn find_no_logs(&mut self, name: &str) {
        let missing = format!("\n{} missing\n", self.variables["tag"]);
        self.print(name, &missing.repeat(self.log_count));
    }

    fn list_waiters(&mut self) {
        let cluster = &self.site.hosts[self.position].cluster;
        let mut output = String::new();
        for row in listing::queue(cluster, Sharing::Waiting)
            .iter()
            .filter(|row| row.is_live())
        {
            writeln!(output, "{} {}", row.id, row.dependency(cluster)).unwrap();
        }
        self.print("waiters", &output);
    }

    /// The longer the queue, the later the start.
    fn test_only(&mut self) {
        let Host {
            cluster, outlook, ..
        } = &*self.host();
        let live = cluster.jobs.iter().filter(|job| job.is_live()).count() as u64;
        let wait = outlook.map_or(60 * live, |outlook| outlook.wait_seconds);
        let start = cluster.clock + wait as i64;
        let words = format!("sbatch: Job 1 to start at {start} on nodes node1 in partition batch");
        self.answer("check", "", 0, &words);
    }

    /// Does something to the queue, with a step before and after it.
    fn change_queue<T>(&mut self, change: impl FnOnce(&mut Host) -> T) -> Option<T> {
        self.step();
        if self.has_finished {
            return None;
        }
        let result = change(self.host());
        self.site.report_events(true);
        self.step();
        Some(result)
    }

    fn scontrol(&mut self, name: &str, words: &[String]) {
        let value_of = |key: &str| words.iter().find_map(|word| word.strip_prefix(key));
        self.change_queue(|host| match (words[0].as_str(), value_of("Dependency=")) {
            ("uhold", _) => host.cluster.set_hold(&words[1], true),
            ("release", _) => host.cluster.set_hold(&words[1], false),
            (_, Some(text)) => host
                .cluster
                .set_dependency(value_of("JobId=").unwrap(), text),
            (_, None) => drop(host.cluster.update(value_of("JobId=").unwrap())),
        });
        self.print(name, "");
    }

    fn scancel(&mut self, ids: &[String]) {
        let mut stderr = String::new();
        self.change_queue(|host| {
            for id in ids {
                if !host.cluster.scancel(id) {
                    let words = "Job/step already completing or completed";
                    writeln!(
                        stderr,
                        "scancel: error: Kill job error on job id {id}: {words}"
                    )
                    .unwrap();
                }
            }
        });
        self.answer("cancel", "", 0, &stderr);
    }

    fn recover(&mut self, tokens: &str) {
        for token in tokens.split(' ') {
            let receipt = self
                .host()
                .receipts
                .entry(token.to_owned())
                .or_insert(None)
                .clone();
            let status = i32::from(receipt.is_none());
            self.answer(
                &format!("receipt {token}"),
                &receipt.unwrap_or_default(),
                status,
                "",
            );
        }
    }

    fn subjects(&self) -> Vec<String> {
        words_of(&self.variables["subjects"])
    }

    fn put_claims(&mut self) {
        let stamp = self.variables["stamp"].clone();
        for subject in self.subjects() {
            let latest = self.host().journals.claim(&subject, &stamp);
            self.print("claim", &latest);
        }
    }

    fn has_latest_claims(&self) -> bool {
        let journals = &self.site.hosts[self.position].journals;
        let is_latest = |subject: &String| journals.is_latest(subject, &self.variables["stamp"]);
        self.subjects().iter().all(is_latest)
    }

    fn read_journals(&mut self, words: &[String]) {
        let journals = &self.host().journals;
        let sizes = journals.sizes();
        let chunks = journals.chunks(words[0].parse().unwrap(), &words[1]);
        self.print("journal_clone", CLONE);
        self.print("journals", &sizes);
        for (name, text) in chunks {
            self.print(&name, &text);
        }
    }

    fn add_to_journal(&mut self, lines: &str) {
        let own = self.variables["own_journal"].clone();
        self.host().journals.add(&own, lines);
    }

    fn keep_lanes(&mut self, line: &str) {
        if let Some(lanes) = line.strip_prefix("lanes=(") {
            let numbers = |lane: &String| {
                lane.split_whitespace()
                    .map(|id| id.parse().unwrap())
                    .collect()
            };
            self.lanes = words_of(lanes.trim_end_matches(')'))
                .iter()
                .map(numbers)
                .collect();
        } else if let Some((lane, _)) = line
            .strip_prefix("lanes[")
            .and_then(|rest| rest.split_once(']'))
        {
            let id = self
                .variables
                .remove("job_id")
                .map(|id| id.parse::<u64>().unwrap());
            self.lanes[lane.parse::<usize>().unwrap()].extend(id);
        }
    }

    fn find_earlier(&mut self, words: &[String]) {
        let lane = &self.lanes[words[0].parse::<usize>().unwrap()];
        let count = match words[1].parse().unwrap() {
            0 => lane.len(),
            count => lane.len().min(count),
        };
        let ids = lane[lane.len() - count..]
            .iter()
            .map(|id| format!(":{id}"))
            .join("");
        self.variables.insert("earlier".to_owned(), ids);
    }

    fn request_in(&self, line: &str) -> Request {
        let earlier = self.variables.get("earlier").map_or("", String::as_str);
        let mut line = line
            .trim_end_matches(" || return")
            .replace("$PWD", &self.folder);
        if let Some((before, rest)) = line.split_once("${earlier:+") {
            let (inside, after) = rest.split_once('}').unwrap();
            let inside = if earlier.is_empty() { "" } else { inside };
            line = format!("{before}{}{after}", inside.replace("$earlier", earlier));
        }
        let words = words_of(&line);
        let start = words.iter().position(|word| word == "sbatch").unwrap();
        let mut request = Request::parse(&words[start + 1..]);
        for (name, value) in words[..start]
            .iter()
            .filter_map(|word| word.split_once('='))
        {
            request.env.insert(name.to_owned(), value.to_owned());
        }
        request
            .env
            .insert("CT_COMMIT".to_owned(), self.variables["commit"].clone());
        if self.variables["passed"].contains(PASSED_VARIABLE) {
            request
                .env
                .insert(PASSED_VARIABLE.to_owned(), String::new());
        }
        request.workdir = self.folder.clone();
        if request.script.ends_with(&format!("/{ARRAY_SCRIPT}.sbatch")) {
            request
                .options
                .entry("array".to_owned())
                .or_insert(ARRAY_TASKS.to_owned());
        }
        request
    }

    fn submit(&mut self, line: &str) {
        let token = line.split(' ').nth(1).unwrap().to_owned();
        let section = format!("job {token}");
        let request = self.request_in(line);
        let times_out_before = self.step();
        if self.has_finished {
            return;
        }
        if self.host().receipts.contains_key(&token) {
            self.is_batch_over = true;
            return self.answer(&section, "", 2, "");
        }
        self.add_to_journal(&self.variables["entry"].clone());
        if !self.has_latest_claims() {
            self.is_batch_over = true;
            self.host().receipts.insert(token, None);
            return self.answer(&section, "", 4, "");
        }
        let mut reply = Err(TIMEOUT_WORDS.to_owned());
        if !times_out_before {
            reply = self.host().cluster.sbatch(request);
            self.site.report_events(true);
        }
        if self.step() && reply.is_ok() {
            reply = Err(TIMEOUT_WORDS.to_owned());
        }
        let status = if reply.is_ok() { 0 } else { 3 };
        let receipt = match reply {
            Ok(number) => {
                self.add_to_journal(&format!(
                    r#"{{"job":{{"token":"{token}","id":"{number}"}}}}"#
                ));
                self.variables
                    .insert("job_id".to_owned(), number.to_string());
                format!("{number}\nexit 0\n")
            }
            Err(words) => {
                self.is_batch_over = !words.contains("Invalid partition");
                format!("{words}\nexit 1\n")
            }
        };
        self.answer(&section, &receipt, status, "");
        self.host().receipts.insert(token, Some(receipt));
    }
}

/// They are a number, or arithmetic with spaces in it.
fn without_seconds(line: &str) -> &str {
    let end = if line.starts_with("$((") { ")) " } else { " " };
    line.split_once(end).unwrap().1
}
