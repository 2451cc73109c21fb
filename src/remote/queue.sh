# shellcheck shell=sh disable=SC2154,SC2086
# try_squeue ARGUMENT...: sets $rows, and fails if another way of asking is worth a try.
try_squeue() {
    rows=$(capped ask squeue "$@")
    answered=$?
    asked=$((${asked-0} + 1))
    case $answered:$rows in
    0:*) ;;
    141:*) rows="it printed more than $((largest >> 20)) MiB" ;;
    124:* | 127:* | 137:* | *slurm_load_* | *"Invalid job id specified"* | *"Unable to contact"* | *"timed out"*) ;;
    *) return 1 ;;
    esac
}

# plain_squeue STATES SELECTOR...: for 19.05, whose -O has no separators, and for a site's own
# squeue that knows few options.
plain_squeue() {
    states=$1
    shift
    try_squeue -a $states --noheader -o "$short_format" "$@" ||
        try_squeue $states --noheader -o "$short_format" "$@" ||
        try_squeue --noheader -o "$short_format" "$@" ||
        return
    [ "$answered" -eq 0 ] || return
    # -o has no field for --gpus.
    rows="$rows
$(capped ask squeue -a $states -h -O jobid:24,tres-per-job:0 "$@")"
    asked=$((asked + 1))
}

# queue SECTION STATES SELECTOR...: a section that needs no subshell of its own.
queue() {
    open_section "$1" "$timeout"
    states=$2
    shift 2
    if try_squeue -a $states -h -O "$long_format" "$@"; then
        case $answered:$rows in
        0: | 0:*"$row_end"* | [!0]*) ;;
        *) plain_squeue "$states" "$@" ;;
        esac
    else
        plain_squeue "$states" "$@"
    fi
    [ "$answered" -eq 0 ] || close_section "$answered" "$rows" || return
    printf '%s\n' "$rows"
    close_section 0
}

# Before 22.05, `-t all` misses a live job whose state has an extra flag.
lists_all_states() {
    case $(timely squeue -V | head -n 50) in
    *" 1"[0-9].* | *" 2"[01].*) return 1 ;;
    esac
}
