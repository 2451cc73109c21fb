# shellcheck shell=bash disable=SC2154
# From taking a token to writing its receipt, nothing is printed: a write to a dead link would
# end the script in between.

can_keep_receipts() {
    { [ -d "$receipts" ] || (umask 077 && mkdir -p "$receipts"); } && echo writable >|"$receipts/probe" &&
        has_put_claims
}

# write_own_file FOLDER/.ct/NAME TEXT: whole or not at all, since a job may be reading it.
write_own_file() {
    local present
    { IFS= read -r -d '' present <"$1"; } 2>/dev/null
    [ "${present-}" != "$2"$'\n' ] || return 0
    mkdir -p "${1%/*}" && echo '*' >"${1%/*}/.gitignore" && printf '%s\n' "$2" >"$1.$$" && mv -f "$1.$$" "$1"
}

# Creates a file only if its name is free. That is how git takes its locks, so it is atomic wherever
# a clone works, and it starts no process.
take() {
    set -C
    true 2>/dev/null >"$1"
    local taken=$?
    set +C
    return "$taken"
}

# withdraw STATUS [STDERR]: gives up a token that is taken, as if recovery had shut the sender out.
withdraw() {
    ln -sf void "$receipt" 2>/dev/null
    close_section "$@"
}

# submit TOKEN SECONDS exec|end_timely COMMAND..., with the job's line for the journal in $entry.
submit() {
    token=$1 receipt=$receipts/$1 job_id='' job_cluster=''
    open_section "job $1" "$2"
    shift 2
    if ! take "$receipt"; then
        if [ -f "$receipt" ]; then close_section 2; else close_section 1 "cannot make $receipt"; fi
        return
    fi
    # In this order: a machine whose claim comes after the check finds the entry.
    add_to_journal "$entry" 2>/dev/null || withdraw 1 "cannot write $journal" || return
    has_latest_claims || withdraw 4 || return
    call_sbatch "$@"
    if may_have_rejected_parsable; then
        lacks_parsable=yes
        call_sbatch "$@"
    fi
    printf '%s\nexit %s\n' "$reply" "$sbatch_status" 2>/dev/null >>"$receipt"
    is_kept=$?
    add_job_to_journal 2>/dev/null
    is_in_journal=$?
}

# Any other outcome is for ct to judge, which then adds it.
add_job_to_journal() {
    local cluster=${job_cluster:+,\"cluster\":\"$job_cluster\"}
    [[ $sbatch_status == 0 && -n $job_id && $job_cluster != *[![:alnum:]._-]* ]] &&
        printf '{"job":{"token":"%s","id":"%s"%s}}\n' "$token" "$job_id" "$cluster" >>"$journal"
}

# Through a pipe, so that the id reaches ct even when the disk is full.
call_sbatch() {
    local word command=() may_drop=${lacks_parsable-}
    for word; do
        if [ -n "$may_drop" ] && [ "$word" = --parsable ]; then may_drop=''; else command+=("$word"); fi
    done
    reply=$("${command[@]}" 2>&1 | head -c 1000000 && exit "${PIPESTATUS[0]}")
    sbatch_status=$?
    read_job_id
}

# A site's own sbatch may know few options. One that stops at an option has submitted nothing.
may_have_rejected_parsable() {
    local rejection='([Uu]nknown|[Uu]nrecognized|[Uu]nsupported|[Ii]nvalid|[Ii]llegal) option|parsable'
    [ -z "${lacks_parsable-}$job_id" ] && ((sbatch_status > 0 && sbatch_status < 124)) &&
        [[ $reply =~ $rejection ]] && ! has_stop_words
}

has_stop_words() {
    local words
    for words in "${stop_words[@]}"; do [[ $reply != *"$words"* ]] || return 0; done
    return 1
}

# Sets $job_id and $job_cluster if $reply has one id, however often it is printed. This only
# steers the batch: Receipt::verdict has the last word.
read_job_id() {
    local rest=$reply id_line=$'(^|\n)(Submitted batch job )?([0-9]+)((;| on cluster )([^\n]+))?(\n|$)'
    while [[ $rest =~ $id_line ]]; do
        if [ -n "$job_id" ] && [ "$job_id" != "${BASH_REMATCH[3]}" ]; then
            job_id=
            return
        fi
        job_id=${BASH_REMATCH[3]}
        job_cluster=${BASH_REMATCH[6]}
        rest=${rest/"${BASH_REMATCH[0]}"/$'\n'}
    done
}

# find_earlier LANE COUNT: sets $earlier to the last COUNT jobs of the lane, as in :7:8. 0 means all.
find_earlier() {
    local ids id
    # shellcheck disable=SC2206
    ids=(${lanes[$1]})
    earlier=''
    (($2 == 0 || $2 >= ${#ids[@]})) || ids=("${ids[@]:${#ids[@]}-$2}")
    for id in ${ids[@]+"${ids[@]}"}; do earlier+=:$id; done
}

# For log folders named after the job: it was submitted held, so that it cannot start without them.
release() {
    [ -z "$job_id" ] || timely scontrol ${job_cluster:+-M "$job_cluster"} release "$job_id" >/dev/null 2>&1
}

# Fails, which ends the batch, unless the job was plainly taken or plainly refused.
report() {
    printf '%s\nexit %s\n' "$reply" "$sbatch_status"
    local status=$((is_in_journal == 0 ? 0 : 3))
    if [ "$is_kept" -ne 0 ]; then
        close_section "$status" "cannot write $receipt"
        return 1
    fi
    close_section "$status"
    is_plain_answer
}

# sbatch gave one id, or failed in one of its two usual ways and gave none.
is_plain_answer() {
    ! has_stop_words || return
    case $sbatch_status in
    0) [ -n "$job_id" ] ;;
    1 | 255) [ -z "$job_id" ] ;;
    *) return 1 ;;
    esac
}

# pass_on NAMES: a site's SBATCH_EXPORT must not keep a sweep's values from its jobs.
pass_on() {
    case ${SBATCH_EXPORT:-ALL} in
    [Aa][Ll][Ll]) ;;
    [Nn][Oo][Nn][Ee] | [Nn][Ii][Ll]) SBATCH_EXPORT=$1 ;;
    *) SBATCH_EXPORT+=,$1 ;;
    esac
}

# make_log_folders FOLDER...: with those of SBATCH_OUTPUT and SBATCH_ERROR.
make_log_folders() {
    local pattern folder
    for pattern in "${SBATCH_OUTPUT-}" "${SBATCH_ERROR-}"; do
        pattern=${pattern%%%*}
        [[ $pattern != ?*/* ]] || set -- "$@" "${pattern%/*}"
    done
    for folder; do
        [ -d "$folder" ] || {
            section folders mkdir -p -- "$@"
            return
        }
    done
}

unset SBATCH_WAIT
