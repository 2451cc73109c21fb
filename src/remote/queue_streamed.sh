# shellcheck shell=sh disable=SC2154,SC2086
# queue SECTION STATES SELECTOR...
queue() {
    name=$1 states=$2 asked=$((${asked-0} + 1))
    shift 2
    section "$name" ask squeue -a $states -h -O "$long_format" "$@"
}
