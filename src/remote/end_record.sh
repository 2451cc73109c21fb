# shellcheck shell=bash disable=SC2154,SC2153
# bash reads this before a job's script, on a cluster without accounting. It writes how the job ended
# to $CT_END, and nothing unless that is sure.

# bash also runs its EXIT trap when a signal kills it, and $? is then that of an earlier command.
# What gives that away is a command that it has not seen to its end.
ct_was_killed() {
    local key mask job has_ended='^[^ ]+ +(Done|Exit) '
    [[ $1 != kill\ * && $1 != read\ * ]] || return 0
    while read -r job; do
        [[ $job == \[* ]] || continue
        # bash may still list a child that has ended by itself.
        [[ ! $job =~ $has_ended ]] || continue
        [[ $1 != wait* ]] || return 0
        [[ $job != *Running* || $job == *'&' || $job == *'&  (wd: '* ]] || return 0
    done <<<"$2"
    # It blocks SIGINT while it waits for $(...).
    while read -r key mask; do
        [ "$key" != SigBlk: ] || return $(((0x${mask: -1} & 2) == 0))
    done </proc/$$/status
}

# ct_record_end STATUS LAST_COMMAND JOBS
ct_record_end() (
    set +eu
    IFS=$' \t\n'
    ct_use_slurm
    row=$(timeout 10 squeue -h -t all -j "$ct_job" -o '%T %r %M %l %N' | tail -n 1)
    read -r state reason used limit nodes <<<"$row"
    case $state:$reason:$1 in
    RUNNING:*:0) ! ct_was_killed "$2" "$3" && state=COMPLETED ;;
    RUNNING:*) state=FAILED ;;
    COMPLETING:TimeLimit:* | TIMEOUT:*) state=TIMEOUT ;;
    CANCELLED:*) ;;
    *) false ;;
    esac || exit
    # The script may have gone on after the kernel killed one of its programs.
    events=/sys/fs/cgroup$(sed -n 's|^0::\(.*/job_[0-9]*\).*|\1|p' /proc/self/cgroup)/memory.events
    [[ $events != */job_* ]] || ! grep -q '^oom_kill [1-9]' "$events" || state=OUT_OF_MEMORY
    umask 077
    mkdir -p "${ct_end%/*}" &&
        echo "$ct_job $state $1 $(date +%s) $used $limit $nodes ${ct_mebibytes:-0} end" >|"$ct_end"
)

ct_start_end_record() {
    ct_end=$CT_END${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
    ct_mebibytes=$((${SLURM_MEM_PER_NODE:-0} * ${SLURM_JOB_NUM_NODES:-1}))
    unset CT_END
    # That of an earlier start says nothing of this one.
    [ ! -e "$ct_end" ] || rm -f "$ct_end"
    trap '{ ct_status=$? ct_last=$BASH_COMMAND; ct_record_end "$ct_status" "$ct_last" "$(LC_ALL=C jobs)" || :; } >/dev/null 2>&1' EXIT
}
