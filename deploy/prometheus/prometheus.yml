global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules/*.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # Every `serve` reads the same database, so list them all: the rules and dashboards count each link once.
  - job_name: fiberdrift
    authorization:
      credentials_file: /run/secrets/fiberdrift_token
    static_configs:
      - targets: ["serve:9464"]
