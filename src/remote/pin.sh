# shellcheck shell=bash disable=SC2154,SC2015
# A pin is a work tree of one commit inside the clone. PIN.ready says that it is whole, and its
# age says when it was last used. For a snapshot it is not empty.
# Clusters may share a home and cannot see each other's queues, so
# .ct/users/PIN has a file for each laptop and host that may have a job there. ct sets $pin_user.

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

# Nothing may be written or removed through a link, which leads to the clone's files.
restore_files() {
    local folder
    run_git read-tree HEAD || return
    run_git ls-tree -r -d -z --name-only HEAD | while IFS= read -r -d '' folder; do
        [ ! -L "$folder" ] || untrack "$folder"
    done
    run_git ls-files -z -d | run_git checkout-index -z -u --stdin
}

untrack() { run_git --literal-pathspecs ls-files -z -- "$1" | run_git update-index -z --force-remove --stdin; }

# .gitmodules stays, since it shows the way to the submodules.
remove_files() { run_git ls-files -z -- . ':!.gitmodules' | xargs -0 rm -f -- 2>/dev/null || true; }

fill_pin() {
    if [ ! -e "$1/.git" ]; then
        make_own_folder && mkdir -p .ct/pins ".ct/users/${1##*/}" &&
            run_git worktree add -f --detach "$1" "$commit" >/dev/null
    elif [ ! -e "$1.ready" ]; then
        (cd "$1" && restore_files && in_submodules restore_files)
    fi
}

# Nothing says whose jobs are in a pin that has no list, so that one gets a user who never leaves.
sign_in() {
    local users=.ct/users/${1##*/}
    [ -d "$users" ] || { mkdir -p "$users" && : >"$users/unknown"; } || return
    : >"$users/$pin_user" && printf %s "${is_snapshot-}" >"$1.ready" && touch "$1.ready"
}

# move_missing FROM TO: moves what TO lacks, entering folders that both sides have.
move_missing() {
    local child
    for child in "$1"/* "$1"/.[!.]*; do
        if [ -L "$child" ] && [ "$child" -ef "$2/${child##*/}" ]; then
            rm -- "$child"
        elif [ -e "$child" ] && [ ! -e "$2/${child##*/}" ]; then
            mv -- "$child" "$2/"
        elif [ -d "$child" ] && [ ! -L "$child" ]; then
            move_missing "$child" "$2/${child##*/}"
        fi
    done
    rmdir -- "$1"
}

# In a pin, makes each folder of $outputs a link to the clone's. What the pin had there moves over.
share_outputs() {
    local folder
    for folder in "${outputs[@]}"; do
        mkdir -p -- "$clone/$folder" || return
        [ ! "$folder" -ef "$clone/$folder" ] || continue
        if [ -L "$folder" ]; then
            rm -- "$folder"
        elif [ -d "$folder" ]; then
            run_git --literal-pathspecs ls-files -z -- "$folder" | xargs -0 rm -f -- && untrack "$folder" &&
                move_missing "$PWD/$folder" "$clone/$folder" || return
        fi
        link_missing "$clone/$folder" "$PWD/$folder" || return
    done
}

# inherit FOLDER PIN: shows a rerun all that its first try may have written.
inherit() (
    cd "$1" 2>/dev/null || exit 0
    run_git ls-files -z -o --directory --no-empty-directory | link_each "$2"
)

# link_each PIN: of the paths on stdin. Compiled Python belongs to the sources that it lies beside.
link_each() {
    local path
    while IFS= read -r -d '' path; do
        case /$path in
        /.ct/* | */__pycache__/* | */slurm-*.out) ;;
        *) link_missing "$PWD/${path%/}" "$clone/$1/${path%/}" ;;
        esac
    done
}

make_pin() {
    local path
    fill_pin "$1" && sign_in "$1" || return
    for path in "${inherited[@]}"; do inherit "$path" "$1"; done
    # Every untracked folder, and the ignored files. Other files are most likely outputs, which this
    # job would write over.
    {
        run_git ls-files -z -o --directory | while IFS= read -r -d '' path; do
            [[ $path != */ ]] || printf '%s\0' "$path"
        done
        run_git ls-files -z -o -i --exclude-standard --directory
    } | link_each "$1"
    return 0
}

pin() {
    take_turn "$clone_turn"
    prepare
    pin=$1
    long_section 900 "pin $pin" make_pin "$pin" && cd -P -- "$pin" || finish
    [ ${#outputs[@]} -eq 0 ] || long_section 900 outputs share_outputs || finish
}

# Python looks here before it follows an editable install to the clone.
put_pin_on_python_path() {
    PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH}
    # The modules of a src that is a package itself would hide those of libraries.
    [ ! -d src ] || [ -e src/__init__.py ] || PYTHONPATH=$PWD/src:$PYTHONPATH
    export PYTHONPATH
}

# Snapshots come by the dozen, so theirs are not kept for the next job.
find_idle() { find "$@" \( -mtime +6 -o -size +0 \); }

# Those of $pin_user that are of a snapshot, or that no job was sent to for a week.
idle_pins() {
    local mark name
    [ ! -d .ct/pins ] || find_idle .ct/pins -maxdepth 1 -name '*.ready' | while IFS= read -r mark; do
        name=${mark##*/}
        [ ! -e ".ct/users/${name%.ready}/$pin_user" ] || printf '%s\n' "$mark"
    done
}

# The last user to leave removes what git can bring back from the pin's own commit, and so no output.
leave_pin() (
    users=$clone/.ct/users/${1##*/}
    cd "$1" && [ -n "$(find_idle "$PWD.ready")" ] && rm -- "$users/$pin_user" || exit 0
    [ -z "$(ls -A "$users")" ] && [[ $(run_git rev-parse HEAD) == "${PWD##*/}"* ]] || exit 0
    pin=$1 is_unedited code_edits >/dev/null && rm -- "$PWD.ready" || exit 0
    in_submodules remove_files
    remove_files
    find . -path '*/__pycache__/*.pyc' -exec rm -f {} +
    find . -mindepth 1 -depth -type d ! -path '*/.git/*' -exec rmdir {} + 2>/dev/null || true
)
