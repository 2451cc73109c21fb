# shellcheck shell=bash disable=SC2154,SC2015
# A pin is a work tree of one commit inside the clone. PIN.ready says that it is whole, and its
# age says when it was last used.

# link_missing FROM TO: makes FROM visible at TO, entering folders that both sides have.
link_missing() {
    local child
    if [ ! -e "$2" ] && [ ! -L "$2" ]; then
        mkdir -p -- "${2%/*}" && ln -s -- "$1" "$2"
    elif [ -d "$1" ] && [ -d "$2" ] && [ ! -L "$2" ]; then
        for child in "$1"/* "$1"/.[!.]*; do
            [ ! -e "$child" ] || [ "${child##*/}" = .git ] || link_missing "$child" "$2/${child##*/}"
        done
    fi
}

make_pin() {
    local path
    if [ ! -e "$1/.git" ]; then
        mkdir -p .ct/pins && echo '*' >.ct/.gitignore && run_git worktree prune &&
            run_git worktree add --detach "$1" "$commit" >/dev/null || return
    elif [ ! -e "$1.ready" ]; then
        (cd "$1" && run_git reset -q --hard "$commit") || return
    fi
    touch "$1.ready" || return
    # Every untracked folder, and the ignored files. Other files are most likely outputs, which this
    # job would write over. Compiled Python belongs to the clone's sources, not to these.
    {
        run_git ls-files -z -o --directory | while IFS= read -r -d '' path; do
            [[ $path != */ ]] || printf '%s\0' "$path"
        done
        run_git ls-files -z -o -i --exclude-standard --directory
    } | while IFS= read -r -d '' path; do
        case /$path in
        /.ct/* | */__pycache__/* | */slurm-*.out) ;;
        *) link_missing "$PWD/${path%/}" "$PWD/$1/${path%/}" ;;
        esac
    done
    return 0
}

pin() {
    prepare
    long_section 900 pin make_pin "$1" && cd -P -- "$1" || finish
}

idle_pins() { [ ! -d .ct/pins ] || find .ct/pins -maxdepth 1 -name '*.ready' -mtime +6; }

# Removes only what git can bring back, and so no output.
thin_pin() (
    cd "$1" && [ -e .git ] && is_unedited untracked >/dev/null && rm -- "$PWD.ready" || exit 0
    run_git ls-files -z | xargs -0 rm -f -- 2>/dev/null
    find . -mindepth 1 -depth -type d -empty -exec rmdir {} \;
)
