apiVersion: 1
providers:
  - name: Mailprint
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
