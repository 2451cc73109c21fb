# shellcheck shell=bash disable=SC2154,SC2015
# A pin is a work tree of one commit inside the clone. PIN.ready says that it is whole, and its
# age says when it was last used. For a snapshot and for an automatic pin, PIN.auto, it is not empty.
# Clusters may share a home and cannot see each other's queues, so
# .ct/users/PIN has a file for each laptop and host that may have a job there. ct sets $pin_user.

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
            { run_git worktree add -f --detach "$1" "$commit" >/dev/null || (cd "$1" && only_hook_failed); }
    elif [ ! -e "$1.ready" ]; then
        (cd "$1" && restore_files && in_submodules restore_files)
    fi
}

# Nothing says whose jobs are in a pin that has no list, so that one gets a user who never leaves.
sign_in() {
    local users=.ct/users/${1##*/} is_brief=${is_snapshot-}
    [[ $1 != *.auto ]] || is_brief=yes
    [ -d "$users" ] || { mkdir -p "$users" && : >"$users/unknown"; } || return
    : >"$users/$pin_user" && printf %s "$is_brief" >"$1.ready" && touch "$1.ready"
}

# Whether all that git has in the folder is there only to keep it, and is unedited.
has_only_placeholders() {
    ! run_git --literal-pathspecs ls-files -- "$1" | grep -qvE '(^|/)(\.gitkeep|\.keep|\.gitignore|README[^/]*)$' &&
        run_git --literal-pathspecs diff --quiet HEAD -- "$1"
}

# In a pin, shares a folder of $outputs with the clone. What the pin had there moves over.
share_output() {
    local in_the_way
    mkdir -p -- "$clone/$1" || return
    [ ! "$1" -ef "$clone/$1" ] || return 0
    [ ! -L "$1" ] || rm -- "$1" || return
    in_the_way=$(untracked "$1" | transfer move "$PWD" "$clone") || return
    # Code belongs to the commit, so a folder with any stays the pin's own.
    has_only_placeholders "$1" || return 0
    [ -z "$in_the_way" ] || refuse "the pin and the clone both have $in_the_way" || return
    if [ -d "$1" ]; then
        run_git --literal-pathspecs ls-files -z -- "$1" | xargs -0 rm -f -- && untrack "$1" &&
            find "./$1" -type l -exec rm {} + && find "./$1" -depth -type d -exec rmdir {} + || return
    fi
    printf '%s\0' "$1" | transfer link "$clone" "$PWD"
}

share_outputs() {
    local folder
    for folder in "${outputs[@]}"; do
        share_output "$folder" || return
        [ -L "$folder" ] || (cd "$clone" && untracked "$folder") | transfer link "$clone" "$PWD" || return
    done
}

# inherit FOLDER PIN: gives a rerun copies of what its first try may have written.
inherit() (
    cd -P -- "$1" 2>/dev/null || exit 0
    untracked | transfer copy "$PWD" "$clone/$2"
)

untracked_folders() {
    local path
    untracked | while IFS= read -r -d '' path; do [[ $path != */ ]] || printf '%s\0' "$path"; done
}

ignored_files_but_logs() {
    local path
    run_git ls-files -z -o -i --exclude-standard --directory | while IFS= read -r -d '' path; do
        [[ $path == */ || $path =~ [0-9]\.(out|err|log)$ ]] || printf '%s\0' "$path"
    done
}

# An automatic pin sees all that the clone has. For another, the clone's other files are most likely
# results, which its jobs would write over.
link_to_clone() {
    local lister listers=(untracked_folders ignored_files_but_logs)
    [[ $1 != *.auto ]] || listers=(untracked)
    for lister in "${listers[@]}"; do "$lister" | transfer link "$clone" "$clone/$1" || return; done
}

# They led to what the user has since removed from the clone, and a job could not make that anew.
remove_dead_links() (
    cd -- "$1" || exit
    untracked | while IFS= read -r -d '' path; do
        [[ ! -L $path || -e $path || $(readlink -- "$path") != "$clone/$path" ]] || rm -- "$path" || exit
    done
)

# A tracked link such as data -> ../datasets leads elsewhere from a pin.
has_no_link_that_climbs() {
    local path
    run_git ls-files -s | grep ^120000 | while read -r _ _ _ path; do
        [[ -e $1/$path || ! -e $path || ! -L $1/$path || $(readlink -f -- "$path") == "$clone"/* ]] ||
            refuse "$path is a link that leaves the clone" || exit
    done
}

make_pin() {
    local folder
    fill_pin "$1" && sign_in "$1" && remove_dead_links "$1" || return
    [[ $1 != *.auto ]] || has_no_link_that_climbs "$1" || return
    for folder in "${inherited[@]}"; do [ "$folder" = . ] || inherit "$folder" "$1" || return; done
    link_to_clone "$1" || return
    # After the links, so that the clone's data is not copied.
    for folder in "${inherited[@]}"; do [ "$folder" != . ] || inherit . "$1" || return; done
}

# Once the jobs of an automatic pin have ended on every cluster, what they wrote goes to the clone.
# It prints what stays, and so also the tracked files that they edited.
bring_home() (
    [ "$(ls -A "$clone/.ct/users/${1##*/}")" = "$pin_user" ] && cd -P -- "$clone/$1" || exit 0
    { untracked && untracked_in_submodules; } | transfer move "$PWD" "$clone" && run_git ls-files -m
)

# In an automatic pin, once its submodules are checked out.
link_files_of_submodules() { (cd "$clone" && untracked_in_submodules) | transfer link "$clone" "$PWD"; }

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

# keep_uv_apart SYNCS: uv would point the environment that the pin shares with the clone at the pin.
# So it leaves that alone, or gets one of the pin's own where the job needs a sync.
keep_uv_apart() {
    [ -L .venv ] || [ -n "${UV_PROJECT_ENVIRONMENT-}" ] || return 0
    if [ "$1" = NeverSyncs ] || { [ "$1" != Syncs ] && has_lock_of_clone; }; then
        export UV_NO_SYNC=1
    else
        export UV_PROJECT_ENVIRONMENT=$PWD/.ct/venv
    fi
}

has_lock_of_clone() { [ ! -f uv.lock ] || cmp -s uv.lock "$clone/uv.lock"; }

# Snapshots and automatic pins come by the dozen, so they are not kept for the next job.
find_idle() { find "$@" \( -mtime +6 -o -size +0 \); }

# Those of $pin_user that are not kept, or that no job was sent to for a week.
idle_pins() {
    local mark name
    [ ! -d .ct/pins ] || find_idle .ct/pins -maxdepth 1 -name '*.ready' | while IFS= read -r mark; do
        name=${mark##*/}
        [ ! -e ".ct/users/${name%.ready}/$pin_user" ] || printf '%s\n' "$mark"
    done
}

# The last user to leave removes what git can bring back from the pin's own commit, and so no output.
leave_pin() (
    name=${1##*/} users=$clone/.ct/users/${1##*/}
    cd "$1" && [ -n "$(find_idle "$PWD.ready")" ] && rm -- "$users/$pin_user" || exit 0
    [ -z "$(ls -A "$users")" ] && [[ $(run_git rev-parse HEAD) == "${name%.auto}"* ]] || exit 0
    pin=$1 is_unedited code_edits >/dev/null && rm -- "$PWD.ready" || exit 0
    in_submodules remove_files
    remove_files
    rm -rf .ct/venv .ct/wrap .ct/.gitignore
    find . -path '*/__pycache__/*.pyc' -exec rm -f {} +
    find . -mindepth 1 -depth -type d ! -path '*/.git/*' -exec rmdir {} + 2>/dev/null || true
)
