//! Gives the stand-in a queue: sbatch adds a waiting job, scontrol holds it and scancel cancels it.

use super::World;

/// `~/room`, where it exists, says how many more jobs the site takes.
const SBATCH: &str = r#"
if [ "$1" = --test-only ] && read -r wait 2>/dev/null <~/wait; then
    echo "sbatch: Job 1 to start at $(($(date +%s) + wait)) using 1 processors on nodes n in partition batch" >&2
    exit
fi
case $* in *--parsable*) ;; *) real "$@"; exit ;; esac
if read -r room 2>/dev/null <~/room; then
    [ "$room" -gt 0 ] || { echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1; }
    echo $((room - 1)) >~/room
fi
id=$(real "$@")
times="0:00<S>1:00:00<S>$(date +%s)<S>N/A"
place='me<S>batch<S>1<S><S>N/A<S>Priority<S>train<S>cpu=1<S>N/A<S>N/A<S>1<S>N/A'
for script; do case $script in /*) break ;; esac; done
mkdir -p ~/"$id" && cp "$script" ~/"$id"/slurm_script && export -p >~/"$id"/environment
paths="$PWD<S>(null)<S>0<S>0<S>$PWD/slurm-$id.out<S>$PWD/slurm-$id.out"
echo "$id<S>$id<S>PENDING<S>$times<S>$place<S>$paths<E>" >>~/replay/squeue-mine
echo "$id""#;

const SCONTROL: &str = r#"
case $1 in
uhold) sed -i "/^$2</s/Priority/JobHeldUser/" ~/replay/squeue-mine ;;
release) sed -i "/^$2</s/JobHeldUser/Priority/" ~/replay/squeue-mine ;;
esac
real "$@""#;

const SCANCEL: &str = r#"
for id; do sed -i "/^$id</s/PENDING/CANCELLED/" ~/replay/squeue-mine; done
real "$@""#;

impl World {
    pub fn with_queues(self) -> Self {
        for host in ["hpc1", "gpu1"] {
            self.write(&format!("{host}/replay/squeue-mine"), "");
            self.restore_sbatch(host);
            self.wrap(host, "scontrol", SCONTROL);
            self.wrap(host, "scancel", SCANCEL);
        }
        self
    }

    pub fn restore_sbatch(&self, host: &str) -> &Self {
        self.wrap(host, "sbatch", SBATCH)
    }

    /// Has ct killed once `host` has queued the next job, before ct hears of it.
    pub fn killed_after_next_job(&self, host: &str, args: &str) -> &Self {
        let killer = format!("{SBATCH}\nkill -9 \"$(cat ~/../pid)\"; sleep 1");
        self.wrap(host, "sbatch", &killer);
        self.sh(&format!("echo $$ >../../pid; exec ct {args}"))
            .exits(-1);
        self.restore_sbatch(host)
    }

    /// The site's cap lets `host` take so many more jobs.
    pub fn leave_room(&self, host: &str, jobs: usize) -> &Self {
        self.write(&format!("{host}/room"), format!("{jobs}\n"))
    }

    /// With no `room`, Slurm expects a new job to start in a day.
    pub fn can_start(&self, host: &str, room: usize) -> &Self {
        let node = format!("n batch* up infinite mixed 0/{room}/0/64 9 0 (null) (null)");
        self.wrap(host, "sinfo", &format!("echo '{node}'"));
        self.write(
            &format!("{host}/wait"),
            if room > 0 { "0\n" } else { "86400\n" },
        )
    }

    pub fn end_job(&self, reference: &str, state: &str) -> &Self {
        let (host, id) = reference.split_once(':').unwrap();
        let now = jiff::Timestamp::now().as_second();
        let start = format!("s/<S><S>N/<S>node1<S>N/;s/N.A<S>me/{now}<S>me/");
        let edit = format!("/^{id}</{{s/PENDING/{state}/;{start}}}");
        self.sh(&format!("sed -i '{edit}' ../../{host}/replay/squeue-mine"))
            .ok();
        self
    }

    /// Runs the script as it was submitted, in that folder and environment. Returns its log.
    pub fn run_job(&self, reference: &str) -> String {
        let (host, id) = reference.split_once(':').unwrap();
        let job = self.path(&format!("{host}/{id}")).display().to_string();
        let run = format!("SLURM_JOB_ID={id} bash {job}/slurm_script >slurm-{id}.out 2>&1");
        let line = format!(". {job}/environment; cd \"$PWD\" && {run}; cat slurm-{id}.out");
        let log = self.sh(&line).ok().stdout;
        self.end_job(reference, "COMPLETED");
        log
    }

    /// As in `5001 CANCELLED, 5002 PENDING, 5003 HELD`.
    pub fn states_in_queue(&self, host: &str) -> String {
        let mut states = Vec::new();
        for row in self.read(&format!("{host}/replay/squeue-mine")).lines() {
            let fields: Vec<_> = row.split("<S>").collect();
            let is_held = fields[2] == "PENDING" && row.contains("JobHeldUser");
            let state = if is_held { "HELD" } else { fields[2] };
            states.push(format!("{} {state}", fields[0]));
        }
        states.join(", ")
    }

    /// The last call of sbatch on `host`.
    pub fn last_sbatch(&self, host: &str) -> String {
        let calls = self.read(&format!("{host}/calls"));
        let last = calls.lines().rfind(|line| line.starts_with("sbatch"));
        last.unwrap().to_owned()
    }
}
