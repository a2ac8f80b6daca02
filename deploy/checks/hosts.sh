# shellcheck shell=bash
# Throw-away hosts: containers that boot systemd on an overlay of this machine's /usr, /etc and /var.
# They cannot set the clock or load modules, and see /sys, and all of /proc/sys but their own
# network's part, read-only. The caller has mount and network namespaces of its own.

CONTAINERS=()

make_network() {
    mount -t tmpfs none /run
    mount -t sysfs none /sys
    mount -t cgroup2 none /sys/fs/cgroup
    CGROUP=$(mktemp -d /sys/fs/cgroup/myriad-check.XXXXXX)
    ip link add lan up type bridge
    ip address add 10.77.0.100/24 dev lan
}

make_root() {
    local root=$WORK/$1 folder
    mkdir -p "$root"/{usr,etc,var,opt,root,run,tmp,proc,sys,dev}
    cp -P /bin /sbin /lib* "$root"
    for folder in usr etc var; do
        mkdir -p "$root.layers/$folder"/{upper,work}
        mount -t overlay none "$root/$folder" \
            -o "lowerdir=/$folder,upperdir=$root.layers/$folder/upper,workdir=$root.layers/$folder/work"
    done
    # Nothing that this machine starts at boot starts there.
    rm -rf "$root"/etc/{systemd/system/*,rc?.d/*,fstab,machine-id}
    systemd-id128 new >"$root/etc/machine-id"
    # The playbook finds here the packages that this machine must not have, and needs no network.
    mkdir -p "$root/var/lib/apt/periodic"
    touch "$root/var/lib/apt/periodic/update-success-stamp"
    # Reading the whole archive's index, at each use of apt, would take longer than all else.
    rm -rf "$root"/var/lib/apt/lists/*_* "$root"/etc/apt/{sources.list,sources.list.d/*} "$root"/var/lib/man-db/auto-update
    cp -r "$TOOLS/debs" "$root/var/debs"
    echo 'deb [trusted=yes] copy:/var/debs ./' >"$root/etc/apt/sources.list"
}

# boot NAME ADDRESS
boot() {
    local name=$1 address=$2 container init
    make_root "$name"
    mkdir "$CGROUP/$name"
    (
        echo "$BASHPID" >"$CGROUP/$name/cgroup.procs"
        SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1 exec systemd-nspawn --directory "$WORK/$name" --machine "$name" \
            --register=no --keep-unit --link-journal=no --resolv-conf=off --timezone=off --console=pipe \
            --network-bridge=lan --drop-capability=CAP_SYS_RESOURCE --kill-signal=SIGKILL \
            --capability=CAP_BPF,CAP_PERFMON,CAP_IPC_LOCK --system-call-filter=bpf --boot systemd.unit=basic.target
    ) </dev/null >"$WORK/$name.log" 2>&1 &
    container=$!
    CONTAINERS+=("$container")
    eventually "$name to boot" pgrep --parent "$container" --exact systemd
    init=$(pgrep --parent "$container" --exact systemd)
    echo "$init" >"$WORK/$address.pid"
    eventually "$name to boot" on "$address" 'systemctl is-active basic.target'
    on "$address" "ip address add $address/24 dev host0 && ip link set host0 up && apt-get update -qq"
    # A veth leaves checksums unfinished and takes XDP's frames only with GRO, unlike a real wire.
    ethtool -K "vb-$name" gro on tx off >/dev/null
}

# on ADDRESS COMMAND
on() {
    "$CHECKS/enter" "$@"
}

halt_all() {
    local container
    for container in "${CONTAINERS[@]}"; do
        kill "$container" || true
        wait "$container" || true
    done
    find "$CGROUP" -depth -type d -delete
}
