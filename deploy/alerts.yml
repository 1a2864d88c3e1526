# Each expression ends in one comparison, so that a test can check that its left side has data.
groups:
  - name: logitd
    rules:
      - alert: LogitdNoBetterThanBaseline
        expr: max by (model) (logitd_log_loss / logitd_baseline_log_loss) >= 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The model predicts no better than the share of positives does. Check its features with `logitd doctor`.

      - alert: LogitdDrift
        expr: sum by (model) (increase(logitd_drifts_total[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: The loss has risen. If a producer broke, mend it and use `logitd rollback --skip`.

      - alert: LogitdUnknownFields
        expr: |
          sum by (model) (rate(logitd_unknown_fields_total[5m]))
          / sum by (model) (rate(logitd_request_fields_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Requests have fields that were never learned. `logitd doctor` names them.

      - alert: LogitdTableNearlyFull
        expr: |
          sum by (model) (rate(logitd_lost_terms_total[10m]))
          / sum by (model) (rate(logitd_samples_learned_total[10m])) > 0.05
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Recurring features lose their weights to a full table. Learn a model with more table_bits, or ignore fields that are ids.

      - alert: LogitdLabelRuns
        expr: max by (model) (logitd_label_autocorrelation) > 0.9
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Labels come in long runs, so the quality metrics do not measure skill. Send samples in time order, or shuffled.

      - alert: LogitdDuplicates
        expr: |
          sum by (model) (rate(logitd_samples_duplicate_total[5m]))
          / sum by (model) (rate(logitd_samples_learned_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Many samples are skipped as duplicates. A producer resends them, or their ids are not unique.

      - alert: LogitdNoLearner
        expr: sum by (model) (logitd_learner_active or 0 * logitd_model_version) < 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No learner is active.

      - alert: LogitdLearningStalled
        expr: |
          max by (model) (logitd_consumer_lag)
          * (sum by (model) (changes(logitd_last_commit_timestamp_seconds[5m])) == bool 0) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Samples wait, and nothing is committed. See the learner's /readyz.

      - alert: LogitdLagGrowing
        expr: sum by (model) (delta(logitd_consumer_lag[10m])) > 10000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Samples come faster than they are learned.

      - alert: LogitdCommitsFailing
        expr: sum by (model) (increase(logitd_setbacks_total{loop="learner"}[2m])) > 3
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The learner keeps starting over. Its /readyz says why.

      - alert: LogitdRejections
        expr: |
          sum by (model) (rate(logitd_samples_rejected_total[5m]))
          / sum by (model) (rate(logitd_samples_learned_total[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over one message in a hundred is rejected. The rejected topic has them, with reasons.

      - alert: LogitdSamplesLost
        # A gap is often found at the start, before the first scrape, where increase() would miss it.
        expr: |
          sum by (model) (logitd_offset_gaps_total
            - (logitd_offset_gaps_total offset 30m or 0 * logitd_offset_gaps_total)) > 0
        labels: {severity: critical}
        annotations:
          summary: Kafka no longer had the next offset. `logitd status` lists the gaps.

      - alert: LogitdLabelsLost
        expr: sum by (model) (increase(logitd_join_events_total{outcome="unsure"}[10m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Events are skipped, as their labels may be lost. Check label_buffer and retention.

      - alert: LogitdStaleReplica
        expr: |
          (max by (model) (min_over_time(logitd_model_version[2m]))
            - on (model) group_right logitd_model_version
            and on (model, instance) logitd_predictions_total) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A server answers from an old version. Its /readyz says why.
