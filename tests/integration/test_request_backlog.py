"""A backlog of expensive requests neither livelocks a server nor starves other callers."""

import json
from collections import Counter
from contextlib import closing

import pytest

from logitd.broker.deferred import DeferredRequests
from logitd.broker.requests import Requests
from logitd_client.cluster import ensure_topics
from tests.support.samples import columns, make_samples
from tests.support.waiting import eventually

COMPRESSED = {"compression.type": "zstd", "linger.ms": 100}


def get_committed_offsets(deployment):
    group = deployment.connection.group("servers")
    offsets = deployment.admin.list_group_offsets(group)[group]
    return {tp.partition: entry.offset for tp, entry in offsets.items()}


def wait_for_committed_count(deployment, count):
    eventually(lambda: sum(get_committed_offsets(deployment).values()) == count, timeout=300)


def read_reply_ids(deployment, count):
    messages = deployment.consume(deployment.topic("predictions"), count)
    replies = [json.loads(message.value()) for message in messages]
    assert not [reply for reply in replies if "error" in reply]
    return [reply["id"] for reply in replies]


def make_explain_requests(deployment, count):
    """Train the model, so that explanations have contributions."""
    samples = make_samples(1000)
    learner = deployment.start("--role", "learn")
    ensure_topics(deployment.connection, ["samples", "requests"])
    deployment.produce("samples", samples)
    deployment.learned(len(samples))
    learner.stop()
    rows, _ = columns(samples[:100])
    return [{"id": index, "instances": rows, "explain": True} for index in range(count)]


def test_a_backlog_of_explanations_is_answered_once_and_cheap_requests_pass_it(deployment):
    backlog = make_explain_requests(deployment, 2500)
    deployment.produce("requests", [*backlog, {"id": "same", "features": {}}], partition=0)
    server = deployment.start("--role", "serve", stall_seconds=5).ready()
    eventually(lambda: server.metric("predictions_total"))
    deployment.produce("requests", [{"id": "other", "features": {}}], partition=1)

    def is_backlog_committed():
        assert server.get("/healthz")[0] == 200
        return get_committed_offsets(deployment) == {0: 2501, 1: 1}

    eventually(is_backlog_committed, timeout=300, interval=0.5)
    assert server.metric("request_seconds_count") == 2502
    assert server.metric("setbacks_total") == 0
    ids = read_reply_ids(deployment, 2502)
    assert Counter(ids) == Counter([*range(2500), "same", "other"])
    assert max(ids.index("same"), ids.index("other")) < 1250


def test_no_deferred_request_is_lost_in_a_rebalance_or_a_crash(deployment):
    backlog = make_explain_requests(deployment, 900)
    requests = [
        (request, {"partition": index % 6})
        for index, expensive in enumerate(backlog)
        for request in (expensive, {"id": f"cheap-{index}", "features": {}})
    ]
    deployment.produce("requests", requests, COMPRESSED)
    first, second = (deployment.start("--role", "serve") for _ in range(2))
    eventually(lambda: first.metric("predictions_total") and second.metric("predictions_total"))
    eventually(lambda: any(get_committed_offsets(deployment).values()))
    first.kill()
    wait_for_committed_count(deployment, len(requests))
    expected_ids = {request["id"] for request, _ in requests}
    assert deployment.replies_to(expected_ids).keys() == expected_ids


def test_a_compressed_backlog_of_large_requests_does_not_starve_another_partition(deployment):
    ensure_topics(deployment.connection, ["requests"])
    instances = b"[1]," * 9999 + b"[1]"
    backlog = [b'{"id":%d,"instances":[%s]}' % (index, instances) for index in range(2000)]
    deployment.produce("requests", backlog, COMPRESSED, partition=0)
    server = deployment.start("--role", "serve")
    eventually(lambda: server.metric("predictions_total"))
    deployment.produce("requests", [{"id": "cheap", "features": {}}], partition=1)
    wait_for_committed_count(deployment, 2001)
    ids = read_reply_ids(deployment, 2001)
    assert Counter(ids) == Counter([*range(2000), "cheap"])
    assert ids[-1] != "cheap"


# The producer's thread is ended with `SystemExit`.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_full_partition_is_paused_and_resumes_without_a_gap(deployment):
    ensure_topics(deployment.connection, ["requests", "predictions"])
    deployment.produce("requests", [bytes(100_000)] * 200, COMPRESSED, partition=0)
    read_offsets = []
    with closing(Requests(deployment.connection, from_now_on=False)) as requests:
        deferred = requests.deferred = DeferredRequests(capacity_bytes=4 * 2**20)

        def defer_requests():
            for run in requests.poll():
                for message in run.in_full():
                    deferred.append(run.partition, message, timestamp_ms=0)
                    read_offsets.append((run.partition, message.offset))

        eventually(lambda: defer_requests() or deferred.is_full(0), interval=0)
        deployment.produce("requests", [b"{}"], partition=1)
        eventually(lambda: defer_requests() or (1, 0) in read_offsets, interval=0.01)
        assert len(read_offsets) < 50
        deferred.pop_next()
        requests.commit_offsets()
        assert get_committed_offsets(deployment) == {0: 1, 1: 0}

        def pop_and_defer_requests():
            if deferred:
                deferred.pop_next()
            defer_requests()
            return len(read_offsets) >= 201

        eventually(pop_and_defer_requests, interval=0)
    assert [offset for partition, offset in read_offsets if partition == 0] == [*range(200)]
