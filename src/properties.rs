//! Seeded property tests: users' text stays text through real shells, and no reply can panic a parser.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::model::names::{Branch, Host};
use crate::model::plan::receipt::Receipt;
use crate::model::slurm::capacity::Room;
use crate::model::slurm::directives::Directives;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::JobId;
use crate::model::slurm::{gres, hostlist, log_pattern};
use crate::model::track::{merge, reference};
use crate::remote::{
    accounting, cancel, check, doctor, files, interactive, logs, nodes, queue, recovery, reset,
    send, survey,
};
use crate::ssh::frame::{self, Decoder, Event, Reply, Section};
use crate::ssh::script::{Needs, Script, Word};
use crate::view;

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
const AWKWARD: &str = r#"([-'"\\!$`;&|<>(){}\[\]*?~#%^= \n\t\r]|[a-c0-7]|\$\(x\)|[^\x00]){0,24}"#;

/// What `printf` gets for each of `values`, when sshd gives ct's command to `shell`.
fn through(shell: &str, script: Script, values: &[String]) -> Vec<String> {
    let mut script = script;
    for value in values {
        script.line(format_args!(
            "section value printf %s {}",
            Word::text(value)
        ));
    }
    let home = tempfile::tempdir().unwrap();
    let (command, input) = script.packed(Duration::from_secs(9));
    let mut sshd = Command::new(shell);
    sshd.args(["-c", &command])
        .env("HOME", home.path())
        .env("SHELL", shell)
        .current_dir(home.path());
    let mut child = sshd
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(&input).unwrap();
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
    check_all(
        12,
        (
            prop::collection::vec(AWKWARD, 40),
            any::<bool>(),
            any::<bool>(),
        ),
        |(values, on_stdin, logs_in)| {
            let script = Script::new(if logs_in { Needs::Login } else { Needs::Shell }, &[]);
            assert_eq!(
                through(
                    shell,
                    if on_stdin { script.on_stdin() } else { script },
                    &values
                ),
                values
            );
        },
    );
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
        assert_eq!(through("/bin/sh", script, &[]), values);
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

#[test]
fn no_reply_panics_a_parser_or_drives_the_terminal() {
    const SECTIONS: &str = "queue,accounting,usage,cancel,check,sbatch,clone,edited,position,folder,clock,pins,nodes,waiting,\
                         topology,control,patterns,enter,base,pattern,list,node,receipt a,job a,lines,reset";
    check_all(
        600,
        (reply_text(), prop_oneof![4 => Just(0), 1 => 0..256]),
        |(text, status)| {
            let section = |name: &str| Section {
                name: name.to_owned(),
                status,
                output: text.clone(),
                complaint: text.clone(),
            };
            let (mut reply, host) = (Reply::default(), "h".parse().unwrap());
            reply.sections = SECTIONS.split(',').map(section).collect();
            let _ = Decoder::default().feed(
                format!("\x1e{} {text}", frame::tag()).as_bytes(),
                &mut |_| Ok(()),
            );
            let _ = (
                check::parse(&reply, &host),
                doctor::parse(&reply, &host),
                survey::parse(&reply, &host),
            );
            let _ = (
                reset::parse_preview(&reply, &host),
                send::receipts(&reply),
                send::error(&reply, &host),
            );
            let _ = (
                recovery::receipts(&reply),
                recovery::jobs(&reply, &[]),
                logs::parse_patterns(&reply),
                logs::part(&text),
            );
            let _ = (
                files::parse_listing(&reply, &"/a".parse().unwrap()),
                interactive::parse_address(&reply),
            );
            let _ = (
                Receipt::parse(&text).verdict(),
                hostlist::expand(&text),
                gres::gpus(&text),
                Directives::read(&text, &[]),
            );
            let _ = (
                reference::parse(std::slice::from_ref(&text)),
                log_pattern::log_folders(&text, "a", None),
            );
            let _ = (
                cancel::objection(&reply, &Job::default()),
                accounting::parse_usage(&reply, &Job::default()),
            );
            let _ = nodes::parse(&reply).map(|found| Room::of(&found.nodes));
            let jobs = merge::merge(
                queue::parse(&reply).unwrap_or_default(),
                accounting::parse(&reply).0,
                &text,
            );
            jobs.iter()
                .for_each(|job| drop(log_pattern::log_path(job, Some(&text))));
            let rows: Vec<_> = jobs.iter().map(|job| (&host, job)).collect();
            let table = view::jobs::table(&rows, &view::jobs::Sweeps::new(), true)
                .render(None, view::table::Stream::Stdout);
            assert_eq!(table.matches(char::is_control).count(), rows.len() + 1);
            assert!(!view::text::lines(&text).contains(|c: char| c.is_control() && c != '\n'));
        },
    );
}
