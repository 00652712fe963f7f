# One Kubernetes node, as the first process of its own namespaces. Usage: node.sh <name> <address> <images>
set -eu
hostname "$1"
mount -t tmpfs tmpfs /run
mkdir lib log
mount --bind lib /var/lib
mount --bind log /var/log
mount --make-rshared /

# The kubelet would set these for the whole machine, so it is shown files that already hold what it wants.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp)
  echo "${setting#*=}" > "$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done

if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
  for controller in $(cat /sys/fs/cgroup/cgroup.controllers); do
    echo "+$controller" > /sys/fs/cgroup/cgroup.subtree_control
  done
  mkdir -p "/sys/fs/cgroup/$1"
else
  for hierarchy in /sys/fs/cgroup/*/; do mkdir -p "$hierarchy$1"; done
  for file in cpuset.cpus cpuset.mems; do cat "/sys/fs/cgroup/cpuset/$file" > "/sys/fs/cgroup/cpuset/$1/$file"; done
fi

containerd --config=containerd.toml &
until [ -S containerd.sock ]; do sleep 0.05; done
ctr --address="$PWD/containerd.sock" --namespace=k8s.io images import "$3"
kubelet --config=kubelet.json --kubeconfig=../admin.json --node-ip="$2" &
wait
