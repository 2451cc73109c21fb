//! Shells on a host, in a job and in a new allocation, and the way to a job's ports.

use super::shell::{self, Style};
use super::{Operation, Runner, slurm};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::model::plan::facts::Origin;
use crate::model::remote_path::RemotePath;
use crate::model::slurm::gres;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::Part;
use crate::model::slurm::sbatch_option::SbatchOption;
use crate::ssh::frame::{Event, garbled, tag};
use crate::ssh::reply::Reply;
use crate::ssh::script::{Needs, Script};
use crate::ssh::word::{Word, words};
use crate::ssh::{CallOptions, Greetings, Terminal};

pub(super) const LIBRARY: &str = include_str!("interactive.sh");
const SHELL: &str = r#""${SHELL:-sh}" "$shell_flag" ${line:+"$line"}"#;

/// What the user wants to run.
pub struct Shell {
    /// A command line for the account's own shell, or with none a login shell.
    pub line: Option<String>,
    pub terminal: Terminal,
}

/// A script that talks to the user.
pub struct Session {
    pub script: Script,
    pub terminal: Terminal,
    pub greetings: Greetings,
}

impl Shell {
    pub fn on_host(&self, folder: Option<&RemotePath>) -> Session {
        // A login shell reads the login files itself; only a variable in the path needs them sooner.
        let has_variable = folder.is_some_and(|folder| folder.to_string().contains('$'));
        let needs = if self.line.is_some() || has_variable {
            Needs::Login
        } else {
            Needs::Shell
        };
        let mut script = self.start(needs, folder);
        script.line(format!("exec {SHELL}"));
        script.by_hand(self.line.as_deref().unwrap_or("\"$SHELL\" -l"));
        self.session(script)
    }

    /// `gpus` are those of the job's first node, if a step must ask for them.
    pub fn in_job(&self, job: &Job, gpus: Option<u64>) -> Session {
        let mut options = srun_options(job);
        options.extend(gpus.map(|count| format!("--gpus={count}")));
        if let Some(folder) = &job.paths.workdir {
            options.push(format!("--chdir={folder}"));
        }
        let options = words(options);
        let mut script = self.start(Needs::Login, None);
        script.line("end_with_ct");
        script.line(format!("in_job {options} $terminal {SHELL}"));
        script.by_hand(format!(
            "srun --overlap {options} {}",
            self.under_srun_by_hand()
        ));
        self.session(script)
    }

    /// It warns if the clone at `folder` is behind `origin`.
    pub fn in_allocation(
        &self,
        folder: Option<&RemotePath>,
        origin: Option<&Origin>,
        options: &[SbatchOption],
    ) -> Session {
        let options = options.iter().map(SbatchOption::as_str);
        let options = words(["-J", "interactive"].into_iter().chain(options));
        let mut script = self.start(Needs::Login, folder);
        if let Some(origin) = origin {
            script.line(format!(
                "warn_if_behind {} {}",
                origin.commit,
                Word::text(origin)
            ));
        }
        script.line("end_with_ct");
        script.line(format!("allocate {options}"));
        script.by_hand(format!(
            "salloc {options} srun {}",
            self.under_srun_by_hand()
        ));
        self.session(script)
    }

    fn start(&self, needs: Needs, folder: Option<&RemotePath>) -> Script {
        let mut script = Script::new(needs, &[LIBRARY]).attached();
        match &self.line {
            Some(line) => {
                // The tag marks where greetings end and the command's own output begins.
                script.set("line", format!("echo {}\n{line}", tag()));
                script.set("shell_flag", "-c");
            }
            None => {
                script.set("line", "");
                script.set("shell_flag", "-l");
            }
        }
        script.set(
            "terminal",
            if self.terminal == Terminal::Whole {
                "--pty"
            } else {
                "--unbuffered"
            },
        );
        if let Some(folder) = folder {
            self.enter(&mut script, folder);
        }
        script
    }

    fn enter(&self, script: &mut Script, folder: &RemotePath) {
        let word = shell::folder(folder, Style::Script);
        match self.line {
            // A command may be `rm -r out`, which must not run anywhere else.
            Some(_) => script.line(format!("cd -- {word} || exit 1")),
            None => script.line(format!("start_in {word}")),
        }
        script.by_hand(format!("cd {}", shell::folder(folder, Style::ByHand)));
    }

    fn under_srun_by_hand(&self) -> String {
        match &self.line {
            Some(line) => format!("\"$SHELL\" -c {}", Word::text(line)),
            None => "--pty \"$SHELL\" -l".to_owned(),
        }
    }

    fn session(&self, script: Script) -> Session {
        let greetings = match self.line {
            Some(_) => Greetings::Dropped,
            None => Greetings::Shown,
        };
        Session {
            script,
            terminal: self.terminal,
            greetings,
        }
    }
}

