# shellcheck shell=sh disable=SC2016
# Runs $CT_SCRIPT under bash in the account's login environment, whatever its shell is.
# Only bash passes `module` on to jobs, and only the account's own shell reads its login files.
# The script travels in the environment, because login files may read stdin and tcsh closes
# other descriptors.
in_login_shell() {
    export CT_SCRIPT CT_PARENT=$$
    started=
    trap 'started=yes' USR1
    trap : INT QUIT
    run='kill -USR1 "$CT_PARENT"; eval "unset CT_SCRIPT CT_PARENT; $CT_SCRIPT"'
    bash --norc -c 'exec -l "${SHELL:-bash}" -c "$0"' "exec bash --norc -c '$run'"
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
