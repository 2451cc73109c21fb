//! What a job script does that bears on running it in a pin.

use super::facts::Facts;
use crate::model::run::spec::JobSpec;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Habits {
    /// It changes to the clone's top folder by that folder's path.
    pub enters_clone: bool,
    /// The paths that it names by way of the clone's, from the clone's top.
    pub paths_in_clone: Vec<String>,
    /// One of those is a tracked file.
    pub reads_code_of_clone: bool,
    /// It has a path such as `../data`.
    pub climbs: bool,
    /// It points an environment that it has not made itself at its own folder.
    pub installs_itself: bool,
    pub uv: UvUse,
}

/// Of several jobs, the greatest counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum UvUse {
    #[default]
    Unknown,
    NeverSyncs,
    Syncs,
}

impl Habits {
    pub fn of(script: &str, spec: &JobSpec, chdir: Option<&str>, facts: &Facts) -> Self {
        let mut lines: Vec<_> = script.lines().map(String::from).collect();
        lines.retain(|line| !line.trim_start().starts_with('#'));
        lines.extend(chdir.map(|folder| format!("cd {folder}")));
        lines.extend(spec.args.iter().cloned());
        lines.extend(spec.env.values().chain(spec.defaults.env.values()).cloned());
        let mut habits = Self::read(&lines.join("\n"), &spellings_of_clone(spec, facts));
        let mut paths = habits
            .paths_in_clone
            .iter()
            .filter_map(|path| path.parse().ok());
        habits.reads_code_of_clone =
            paths.any(|path| facts.commits.script(&spec.commit, &path).is_ok());
        habits
    }

    fn read(text: &str, clone_paths: &[String]) -> Self {
        let text = text.replace(['"', '\'', '{', '}'], "");
        let is_gap = |letter: char| letter.is_whitespace() || ";&|()=:".contains(letter);
        let words: Vec<_> = text.split(is_gap).filter(|word| !word.is_empty()).collect();
        let below_clone = |word: &str| {
            let mut rests = clone_paths
                .iter()
                .filter_map(|path| word.strip_prefix(path));
            let rest = rests.find(|rest| rest.is_empty() || rest.starts_with('/'))?;
            Some(rest.trim_matches('/').to_owned())
        };
        let has = |phrase: &str| {
            let phrase: Vec<_> = phrase.split(' ').collect();
            words.windows(phrase.len()).any(|found| found == phrase)
        };
        let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| has(phrase));
        let enters_clone = |pair: &[&str]| {
            matches!(pair[0], "cd" | "pushd") && below_clone(pair[1]).as_deref() == Some("")
        };
        let makes_environment = has_any(&["-m venv", "uv venv", "virtualenv", "conda create"]);
        let uv = if has("uv sync") {
            UvUse::Syncs
        } else if has("--no-sync") {
            UvUse::NeverSyncs
        } else {
            UvUse::Unknown
        };
        Self {
            enters_clone: words.windows(2).any(enters_clone),
            paths_in_clone: words.iter().filter_map(|word| below_clone(word)).collect(),
            reads_code_of_clone: false,
            climbs: words
                .iter()
                .any(|word| *word == ".." || word.starts_with("../")),
            installs_itself: has("pip install")
                && has_any(&["-e .", "--editable ."])
                && !makes_environment,
            uv,
        }
    }
}

fn spellings_of_clone(spec: &JobSpec, facts: &Facts) -> Vec<String> {
    let mut paths = Vec::from_iter(
        facts
            .surveys
            .get(&spec.host)
            .map(|survey| survey.folder.clone()),
    );
    if let Some(target) = facts.targets.get(&spec.host) {
        let mut path = target.path.to_string().replace(['{', '}'], "");
        if target.path.is_relative() {
            path = format!("~/{path}");
        }
        paths.extend([
            path.replacen("$HOME", "~", 1),
            path.replacen('~', "$HOME", 1),
        ]);
    }
    paths.retain(|path| path.starts_with(['/', '~', '$']));
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_s_ways_out_of_its_folder_are_found() {
        let paths = ["/home/me/demo", "~/demo", "$HOME/demo"].map(String::from);
        for (text, expected) in [
            ("python train.py --out runs/a", ""),
            ("cd \"${HOME}/demo/\" && python a.py", "enters names"),
            ("python ~/demo/train.py", "names"),
            ("DATA=/home/me/demo/data; cd ~/demo2", "names"),
            ("cd /home/me/demo-old; cd $SLURM_SUBMIT_DIR", ""),
            ("python a.py --data=../sets", "climbs"),
            ("pip install -q -e .", "installs"),
            ("python -m venv $TMPDIR/v; pip install -e .", ""),
        ] {
            let habits = Habits::read(text, &paths);
            let found = [
                (habits.enters_clone, "enters"),
                (!habits.paths_in_clone.is_empty(), "names"),
                (habits.climbs, "climbs"),
                (habits.installs_itself, "installs"),
            ];
            let names = found
                .iter()
                .filter(|(is_so, _)| *is_so)
                .map(|(_, name)| *name);
            assert_eq!(names.collect::<Vec<_>>().join(" "), expected, "{text}");
        }
    }
}
