# shellcheck shell=bash disable=SC2154
# git as ct runs it, and the turns that ct's scripts take in a clone.

# The user's settings must not carry a command into submodules, or prune the user's work trees.
git_settings=(-c core.quotepath=off -c submodule.recurse=false -c gc.worktreePruneExpire=never)
# git-lfs connects to the remote even when it has all that it needs.
[ -n "${may_fetch-yes}" ] || git_settings+=(-c core.sshCommand=false)

run_git() { start_git command "$@"; }

# The same as the last command of a subshell, which saves a process.
end_git() { start_git exec "$@"; }

# The ceiling keeps git from taking a repository further up for a clone that is damaged.
start_git() {
    GIT_CEILING_DIRECTORIES=${PWD%/*} GIT_TERMINAL_PROMPT=0 GIT_OPTIONAL_LOCKS=0 LC_ALL=C \
        "$1" git "${git_settings[@]}" "${@:2}"
}

# git that may wait on the network is ended here. For the rest, ct's own deadline is enough.
remote_git() {
    GIT_CEILING_DIRECTORIES=${PWD%/*} GIT_TERMINAL_PROMPT=0 LC_ALL=C timely git "${git_settings[@]}" "$@"
}

refuse() {
    printf '%s\n' "$*" >&2
    return 1
}

longest_turn=14400

# A turn is a link that names its holder as HOST:PID. git outlives a ct that is killed, and so
# does the script that holds the turn.
is_abandoned() {
    case $2 in
    "$HOSTNAME":*) [ ! -d "/proc/${2##*:}" ] && ! kill -0 "${2##*:}" 2>/dev/null ;;
    *) [ -n "$(find "$1" -mmin "+$([ -e "$1.long" ] && echo $((longest_turn / 60)) || echo 60)" 2>/dev/null)" ] ;;
    esac
}

# break_turn TURN HOLDER. Of two that find it abandoned, the second must not remove the turn that the
# first has taken meanwhile. So removing one takes a turn too, named after the holder that is gone.
break_turn() {
    local guard=$1.${2//[^[:alnum:]]/_} breaker status=0
    if ln -s "$HOSTNAME:$$" "$guard" 2>/dev/null; then
        [ "$(readlink "$1")" != "$2" ] || rm -f "$1" || status=1
        rm -f "$guard"
        return "$status"
    fi
    if ! breaker=$(readlink "$guard"); then
        # Its breaker has just finished, or else no link can be made here.
        [ "$(readlink "$1")" != "$2" ]
    elif is_abandoned "$guard" "$breaker"; then
        break_turn "$guard" "$breaker"
    else
        sleep 0.2
    fi
}

await_turn() {
    local holder until=$((SECONDS + timeout * 4))
    while holder=$(readlink "$1"); do
        if is_abandoned "$1" "$holder"; then
            break_turn "$1" "$holder" || return 0
        else
            ((SECONDS < until)) || [ -e "$1.long" ] || refuse "$1 names the process $holder" || return
            sleep 0.2
        fi
    done
}

# Where no link can be made, git's own locks and errors have to do. One failure with no link in the
# way does not show that: its holder may just have left.
claim_turn() {
    local failures=0
    while ((failures < 3)); do
        await_turn "$1" || return
        ! ln -s "$HOSTNAME:$$" "$1" 2>/dev/null || return 0
        [ -L "$1" ] || ((++failures))
    done
}

take_turn() {
    [ -z "${turn-}" ] || return 0
    long_section "$longest_turn" turn claim_turn "$1" || finish
    turn=$1
    trap end_turn EXIT
}

# Others wait for such a turn to end, and do not give up after a minute.
make_turn_long() { : 2>/dev/null >"$turn.long"; }

end_turn() {
    [ -z "${turn-}" ] || rm -f "$turn.long" "$turn"
    turn=
}
