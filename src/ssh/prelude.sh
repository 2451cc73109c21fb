# shellcheck shell=sh disable=SC2154
# The start of every script. ct sets $tag, $timeout and $largest above it.

# With it, `cd lib` may enter another folder of that name.
unset CDPATH
# The login files may have set these options for the user's own shell.
set +aCefu

# A failed write means that ct has gone, and the script stops with it.
mark() { printf '\036%s %s\n' "$tag" "$*" || exit; }

# A script may define this anew, for work that ct need not wait for.
after_reply() { :; }

finish() {
    mark end
    after_reply
    exit 0
}

# open_section NAME SECONDS: what follows on stdout is the section's data, and ct waits that long for it.
open_section() {
    seconds=$2
    mark section "$2" "$1"
}

# close_section STATUS [STDERR]
close_section() {
    printf '\036%s status %s\n%s\036%s close\n' "$tag" "$1" "${2-}" "$tag" || exit
    return "$1"
}

# long_section SECONDS NAME COMMAND...: runs the command in a subshell.
long_section() {
    open_section "$2" "$1"
    shift 2
    { stderr=$("$@" 2>&1 >&3 3>&-); } 3>&1
    close_section $? "$stderr"
}

section() { long_section "$timeout" "$@"; }

# tell NAME TEXT
tell() {
    open_section "$1" "$timeout"
    printf %s "$2"
    close_section 0
}

# Ends a command when its section's time is up, with status 124. Without timeout(1), ct's own
# deadline still holds.
timely() { (end_timely "$@"); }

# The same as the last command of a subshell, which saves a process.
end_timely() {
    ! command -v timeout >/dev/null 2>&1 || exec timeout -k 2 "$seconds" "$@"
    exec "$@"
}
