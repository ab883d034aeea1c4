# Run with: promtool test rules alerts_test.yml
# Each test lists every alert that fires, so the series that are not listed must stay quiet.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: A node that cannot be scraped, unless it is back within a minute
    interval: 1m
    input_series:
      - {series: 'up{job="skein",instance="a"}', values: 1 0x9}
      - {series: 'up{job="skein",instance="b"}', values: 1 0 1x8}
      - {series: 'up{job="other",instance="c"}', values: 0x10}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 1m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 2m
        exp_samples:
          - {labels: 'ALERTS{alertname="SkeinNodeDown",alertstate="firing",severity="critical",instance="a",job="skein"}', value: 1}

  - name: A node that has stopped inside its program
    interval: 1m
    input_series:
      - {series: 'skein_node_up{node="a"}', values: 1 0x9}
      - {series: 'skein_node_up{node="b"}', values: 1x10}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 2m
        exp_samples:
          - {labels: 'ALERTS{alertname="SkeinStoreFailed",alertstate="firing",severity="critical",node="a"}', value: 1}

  - name: A node that is not ready, and one that drains
    interval: 1m
    input_series:
      - {series: 'skein_node_ready{node="a"}', values: 0x10 1x120}
      - {series: 'skein_node_draining{node="a"}', values: 0x130}
      - {series: 'skein_node_ready{node="b"}', values: 0x130}
      - {series: 'skein_node_draining{node="b"}', values: 1x130}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 4m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 6m
        exp_samples:
          - {labels: 'ALERTS{alertname="SkeinNodeNotReady",alertstate="firing",severity="warning",node="a"}', value: 1}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 121m
        exp_samples:
          - {labels: 'ALERTS{alertname="SkeinNodeLeftDraining",alertstate="firing",severity="warning",node="b"}', value: 1}

  - name: File descriptors
    interval: 1m
    input_series:
      - {series: 'process_open_fds{job="skein",instance="a"}', values: 900x15}
      - {series: 'process_max_fds{job="skein",instance="a"}', values: 1024x15}
      - {series: 'process_open_fds{job="skein",instance="b"}', values: 900x15}
      - {series: 'process_max_fds{job="skein",instance="b"}', values: 65536x15}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 11m
        exp_samples:
          - {labels: 'ALERTS{alertname="SkeinFileDescriptorsLow",alertstate="firing",severity="warning",instance="a",job="skein"}', value: 1}

  - name: A disk that is full raises one alert, and one that is low another
    interval: 1m
    input_series:
      - {series: 'skein_disk_size_bytes{node="a"}', values: 1000x100}
      - {series: 'skein_disk_free_bytes{node="a"}', values: 10x100}
      - {series: 'skein_disk_room_bytes{node="a"}', values: 0x100}
      - {series: 'skein_disk_full{node="a"}', values: 1x100}
      - {series: 'skein_disk_size_bytes{node="b"}', values: 1000x100}
      - {series: 'skein_disk_free_bytes{node="b"}', values: 90x100}
      - {series: 'skein_disk_room_bytes{node="b"}', values: 40x100}
      - {series: 'skein_disk_full{node="b"}', values: 0x100}
      - {series: 'skein_disk_size_bytes{node="c"}', values: 1000x100}
      - {series: 'skein_disk_free_bytes{node="c"}', values: 200x100}
      - {series: 'skein_disk_room_bytes{node="c"}', values: 90x100}
      - {series: 'skein_disk_full{node="c"}', values: 0x100}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 60m
        exp_samples:
          - {labels: 'ALERTS{alertname="SkeinDiskFull",alertstate="firing",severity="critical",node="a"}', value: 1}
          - {labels: 'ALERTS{alertname="SkeinDiskLow",alertstate="firing",severity="warning",node="b"}', value: 1}

  - name: A disk that fills, unless over half of it is free
    interval: 1m
    input_series:
      - {series: 'skein_disk_size_bytes{node="a"}', values: 1000x100}
      - {series: 'skein_disk_free_bytes{node="a"}', values: 450-4x100}
      - {series: 'skein_disk_room_bytes{node="a"}', values: 220-2x100}
      - {series: 'skein_disk_full{node="a"}', values: 0x100}
      - {series: 'skein_disk_size_bytes{node="b"}', values: 1000x100}
      - {series: 'skein_disk_free_bytes{node="b"}', values: 950-4x100}
      - {series: 'skein_disk_room_bytes{node="b"}', values: 470-2x100}
      - {series: 'skein_disk_full{node="b"}', values: 0x100}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 20m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 60m
        exp_samples:
          - {labels: 'ALERTS{alertname="SkeinDiskFilling",alertstate="firing",severity="warning",node="a"}', value: 1}

  - name: A disk that stalls
    interval: 1m
    input_series:
      - {series: 'skein_disk_stalled_seconds{node="a"}', values: 0+60x5}
      - {series: 'skein_disk_stalled_seconds{node="b"}', values: 0 9 0.1x4}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 2m
        exp_samples:
          - {labels: 'ALERTS{alertname="SkeinDiskStalled",alertstate="firing",severity="critical",node="a"}', value: 1}

  - name: Slow syncs, but not a rare one, and not an idle node
    interval: 1m
    input_series:
      - {series: 'skein_disk_sync_seconds_bucket{node="a",le="0.25"}', values: 0+900x20}
      - {series: 'skein_disk_sync_seconds_bucket{node="a",le="0.5"}', values: 0+1000x20}
      - {series: 'skein_disk_sync_seconds_bucket{node="a",le="+Inf"}', values: 0+1000x20}
      - {series: 'skein_disk_sync_seconds_bucket{node="b",le="0.25"}', values: 0+999x20}
      - {series: 'skein_disk_sync_seconds_bucket{node="b",le="0.5"}', values: 0+1000x20}
      - {series: 'skein_disk_sync_seconds_bucket{node="b",le="+Inf"}', values: 0+1000x20}
      - {series: 'skein_disk_sync_seconds_bucket{node="c",le="0.25"}', values: 0+0x20}
      - {series: 'skein_disk_sync_seconds_bucket{node="c",le="0.5"}', values: 0+0x20}
      - {series: 'skein_disk_sync_seconds_bucket{node="c",le="+Inf"}', values: 0+0x20}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - {labels: 'ALERTS{alertname="SkeinSyncsSlow",alertstate="firing",severity="warning",node="a"}', value: 1}

  - name: Old messages, but not dead letters
    interval: 1m
    input_series:
      - {series: 'skein_queue_oldest_message_age_seconds{node="a",queue="orders"}', values: 0+60x20}
      - {series: 'skein_queue_oldest_message_age_seconds{node="a",queue="mail"}', values: 30x20}
      - {series: 'skein_queue_oldest_message_age_seconds{node="a",queue="dead-letters"}', values: 0+60x20}
      - {series: 'skein_queue_oldest_message_age_seconds{node="a",queue="~outbox/queue:far"}', values: 0+60x20}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 12m
        exp_samples:
          - {labels: 'ALERTS{alertname="SkeinOutboxStuck",alertstate="firing",severity="warning",node="a",queue="~outbox/queue:far"}', value: 1}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 17m
        exp_samples:
          - {labels: 'ALERTS{alertname="SkeinOutboxStuck",alertstate="firing",severity="warning",node="a",queue="~outbox/queue:far"}', value: 1}
          - {labels: 'ALERTS{alertname="SkeinQueueStuck",alertstate="firing",severity="warning",node="a",queue="orders"}', value: 1}

  - name: Dead letters and drops, for a quarter of an hour
    interval: 1m
    input_series:
      - {series: 'skein_queue_dead_lettered_total{node="a",queue="orders"}', values: 7 7 8x20}
      - {series: 'skein_queue_dropped_total{node="a",queue="prices"}', values: 0 0 5x20}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 1m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 3m
        exp_samples:
          - {labels: 'ALERTS{alertname="SkeinDeadLetters",alertstate="firing",severity="warning",node="a",queue="orders"}', value: 1}
          - {labels: 'ALERTS{alertname="SkeinMessagesDropped",alertstate="firing",severity="warning",node="a",queue="prices"}', value: 1}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 20m
        exp_samples: []

  - name: A peer that is down, but not a lack of clients
    interval: 1m
    input_series:
      - {series: 'skein_peer_links{node="a",peer="tcp://b:7400"}', values: 1 0x9}
      - {series: 'skein_peer_links{node="a",peer="tcp://c:7400"}', values: 1x10}
      - {series: 'skein_peer_links{node="a",peer="~accepted"}', values: 0x10}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 4m
        exp_samples:
          - {labels: 'ALERTS{alertname="SkeinPeerDown",alertstate="firing",severity="warning",node="a",peer="tcp://b:7400"}', value: 1}

  - name: A gossip member that all have lost raises one alert, and a member that some still reach raises none
    interval: 1m
    input_series:
      - {series: 'skein_gossip_member_up{instance="a",member="c"}', values: 0x5}
      - {series: 'skein_gossip_member_up{instance="b",member="c"}', values: 0x5}
      - {series: 'skein_gossip_member_up{instance="a",member="d"}', values: 0x5}
      - {series: 'skein_gossip_member_up{instance="b",member="d"}', values: 1x5}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 3m
        exp_samples:
          - {labels: 'ALERTS{alertname="SkeinGossipMemberFailed",alertstate="firing",severity="warning",member="c"}', value: 1}

  - name: A gossip member that is alone, unless it has no seed to miss
    interval: 1m
    input_series:
      - {series: 'skein_gossip_members{instance="a",state="alive"}', values: 1x9}
      - {series: 'skein_gossip_unreachable_seeds{instance="a"}', values: 2x9}
      - {series: 'skein_gossip_members{instance="b",state="alive"}', values: 1x9}
      - {series: 'skein_gossip_unreachable_seeds{instance="b"}', values: 0x9}
      - {series: 'skein_gossip_members{instance="c",state="alive"}', values: 3x9}
      - {series: 'skein_gossip_unreachable_seeds{instance="c"}', values: 1x9}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 6m
        exp_samples:
          - {labels: 'ALERTS{alertname="SkeinGossipIsolated",alertstate="firing",severity="warning",instance="a",state="alive"}', value: 1}

  - name: Gateways
    interval: 1m
    input_series:
      - {series: 'skein_bridge_up{bridge="a"}', values: 0x9}
      - {series: 'skein_bridge_up{bridge="b"}', values: 0 0 1x7}
      - {series: 'skein_amqp_blocked_connections{instance="a"}', values: 2x9}
      - {series: 'skein_amqp_blocked_connections{instance="b"}', values: 0x9}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 6m
        exp_samples:
          - {labels: 'ALERTS{alertname="SkeinBridgeDown",alertstate="firing",severity="warning",bridge="a"}', value: 1}
          - {labels: 'ALERTS{alertname="SkeinPublishersBlocked",alertstate="firing",severity="warning",instance="a"}', value: 1}

  - name: No leader, but not an election
    interval: 1m
    input_series:
      - {series: 'skein_replica_set_has_leader{node="a"}', values: 1 0x5}
      - {series: 'skein_replica_set_has_leader{node="b"}', values: 1 0 1x4}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 2m
        exp_samples:
          - {labels: 'ALERTS{alertname="SkeinReplicaSetHasNoLeader",alertstate="firing",severity="critical",node="a"}', value: 1}

  - name: A replica that is unreachable is not also behind
    interval: 1m
    input_series:
      - {series: 'skein_replica_role{node="a",replica="a",role="unreachable"}', values: 0x15}
      - {series: 'skein_replica_lag_entries{node="a",replica="a"}', values: 0x15}
      - {series: 'skein_replica_role{node="a",replica="b",role="unreachable"}', values: 1x15}
      - {series: 'skein_replica_lag_entries{node="a",replica="b"}', values: 50000x15}
      - {series: 'skein_replica_role{node="a",replica="c",role="unreachable"}', values: 0x15}
      - {series: 'skein_replica_lag_entries{node="a",replica="c"}', values: 50000x15}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 11m
        exp_samples:
          - {labels: 'ALERTS{alertname="SkeinReplicaUnreachable",alertstate="firing",severity="warning",node="a",replica="b",role="unreachable"}', value: 1}
          - {labels: 'ALERTS{alertname="SkeinReplicaBehind",alertstate="firing",severity="warning",node="a",replica="c"}', value: 1}

  - name: Many leaders, but not those of a rolling restart
    interval: 1m
    input_series:
      - {series: 'skein_replica_set_leader_changes_total{node="a"}', values: 1+1x15}
      - {series: 'skein_replica_set_leader_changes_total{node="b"}', values: 1x5 2 3 4x8}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - {labels: 'ALERTS{alertname="SkeinLeaderUnsteady",alertstate="firing",severity="warning",node="a"}', value: 1}

  - name: A repair, also one before the first scrape, for an hour
    interval: 1m
    input_series:
      - {series: 'skein_replica_set_repairs_total{node="a"}', values: 0 0 1x70}
      - {series: 'skein_replica_set_repairs_total{node="b"}', values: 1x72}
      - {series: 'skein_replica_set_repairs_total{node="c"}', values: 0x72}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 5m
        exp_samples:
          - {labels: 'ALERTS{alertname="SkeinReplicaRepaired",alertstate="firing",severity="warning",node="a"}', value: 1}
          - {labels: 'ALERTS{alertname="SkeinReplicaRepaired",alertstate="firing",severity="warning",node="b"}', value: 1}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 70m
        exp_samples: []
