templates:
  - fiberdrift.tmpl

route:
  receiver: tickets
  group_by: [alertname, incident]
  # fiberdrift has gathered an incident's links already, so there is nothing to wait for.
  group_wait: 5s
  group_interval: 1m
  # Reminding is the pager's job. This stays under the five days for which Alertmanager remembers what it sent.
  repeat_interval: 4d
  routes:
    # By incident alone, so that a page which escalates is one message and not a page and a resolution.
    - matchers: [severity="page", incident!=""]
      receiver: pages
      group_by: [incident]
    - matchers: [severity="page"]
      receiver: pages
      repeat_interval: 4h

inhibit_rules:
  # A ticket that becomes a page ends as an alert, and must not be announced as resolved.
  - source_matchers: [severity="page", incident!=""]
    target_matchers: [severity="ticket", incident!=""]
    equal: [incident]
  # One stopped pipeline makes every feed look stale.
  - source_matchers: ['alertname=~"Fiberdrift(MonitorDown|BrokerUnreachable|WorkersStalled)"']
    target_matchers: ['alertname=~"Fiberdrift(ConsumerLag|StaleFeed|SourceFailing|DeliveryStuck)"']
  - source_matchers: [alertname="FiberdriftConsumerLag"]
    target_matchers: [alertname="FiberdriftStaleFeed"]

# Both post in Slack's format, and only a page mentions the channel. To use a pager, replace the first one.
receivers:
  - name: pages
    slack_configs:
      - &message
        api_url_file: /run/secrets/alert_webhook_url
        send_resolved: true
        username: fiberdrift
        pretext: '{{ template "fiberdrift.mention" . }}'
        title: '{{ template "fiberdrift.title" . }}'
        title_link: '{{ template "fiberdrift.url" . }}'
        text: '{{ template "fiberdrift.text" . }}'
        fallback: '{{ template "fiberdrift.title" . }}'
        footer: '{{ template "fiberdrift.runbook" . }}'
        color: '{{ template "fiberdrift.color" . }}'
        # Names from users' files are in the title and the text, so markup is off there.
        mrkdwn_in: [pretext]
  - name: tickets
    slack_configs:
      - *message