/// Runs `line` with no input, as one section. Each line of its stderr has the separator before it.
pub fn framed_command(line: &str, folder: Option<&RemotePath>) -> Script {
    let mut script = Script::new(Needs::Login, &[include_str!("marked.sh")]);
    script.set("line", line);
    let folder_word = |style| folder.map(|folder| shell::folder(folder, style));
    script.line(format!(
        "long_section 65000 command run_marked {}",
        folder_word(Style::Script).unwrap_or_default()
    ));
    if let Some(folder) = folder_word(Style::ByHand) {
        script.by_hand(format!("cd {folder}"));
    }
    script.by_hand(line);
    script
}

/// Passes on the output of a [`framed_command`] as it comes, and fails if the command did.
pub fn run_framed(
    runner: &Runner,
    host: &Host,
    script: &Script,
    mut on_output: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut failure = None;
    runner.stream(host, script, CallOptions::default(), &mut |event| {
        match event {
            Event::Data(data) => on_output(data)?,
            Event::Close { status, stderr } if status != 0 => {
                let message = format!("the command ended with status {status}");
                failure = Some(Error::new(ErrorKind::Local, message).quoting(&stderr));
            }
            _ => {}
        }
        Ok(())
    })?;
    failure.map_or(Ok(()), |error| Err(error.on(host)))
}

/// For a task on the node that runs the batch script, where a server started by it listens.
fn srun_options(job: &Job) -> Vec<String> {
    let mut options = match job.id.part {
        Part::Component(offset) => vec![
            format!("--jobid={}", job.id.number),
            format!("--het-group={offset}"),
        ],
        _ => vec![format!("--jobid={}", job.raw_number())],
    };
    if let Some(node) = job.first_node() {
        options.push(format!("--nodelist={node}"));
    }
    if let Some(cluster) = &job.cluster {
        options.push(format!("--clusters={cluster}"));
    }
    options
}

/// How many GPUs a job has on its first node. `None` unless it asked with `--gpus`, a total that
/// a step on one node would inherit and could not get.
pub struct GpusOnFirstNode<'a>(pub &'a Job);

impl Operation for GpusOnFirstNode<'_> {
    type Answer = Option<u64>;

    fn script(&self) -> Script {
        let Self(job) = self;
        let cluster = slurm::cluster_option(job.cluster.as_ref());
        let command = format!("scontrol{cluster} -d show job {}", job.raw_number());
        let mut script = Script::new(Needs::Slurm, &[slurm::LIBRARY]);
        script.line(format!("section job ask {command}"));
        script.by_hand(command);
        script
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<Option<u64>> {
        let text = reply.output("job").unwrap_or("");
        if !text.contains("TresPerJob=") {
            return Ok(None);
        }
        let first_node = text.lines().find(|line| line.contains(" CPU_IDs="));
        let given = first_node.and_then(|line| line.split_once(" GRES="));
        Ok(given.map(|(_, gres)| gres::gpus(gres.trim())))
    }

    fn assumed_answer(&self) -> Option<u64> {
        None
    }
}

/// The address of a job's first node. A node's name need not resolve, but its NodeAddr does.
pub struct NodeAddress<'a>(pub &'a Job);

impl Operation for NodeAddress<'_> {
    type Answer = String;

    fn script(&self) -> Script {
        let Self(job) = self;
        let node = Word::text(job.first_node().unwrap_or_else(|| "NODE".to_owned()));
        let command = format!(
            "scontrol{} show node {node}",
            slurm::cluster_option(job.cluster.as_ref())
        );
        let mut script = Script::new(Needs::Slurm, &[slurm::LIBRARY]);
        script.line(format!("section node ask {command}"));
        script.by_hand(command);
        script
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<String> {
        let mut fields = slurm::output(reply.section("node")?, "scontrol")?.split_whitespace();
        match fields.find_map(|field| field.strip_prefix("NodeAddr=")) {
            Some(address) if is_address(address) => Ok(address.to_owned()),
            _ => Err(garbled("the node has no address")),
        }
    }

    fn assumed_answer(&self) -> String {
        "localhost".to_owned()
    }
}

fn is_address(text: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || ".-_:".contains(c))
}

/// Joins its stdin and stdout to `port` on the job's node.
pub fn relay(job: &Job, port: u16) -> Script {
    let options = format!(
        "{} --gres=none --quiet --unbuffered",
        words(srun_options(job))
    );
    let relay = Word::text(include_str!("relay.sh"));
    let mut script = Script::new(Needs::Slurm, &[LIBRARY]).attached();
    script.line(format!(
        "in_job {options} bash -c {relay} relay {port} \"$tag\""
    ));
    script.by_hand(format!("srun --overlap {options} nc 127.0.0.1 {port}"));
    script
}
