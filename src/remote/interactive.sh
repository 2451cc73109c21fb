# shellcheck shell=sh disable=SC2154
# since_20_11 OPTION: prints it if srun is that new. --interactive came with --overlap, but is not in the help.
since_20_11() { if srun --help 2>/dev/null | grep -q -e --overlap; then echo "$1"; fi; }

# A shell on a cluster is more use than none, so a missing clone only gets a warning.
start_in() { cd -- "$1" 2>/dev/null || echo "ct: there is no folder $1; starting at home" >&2; }

# warn_if_behind COMMIT BRANCH
warn_if_behind() {
    [ ! -e .git ] || git merge-base --is-ancestor "$1" HEAD 2>/dev/null ||
        echo "ct: the clone is behind $2; \`ct sync\` updates it" >&2
}

# With no terminal there is no hangup when ct goes, so tail watches for stdout to close.
end_with_ct() {
    [ "$terminal" = --pty ] || { tail -f -s 0.1 --pid=$$ /dev/null || kill -HUP $$; } </dev/null 2>/dev/null &
}

# in_job SRUN_ARGUMENT...: one task beside the job's own.
in_job() {
    # shellcheck disable=SC2046
    exec srun $(since_20_11 --overlap) --mem=0 -N1 -n1 "$@"
}

# allocate SALLOC_OPTION...: a bare salloc would stay on the login node.
allocate() {
    step_option=$(since_20_11 --interactive)
    # shellcheck disable=SC2086
    exec salloc "$@" srun ${step_option:--N1 -n1} --preserve-env $terminal "${SHELL:-sh}" "$shell_flag" ${line:+"$line"}
}
