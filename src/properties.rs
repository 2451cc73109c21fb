//! Seeded property tests: users' text stays text through real shells, and no reply can panic a parser.

use std::collections::{BTreeSet, HashMap};
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::model::delivery::receipt::Receipt;
use crate::model::journal::line::JournalLine;
use crate::model::names::{Branch, Host};
use crate::model::plan::job::Place;
use crate::model::project::target::Target;
use crate::model::remote_path::RemotePath;
use crate::model::samples;
use crate::model::slurm::capacity::Room;
use crate::model::slurm::directives::Directives;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::JobId;
use crate::model::slurm::{gres, hostlist, log_pattern};
use crate::model::track::reconcile::reconcile;
use crate::model::track::selector::Selector;
use crate::monitor::HostJobs;
use crate::remote::Operation;
use crate::remote::accounting::{AccountingQuery, PeakMemory};
use crate::remote::cancel::Cancel;
use crate::remote::check::Check;
use crate::remote::checkout::{Code, SetupRun};
use crate::remote::commit_upload::Supplied;
use crate::remote::doctor::{CheckHealth, ExpectedClone};
use crate::remote::files::{Base, ListFiles};
use crate::remote::interactive::NodeAddress;
use crate::remote::journal::JournalQuery;
use crate::remote::log_paths::LogPaths;
use crate::remote::logs::LogParser;
use crate::remote::nodes::{Detail, NodesQuery};
use crate::remote::queue::Filter;
use crate::remote::recovery::Recover;
use crate::remote::reset::RecentCommits;
use crate::remote::send::SendJobs;
use crate::remote::survey::SurveyClone;
use crate::remote::upload::InspectDestination;
use crate::remote::waiters::ListWaiters;
use crate::ssh::Patience;
use crate::ssh::frame::{self, Decoder, Event};
use crate::ssh::reply::{Reply, Section};
use crate::ssh::script::{Needs, Packed, Script};
use crate::ssh::word::Word;
use crate::view::jobs::JobList;
use crate::view::{Stream, text};

fn check_all<S: Strategy>(cases: u32, strategy: S, property: impl Fn(S::Value)) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let test = |value| {
        property(value);
        Ok(())
    };
    TestRunner::new(config).run(&strategy, test).unwrap();
}

/// Heavy in what shells care about.
const AWKWARD: &str =
    r#"([-'"\\!$`;&|<>(){}\[\]*?~#%^= \n\t\r\x01\x7fé]|[a-c0-7]|\$\(x\)|[^\x00]){0,24}"#;

const TIMEOUT: Duration = Duration::from_secs(9);

fn printing(values: &[String], needs: Needs) -> Script {
    let mut script = Script::new(needs, &[]);
    for value in values {
        script.line(format_args!(
            "section value printf %s {}",
            Word::text(value)
        ));
    }
    script
}

fn as_second_of_a_session(script: &Script) -> Packed {
    let first = Script::new(Needs::Login, &[]).keeping_session();
    let mut packed = first.packed(TIMEOUT);
    let second = script.for_kept_session(TIMEOUT);
    packed.stdin.bytes.extend(second.bytes);
    packed
}

/// The output of each section, when sshd gives ct's command to `shell`.
fn through(shell: &str, packed: Packed) -> Vec<String> {
    let home = tempfile::tempdir().unwrap();
    let Packed {
        command,
        stdin: input,
    } = packed;
    let mut sshd = Command::new(shell);
    sshd.args(["-c", &command])
        .env("HOME", home.path())
        .env("SHELL", shell)
        .env("LANG", "C.UTF-8")
        .current_dir(home.path());
    let mut child = sshd
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(&input.bytes).unwrap();
    let mut reply = Reply::default();
    Decoder::default()
        .feed(&child.wait_with_output().unwrap().stdout, &mut |event| {
            reply.take(event)
        })
        .unwrap();
    reply
        .sections
        .into_iter()
        .map(|section| section.output)
        .collect()
}

fn text_stays_text_under(shell: &str) {
    let cases = (prop::collection::vec(AWKWARD, 40), any::<bool>());
    check_all(6, cases, |(values, logs_in)| {
        let script = printing(&values, if logs_in { Needs::Login } else { Needs::Shell });
        let streamed = printing(&values, Needs::Login).on_stdin();
        let routes = [
            script.packed(TIMEOUT),
            as_second_of_a_session(&script),
            script.on_stdin().packed(TIMEOUT),
            streamed.keeping_session().packed(TIMEOUT),
        ];
        for packed in routes {
            assert_eq!(through(shell, packed), values);
        }
    });
}

