# A case with no exp_alerts asserts that the alert is not firing then.
rule_files: [../rules/monitor.yml]

tests:
  - name: missing baselines count only in service
    interval: 1m
    input_series:
      - { series: 'fiberdrift_links_without_baseline{stage="burn_in"}', values: 900x130 }
      - { series: 'fiberdrift_links_without_baseline{stage="in_service"}', values: 0x64 3x65 }
    alert_rule_test:
      - { alertname: FiberdriftMissingBaseline, eval_time: 2h }
      - alertname: FiberdriftMissingBaseline
        eval_time: 2h10m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: Links in service have no baseline
              description: "Fiber links whose drift cannot be measured: 3. Import their commissioning traces."
              runbook: docs/runbook.md#missing-baseline

  - name: an overdue re-test is not forgotten in a restart
    interval: 1m
    input_series:
      - { series: fiberdrift_links_retest_overdue, values: 12x60 stale _ 12 0x10 }
    alert_rule_test:
      - alertname: FiberdriftRetestOverdue
        eval_time: 62m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: Links are overdue for a re-test
              description: "Links whose last trace is older than alerts.retest_due_days: 12. Start a campaign."
              runbook: docs/runbook.md#overdue-re-test
      - { alertname: FiberdriftRetestOverdue, eval_time: 65m }

  - name: an overdue campaign
    interval: 1m
    input_series:
      - { series: 'fiberdrift_campaign_overdue{campaign="4", name="Rack R1"}', values: 0 1 }
    alert_rule_test:
      - { alertname: FiberdriftCampaignOverdue, eval_time: 0m }
      - alertname: FiberdriftCampaignOverdue
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: ticket, campaign: "4", name: Rack R1 }
            exp_annotations:
              summary: "Campaign 4 is overdue: Rack R1"
              description: Finish its rows, skip them with a reason, or cancel it.
              runbook: docs/runbook.md#overdue-campaign

  - name: a stale feed and its failing sources are one alert each
    interval: 1m
    input_series:
      - { series: 'fiberdrift_links_by_condition{stage="in_service", condition="stale_feed"}', values: 0 64x20 }
      - { series: 'fiberdrift_links_by_condition{stage="in_service", condition="drift"}', values: 99x21 }
      - { series: 'fiberdrift_source_up{collector="gpu-1", source="sysfs"}', values: 0x21 }
      - { series: 'fiberdrift_source_up{collector="gpu-2", source="sysfs"}', values: 0x21 }
      - { series: 'fiberdrift_source_up{collector="gpu-3", source="sysfs"}', values: 1x21 }
    alert_rule_test:
      - { alertname: FiberdriftStaleFeed, eval_time: 5m }
      - alertname: FiberdriftStaleFeed
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: Port counters have stopped arriving
              description: "Links in service whose errors would go unseen: 64. Check their collectors."
              runbook: docs/runbook.md#stale-feed
      - { alertname: FiberdriftSourceFailing, eval_time: 14m }
      - alertname: FiberdriftSourceFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: Collectors cannot read their sources
              description: "Sources whose last read failed: 2. The pipeline dashboard names them."
              runbook: docs/runbook.md#source-failing

  - name: the monitor is down only when every server is
    interval: 1m
    input_series:
      - { series: 'fiberdrift_build_info{instance="one"}', values: 1 stale }
      - { series: 'fiberdrift_build_info{instance="two"}', values: 1x9 stale }
    alert_rule_test:
      - { alertname: FiberdriftMonitorDown, eval_time: 12m }
      - alertname: FiberdriftMonitorDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: The fiber monitor is down
              description: No `fiberdrift serve` answers a scrape, so no link can page. Check it and its database.
              runbook: docs/runbook.md#monitor-down

  - name: a backlog is a ticket while the workers work, and a page once they stop
    interval: 1m
    input_series:
      - { series: 'fiberdrift_consumer_lag_messages{topic="traces"}', values: 9000x40 }
      - { series: 'fiberdrift_consumer_lag_age_seconds{topic="traces"}', values: 10x40 }
      - { series: 'fiberdrift_last_message_timestamp_seconds{type="trace"}', values: 0+60x20 1200x19 }
    alert_rule_test:
      - { alertname: FiberdriftConsumerLag, eval_time: 14m }
      - alertname: FiberdriftConsumerLag
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: ticket, topic: traces }
            exp_annotations:
              summary: The workers are behind on traces
              description: "Messages waiting: 9000. Results are late, and nothing is lost."
              runbook: docs/runbook.md#consumer-lag
      - { alertname: FiberdriftWorkersStalled, eval_time: 29m }
      - alertname: FiberdriftWorkersStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: No worker is handling messages
              description: "Messages waiting: 9000. No link can page until `fiberdrift worker` runs again."
              runbook: docs/runbook.md#workers-stalled

  - name: a broker that stops answering is not taken for stalled workers
    interval: 1m
    input_series:
      - { series: 'fiberdrift_consumer_lag_messages{topic="traces"}', values: 4x20 }
      - { series: 'fiberdrift_consumer_lag_age_seconds{topic="traces"}', values: 0+60x20 }
    alert_rule_test:
      - { alertname: FiberdriftWorkersStalled, eval_time: 11m }
      - { alertname: FiberdriftBrokerUnreachable, eval_time: 10m }
      - alertname: FiberdriftBrokerUnreachable
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: The fiber monitor cannot reach Kafka
              description: The broker has not answered for 11m 0s, so no new evidence arrives.
              runbook: docs/runbook.md#broker-unreachable

  - name: a receiver that stays down
    interval: 1m
    input_series:
      - { series: 'fiberdrift_outbox_oldest_age_seconds{receiver="webhook"}', values: 0+60x20 }
    alert_rule_test:
      - { alertname: FiberdriftDeliveryStuck, eval_time: 10m }
      - alertname: FiberdriftDeliveryStuck
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: ticket, receiver: webhook }
            exp_annotations:
              summary: Incidents are not reaching the webhook
              description: The oldest notice has waited 11m 0s. It is kept, and tried again.
              runbook: docs/runbook.md#delivery-stuck
