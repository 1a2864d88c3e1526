# promtool test rules tests/deploy/alerts.yml
# In each case the model `bad` has the fault, and `good` comes close without having it.
rule_files: [../../deploy/alerts.yml]
tests:
  - name: NoBetterThanBaseline
    interval: 1m
    input_series:
      - {series: 'logitd_log_loss{model="bad", instance="a"}', values: 0.7x60}
      - {series: 'logitd_log_loss{model="good", instance="a"}', values: 0.4x60}
      - {series: 'logitd_baseline_log_loss{model="bad", instance="a"}', values: 0.6x60}
      - {series: 'logitd_baseline_log_loss{model="good", instance="a"}', values: 0.6x60}
    promql_expr_test:
      - expr: count by (model) (ALERTS{alertname="LogitdNoBetterThanBaseline", alertstate="firing"})
        eval_time: 45m
        exp_samples: [{labels: '{model="bad"}', value: 1}]

  - name: Drift
    interval: 1m
    input_series:
      - {series: 'logitd_drifts_total{model="bad", instance="a"}', values: 0x40 1x20}
      - {series: 'logitd_drifts_total{model="good", instance="a"}', values: 0 1x60}
    promql_expr_test:
      - expr: count by (model) (ALERTS{alertname="LogitdDrift", alertstate="firing"})
        eval_time: 45m
        exp_samples: [{labels: '{model="bad"}', value: 1}]

  - name: UnknownFields
    interval: 1m
    input_series:
      - {series: 'logitd_unknown_fields_total{model="bad", instance="a"}', values: 0+10x60}
      - {series: 'logitd_unknown_fields_total{model="good", instance="a"}', values: 0+1x60}
      - {series: 'logitd_request_fields_total{model="bad", instance="a"}', values: 0+100x60}
      - {series: 'logitd_request_fields_total{model="good", instance="a"}', values: 0+100x60}
    promql_expr_test:
      - expr: count by (model) (ALERTS{alertname="LogitdUnknownFields", alertstate="firing"})
        eval_time: 45m
        exp_samples: [{labels: '{model="bad"}', value: 1}]

  - name: TableNearlyFull
    interval: 1m
    input_series:
      - {series: 'logitd_lost_terms_total{model="bad", instance="a"}', values: 0+10x60}
      - {series: 'logitd_lost_terms_total{model="good", instance="a"}', values: 0+1x60}
      - {series: 'logitd_samples_learned_total{model="bad", instance="a"}', values: 0+100x60}
      - {series: 'logitd_samples_learned_total{model="good", instance="a"}', values: 0+100x60}
    promql_expr_test:
      - expr: count by (model) (ALERTS{alertname="LogitdTableNearlyFull", alertstate="firing"})
        eval_time: 45m
        exp_samples: [{labels: '{model="bad"}', value: 1}]

  - name: LabelRuns
    interval: 1m
    input_series:
      - {series: 'logitd_label_autocorrelation{model="bad", instance="a"}', values: 0.99x60}
      - {series: 'logitd_label_autocorrelation{model="good", instance="a"}', values: 0.7x60}
    promql_expr_test:
      - expr: count by (model) (ALERTS{alertname="LogitdLabelRuns", alertstate="firing"})
        eval_time: 45m
        exp_samples: [{labels: '{model="bad"}', value: 1}]

  - name: Duplicates
    interval: 1m
    input_series:
      - {series: 'logitd_samples_duplicate_total{model="bad", instance="a"}', values: 0+100x60}
      - {series: 'logitd_samples_duplicate_total{model="good", instance="a"}', values: 0+1x60}
      - {series: 'logitd_samples_learned_total{model="bad", instance="a"}', values: 0+100x60}
      - {series: 'logitd_samples_learned_total{model="good", instance="a"}', values: 0+100x60}
    promql_expr_test:
      - expr: count by (model) (ALERTS{alertname="LogitdDuplicates", alertstate="firing"})
        eval_time: 45m
        exp_samples: [{labels: '{model="bad"}', value: 1}]

  - name: NoLearner
    interval: 1m
    input_series:
      - {series: 'logitd_learner_active{model="bad", instance="a"}', values: 1x20 stale}
      - {series: 'logitd_learner_active{model="good", instance="a"}', values: 1x60}
      - {series: 'logitd_model_version{model="bad", instance="a"}', values: 5x60}
      - {series: 'logitd_model_version{model="good", instance="a"}', values: 5x60}
    promql_expr_test:
      - expr: count by (model) (ALERTS{alertname="LogitdNoLearner", alertstate="firing"})
        eval_time: 45m
        exp_samples: [{labels: '{model="bad"}', value: 1}]

  - name: LearningStalled
    interval: 1m
    input_series:
      - {series: 'logitd_consumer_lag{model="bad", instance="a"}', values: 50x60}
      - {series: 'logitd_consumer_lag{model="good", instance="a"}', values: 50x60}
      - {series: 'logitd_last_commit_timestamp_seconds{model="bad", instance="a"}', values: 9x60}
      - {series: 'logitd_last_commit_timestamp_seconds{model="good", instance="a"}', values: 9+60x60}
    promql_expr_test:
      - expr: count by (model) (ALERTS{alertname="LogitdLearningStalled", alertstate="firing"})
        eval_time: 45m
        exp_samples: [{labels: '{model="bad"}', value: 1}]

  - name: LagGrowing
    interval: 1m
    input_series:
      - {series: 'logitd_consumer_lag{model="bad", instance="a"}', values: 0+5000x60}
      - {series: 'logitd_consumer_lag{model="good", instance="a"}', values: 900000-5000x60}
    promql_expr_test:
      - expr: count by (model) (ALERTS{alertname="LogitdLagGrowing", alertstate="firing"})
        eval_time: 45m
        exp_samples: [{labels: '{model="bad"}', value: 1}]

  - name: CommitsFailing
    interval: 1m
    input_series:
      - {series: 'logitd_setbacks_total{model="bad", loop="learner", instance="a"}', values: 0+100x60}
      - {series: 'logitd_setbacks_total{model="good", loop="learner", instance="a"}', values: 0x43 100x17}
    promql_expr_test:
      - expr: count by (model) (ALERTS{alertname="LogitdCommitsFailing", alertstate="firing"})
        eval_time: 45m
        exp_samples: [{labels: '{model="bad"}', value: 1}]

  - name: Rejections
    interval: 1m
    input_series:
      - {series: 'logitd_samples_rejected_total{model="bad", instance="a"}', values: 0+100x60}
      - {series: 'logitd_samples_rejected_total{model="good", instance="a"}', values: 0+1x60}
      - {series: 'logitd_samples_learned_total{model="bad", instance="a"}', values: 0x60}
      - {series: 'logitd_samples_learned_total{model="good", instance="a"}', values: 0+1000x60}
    promql_expr_test:
      - expr: count by (model) (ALERTS{alertname="LogitdRejections", alertstate="firing"})
        eval_time: 45m
        exp_samples: [{labels: '{model="bad"}', value: 1}]

  - name: SamplesLost
    interval: 1m
    input_series:
      - {series: 'logitd_offset_gaps_total{model="bad", instance="a"}', values: _x40 1x20}
      - {series: 'logitd_offset_gaps_total{model="good", instance="a"}', values: 1x60}
    promql_expr_test:
      - expr: count by (model) (ALERTS{alertname="LogitdSamplesLost", alertstate="firing"})
        eval_time: 45m
        exp_samples: [{labels: '{model="bad"}', value: 1}]

  - name: LabelsLost
    interval: 1m
    input_series:
      - {series: 'logitd_join_events_total{model="bad", outcome="unsure", instance="a"}', values: 0+5x60}
      - {series: 'logitd_join_events_total{model="good", outcome="unsure", instance="a"}', values: 5x60}
    promql_expr_test:
      - expr: count by (model) (ALERTS{alertname="LogitdLabelsLost", alertstate="firing"})
        eval_time: 45m
        exp_samples: [{labels: '{model="bad"}', value: 1}]

  - name: StaleReplica
    interval: 1m
    input_series:
      - {series: 'logitd_model_version{model="bad", instance="a"}', values: 5x60}
      - {series: 'logitd_model_version{model="good", instance="a"}', values: 5+1x60}
      - {series: 'logitd_model_version{model="bad", instance="b"}', values: 5+1x60}
      - {series: 'logitd_model_version{model="good", instance="b"}', values: 5+1x60}
      - {series: 'logitd_model_version{model="bad", instance="standby"}', values: 0x60}
      - {series: 'logitd_model_version{model="good", instance="standby"}', values: 0x60}
      - {series: 'logitd_predictions_total{model="bad", instance="a"}', values: 0x60}
      - {series: 'logitd_predictions_total{model="good", instance="a"}', values: 0x60}
    promql_expr_test:
      - expr: count by (model) (ALERTS{alertname="LogitdStaleReplica", alertstate="firing"})
        eval_time: 45m
        exp_samples: [{labels: '{model="bad"}', value: 1}]
