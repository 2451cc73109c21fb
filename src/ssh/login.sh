# shellcheck shell=sh disable=SC2016
# Runs $CT_SCRIPT under bash in the account's login environment, whatever its shell is.
# Only bash passes `module` on to jobs, and only the account's own shell reads its login files.
# The script travels in the environment, because login files may read stdin and tcsh closes
# other descriptors.
in_login_shell() {
    export CT_SCRIPT CT_PARENT=$$
    compare_slurms
    shield_stdin
    started=
    trap 'started=yes' USR1
    trap : INT QUIT
    run='kill -USR1 "$CT_PARENT"; eval "unset CT_SCRIPT CT_PARENT; $CT_SCRIPT"'
    case ${SHELL:-bash} in
    # tcsh takes -l only by itself, so the others are told by the name that they start under.
    */bash | bash) "${SHELL:-bash}" -l -c "exec bash --norc -c '$run'" ;;
    *) bash --norc -c 'exec -l "$SHELL" -c "$0"' "exec bash --norc -c '$run'" ;;
    esac
    ended=$?
    [ -z "$started" ] || exit "$ended"
    # No signal came, so a login file ran `exec` on another shell. Read them with exec disarmed.
    bash --norc -c '
        exec() { :; }
        . /etc/profile
        for profile in ~/.bash_profile ~/.bash_login ~/.profile; do
            if [ -r "$profile" ]; then . "$profile"; break; fi
        done
        unset -f exec
        eval "$0"' "$run"
}

# Whether queries can do without the login shell.
has_login_slurm() { command -v squeue >/dev/null 2>&1 && [ ! -e ~/.ct/slurm-needs-login ]; }

# Has the script leave a mark if the login files choose another Slurm than this shell has.
compare_slurms() {
    has_login_slurm || return 0
    CT_SQUEUE=$(command -v squeue)
    export CT_SQUEUE CT_SLURM="${SLURM_CONF-} ${SLURM_CONF_SERVER-} ${SLURM_CLUSTERS-}"
    CT_SCRIPT='[ "$CT_SLURM" = "${SLURM_CONF-} ${SLURM_CONF_SERVER-} ${SLURM_CLUSTERS-}" ] &&
        [ "$CT_SQUEUE" -ef "$(command -v squeue)" ] || { mkdir -p ~/.ct && : >~/.ct/slurm-needs-login; } 2>/dev/null
        unset CT_SQUEUE CT_SLURM
        '$CT_SCRIPT
}

# Keeps the script's input from a login file that reads stdin.
shield_stdin() {
    [ ! -t 0 ] || return 0
    reopen='exec <&9 9<&-'
    case ${SHELL-} in *csh)
        # The descriptor does not get through tcsh, but Linux lets this shell's be opened by name.
        [ -p /proc/$$/fd/0 ] && [ -r /proc/$$/fd/0 ] || return 0
        reopen="exec </proc/$$/fd/9"
        ;;
    esac
    exec 9<&0 </dev/null
    CT_SCRIPT="{ $reopen; } 2>/dev/null; $CT_SCRIPT"
}