#[test]
fn no_part_of_a_script_runs_in_a_kept_session_that_is_cut() {
    let script = printing(&["ran".to_owned()], Needs::Login);
    let mut packed = as_second_of_a_session(&script);
    packed.stdin.bytes.pop();
    assert_eq!(through("/bin/sh", packed), [""; 0]);
}

#[test]
fn text_stays_text_under_sh_and_bash() {
    ["/bin/sh", "/bin/bash"]
        .into_iter()
        .for_each(text_stays_text_under);
}

#[test]
#[ignore = "needs the lab's shells: run tests/run"]
fn text_stays_text_under_zsh_tcsh_and_fish() {
    let lab = std::env::var("CT_LAB").expect("this test needs the lab: run tests/run");
    ["zsh", "tcsh", "fish"]
        .into_iter()
        .for_each(|shell| text_stays_text_under(&format!("{lab}/tools/{shell}")));
}

#[test]
fn a_glob_that_matches_nothing_stays_text() {
    check_all(20, prop::collection::vec(AWKWARD, 40), |values| {
        let mut script = Script::new(Needs::Shell, &[]);
        let values: Vec<_> = values.iter().map(|value| format!("none/{value}")).collect();
        for value in &values {
            script.line(format_args!(
                "section value printf %s {}",
                Word::glob(value)
            ));
        }
        assert_eq!(through("/bin/sh", script.packed(TIMEOUT)), values);
    });
}

#[test]
fn no_accepted_name_starts_like_an_option() {
    check_all(2000, "[-a.0-9_+\\[\\]:%,; ]{0,8}", |text| {
        let is_accepted = text.parse::<Host>().is_ok()
            || text.parse::<Branch>().is_ok()
            || text.parse::<JobId>().is_ok();
        assert!(!is_accepted || !text.starts_with('-') && !text.contains(' '));
    });
}

#[test]
fn data_is_the_same_however_the_link_splits_it() {
    let bytes = prop::collection::vec(prop_oneof![Just(0x1e), Just(b'\n'), any::<u8>()], 0..200);
    check_all(
        500,
        (bytes.clone(), bytes, 1..40_usize),
        |(noise, data, size)| {
            let marker = |words: &str| format!("\x1e{} {words}\n", frame::tag()).into_bytes();
            let stream = [
                noise.clone(),
                marker("section 9 a"),
                data.clone(),
                marker("status 0"),
                marker("close"),
                noise,
            ]
            .concat();
            let (mut decoder, mut received) = (Decoder::default(), Vec::new());
            for piece in stream.chunks(size) {
                let mut listener = |event: Event| {
                    if let Event::Data(piece) = event {
                        received.extend_from_slice(piece);
                    }
                    Ok(())
                };
                decoder.feed(piece, &mut listener).unwrap();
            }
            assert_eq!(received, data);
        },
    );
}

/// Arbitrary bytes, mixed with the words that take a parser past its first checks.
fn reply_text() -> impl Strategy<Value = String> {
    let word = prop_oneof![
        4 => "[0-9]{1,3}|[0-9]{18,21}|4294967295|7_\\[1-9(%2|:3)?\\]|7_3|1-02:03:04|0/1/2/3|1\\.5|",
        3 => "RUNNING|FAILED|PENDING|idle|up|gpu:a:[0-9]{1,20}P?|mem=9P|Nodes=n\\[1-3\\]|BlockName=b|JobId=1|StdOut=%9x%|exit 0|#SBATCH -o",
        1 => prop::collection::vec(any::<u8>(), 0..12).prop_map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
    ];
    let gap = prop::sample::select(vec![frame::separator(), frame::separator(), " ", "\n", "|"]);
    let end = prop::sample::select(vec![
        frame::separator().to_lowercase(),
        frame::separator().to_owned(),
        "\n".to_owned(),
    ]);
    let row = (
        prop::collection::vec(word, 25),
        prop::sample::select(vec![1, 3, 10, 14, 17, 18, 25]),
        gap,
        end,
    );
    let row = row.prop_map(|(words, count, gap, end)| words[..count].join(gap) + &end);
    prop::collection::vec(row, 0..3).prop_map(|rows| rows.concat())
}

/// A reply that has `text` in every section that any parser reads.
fn reply_of(text: &str, status: i32) -> Reply {
    const NAMES: &str = "queue,accounting,usage,cancel,check,sbatch,clone,edited,position,folder,clock,pins,\
                         nodes,waiting,topology,control,patterns,enter,base,pattern,list,node,origin,\
                         receipt a,job a,lines,reset,known_commits,anchor,missing,folders,tracked,present,fetch";
    let mut reply = Reply::default();
    for name in NAMES.split(',') {
        reply.sections.push(Section {
            name: name.to_owned(),
            status,
            output: text.to_owned(),
            bytes: None,
            stderr: text.to_owned(),
        });
    }
    reply
}

