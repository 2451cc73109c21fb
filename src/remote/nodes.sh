# shellcheck shell=sh
# 19.05 has no separators for -O, so the columns are wide and their padding is squeezed here.
nodes() {
    rows=$(capped ask sinfo -h -N -O nodelist:128,partition:128,available:16,time:32,statelong:32,cpusstate:48,memory:24,allocmem:24,gres:1024,gresused:1024)
    answered=$?
    if [ "$answered" -eq 0 ]; then printf '%s\n' "$rows" | tr -s ' '; else printf '%.4000s' "$rows" >&2; fi
    return "$answered"
}

# sinfo counts the cores that a node keeps for itself as idle.
specialised_nodes() { (ask scontrol -o show node) | grep -e CoreSpecCount= -e CPUSpecList=; }
