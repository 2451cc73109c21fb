# shellcheck shell=bash disable=SC2154
# The lab's Slurm clusters:
#   hpc1  two nodes under two switches, with accounting
#   beta  one node; shares hpc1's accounting, so hpc1 reaches it with -M
#   gpu1  A100, V100 and MIG GPUs, one node down, no accounting
clusters=()

slurm() { LD_LIBRARY_PATH=$libraries SLURM_CONF=$lab/$1/slurm.conf PATH=$lab/slurm:$PATH "${@:2}"; }

is_before_24() { [[ $(LD_LIBRARY_PATH=$libraries "$debian/usr/sbin/slurmd" -V) =~ \ (19|2[0-3])\. ]]; }

# add_node CLUSTER NAME [TYPE:COUNT]...: any character devices will do as GPUs.
add_node() {
    local gres=() gpus index
    take_port node
    for gpus in "${@:3}"; do
        gres+=("gpu:$gpus")
        for ((index = 0; index < ${gpus#*:}; index++)); do ln -s /dev/null "$lab/$1/$2-${gpus%:*}-$index"; done
        echo "NodeName=$2 Name=gpu Type=${gpus%:*} File=$lab/$1/$2-${gpus%:*}-[0-$((index - 1))]" >>"$lab/$1/gres.conf"
    done
    echo "NodeName=$2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=$node CPUs=32 RealMemory=64000" \
        "${gres:+Gres=$(IFS=, && echo "${gres[*]}")}" >>"$lab/$1/slurm.conf"
}

# configure CLUSTER SETTING...
configure() {
    take_port controller
    mkdir -p "$lab/$1/state"
    touch "$lab/$1/plugstack.conf"
    is_before_24 || echo CgroupPlugin=disabled >"$lab/$1/cgroup.conf"
    printf '%s\n' "${@:2}" >"$lab/$1/slurm.conf"
    cat >>"$lab/$1/slurm.conf" <<EOF
ClusterName=$1
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$controller
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket=$lab/munge
PluginDir=$plugins
SlurmUser=$user
SlurmdUser=$user
StateSaveLocation=$lab/$1/state
SlurmdSpoolDir=$lab/$1/spool-%n
SlurmctldPidFile=$lab/$1/controller.pid
SlurmdPidFile=$lab/$1/%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=500
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=2
GresTypes=gpu
ReturnToService=2
KillWait=2
MaxJobCount=70000
MaxArraySize=50001
EOF
    if [ "$(id -u)" -ne 0 ] && ! is_before_24; then
        cp "$here/job_submit.lua" "$lab/$1/"
        echo JobSubmitPlugins=lua >>"$lab/$1/slurm.conf"
    fi
}

accounting_settings() {
    cat <<EOF
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=1
JobAcctGatherParams=OverMemoryKill
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageEnforce=limits,qos
AccountingStorageHost=127.0.0.1
AccountingStoragePort=$accounting
AccountingStoragePass=$lab/munge
EOF
}

is_idle() { [ "$(slurm "$1" sinfo -h -N -t idle -o '%N %t' 2>/dev/null | grep -v '\*' | sort -u | wc -l)" -ge "$2" ]; }

# start_cluster CLUSTER NODE...
start_cluster() {
    local name environment=("${on_loopback[@]}" "SLURM_CONF=$lab/$1/slurm.conf")
    clusters+=("$1")
    start "$1" "${environment[@]}" "$debian/usr/sbin/slurmctld" -D
    for name in "${@:2}"; do
        mkdir "$lab/$1/spool-$name"
        start "$1-$name" "${environment[@]}" "$debian/usr/sbin/slurmd" -D -N "$name" -d "$debian/usr/sbin/slurmstepd"
    done
}

# The QOS `single` runs one job at a time and `capped` queues two, so that limits can be seen.
# The fault test's laptops are one user to Slurm, so each has a cap of its own.
register_accounts() {
    local caps=capped,capped0,capped1,capped2,capped3,capped4
    slurm hpc1 sacctmgr -i add cluster hpc1,beta
    slurm hpc1 sacctmgr -i add qos "high,single,$caps"
    slurm hpc1 sacctmgr -i modify qos single set MaxJobsPerUser=1
    slurm hpc1 sacctmgr -i modify qos "$caps" set MaxSubmitJobsPerUser=2
    slurm hpc1 sacctmgr -i add account research
    slurm hpc1 sacctmgr -i add user "$user" account=research defaultaccount=research qos="normal,high,single,$caps"
}

start_clusters() {
    # A short MinJobAge lets tests see Slurm forget a job. It outlasts the pause between two polls.
    local age=MinJobAge=${CT_LAB_JOB_AGE:-25} accounted
    mapfile -t accounted < <(accounting_settings)
    configure hpc1 FirstJobId=4821 "$age" TopologyPlugin=topology/tree "${accounted[@]}"
    add_node hpc1 node1
    add_node hpc1 node2
    printf '%s\n' "PartitionName=batch Nodes=ALL Default=YES MaxTime=2-00:00:00" \
        "PartitionName=debug Nodes=node1 MaxTime=00:30:00" >>"$lab/hpc1/slurm.conf"
    printf 'SwitchName=%s\n' "pod_a Nodes=node1" "pod_b Nodes=node2" "root Switches=pod_a,pod_b" >"$lab/hpc1/topology.conf"
    register_accounts >"$lab/log/sacctmgr"
    start_cluster hpc1 node1 node2

    configure beta FirstJobId=900001 "$age" "${accounted[@]}"
    add_node beta beta1
    echo "PartitionName=batch Nodes=ALL Default=YES" >>"$lab/beta/slurm.conf"
    start_cluster beta beta1

    configure gpu1 FirstJobId=7301 "$age"
    add_node gpu1 gpu01 a100:4
    add_node gpu1 gpu02 v100:2 a100_1g.5gb:7
    add_node gpu1 gpu09 a100:4
    printf '%s\n' "PartitionName=work Nodes=ALL Default=YES MaxTime=1-00:00:00" \
        "PartitionName=mig Nodes=gpu02 MaxTime=02:00:00" >>"$lab/gpu1/slurm.conf"
    start_cluster gpu1 gpu01 gpu02

    await hpc1 is_idle hpc1 2
    await beta is_idle beta 1
    await gpu1 is_idle gpu1 2
    slurm gpu1 scontrol update NodeName=gpu09 State=DOWN Reason=maintenance
}
