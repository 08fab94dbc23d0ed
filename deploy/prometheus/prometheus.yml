global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: mailprint
    # Compose's DNS gives one address for each replica. For `mailprint up`, replace this with
    #   file_sd_configs: [{files: [DIR/prometheus-targets.json]}]
    dns_sd_configs:
      - {names: [ingest, anchor, matcher, history, webhooks, console], type: A, port: 9100}
    relabel_configs:
      - {source_labels: [__meta_dns_name], regex: (.+), target_label: service}
