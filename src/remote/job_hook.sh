# shellcheck shell=bash disable=SC2154
# Puts what bash is to read before a job's script where compute nodes can read it. ct sets $hook to its text.

login_files_keep_timer() {
    # shellcheck disable=SC2016
    BASH_ENV=/dev/null bash -lc '[ "$BASH_ENV" = /dev/null ]' </dev/null >/dev/null 2>&1 ||
        refuse "the script starts with bash -l, and the login files replace BASH_ENV; take the -l out"
}

prepare_hook() {
    CT_SLURM_FOLDER=$(command -v scontrol)
    export CT_HOOK=$clone/.ct/job.sh CT_BASH_ENV=${BASH_ENV-} CT_SLURM_FOLDER=${CT_SLURM_FOLDER%/*}
    export CT_SLURM_LIBRARIES=${LD_LIBRARY_PATH-}
    section own_file write_own_file "$CT_HOOK" "$hook" || finish
}
