# shellcheck shell=bash disable=SC2154,SC2015
# What `ct put` would find. The input is two lists, each ended by an empty name: the folders that
# the files go to, with all folders above them, and then the files.

# enter_nearest FOLDER: enters it, or the nearest one above it. Sets $missing to the rest of the way.
enter_nearest() {
    local folder=./$1
    [[ $1 != /* ]] || folder=$1
    missing=
    while [ ! -e "${folder:-/}" ]; do
        case ${folder##*/} in '' | .) ;; *) missing=${folder##*/}/$missing ;; esac
        folder=${folder%/*}
    done
    section enter can_enter "${folder:-/}" && cd -P -- "${folder:-/}" || finish
    tell anchor "$PWD"
    tell missing "$missing"
}

can_enter() {
    [[ $missing != *\$* ]] || { echo "a variable in it is not set" >&2 && return 1; }
    cd -- "$1" || return
}

# read_list: sets the array $names.
read_list() {
    local name
    names=()
    while IFS= read -r -d '' name && [ -n "$name" ]; do names+=("$name"); done
}

note_repository() {
    local top=$PWD
    while [ -n "$top" ] && [ ! -e "$top/.git" ]; do top=${top%/*}; done
    [ -z "$top" ] || [[ " ${repositories[*]} " == *" $top "* ]] || repositories+=("$top")
}

# Prints each folder that exists, and then where it really is.
real_folders() {
    local folder start=$PWD
    for folder in "${names[@]}"; do
        cd -P -- "./$missing$folder" 2>/dev/null || continue
        printf '%s\0%s\0' "$folder" "$PWD"
        note_repository
        cd -- "$start" || return
    done
}

tracked_files() {
    printf '%s\0' "$1"
    cd "$1" && git --git-dir=.git ls-files -z
}

present_files() {
    local name format=(-c "%s %.9Y %n$separator")
    stat -c %s / >/dev/null 2>&1 || format=(-f "%z %Fm %N$separator")
    for name in "${names[@]}"; do
        [ -n "$missing" ] || [ ! -e "$name" ] || printf '%s\0' "$name"
    done | LC_ALL=C xargs -0 sh -c '[ $# -le 2 ] || stat -L "$@"' sh "${format[@]}"
}

inspect() {
    local top
    repositories=()
    note_repository
    read_list
    open_section folders $((timeout * 20))
    real_folders
    close_section $?
    for top in "${repositories[@]}"; do long_section $((timeout * 4)) tracked tracked_files "$top"; done
    read_list
    long_section $((timeout * 20)) present present_files
}
