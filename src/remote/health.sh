# shellcheck shell=bash disable=SC2154,SC2016,SC2046
# How a live job is doing.

# A line for each log, with its time if it is there.
time_of() { date -r "$1" +%s 2>/dev/null || echo; }

# sample_gpus SRUN_OPTION...: a line for each GPU of the job. Where no cgroup hides the node's other
# GPUs, only the variable says which are the job's.
sample_gpus() {
    timely srun $(since_20_11 --overlap) --immediate=5 --mem=0 --ntasks-per-node=1 --quiet "$@" sh -c '
        ask() { nvidia-smi --query-gpu=index,utilization.gpu,memory.used,memory.total --format=csv,noheader,nounits "$@"; }
        if [ -z "${CUDA_VISIBLE_DEVICES-}" ] || ! rows=$(ask -i "$CUDA_VISIBLE_DEVICES"); then rows=$(ask) || exit; fi
        echo "$rows" | sed "s/^/$SLURMD_NODENAME, /"' </dev/null
}

# place_in_queue ID SQUEUE_OPTION...: prints its place among the jobs that wait only for room, and their
# number. It prints nothing if the site hides other users' jobs.
place_in_queue() {
    ! (ask scontrol show config) | grep -q '^PrivateData.*jobs' || return 0
    (ask squeue -h -t PENDING --sort=-p,i -o '%i %r' "${@:2}") | awk -v own="$1" '
        $1 == own { place = ++count; next }
        $2 ~ /^(Priority|Resources|None)$/ { count++ }
        END { if (place) print place, count }'
}
