# shellcheck shell=bash disable=SC2154
# Logs are read by offset, never with `tail -f`: a reader can resume at any byte, and nothing
# outlives the call.

export LC_ALL=C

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

# A progress bar ends its lines with CR alone, and there can be millions of those in one of tail's.
size_of_last_lines() {
    local span most=$((lines * 65536 + 1048576))
    span=$(tail -n "$lines" "$file" | wc -c)
    tail -c $((span < most ? span : most)) "$file" | sed $'s/\r$/ /' | tr '\r' '\n' | tail -n "$lines" | wc -c
}

# Shows a log that is wanted whole and is short, and starts no process. An array may have thousands.
show_if_short() {
    local text line_ends
    [ "$at" = last ] || [ "$at" -eq 0 ] || return
    # read succeeds if it stops before the end of the file.
    [ -r "$file" ] && ! IFS= read -r -d '' -n 4096 text <"$file" || return
    line_ends=${text//[!$'\r\n']/}
    [ "$at" = 0 ] || [ ${#line_ends} -lt "$lines" ] || return
    tell "path $1" "$file"
    tell "log $1 0" "$text"
    at=${#text}
}

# show INDEX OFFSET: prints $file from there, or its last $lines lines, and moves $at to its end.
show() {
    at=$2
    [ -n "$file" ] || {
        [ "$at" != last ] || at=0
        return
    }
    [ "$round" -gt 0 ] || ! show_if_short "$1" || return
    if ! size=$(wc -c 2>/dev/null <"$file"); then
        tell "unreadable $1" "$file"
        return
    fi
    size=$((size))
    [ "$round" -eq 0 ] || [ "$size" -ne "$at" ] || return
    tell "path $1" "$file"
    if [ "$at" = last ]; then at=$((size - $(size_of_last_lines))); fi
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
