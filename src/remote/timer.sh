# shellcheck shell=bash disable=SC2154
# bash reads this before a job's script. It requeues the job a little before its time
# limit, until the job has started $CT_CONTINUES more times.

# Prints the seconds that are left, and fails if Slurm does not say. Only a running job has any.
ct_seconds_left() {
    local row days=0 seconds=0 part parts
    row=$(squeue -h -t all -j "$1" -o '%T %L') || return
    row=${row##*$'\n'}
    [[ $row =~ ^RUNNING\ (([0-9]+)-)?([0-9:]+)$ ]] || return
    days=${BASH_REMATCH[2]:-0}
    IFS=: read -ra parts <<<"${BASH_REMATCH[3]}"
    for part in "${parts[@]}"; do seconds=$((seconds * 60 + 10#$part)); done
    echo $((days * 86400 + seconds))
}

# Slurm requeues even a job that has ended, so the timer goes when the script does.
ct_sleep() {
    local until=$((SECONDS + $1))
    while kill -0 $$ 2>/dev/null; do
        ((SECONDS < until)) || return 0
        sleep $((until - SECONDS < 5 ? 1 : 5))
    done
    exit
}

# ct_pass_on PID: gives SIGTERM to the programs that this shell runs. Slurm signals srun's tasks itself.
ct_pass_on() {
    local child name
    # A compute node may have no ps.
    grep -ls "^PPid:[[:space:]]*$1\$" /proc/[0-9]*/status | while IFS=/ read -r _ _ child _; do
        read -r name <"/proc/$child/comm" || continue
        case $name in
        srun) ;;
        bash | sh) ct_pass_on "$child" ;;
        *) kill -TERM "$child" ;;
        esac
    done 2>/dev/null
}

# Under proctrack/cgroup, Slurm gives SIGTERM to the script's shell alone.
ct_requeue() {
    local config
    config=$(scontrol show config 2>/dev/null)
    scontrol requeue "$1" || return
    [[ $config != *proctrack/cgroup* || $config =~ SignalChildrenProcesses\ *=\ *yes ]] || ct_pass_on $$
}

ct_timer() {
    local job=$ct_job left margin='' pause=2
    ct_use_slurm
    scontrol -V >/dev/null || { echo "ct: this node cannot run scontrol, so the job cannot continue" >&2 && return; }
    while :; do
        if left=$(ct_seconds_left "$job" 2>/dev/null); then
            margin=${margin:-$((left < 200 ? 10 : left < 1200 ? left / 20 : 60))}
            if ((left > margin)); then
                # The limit may be changed while the job runs.
                ct_sleep $((left - margin < 3600 ? left - margin : 3600))
                pause=2
                continue
            fi
            ct_sleep 0
            ! ct_requeue "$job" || return 0
        fi
        ct_sleep "$pause"
        pause=$((pause < 300 ? pause * 2 : 600))
    done
}

ct_start_timer() {
    ((${SLURM_RESTART_COUNT:-0} == 0)) || echo "ct: part $((SLURM_RESTART_COUNT + 1)) of $((CT_CONTINUES + 1))" >&2
    ((${SLURM_RESTART_COUNT:-0} < CT_CONTINUES)) || return 0
    # Two shells deep, so that a `wait` in the script does not wait for it.
    (set +eux && ct_timer </dev/null >/dev/null &)
    # With a trap, bash lets its program save, and Slurm kills nothing until the shell has ended.
    trap 'exit 143' TERM
}
