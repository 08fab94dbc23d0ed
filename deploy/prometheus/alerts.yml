# Each alert has an entry in the runbook, docs/operations.md, and a test in tests/deploy/alerts_test.yml.
groups:
  - name: mailprint
    rules:
      - record: machine:mailprint_identified:ratio5m
        expr: max by (machine) (mailprint_machine_identified_ratio)

      - alert: MailprintServiceDown
        expr: |
          max by (service) (mailprint_ready) == 0
          or absent(mailprint_ready{service="ingest"})
          or absent(mailprint_ready{service="anchor"})
          or absent(mailprint_ready{service="matcher"})
          or absent(mailprint_ready{service="console"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No {{ $labels.service }} is at work."
          runbook: docs/operations.md#mailprintservicedown

      - alert: MailprintBacklog
        expr: max by (queue) (mailprint_queue_messages{queue=~"mailprint.(first_pass|update|correction|lookup.*)"}) > 200
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} messages wait in {{ $labels.queue }}."
          runbook: docs/operations.md#mailprintbacklog

      - alert: MailprintSlowLookups
        expr: |
          histogram_quantile(
            0.99, sum by (le) (rate(mailprint_message_seconds_bucket{route="lookup", lane="live"}[5m]))
          ) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of lookups take more than 50 ms.
          runbook: docs/operations.md#mailprintslowlookups

      - alert: MailprintDeadLetters
        expr: max(mailprint_queue_messages{queue="mailprint.dead"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} refused messages wait for an operator."
          runbook: docs/operations.md#mailprintdeadletters

      - alert: MailprintStoreFilling
        expr: |
          max(mailprint_store_used_bytes) > 0.85 * max(mailprint_store_limit_bytes > 0)
          or max(predict_linear(mailprint_store_used_bytes[1h], 4 * 3600)) > max(mailprint_store_limit_bytes > 0)
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The store is over 85% full, or will be full within four hours.
          runbook: docs/operations.md#mailprintstorefilling

      - alert: MailprintDiskFilling
        expr: mailprint_disk_free_bytes < clamp_max(mailprint_disk_size_bytes / 5, 10e9)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The disk has only {{ $value | humanize }}B free."
          runbook: docs/operations.md#mailprintdiskfilling

      # The console judges the machines, so these two say what its page says. They outlast a short gap in its metrics.
      - alert: MailprintIdentifiedShareFalling
        expr: max by (machine) (last_over_time(mailprint_machine_warning{kind="unidentified"}[15m])) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.machine }} identifies too few of its letters."
          runbook: docs/operations.md#mailprintidentifiedsharefalling

      - alert: MailprintMachineRefused
        expr: max by (machine) (last_over_time(mailprint_machine_warning{kind="refused"}[15m])) == 1
        labels: {severity: warning}
        annotations:
          summary: "Many messages of {{ $labels.machine }} are refused."
          runbook: docs/operations.md#mailprintmachinerefused

      - alert: MailprintNotWell
        expr: max by (kind) (mailprint_problems{severity="fault"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The console shows a fault of the kind {{ $labels.kind }}."
          runbook: docs/operations.md#mailprintnotwell

      - alert: MailprintWarning
        expr: max by (kind) (mailprint_problems{severity="warning", kind=~"service|index|settings|history"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The console shows a warning of the kind {{ $labels.kind }}."
          runbook: docs/operations.md#mailprintwarning

      - alert: MailprintSubscriptionAbandoned
        expr: |
          max by (subscription) (mailprint_subscription_events) > 0
          and max by (subscription) (mailprint_subscription_consumers) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Nobody reads the subscription {{ $labels.subscription }}."
          runbook: docs/operations.md#mailprintsubscriptionabandoned

      - alert: MailprintSubscriptionFilling
        expr: max by (subscription) (mailprint_subscription_events / mailprint_subscription_limit_events) > 0.8
        labels: {severity: critical}
        annotations:
          summary: "The subscription {{ $labels.subscription }} is nearly full, and will drop its oldest events."
          runbook: docs/operations.md#mailprintsubscriptionfilling
