image: localhost/myriad:check
etcd:
  endpoints: ["https://127.0.0.1:2379"]
postgres:
  urlSecret: database
roles:
  player-server:
    entry: {capacity: 8000, io: xdp, interface: eth1, cpus: [2, 3]}
    publicAddressFile: /etc/public-address
loadAgents:
  replicas: 1
