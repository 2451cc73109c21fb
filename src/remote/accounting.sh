# shellcheck shell=sh disable=SC2154
# accounting FIELDS SELECTOR...: `-j` alone would search the jobs of all users.
accounting() {
    fields=$1
    shift
    # sacct alone does not read this variable. It adds up its -M options.
    case " $* " in
    *" -M "*) ;;
    *) case ${SLURM_CLUSTERS-} in '' | *,* | all) ;; *) set -- -M "$SLURM_CLUSTERS" "$@" ;; esac ;;
    esac
    ask sacct -n -p -u "$user" --delimiter="$separator" -o "$fields" "$@"
}

# Older sacct does not know `now-`, and BSD date does not know -d.
hours_ago() { date -d "$1 hours ago" +%Y-%m-%dT%H:%M:%S 2>/dev/null || echo "now-$1hours"; }
