//! The last line of many logs, from one process on the host.

use super::log_list;
use super::shell::{self, Style};
use crate::model::slurm::log_pattern::Piece;
use crate::ssh::reply::Reply;
use crate::ssh::script::Script;

/// Stands after each log, so that its heading also marks a log that is missing.
const MARK: &str = "/dev/./null";
const TAIL_BYTES: usize = 600;

/// Adds as many of `logs` as fit.
pub(super) fn add(script: &mut Script, logs: &[Vec<Piece>]) {
    if logs.is_empty() {
        return;
    }
    script.line(format!("with_mark() {{ printf '%s\\0' \"$@\" {MARK}; }}"));
    log_list::define(script, "each_log", logs);
    script.line(format!(
        "last_lines() {{ {{ with_mark; each_log with_mark; }} | xargs -0 tail -c {TAIL_BYTES} -- 2>/dev/null; }}"
    ));
    script.line("section last_lines last_lines");
    script.by_hand(format!(
        "tail -n 1 {}",
        shell::log_path(&logs[0], Style::ByHand)
    ));
}

/// In the order of the logs.
pub(super) fn parse(reply: &Reply) -> Vec<Option<String>> {
    let output = reply
        .find("last_lines")
        .map_or("", |section| &section.output);
    output
        .split(&format!("==> {MARK} <==\n"))
        .skip(1)
        .map(last_line)
        .collect()
}

/// Below tail's heading. Of a progress bar, its last state.
fn last_line(chunk: &str) -> Option<String> {
    let (_heading, text) = chunk.rsplit_once(" <==\n")?;
    let line = text
        .split(['\r', '\n'])
        .rfind(|line| !line.trim().is_empty())?;
    Some(console::strip_ansi_codes(line.trim_end()).into_owned())
}
