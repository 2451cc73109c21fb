# shellcheck shell=bash disable=SC2154,SC2016
# GNU's find does without stat, and has one digit more.
print_row=(-printf "%s %T@ %p$separator")
find / -prune -printf '' 2>/dev/null || print_row=(-exec stat -L "${stat_format[@]}" {} +)

# list PATH...: a row in $stat_format for each file at or below the paths.
# Links are followed, since results often lie behind one.
list() {
    local path roots=() links=-L
    ! is_whole_pin "$@" || links=-H
    for path; do
        [[ $path == /* ]] || path=./$path
        [ ! -e "$path" ] || roots+=("$path")
    done
    [ ${#roots[@]} -gt 0 ] || return 0
    LC_ALL=C find "$links" "${roots[@]}" \( -name .git -o -name .ct -o -name .ct-partial \) -prune -o \
        -type f "${print_row[@]}"
}

# with_matches COMMAND EXACT GLOBBED...: a name with brackets is more often meant as it is than as a glob.
with_matches() {
    if [ -e "$2" ]; then "$1" "$2"; else "$1" "${@:3}"; fi
}

# Its links lead to the clone's data and environment, which are seldom wanted.
is_whole_pin() { [[ $PWD == */.ct/pins/* && $PWD != *.auto && $1 -ef . ]]; }

links_left_out() { ! is_whole_pin "$@" || find . -name .git -prune -o -type l -print; }

# In a pin: what its jobs wrote or edited at or below the paths.
own_files() {
    local path
    [ -e "$1" ] || return 0
    git --literal-pathspecs ls-files -z -o -m -- "$@" 2>/dev/null | while IFS= read -r -d '' path; do
        [[ -L $path || ! -e $path || /$path/ =~ /(\.ct|\.venv|__pycache__)/ ]] || printf '%s\0' "$path"
    done
}

# In a pin: whether the file will go to the clone once the pin's jobs have ended.
is_on_its_way() { [[ $PWD == *.auto && -e $PWD.ready && ! -e $start/$1 ]]; }

# Like list, for the files that are on their way from an automatic pin.
list_coming() {
    local mark path start=$PWD
    for mark in .ct/pins/*.auto.ready; do
        cd "$start/${mark%.ready}" 2>/dev/null || continue
        find_all own_files | while IFS= read -r -d '' path; do
            ! is_on_its_way "$path" || printf './%s/%s\0' "${mark%.ready}" "$path"
        done | (cd "$start" && LC_ALL=C xargs -0 sh -c '[ $# -le 2 ] || stat "$@"' sh "${stat_format[@]}")
    done
}

# The pins that have other files of these names.
pins_with_matches() {
    local pin path start=$PWD
    for pin in .ct/pins/*/; do
        cd "$start/$pin" 2>/dev/null || continue
        find_all own_files | while IFS= read -r -d '' path; do
            is_on_its_way "$path" || { echo "${PWD##*/}" && break; }
        done
    done
}
