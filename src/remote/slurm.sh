# shellcheck shell=sh disable=SC2034,SC2154
user=${LOGNAME:-$(id -un)}

# Runs a Slurm query free of the variables that would filter or reshape its rows.
# It must be all that its subshell does, which also keeps these changes from sbatch and its jobs.
ask() {
    unset SQUEUE_ACCOUNT SQUEUE_NAMES SQUEUE_PARTITION SQUEUE_QOS SQUEUE_STATES SQUEUE_USERS \
        SQUEUE_LICENSES SQUEUE_ARRAY SQUEUE_ARRAY_UNIQUE SQUEUE_PRIORITY SQUEUE_SORT \
        SQUEUE_FORMAT SQUEUE_FORMAT2 SQUEUE_FEDERATION SQUEUE_LOCAL SQUEUE_SIB SQUEUE_SIBLING \
        SINFO_ALL SINFO_PARTITION SINFO_FORMAT SINFO_FEDERATION SINFO_FUTURE SACCT_FORMAT \
        SACCT_FEDERATION SCONTROL_FEDERATION SLURM_TOPO_LEN \
        SCANCEL_ACCOUNT SCANCEL_NAME SCANCEL_PARTITION SCANCEL_QOS SCANCEL_STATE SCANCEL_USER \
        SCANCEL_WCKEY SCANCEL_INTERACTIVE SCANCEL_BATCH SCANCEL_FULL SCANCEL_HURRY SCANCEL_CTLD \
        SCANCEL_CRON
    # One name says where sbatch sends every job. Of several, ct asks those that have its jobs.
    case ${SLURM_CLUSTERS-} in *,* | all) unset SLURM_CLUSTERS ;; esac
    export SLURM_BITSTR_LEN=0 SLURM_TIME_FORMAT=%s
    end_timely "$@"
}

# capped COMMAND...: joins its stdout and stderr, and cuts them off where ct would. The shell keeps
# what it captures in memory, so a command that prints without end must be stopped here.
capped() {
    { capped_status=$({ { ("$@") 2>&1 3>&- 4>&-; echo $? >&4; } | head -c "$largest" >&3; } 4>&1); } 3>&1
    return "$capped_status"
}
