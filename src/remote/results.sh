# shellcheck shell=bash disable=SC2154,SC2016,SC2020
# Reads many logs, and sends back little. ct sets $numbers to an awk program, $phrases to the signs of
# a failure, $with_times, and the variables that the program reads.

export LC_ALL=C CT_TAG=$tag CT_LABELS CT_SAMPLES

# announce PATH [TIME]: fails if there is nothing to read.
announce() {
    [ -f "$1" ] && [ -r "$1" ] && printf '\n%s file %s\n' "$tag" "${2-}" && return
    printf '\n%s missing\n' "$tag"
    return 1
}

lines_with_labels() {
    local time=
    ! $with_times || time=$(date -r "$1" +%s 2>/dev/null)
    announce "$1" "$time" || return 0
    case $1 in
    *.csv) awk -F, 'NR == 1 { split($0, names); next } { for (i = 1; i <= NF; i++) print names[i] "=" $i }' <(tr -d '\r' <"$1") ;;
    *) grep -aF -e "$CT_LABELS" -- "$1" ;;
    esac
}

# A progress bar ends its lines with CR, and Keras with backspaces.
read_numbers() { each_source lines_with_labels | tr '\r\b\0' '\n\n\n' | awk "$numbers"; }

last_clues() {
    announce "$1" || return 0
    tail -c 262144 -- "$1" | tr '\r\0' '\n\n' | grep -aF -e "$phrases" | tail -n 30 | cut -c 1-400
}

read_clues() { each_failed_log last_clues; }
