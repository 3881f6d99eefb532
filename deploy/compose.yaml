# One Doris front end and one back end on this machine, for trying roster and for its tests.
# It has no password and keeps no data; do not use it for more. docs/doris.md has the steps.
name: roster-doris
services:
  fe:
    image: apache/doris:fe-4.0.1
    environment:
      FE_SERVERS: fe1:172.30.80.2:9010
      FE_ID: "1"
    ports: ["127.0.0.1:9030:9030", "127.0.0.1:8030:8030"]
    networks: {doris: {ipv4_address: 172.30.80.2}}
    volumes: ["./workload-groups.sql:/workload-groups.sql:ro"]
    healthcheck:
      test: ["CMD-SHELL", "mysql -h127.0.0.1 -P9030 -uroot -e 'SHOW BACKENDS\\G' | grep -q 'Alive: true'"]
      interval: 5s
      retries: 60
  be:
    image: apache/doris:be-4.0.1
    environment:
      FE_SERVERS: fe1:172.30.80.2:9010
      BE_ADDR: 172.30.80.3:9050
    ports: ["127.0.0.1:8040:8040"]
    networks: {doris: {ipv4_address: 172.30.80.3}}
    depends_on: [fe]
networks:
  doris:
    ipam: {config: [{subnet: 172.30.80.0/24}]}
