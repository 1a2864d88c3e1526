apiVersion: v2
name: logitd
description: Online logistic regression that learns from Kafka, commits to Redis and serves predictions
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
