//! The flags of `ct run`, checked and resolved once into plain values.

use std::fs;
use std::path::Path;

use itertools::Itertools;
use jiff::Timestamp;

use super::args::Args;
use crate::cli::flags::{Afterwards, Answers};
use crate::model::error::{Error, Result};
use crate::model::journal::claim::Claim;
use crate::model::names::{Branch, RunName};
use crate::model::plan::points::SweepKind;
use crate::model::plan::request::{JobSettings, Pinning};
use crate::model::plan::{grid, points_file, wrap};
use crate::model::run::ids::{CommandKey, RunId};
use crate::model::run::invocation::Invocation;
use crate::model::run::outbox::Outbox;
use crate::model::run::values::Values;
use crate::model::words::texts;

pub struct Options<'a> {
    pub kind: SweepKind,
    /// One for each place in the grid. With no `--each`, one that is empty.
    pub rows: Vec<Values>,
    pub script_args: &'a [String],
    pub name: Option<&'a RunName>,
    pub max: Option<u32>,
    pub settings: JobSettings,
    pub pinning: Pinning,
    pub branch: Option<&'a Branch>,
    pub is_wip: bool,
    pub is_again: bool,
    pub after_words: &'a [String],
    pub answers: &'a Answers,
    pub afterwards: &'a Afterwards,
    /// All of the command's key but its files.
    key_parts: Vec<Vec<String>>,
}

impl<'a> Options<'a> {
    pub fn of(args: &'a Args) -> Result<Self> {
        let kind = kind_of(args)?;
        let listed = args
            .each_from
            .as_deref()
            .map(|path| read_points(path, args))
            .transpose()?;
        let rows = grid::rows(&args.each, listed.unwrap_or_default())?;
        grid::check_size(rows.len(), args.files.len())?;
        if let Some(command) = &args.wrap {
            if !args.files.is_empty() {
                return Err(
                    Error::usage("--wrap takes no files").hint("put the whole command in quotes")
                );
            }
            wrap::check_values(command, &rows)?;
        }
        grid::check_fields(args.script_args(), &rows[0])?;
        Ok(Self {
            kind,
            rows,
            script_args: args.script_args(),
            name: args.name.as_ref(),
            max: args.limits.max,
            settings: JobSettings {
                options: args.overrides.for_sbatch()?,
                continues: args.limits.continues,
                passed_env: args.passed_env.names()?,
                allows_dirty: args.allow_dirty,
                updates_clone: args.no_pin,
                is_balanced: args.spread,
            },
            pinning: pinning_of(args),
            branch: args.branch.as_ref(),
            is_wip: args.wip,
            is_again: args.afresh.again,
            after_words: &args.after,
            answers: &args.answers,
            afterwards: &args.afterwards,
            key_parts: vec![
                texts(&args.branch),
                texts(&args.each),
                texts(args.each_from.iter().map(|path| path.display())),
                texts(&args.name),
                texts([args.chain, args.wip]),
                texts(args.overrides.options()),
                args.after.clone(),
                args.script_args().to_vec(),
            ],
        })
    }

    /// Whether the ledger says what is to be sent.
    pub fn is_of_new_files(&self) -> bool {
        self.kind == SweepKind::NewFiles && !self.is_wip
    }

    /// With no name, the command starts a new run or goes on with one that was interrupted.
    pub fn claim(&self, outbox: &Outbox) -> Claim {
        let mut runs = Vec::from_iter(self.name.cloned().map(RunId::Named));
        if self.name.is_none() && !self.is_of_new_files() {
            let interrupted = outbox.interrupted(Timestamp::now()).into_iter();
            let ids = interrupted.map(|earlier| earlier.run.id.clone());
            runs.extend(ids.filter(|id| id.name().is_none()).unique());
        }
        Claim {
            runs,
            is_of_new_files: self.is_of_new_files(),
            ..Claim::default()
        }
    }

    /// With no meaning for `--after` yet. `files` are the words that stand for its files in its key.
    pub fn invocation(&self, files: Vec<String>) -> Invocation {
        let parts = if self.is_of_new_files() {
            vec![texts(["run", "all"]), self.after_words.to_vec()]
        } else {
            [&[texts(["run"]), files], &self.key_parts[..]].concat()
        };
        Invocation {
            key: CommandKey::of(&parts),
            typed_at: Timestamp::now(),
            is_again: self.is_again,
            ..Invocation::default()
        }
    }
}

fn kind_of(args: &Args) -> Result<SweepKind> {
    if args.latest
        && !args
            .target
            .as_ref()
            .is_some_and(|word| word.starts_with('@'))
    {
        return Err(Error::usage("--latest goes with `ct run @NAME`")
            .hint("leave it out; a file always runs from origin's present commit"));
    }
    if args.target.as_deref() != Some("all") {
        return Ok(if args.chain {
            SweepKind::Chain
        } else {
            SweepKind::NamedFiles
        });
    }
    if args.wrap.is_some() {
        return Err(Error::usage("--wrap goes to one cluster")
            .hint("write `ct run HOST --wrap CMD`, or `ct run any --wrap CMD`"));
    }
    if !args.files.is_empty() {
        return Err(Error::usage("`run all` takes no files")
            .hint("name the cluster: `ct run HOST FILE...`"));
    }
    if args.chain || !args.each.is_empty() || args.each_from.is_some() {
        return Err(
            Error::usage("--each and --chain need named files").hint("write `ct run HOST FILE...`")
        );
    }
    Ok(SweepKind::NewFiles)
}

fn pinning_of(args: &Args) -> Pinning {
    if args.pin {
        Pinning::Always
    } else if args.no_pin {
        Pinning::Never
    } else {
        Pinning::AsConfigured
    }
}

fn read_points(path: &Path, args: &Args) -> Result<Vec<Values>> {
    let in_file = |error: Error| error.prefixed(&format!("{}: ", path.display()));
    let hint = "it must be a CSV file in UTF-8; a spreadsheet saves one as \"CSV UTF-8\"";
    let text = fs::read_to_string(path)
        .map_err(|cause| in_file(Error::usage(cause.to_string()).hint(hint)))?;
    let points = points_file::parse(&text).map_err(in_file)?;
    let words = [args.script_args().to_vec(), texts(args.overrides.options())].concat();
    points_file::check_has_header(&points, &words).map_err(in_file)?;
    Ok(points)
}
