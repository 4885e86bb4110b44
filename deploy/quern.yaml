# The settings of a pool in containers, for Compose and Kubernetes alike. Each key is a flag;
# docs/deploying.md says which can be reloaded.

tables: /data
data-dir: /var/lib/quern
exchange: 0.0.0.0:32020
http: 0.0.0.0:32080
log-format: json
log-level: info

coordinator:
  postgres: 0.0.0.0:5432
  flight: 0.0.0.0:32010
  control: 0.0.0.0:32011
  ml: 0.0.0.0:32013
  drain-timeout: 2m
  slow-query: 10s

worker:
  datanode: 0.0.0.0:32021
  raft: 0.0.0.0:32022
  container: 0.0.0.0:32023
  views: 0.0.0.0:32024
