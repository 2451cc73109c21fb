# shellcheck shell=bash disable=SC2154
# The project's setup command. ct sets $setup, the array $setup_files, and $setup_mark, a file that
# holds the fingerprint of the command's last success on this cluster.

setup_fingerprint() {
    {
        printf '%s\n' "$setup"
        [ ${#setup_files[@]} -eq 0 ] || run_git ls-files -s -- "${setup_files[@]}"
    } | run_git hash-object --stdin
}

is_set_up() { [ -f "$setup_mark" ] && [ "$(<"$setup_mark")" = "$(setup_fingerprint)" ]; }

# `conda init` writes to .bashrc, most of which only an interactive shell reads.
explain_conda() {
    local script
    [[ $setup =~ conda|mamba && $setup != *conda.sh* ]] || return 0
    script=$(grep -o '[^" ]*/etc/profile.d/conda.sh' ~/.bashrc 2>/dev/null | head -n 1)
    [ -z "$script" ] ||
        echo "ct: ~/.bashrc sets conda up for interactive shells only; start setup with: . $script &&"
}

# The mark goes first, since a command that fails may leave the environment half changed.
run_setup() {
    local fingerprint edited status
    edited=$(edits all)
    fingerprint=$(setup_fingerprint)
    make_own_folder && mkdir -p "${setup_mark%/*}" && rm -f "$setup_mark" || return
    bash --norc -c "$setup" </dev/null 2>&1 || { status=$? && explain_conda && return "$status"; }
    echo "$fingerprint" >"$setup_mark" || return
    [ "$(edits all)" = "$edited" ] || echo "ct: setup has edited tracked files, which stops jobs; untrack them, or commit what it writes"
}

# set_up CHECK: runs the command unless the check passes, also once another ct has had its turn.
set_up() {
    ! "$1" || return 0
    take_turn "$clone_turn"
    make_turn_long
    "$1" || long_section "$longest_turn" setup run_setup || finish
    end_turn
}
