# shellcheck shell=bash disable=SC2154,SC2034
# The end of what bash reads before a job's script, as $BASH_ENV. It leaves the script as it found it.

# Under --export=NONE the job lacks what a Slurm from a module needs, and so it does after `module purge`.
ct_use_slurm() {
    export PATH=$PATH:$CT_SLURM_FOLDER:/usr/bin:/bin
    [ -z "$CT_SLURM_LIBRARIES" ] || export LD_LIBRARY_PATH=$CT_SLURM_LIBRARIES
    unset "${!SQUEUE_@}"
}

# A site's own sbatch or prolog may be a bash script too. Before bash 5.2, $0 is not yet the script.
ct_is_job_script() {
    local word
    [ -n "${SLURM_JOB_ID-}" ] || return
    while IFS= read -r -d '' word; do
        [[ $word != */slurm_script ]] || return 0
    done </proc/$$/cmdline
    return 1
}

if ct_is_job_script; then
    ct_job=$SLURM_JOB_ID
    [ -z "${SLURM_ARRAY_JOB_ID-}" ] || ct_job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
    unset BASH_ENV
    export -n CT_HOOK CT_BASH_ENV CT_SLURM_FOLDER CT_SLURM_LIBRARIES
    [ -z "${CT_CONTINUES-}" ] || ct_start_timer
    [ -z "${CT_END-}" ] || ct_start_end_record
    [ -z "${CT_BASH_ENV-}" ] || export BASH_ENV=$CT_BASH_ENV
fi
unset -f ct_seconds_left ct_sleep ct_pass_on ct_requeue ct_timer ct_start_timer ct_start_end_record ct_is_job_script
# shellcheck disable=SC1090
[ -z "${CT_BASH_ENV-}" ] || . "$CT_BASH_ENV"
