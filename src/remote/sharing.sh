# shellcheck shell=bash disable=SC2154,SC2119,SC2120
# The one way in which untracked files pass between the clone and its pins.

# untracked [PATHSPEC...]: the topmost untracked files and folders here, the ignored ones too.
untracked() { run_git --literal-pathspecs ls-files -z -o --directory -- "$@"; }

untracked_in_submodules() { in_submodules untracked_with_place; }

untracked_with_place() {
    local entry
    untracked | while IFS= read -r -d '' entry; do printf '%s%s\0' "$place" "$entry"; done
}

# transfer link|copy|move FROM TO: of the paths on stdin, gives TO those that it lacks, and enters
# the folders that both have. It never replaces a file. A move prints what is in the way.
transfer() {
    local action=$1 from=$2 to=$3 path parent folder=. batch=()
    while IFS= read -r -d '' path; do
        path=${path%/} parent=./$path parent=${parent%/*}
        if ! is_transferable || [ "$from/$path" -ef "$to/$path" ]; then
            continue
        fi
        # A rerun must find its own checkpoint, and not write on the clone's file of that name.
        [[ $action != copy || ! -L $to/$path || ! -f $to/$path ]] || rm -- "$to/$path" || return
        if [ ! -e "$to/$path" ] && [ ! -L "$to/$path" ]; then
            [[ $parent == "$folder" && ${#batch[@]} -lt 500 ]] || transfer_batch || return
            folder=$parent batch+=("${path##*/}")
        elif can_enter_both; then
            entries_of "$from" "$path" | transfer "$@" || return
        elif [ "$action" = move ]; then
            printf '%s\n' "$path"
        fi
    done
    transfer_batch
}

# Compiled Python and a pin's own environment belong to the sources that they lie beside.
is_transferable() {
    case $action:/$path/ in
    *:/.ct/* | */.git/ | */.ct-partial/* | */__pycache__/*) return 1 ;;
    link:*/slurm-*.out/ | copy:*/slurm-*.out/) return 1 ;;
    link:*) return 0 ;;
    */.venv/ | *.egg-info/) return 1 ;;
    esac
    # ct's own links lead to the clone.
    [ ! -L "$from/$path" ] || { [ -e "$from/$path" ] && [ ! "$from/$path" -ef "$clone/$path" ]; }
}

# Only a move, which goes to the clone, may write through a link.
can_enter_both() {
    [ -d "$from/$path" ] && [ -d "$to/$path" ] || return
    if [ "$action" = move ]; then [ ! -L "$from/$path" ]; else [ ! -L "$to/$path" ]; fi
}

entries_of() (
    shopt -s dotglob nullglob
    cd -- "$1" || exit
    for entry in "$2"/*; do printf '%s\0' "$entry"; done
)

# One process for many files, since a clone may have thousands.
transfer_batch() {
    [ ${#batch[@]} -gt 0 ] || return 0
    local name sources=() targets=() target_folder=$to${folder#.}
    for name in "${batch[@]}"; do
        sources+=("$from${folder#.}/$name") targets+=("$target_folder/$name")
    done
    batch=()
    mkdir -p -- "$target_folder" || return
    case $action in
    link) ln -s -- "${sources[@]}" "$target_folder" ;;
    copy) copy_whole "$target_folder" "${sources[@]}" ;;
    # The links keep a job's log and files where Slurm and ct's history say that they are.
    move) mv -n -- "${sources[@]}" "$target_folder" && ln -s -- "${targets[@]}" "$from/$folder" ;;
    esac
}

# copy_whole FOLDER PATH...: half a copy must not pass for the file.
copy_whole() {
    local stage=$to/.ct-partial
    rm -rf -- "$stage" && mkdir -- "$stage" && cp -pRP -- "${@:2}" "$stage" || return
    find "$stage" -mindepth 1 -maxdepth 1 -exec sh -c 'mv -n -- "$@" "$0"' "$1" {} + && rmdir -- "$stage"
}
