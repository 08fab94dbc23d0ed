# For `promtool test rules`. In each test one series is healthy, or all are at first, and must raise nothing.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: the last matcher stops
    interval: 1m
    input_series:
      - {series: 'mailprint_ready{service="ingest", instance="a"}', values: 1x20}
      - {series: 'mailprint_ready{service="ingest", instance="b"}', values: 0x20}
      - {series: 'mailprint_ready{service="anchor"}', values: 1x20}
      - {series: 'mailprint_ready{service="console"}', values: 1x20}
      - {series: 'mailprint_ready{service="matcher"}', values: 1x5 0x15}
    alert_rule_test:
      - {alertname: MailprintServiceDown, eval_time: 5m}
      - alertname: MailprintServiceDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, service: matcher}
            exp_annotations: {summary: No matcher is at work., runbook: "docs/operations.md#mailprintservicedown"}

  - name: lookups queue up, and refused messages wait
    interval: 1m
    input_series:
      - {series: 'mailprint_queue_messages{queue="mailprint.lookup"}', values: 0x5 900x30}
      - {series: 'mailprint_queue_messages{queue="mailprint.lookup.slow"}', values: 100x35}
      - {series: 'mailprint_queue_messages{queue="mailprint.dead"}', values: 0x15 3x20}
    alert_rule_test:
      - {alertname: MailprintBacklog, eval_time: 5m}
      - alertname: MailprintBacklog
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, queue: mailprint.lookup}
            exp_annotations:
              summary: 900 messages wait in mailprint.lookup.
              runbook: docs/operations.md#mailprintbacklog
      - {alertname: MailprintDeadLetters, eval_time: 15m}
      - alertname: MailprintDeadLetters
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 3 refused messages wait for an operator.
              runbook: docs/operations.md#mailprintdeadletters

  - name: the disk fills, and a slow lane is stuck
    interval: 1m
    input_series:
      - {series: mailprint_disk_size_bytes, values: 1000000000000x30}
      - {series: mailprint_disk_free_bytes, values: 50000000000x10 5000000000x20}
      - {series: 'mailprint_queue_messages{queue="mailprint.lookup.slow"}', values: 597x30}
    alert_rule_test:
      - {alertname: MailprintDiskFilling, eval_time: 10m}
      - alertname: MailprintDiskFilling
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: The disk has only 5GB free., runbook: "docs/operations.md#mailprintdiskfilling"}
      - alertname: MailprintBacklog
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, queue: mailprint.lookup.slow}
            exp_annotations:
              summary: 597 messages wait in mailprint.lookup.slow.
              runbook: docs/operations.md#mailprintbacklog

  - name: a tenth of the lookups turn slow
    interval: 1m
    input_series:
      - {series: 'mailprint_message_seconds_bucket{route="lookup", lane="live", le="0.05"}', values: 0+100x19 2000+90x20}
      - {series: 'mailprint_message_seconds_bucket{route="lookup", lane="live", le="0.1"}', values: 0+100x40}
      - {series: 'mailprint_message_seconds_bucket{route="lookup", lane="live", le="+Inf"}', values: 0+100x40}
    alert_rule_test:
      - {alertname: MailprintSlowLookups, eval_time: 20m}
      - alertname: MailprintSlowLookups
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Over 1% of lookups take more than 50 ms.
              runbook: docs/operations.md#mailprintslowlookups

  - name: the store is level, and then grows fast
    interval: 1m
    input_series:
      - {series: mailprint_store_limit_bytes, values: 1000x130}
      - {series: mailprint_store_used_bytes, values: 300x60 300+4x70}
    alert_rule_test:
      - {alertname: MailprintStoreFilling, eval_time: 60m}
      - alertname: MailprintStoreFilling
        eval_time: 130m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The store is over 85% full, or will be full within four hours.
              runbook: docs/operations.md#mailprintstorefilling

  - name: a camera is dirty for ten hours, during which the console restarts, and another machine sends bad files
    interval: 1m
    input_series:
      - {series: 'mailprint_machine_warning{kind="unidentified", machine="dirty"}', values: 0x59 1x300 stale _x8 1x290 0x9}
      - {series: 'mailprint_machine_warning{kind="refused", machine="dirty"}', values: 0x670}
      - {series: 'mailprint_machine_warning{kind="refused", machine="broken"}', values: 0x59 1x610}
    alert_rule_test:
      - {alertname: MailprintIdentifiedShareFalling, eval_time: 59m}
      - alertname: MailprintIdentifiedShareFalling
        eval_time: 368m
        exp_alerts: &dirty
          - exp_labels: {severity: warning, machine: dirty}
            exp_annotations:
              summary: dirty identifies too few of its letters.
              runbook: docs/operations.md#mailprintidentifiedsharefalling
      - {alertname: MailprintIdentifiedShareFalling, eval_time: 655m, exp_alerts: *dirty}
      - {alertname: MailprintIdentifiedShareFalling, eval_time: 665m}
      - {alertname: MailprintMachineRefused, eval_time: 59m}
      - alertname: MailprintMachineRefused
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, machine: broken}
            exp_annotations:
              summary: Many messages of broken are refused.
              runbook: docs/operations.md#mailprintmachinerefused

  - name: a server hangs, and the history stays away
    interval: 1m
    input_series:
      - {series: 'mailprint_problems{kind="server", severity="fault"}', values: 0x5 1x25}
      - {series: 'mailprint_problems{kind="history", severity="warning"}', values: 0x5 1x25}
      - {series: 'mailprint_problems{kind="dead_letters", severity="warning"}', values: 1x30}
    alert_rule_test:
      - {alertname: MailprintNotWell, eval_time: 5m}
      - alertname: MailprintNotWell
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, kind: server}
            exp_annotations:
              summary: The console shows a fault of the kind server.
              runbook: docs/operations.md#mailprintnotwell
      - {alertname: MailprintWarning, eval_time: 18m}
      - alertname: MailprintWarning
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, kind: history}
            exp_annotations:
              summary: The console shows a warning of the kind history.
              runbook: docs/operations.md#mailprintwarning

  - name: a tracker goes away, and its queue fills
    interval: 1m
    input_series:
      - {series: 'mailprint_subscription_events{subscription="gone"}', values: 0+10x90}
      - {series: 'mailprint_subscription_consumers{subscription="gone"}', values: 0x90}
      - {series: 'mailprint_subscription_limit_events{subscription="gone"}', values: 1000x90}
      - {series: 'mailprint_subscription_events{subscription="read"}', values: 5x90}
      - {series: 'mailprint_subscription_consumers{subscription="read"}', values: 1x90}
      - {series: 'mailprint_subscription_limit_events{subscription="read"}', values: 1000x90}
    alert_rule_test:
      - alertname: MailprintSubscriptionAbandoned
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, subscription: gone}
            exp_annotations:
              summary: Nobody reads the subscription gone.
              runbook: docs/operations.md#mailprintsubscriptionabandoned
      - {alertname: MailprintSubscriptionFilling, eval_time: 40m}
      - alertname: MailprintSubscriptionFilling
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: critical, subscription: gone}
            exp_annotations:
              summary: The subscription gone is nearly full, and will drop its oldest events.
              runbook: docs/operations.md#mailprintsubscriptionfilling
