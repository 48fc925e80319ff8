# For a Prometheus on the network of compose.cluster.yaml. The alerts depend on the job name "boardlog".
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: boardlog
    static_configs:
      - targets: [api1:8080, api2:8080, api3:8080, projector1:8080, projector2:8080]
