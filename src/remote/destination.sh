# shellcheck shell=bash disable=SC2154,SC2015
# What `ct put` would find. The input is the folders that the files go to, with all folders above
# them and an empty name at the end. Then come the length of the list of files, and that list.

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

# Sets the array $names.
read_folder_list() {
    local name
    names=()
    while IFS= read -r -d '' name && [ -n "$name" ]; do names+=("$name"); done
}

note_repository() {
    local known top=$PWD
    while [ -n "$top" ] && [ ! -e "$top/.git" ]; do top=${top%/*}; done
    for known in '' "${repositories[@]}"; do [ "$known" != "$top" ] || return 0; done
    repositories+=("$top")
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

# By its length, since bash would read a long list a byte at a time.
file_list() {
    local bytes
    IFS= read -r -d '' bytes && head -c "$bytes"
}

# stat ends with 1 if some of the files are not there.
present_files() {
    if [ -n "$missing" ]; then
        file_list >/dev/null
    else
        # shellcheck disable=SC2016
        file_list | LC_ALL=C xargs -0 sh -c 'stat -L "$@" 2>/dev/null || [ $? -eq 1 ]' sh "${stat_format[@]}"
    fi
}

inspect() {
    local top
    repositories=()
    note_repository
    open_section folders $((timeout * 20))
    read_folder_list
    real_folders
    close_section $?
    for top in "${repositories[@]}"; do long_section $((timeout * 4)) tracked tracked_files "$top"; done
    long_section $((timeout * 20)) present present_files
}
