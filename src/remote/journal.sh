# shellcheck shell=sh disable=SC2154,SC2086
# The journals of the clone $clone. ct sets $own_journal, and for a claim $subjects and $stamp.

journals=$HOME/.ct/journals$clone
journal=$journals/$own_journal.jsonl

make_journal_folder() { [ -d "$journals/claims" ] || (umask 077 && mkdir -p "$journals/claims"); }

# The first newline keeps a torn line from spoiling this one. Over NFS a full quota shows only when
# the file is closed, which cat checks and the shell does not.
add_to_journal() {
    [ -f "$journal" ] || { make_journal_folder && (umask 077 && : >>"$journal"); } || return
    printf '\n%s\n' "$1" | cat >>"$journal"
}

# Sets $latest_stamp.
find_latest_claim() {
    set -- "$journals/claims/$1".*
    shift $(($# - 1))
    latest_stamp=${1##*.}
}

put_claims() {
    for subject in $subjects; do
        { make_journal_folder && true >"$journals/claims/$subject.$stamp"; } 2>/dev/null
        find_latest_claim "$subject"
        tell claim "$latest_stamp"
    done
}

has_put_claims() {
    for subject in $subjects; do [ -e "$journals/claims/$subject.$stamp" ] || return; done
}

has_latest_claims() {
    for subject in $subjects; do
        find_latest_claim "$subject"
        [ "$latest_stamp" = "$stamp" ] || return
    done
}

# Sets $sizes. A project that has one machine starts no process here.
measure_journals() {
    set -- "$journals"/*.jsonl
    if [ ! -e "$1" ] && [ ! -L "$1" ]; then
        sizes=
    elif [ "$*" = "$journal" ]; then
        sizes="0 $own_journal.jsonl"
    else
        sizes=$(cd "$journals" && LC_ALL=C wc -c -- *.jsonl 2>&1)
    fi
}

read_chunk() { tail -c "+$(($2 + 1))" "$journals/$1" | head -c "$3"; }

# read_journals BYTES CURSORS: each cursor is NAME:START or NAME:skip, with spaces around it.
read_journals() {
    tell journal_clone "$clone"
    measure_journals
    tell journals "$sizes"
    case $sizes in '' | "0 $own_journal.jsonl") return 0 ;; esac
    printf '%s\n' "$sizes" | while read -r size file; do
        name=${file%.jsonl}
        case $size:$file in *[!0-9]*:* | *:"$name" | *:*[!0-9A-Za-z_.-]*) continue ;; esac
        [ ${#name} -le 64 ] || continue
        start=0
        case $2 in *" $name:"*) start=${2#*" $name:"} && start=${start%% *} ;; esac
        case $start in skip | "$size") continue ;; esac
        [ "$start" -lt "$size" ] || start=0
        section "journal $name $start" read_chunk "$file" "$start" "$1"
    done
}
