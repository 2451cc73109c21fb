//! `--metric`, `--min` and `--max`, which are one list in the order in which they were typed.

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use crate::model::names::MetricLabel;
use crate::model::results::metric::{Metric, Pick};

const FLAGS: [(&str, Pick, &str); 3] = [
    (
        "metric",
        Pick::Last,
        "Add the last number that follows LABEL in each log",
    ),
    (
        "min",
        Pick::Min,
        "Add the lowest one; the first --min or --max sorts the rows",
    ),
    ("max", Pick::Max, "Add the highest one"),
];

pub struct MetricFlags(pub Vec<Metric>);

impl clap::Args for MetricFlags {
    fn augment_args(command: Command) -> Command {
        command.args(FLAGS.map(|(name, _, help)| {
            Arg::new(name)
                .long(name)
                .value_name("LABEL")
                .value_parser(value_parser!(MetricLabel))
                .action(ArgAction::Append)
                .help(help)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for MetricFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut typed = Vec::new();
        for (name, pick, _) in FLAGS {
            let labels = matches.get_many::<MetricLabel>(name).into_iter().flatten();
            for (position, label) in matches
                .indices_of(name)
                .into_iter()
                .flatten()
                .zip(labels.cloned())
            {
                typed.push((position, Metric { label, pick }));
            }
        }
        typed.sort_by_key(|(position, _)| *position);
        Ok(Self(typed.into_iter().map(|(_, metric)| metric).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
