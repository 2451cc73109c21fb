# shellcheck shell=bash
# Ends the script that reads this on a system that cannot have the lab.

# lab_cannot_run REASON
lab_cannot_run() {
    echo "the lab cannot run here: $1; \`cargo test\` runs the tests that need no lab" >&2
    exit 1
}

{ command -v apt-get && command -v dpkg; } >/dev/null || lab_cannot_run "it takes Slurm from Debian's packages"
