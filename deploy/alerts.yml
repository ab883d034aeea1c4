# Prometheus alert rules for Skein nodes. They expect the job to be named "skein".
# docs/monitoring.md explains them, and alerts_test.yml has their tests.
groups:
  - name: skein-node
    rules:
      - alert: SkeinNodeDown
        expr: up{job="skein"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus cannot scrape {{ $labels.instance }}"
          description: The node has stopped, is cut off, or waits for a stalled disk. Check its /readyz, and read its log.
      - alert: SkeinStoreFailed
        expr: skein_node_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Node {{ $labels.node }} has stopped, but its program is still running"
          description: The node's store has failed, or the program has closed the node. The log has the cause. Restart the program.
      - alert: SkeinNodeNotReady
        expr: skein_node_ready == 0 unless skein_node_draining == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} cannot take sends"
          description: Its /readyz names the cause.
      - alert: SkeinNodeLeftDraining
        expr: skein_node_draining == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} has been draining for two hours"
          description: Run skein admin drain to see what is left. Then switch the node off, or undrain it.
      - alert: SkeinFileDescriptorsLow
        expr: process_open_fds{job="skein"} / process_max_fds{job="skein"} > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has used most of its file descriptors"
          description: The node refuses connections before it runs out. Raise LimitNOFILE, or find the client that leaks connections.

  - name: skein-disk
    rules:
      - alert: SkeinDiskFull
        expr: skein_disk_full == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The disk of node {{ $labels.node }} is full"
          description: Sends fail, but consumers still work. Free some space, or consume, move or purge a queue.
      - alert: SkeinDiskLow
        expr: skein_disk_free_bytes / skein_disk_size_bytes < 0.1 unless skein_disk_full == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Under a tenth of the disk of node {{ $labels.node }} is free"
          description: Compare skein_disk_used_bytes with the disk's size, to see whether the node or another program uses the space.
      - alert: SkeinDiskFilling
        expr: |
          predict_linear(skein_disk_room_bytes[1h], 4 * 3600) < 0
          and skein_disk_free_bytes / skein_disk_size_bytes < 0.5
          unless skein_disk_full == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} will refuse sends within four hours"
          description: At the rate of the last hour, the node's disk will be full by then. Look for a queue that grows.
      - alert: SkeinDiskStalled
        expr: skein_disk_stalled_seconds > 5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The disk of node {{ $labels.node }} does not answer"
          description: "The node confirms no send until the disk answers. A restart will not help: check the disk."
      - alert: SkeinSyncsSlow
        expr: histogram_quantile(0.99, rate(skein_disk_sync_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Syncs are slow at node {{ $labels.node }}"
          description: More than one sync in a hundred takes over 250 ms, and every confirm waits for a sync. Check the disk, and what else uses it.

  - name: skein-queues
    rules:
      - alert: SkeinQueueStuck
        expr: skein_queue_oldest_message_age_seconds{queue!~"dead-letters|~outbox/.*"} > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A message has waited over ten minutes in {{ $labels.queue }} at node {{ $labels.node }}"
          description: Its consumers are absent, behind or failing. Run skein admin list consumers.
      - alert: SkeinOutboxStuck
        expr: skein_queue_oldest_message_age_seconds{queue=~"~outbox/.*"} > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Posted messages wait in {{ $labels.queue }} at node {{ $labels.node }}"
          description: Their home is absent or full. Run skein admin list outbox.
      - alert: SkeinDeadLetters
        expr: increase(skein_queue_dead_lettered_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Messages of {{ $labels.queue }} at node {{ $labels.node }} are failing"
          description: Browse the dead-letter queue for their reasons, fix the cause, and run skein admin redrive.
      - alert: SkeinMessagesDropped
        expr: increase(skein_queue_dropped_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.queue }} at node {{ $labels.node }} has discarded messages"
          description: The queue is full and drops new messages, or it was purged.

  - name: skein-links
    rules:
      - alert: SkeinPeerDown
        expr: skein_peer_links{peer!="~accepted"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} has no link to {{ $labels.peer }}"
          description: Run skein admin list peers there for the cause.
      - alert: SkeinGossipMemberFailed
        expr: max without (instance) (skein_gossip_member_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Gossip member {{ $labels.member }} has failed or is cut off"
          description: The member did not announce that it was leaving, and no scraped member can reach it. The alert ends when the member comes back, or after a day.
      - alert: SkeinGossipIsolated
        expr: skein_gossip_members{state="alive"} == 1 and ignoring (state) skein_gossip_unreachable_seeds > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has found no other member of its gossip group"
          description: The node reaches none of its seeds, or its gossip keys differ from theirs. The log says which.
      - alert: SkeinBridgeDown
        expr: skein_bridge_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Bridge {{ $labels.bridge }} is down"
          description: The node's log says why.
      - alert: SkeinPublishersBlocked
        expr: skein_amqp_blocked_connections > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "AMQP publishers are blocked at {{ $labels.instance }}"
          description: The publishers wait for room in a queue or on a disk.

  - name: skein-replica-sets
    rules:
      - alert: SkeinReplicaSetHasNoLeader
        expr: skein_replica_set_has_leader == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Replica {{ $labels.node }} knows of no leader"
          description: The replica is cut off, or its replica set has no majority. Run skein admin list replicas there.
      - alert: SkeinReplicaUnreachable
        expr: skein_replica_role{role="unreachable"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Replica {{ $labels.node }} cannot reach replica {{ $labels.replica }}"
          description: The replica set can now survive one failure fewer. Run skein admin list replicas.
      - alert: SkeinReplicaBehind
        expr: skein_replica_lag_entries > 10000 unless ignoring (role) skein_replica_role{role="unreachable"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Replica {{ $labels.replica }} is far behind, as replica {{ $labels.node }} sees it"
          description: That replica's disk or network is too slow for the load.
      - alert: SkeinLeaderUnsteady
        expr: increase(skein_replica_set_leader_changes_total[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "Replica {{ $labels.node }} has seen more than five changes of leader in 15 minutes"
          description: Sends pause at each change. Check the replicas' network and disks.
      - alert: SkeinReplicaRepaired
        expr: |
          increase(skein_replica_set_repairs_total[1h]) > 0
          or (skein_replica_set_repairs_total > 0 unless skein_replica_set_repairs_total offset 1h)
        labels: {severity: warning}
        annotations:
          summary: "Replica {{ $labels.node }} found its files damaged"
          description: The replica gets a new copy from the leader. Check its disk.
