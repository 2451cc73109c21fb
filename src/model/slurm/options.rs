//! sbatch's options in all their spellings: `-p`, `--part` and `--partition` are one.

use std::collections::HashSet;

use itertools::Itertools;

use super::directives::header;
use super::sbatch_option::SbatchOption;

/// sbatch takes any prefix that only one of these has.
const NAMES: &str = "account acctg-freq array batch bb bbf begin chdir cluster-constraint clusters \
    comment constraint container container-id contiguous core-spec cores-per-socket cpu-freq \
    cpus-per-gpu cpus-per-task deadline delay-boot dependency distribution error exclude exclusive \
    export export-file extra extra-node-info get-user-env gid gpu-bind gpu-freq gpus gpus-per-node \
    gpus-per-socket gpus-per-task gres gres-flags hint hold ignore-pbs input job-name \
    kill-on-invalid-dep licenses mail-type mail-user mcs-label mem mem-bind mem-per-cpu mem-per-gpu \
    mincpus network nice no-kill no-requeue nodefile nodelist nodes ntasks ntasks-per-core \
    ntasks-per-gpu ntasks-per-node ntasks-per-socket open-mode output overcommit oversubscribe \
    parsable partition prefer priority profile propagate qos quiet reboot requeue reservation signal \
    sockets-per-node spread-job switches thread-spec threads-per-core time time-min tmp \
    tres-per-task uid use-min-nodes verbose wait wait-all-nodes wckey";

/// Each letter, and each older name, stands before the name that it means.
const ALIASES: &str = "A=account a=array b=begin B=extra-node-info C=constraint c=cpus-per-task \
    D=chdir d=dependency e=error F=nodefile G=gpus H=hold i=input J=job-name k=no-kill L=licenses \
    M=clusters m=distribution N=nodes n=ntasks O=overcommit o=output p=partition Q=quiet q=qos \
    S=core-spec s=oversubscribe t=time v=verbose W=wait w=nodelist x=exclude \
    cluster=clusters tasks-per-node=ntasks-per-node workdir=chdir";

/// They have no value, or take one only after `=`.
const NAMES_WITHOUT_VALUE: &str = "contiguous exclusive get-user-env hold ignore-pbs nice no-kill \
    no-requeue overcommit oversubscribe parsable propagate quiet reboot requeue spread-job \
    use-min-nodes verbose wait";

/// Another letter may follow one of these in the same word.
const LETTERS_WITHOUT_VALUE: &str = "HOQsvW";

/// The options of one line ask for the same thing, and sbatch refuses most pairs of them.
const CONFLICTS: [&[&str]; 9] = [
    &["mem", "mem-per-cpu", "mem-per-gpu"],
    &[
        "gres",
        "gpus",
        "gpus-per-node",
        "gpus-per-socket",
        "gpus-per-task",
    ],
    &["cpus-per-task", "cpus-per-gpu"],
    &["ntasks-per-node", "ntasks-per-gpu"],
    &["exclusive", "oversubscribe"],
    &["requeue", "no-requeue"],
    &["core-spec", "thread-spec"],
    &["nodelist", "nodefile"],
    &[
        "hint",
        "threads-per-core",
        "ntasks-per-core",
        "extra-node-info",
    ],
];

pub fn long_names() -> impl Iterator<Item = &'static str> {
    NAMES.split(' ')
}

/// Of a long option: whether its value is yet to come.
pub fn takes_next_word(word: &str) -> bool {
    let name = word.trim_start_matches('-');
    !word.contains('=') && NAMES_WITHOUT_VALUE.split(' ').all(|other| other != name)
}

/// An option by its full name, and the value in the same word.
pub struct Recognised<'a> {
    pub name: &'a str,
    pub value: Option<&'a str>,
}

/// A name that ct does not know, such as a plugin's, stays as it is.
pub fn recognise(word: &str) -> Option<Recognised<'_>> {
    if let Some(long) = word.strip_prefix("--") {
        let (typed, value) = match long.split_once('=') {
            Some((typed, value)) => (typed, Some(value)),
            None => (long, None),
        };
        let only_match = NAMES
            .split(' ')
            .filter(|name| name.starts_with(typed))
            .exactly_one()
            .ok();
        let alias = alias_of(typed).filter(|_| typed.len() > 1);
        return Some(Recognised {
            name: alias.or(only_match).unwrap_or(typed),
            value,
        });
    }
    let (letter, value) = word.strip_prefix('-')?.split_at_checked(1)?;
    Some(Recognised {
        name: alias_of(letter)?,
        value: Some(value).filter(|value| !value.is_empty()),
    })
}

fn alias_of(typed: &str) -> Option<&'static str> {
    ALIASES
        .split(' ')
        .find_map(|alias| alias.strip_prefix(typed)?.strip_prefix('='))
}

/// The words that sbatch reads for a job's first component: the script's, then the command line's.
pub fn words(script: &str, flags: &[SbatchOption]) -> Vec<String> {
    let lines = header(script).filter_map(|line| line.strip_prefix("#SBATCH"));
    let own = lines
        .flat_map(shlex::Shlex::new)
        .take_while(|word| !matches!(word.as_str(), "hetjob" | "packjob"));
    let mut words = Vec::new();
    for mut word in own.chain(flags.iter().map(SbatchOption::to_string)) {
        while word.len() > 2
            && word.starts_with('-')
            && word[1..].starts_with(|letter| LETTERS_WITHOUT_VALUE.contains(letter))
        {
            words.push(format!("-{}", word.remove(1)));
        }
        words.push(word);
    }
    words
}

/// The options that a script and its command line set.
pub struct NamedOptions {
    names: HashSet<String>,
    /// `--gres` also asks for other things, such as scratch space.
    has_gres_of_gpus: bool,
}

impl NamedOptions {
    pub fn of(script: &str, flags: &[SbatchOption]) -> Self {
        let words = words(script, flags);
        let mut named = Self {
            names: HashSet::new(),
            has_gres_of_gpus: false,
        };
        for (position, word) in words.iter().enumerate() {
            let Some(Recognised { name, value }) = recognise(word) else {
                continue;
            };
            named.names.insert(name.to_owned());
            if name == "gres" {
                let value = value.or(words.get(position + 1).map(String::as_str));
                named.has_gres_of_gpus = value.is_some_and(asks_for_gpus);
            }
        }
        named
    }

    /// Whether `option` or an option that conflicts with it is among them.
    pub fn overrules(&self, option: &SbatchOption) -> bool {
        let name = option.name();
        if self.names.contains(name) {
            return true;
        }
        if name == "gres" && !asks_for_gpus(option.as_str()) {
            return false;
        }
        let conflicts = |other: &&str| {
            self.names.contains(*other) && (*other != "gres" || self.has_gres_of_gpus)
        };
        CONFLICTS
            .iter()
            .any(|group| group.contains(&name) && group.iter().any(conflicts))
    }
}

fn asks_for_gpus(gres: &str) -> bool {
    gres.split([',', ':', '=', '/'])
        .any(|word| matches!(word, "gpu" | "shard" | "mps" | "none"))
}
