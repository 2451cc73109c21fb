# shellcheck shell=sh disable=SC2154,SC3013
# Logs are read by offset, never with `tail -f`: a reader can resume at any byte, and nothing
# outlives the call.

# Sets $file to the newest of the arguments that exists.
newest() {
    file=
    for candidate; do
        if [ -f "$candidate" ] && { [ -z "$file" ] || [ "$candidate" -nt "$file" ]; }; then
            file=$candidate
        fi
    done
    [ -n "$file" ]
}

bytes() { tail -c "+$(($1 + 1))" "$file" | head -c "$2"; }

# show INDEX OFFSET: prints $file from there, or its last $lines lines, and moves $at to its end.
show() {
    at=$2
    [ -n "$file" ] || {
        [ "$at" != last ] || at=0
        return
    }
    if ! size=$(wc -c 2>/dev/null <"$file"); then
        tell "unreadable $1" "$file"
        return
    fi
    size=$((size))
    [ "$round" -eq 0 ] || [ "$size" -ne "$at" ] || return
    tell "path $1" "$file"
    if [ "$at" = last ]; then at=$((size - $(tail -n "$lines" "$file" | wc -c))); fi
    # A requeued job starts its log again.
    if [ "$at" -lt 0 ] || [ "$size" -lt "$at" ]; then at=0; fi
    open_section "log $1 $at" "$timeout"
    [ "$size" -eq "$at" ] || bytes "$at" $((size - at)) 2>/dev/null
    close_section 0
    at=$size
}

# watch ROUNDS: two a second. The empty section ends the loop as soon as ct has gone.
watch() {
    round=0
    show_all
    while [ "$round" -lt "$1" ]; do
        round=$((round + 1))
        sleep 0.5
        tell alive ''
        show_all
    done
}
