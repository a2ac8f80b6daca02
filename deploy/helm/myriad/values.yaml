# Your image, from deploy/Containerfile. Required.
image: ""
imagePullSecrets: []

# etcd and PostgreSQL are yours to run. Both are required.
etcd:
  endpoints: []
  prefix: /myriad
  # A Secret whose `ca.pem` signed etcd's certificate, if the cluster's own authority did not.
  caSecret: ""
postgres:
  # A Secret whose `url` is postgres://user:password@host:5432/database.
  urlSecret: ""
  # A Secret whose `ca.pem` signed PostgreSQL's certificate. Without it the cluster's own authority
  # did, and each server shows its own certificate.
  caSecret: ""

# Any of [world], [level], [netcode] and [view], as TOML. A level is a path in the image.
settings: |
  [world]
  cells = "2x2"

# Each role's keys are a Secret named PREFIX-ROLE that holds its folder from `myriad keys init`.
keysSecretPrefix: myriad-keys

# Whether the nodes' own addresses are IPv6.
ipv6: false

# A node runs at most one pod of a role, so a role needs as many nodes as replicas. Every role takes:
#
#   replicas, resources, nodeSelector, tolerations
#   ports              The keys of its entry that are addresses
#   entry              Further keys of its entry, such as {capacity: 8000} or {io: xdp, interface: eth1}
#   publicAddressFile  A file on each node that holds the IP address at which players reach it, if
#                      that is not the node's own
roles:
  join-server:
    replicas: 2
    ports:
      listen: {port: 7700, protocol: TCP}
      admin: {port: 7709, protocol: TCP}
    resources:
      requests: {cpu: 250m, memory: 256Mi}
  world-server:
    replicas: 2
    storage: true
    ports:
      listen: {port: 7400, protocol: TCP}
      feed: {port: 7401, protocol: UDP}
      admin: {port: 7409, protocol: TCP}
    resources:
      requests: {cpu: "2", memory: 2Gi}
  relay:
    replicas: 2
    ports:
      listen: {port: 7730, protocol: UDP, public: true}
      admin: {port: 7739, protocol: TCP}
    resources:
      requests: {cpu: "2", memory: 1Gi}
  player-server:
    replicas: 2
    storage: true
    ports:
      login: {port: 7710, protocol: UDP, public: true}
      listen: {port: 7711, protocol: UDP, public: true}
      admin: {port: 7719, protocol: TCP}
    resources:
      requests: {cpu: "2", memory: 2Gi}

# Hosts that run bots for `myriad loadtest --find-agents`, one pod a node. Keep them off the servers' nodes.
loadAgents:
  replicas: 0
  port: 7750
  nodeSelector: {}
  tolerations: []
  resources:
    requests: {cpu: "4", memory: 2Gi}
