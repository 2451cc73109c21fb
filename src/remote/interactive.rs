//! Shells on a host, in a job and in a new allocation, and the way to a job's ports.

use super::{shell, slurm};
use crate::model::error::Error;
use crate::model::remote_path::RemotePath;
use crate::model::slurm::hostlist;
use crate::model::slurm::job::Job;
use crate::model::slurm::sbatch_option::SbatchOption;
use crate::ssh::frame::{Reply, garbled, tag};
use crate::ssh::script::{Needs, Script, Word, words};

const LIBRARY: &str = include_str!("interactive.sh");

/// A command line for the account's own shell, or with none a login shell.
pub struct Session<'a> {
    pub line: Option<&'a str>,
    pub has_terminal: bool,
}

impl Session<'_> {
    fn script(&self, needs: Needs, folder: Option<&RemotePath>) -> Script {
        let mut script = Script::new(needs, &[LIBRARY]).attached();
        // The tag marks where greetings end and the command's own output begins.
        script.set(
            "line",
            self.line
                .map(|line| format!("echo {}\n{line}", tag()))
                .unwrap_or_default(),
        );
        script.set("shell_flag", if self.line.is_some() { "-c" } else { "-l" });
        script.set("terminal", if self.has_terminal { "--pty" } else { "" });
        match folder {
            // A command may be `rm -r out`, which must not run anywhere else.
            Some(folder) if self.line.is_some() => {
                script.line(format_args!("cd -- {} || exit 1", shell::folder(folder)))
            }
            Some(folder) => script.line(format_args!("start_in {}", shell::folder(folder))),
            None => &mut script,
        };
        script
    }

    pub fn on_host(&self, folder: Option<&RemotePath>) -> Script {
        // A login shell reads the login files itself; only a variable in the path needs them sooner.
        let is_plain =
            self.line.is_none() && folder.is_none_or(|folder| !folder.to_string().contains('$'));
        let mut script = self.script(if is_plain { Needs::Shell } else { Needs::Login }, folder);
        script.line(format_args!("exec {SHELL}"));
        script
    }

    pub fn in_job(&self, job: &Job) -> Script {
        let mut script = self.script(Needs::Login, None);
        let chdir = words(
            job.paths
                .workdir
                .iter()
                .map(|folder| format!("--chdir={folder}")),
        );
        script.line("end_with_ct").line(format_args!(
            "in_job {} {chdir} $terminal {SHELL}",
            step_options(job)
        ));
        script
    }

    pub fn in_allocation(&self, folder: Option<&RemotePath>, options: &[SbatchOption]) -> Script {
        let mut script = self.script(Needs::Login, folder);
        script
            .line("end_with_ct")
            .line(format_args!("allocate -J interactive {}", words(options)));
        script
    }
}

const SHELL: &str = r#""${SHELL:-sh}" "$shell_flag" ${line:+"$line"}"#;

/// The node that runs the batch script, where a server started by it listens.
pub fn first_node(job: &Job) -> Option<String> {
    hostlist::expand(job.nodes.as_ref()?)?.into_iter().next()
}

/// `--jobid` refuses `4826_0`, so it gets the raw id.
fn step_options(job: &Job) -> String {
    let options = [
        Some(format!("--jobid={}", job.raw_id.unwrap_or(job.id.base))),
        first_node(job).map(|node| format!("--nodelist={node}")),
        job.cluster
            .as_ref()
            .map(|cluster| format!("--clusters={cluster}")),
    ];
    words(options.into_iter().flatten())
}

/// A node's name need not resolve, but its NodeAddr does.
pub fn address_script(job: &Job) -> Script {
    let mut script = Script::new(Needs::Slurm, &[slurm::LIBRARY]);
    let (node, (_, option)) = (
        first_node(job).unwrap_or_default(),
        slurm::addressed("", job.cluster.as_ref()),
    );
    script.line(format_args!(
        "section node ask scontrol{option} show node {}",
        Word::text(node)
    ));
    script
}

pub fn parse_address(reply: &Reply) -> Result<String, Error> {
    let mut fields = slurm::output(reply.section("node")?, "scontrol")?.split_whitespace();
    let address = fields.find_map(|field| field.strip_prefix("NodeAddr="));
    let is_address = |text: &&str| {
        text.chars()
            .all(|c| c.is_ascii_alphanumeric() || ".-_:".contains(c))
    };
    address
        .filter(is_address)
        .map(|address| format!("[{address}]"))
        .ok_or_else(|| garbled("the node has no address"))
}

pub fn relay_script(job: &Job, port: u16) -> Script {
    let mut script = Script::new(Needs::Slurm, &[LIBRARY]).attached();
    let relay = Word::text(include_str!("relay.sh"));
    let options = step_options(job);
    script.line(format_args!(
        "in_job {options} --gres=none --quiet --unbuffered bash -c {relay} relay {port} \"$tag\""
    ));
    script
}