fn parse_as_every_operation(reply: &Reply, host: &Host) {
    let path: &RemotePath = &"/a".parse().unwrap();
    let origin = &samples::origin();
    let branch = &origin.branch;
    let job = Job::default();
    let code = Code {
        host: &"h".parse().unwrap(),
        laptop: &"t".parse().unwrap(),
        target: &Target::at(path.clone()),
        is_snapshot: false,
        outputs: &[],
        is_fetched: true,
        fetches_tags: false,
        setup_run: SetupRun::IfChanged,
        branch,
        commit: &origin.commit,
        place: Place::Pin,
        pin_is_automatic: false,
        is_usual_branch: true,
        refuses_edits: true,
    };
    let _ = Check::new(path, &[]).parse(reply, host);
    let _ = CheckHealth {
        clone: Some(ExpectedClone {
            path,
            branch,
            tries_origin: true,
        }),
    }
    .parse(reply, host);
    let _ = RecentCommits { path, origin }.parse(reply, host);
    let operation = &SendJobs::without_jobs(&code, &Default::default());
    let _ = Supplied {
        operation,
        may_fetch: true,
        may_want: true,
    }
    .parse(reply, host);
    let _ = InspectDestination {
        base: &Base::Exact(String::new()),
        folder: path,
    }
    .parse(reply, host);
    let _ = Recover {
        bookmark: None,
        laptop: &"a".parse().unwrap(),
        batch: &[],
        patience: Patience::Usual,
    }
    .parse(reply, host);
    let _ = LogPaths(&job).parse(reply, host);
    let _ = ListFiles {
        base: &Base::Exact(String::new()),
        patterns: &[path],
    }
    .parse(reply, host);
    let _ = ListWaiters(None).parse(reply, host);
    let _ = NodeAddress(&job).parse(reply, host);
    let _ = PeakMemory(&job).parse(reply, host);
    let _ = Cancel {
        jobs: &[job],
        bridges: &[],
        filter: Filter::Mine,
    }
    .parse(reply, host);
    if let Ok(found) = NodesQuery(Detail::WithTopology).parse(reply, host) {
        Room::of(&found.nodes);
    }
}

fn parse_as_every_format(text: &str) {
    let marker = format!("\x1e{} {text}", frame::tag());
    let _ = Decoder::default().feed(marker.as_bytes(), &mut |_| Ok(()));
    let _ = LogParser::default().take(Event::Open {
        name: text,
        seconds: 0,
    });
    let _ = text.parse::<Selector>();
    Receipt::parse(text).verdict();
    JournalLine::parse(text.as_bytes());
    hostlist::expand(text);
    gres::gpus(text);
    Directives::read(text, &[]);
    log_pattern::log_folders(text, "a", None);
}

fn jobs_in(reply: &Reply, host: &Host) -> Vec<Job> {
    let survey = SurveyClone {
        host: "h".parse().unwrap(),
        laptop: &"t".parse().unwrap(),
        path: &"/a".parse().unwrap(),
        clusters: BTreeSet::new(),
        at_rest: None,
        may_write: true,
        lists_commits: true,
        journals: JournalQuery {
            bookmark: None,
            claim: None,
        },
    }
    .parse(reply, host);
    let cancel = Cancel {
        jobs: &[],
        bridges: &[],
        filter: Filter::Mine,
    }
    .parse(reply, host);
    let accounting = AccountingQuery {
        jobs: &BTreeSet::new(),
        with_last_day: false,
        sent: &[],
    }
    .parse(reply, host);
    let remembered = survey
        .and_then(|answer| answer.survey.queue)
        .unwrap_or_default();
    reconcile(
        &cancel.unwrap_or_default().queue,
        &accounting.unwrap(),
        &remembered,
        &[],
    )
}

#[test]
fn no_reply_panics_a_parser_or_drives_the_terminal() {
    let status = prop_oneof![4 => Just(0), 1 => 0..256];
    check_all(600, (reply_text(), status), |(words, status)| {
        let host: Host = "h".parse().unwrap();
        let reply = reply_of(&words, status);
        parse_as_every_operation(&reply, &host);
        parse_as_every_format(&words);
        let jobs = jobs_in(&reply, &host);
        for job in &jobs {
            log_pattern::log_path(job, Some(&words));
        }
        let lines = jobs.len() + 1;
        let table = JobList::new(&[HostJobs { host, jobs }], &HashMap::new()).table();
        assert_eq!(
            table
                .render(None, Stream::Stdout)
                .matches(char::is_control)
                .count(),
            lines
        );
        assert!(!text::lines(&words).contains(|c: char| c.is_control() && c != '\n'));
    });
}
