apiVersion: 1
providers:
  - name: fiberdrift
    folder: fiberdrift
    type: file
    options:
      path: /var/lib/grafana/dashboards
