#!/usr/bin/env bash
# Runs a command beside a one-node Slurm on loopback, and stops that afterwards: cluster.sh COMMAND...
# It needs Debian's slurm-wlm and munge, and keeps everything in a temporary folder.
set -euo pipefail
export PATH=$PATH:/usr/sbin

state=$(mktemp -d)
daemons=()
stop() {
  status=$?
  ((status == 0)) || tail -n 20 "$state"/*.log >&2
  scancel --user "$(id -un)" 2>/dev/null || true
  kill "${daemons[@]}" 2>/dev/null || true
  wait
  rm -rf "$state"
}
trap stop EXIT
chmod 755 "$state"
mkdir "$state/controller" "$state/node"

read -r controller_port node_port < <(python3 -c '
import socket
print(*[own.getsockname()[1] for own in [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]])')
export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<EOF
ClusterName=snnx
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$controller_port
SlurmdPort=$node_port
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$state/munge.socket,cred_expire=5
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
MaxArraySize=5
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=1000
PartitionName=only Nodes=localhost Default=YES State=UP
EOF

(umask 077 && head -c 128 /dev/urandom >"$state/munge.key")
munged --foreground --force --socket "$state/munge.socket" --key-file "$state/munge.key" \
  --pid-file "$state/munged.pid" --seed-file "$state/munge.seed" >"$state/munged.log" 2>&1 &
daemons+=($!)
for _ in {1..100}; do [[ -S $state/munge.socket ]] || sleep 0.1; done
slurmctld -D >"$state/slurmctld.log" 2>&1 &
daemons+=($!)
slurmd -D -N localhost >"$state/slurmd.log" 2>&1 &
daemons+=($!)
for _ in {1..60}; do [[ $(sinfo --noheader --format %T 2>/dev/null) == idle ]] || sleep 0.5; done

"$@"
