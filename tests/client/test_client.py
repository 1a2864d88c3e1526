import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from logitd.local.process import free_port
from logitd_client import AsyncClient, Client, DeliveryError, MissingTopicError, ReplyError
from tests.support.samples import columns, make_samples, model_of
from tests.support.waiting import eventually


def test_it_imports_neither_numpy_nor_the_daemon():
    code = "import sys; from logitd_client import Client; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "kafka" in modules
    assert not {"numpy", "numba", "logitd"} & set(modules)


def test_threads_and_clients_get_their_own_answers(deployment):
    samples = make_samples(2000)
    deployment.start().ready()
    clients = deployment.client(), deployment.client()
    for sample in samples:
        clients[0].learn(**sample)
    version = deployment.learned(len(samples)).version
    eventually(lambda: clients[0].predict({"gone": None}).version == version)

    rows, _ = columns(samples[:400])
    expected = model_of(samples).predict_proba(rows).tolist()
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda n: clients[n % 2].predict(rows[n]), range(len(rows))))
    assert [reply.probability for reply in replies] == expected
    assert clients[1].predict_many(rows).probabilities == expected

    with pytest.raises(ReplyError, match="instance 1: the features are") as error:
        clients[0].predict_many([{}, "text"])
    assert error.value.code == "bad_features"


def test_no_reply_is_a_timeout_and_the_request_then_expires(deployment):
    with pytest.raises(TimeoutError, match="is a server reading"):
        deployment.client().predict({}, timeout=0.2)
    deployment.start("--role", "serve")
    [reply] = deployment.consume(deployment.topic("predictions"), 1)
    assert b'"expired"' in reply.value()


def test_a_message_that_kafka_refuses_raises(deployment):
    deployment.create_topic(deployment.topic("samples"), **{"max.message.bytes": "1000"})
    client = deployment.client()
    client.learn({"text": "x" * 5000}, 1)
    with pytest.raises(DeliveryError):
        client.flush()
    with pytest.raises(DeliveryError):
        client.predict({"text": "x" * 2_000_000})


def test_a_topic_that_the_user_named_must_exist(deployment):
    with pytest.raises(MissingTopicError, match="'nowhere' does not exist"):
        deployment.client(samples_topic="nowhere").learn({}, 1)


def test_an_unreachable_broker_is_a_connection_error():
    with Client(f"127.0.0.1:{free_port()}") as client, pytest.raises(ConnectionError):
        client.predict({})


def test_the_asyncio_client_gives_the_same_answers_and_errors(deployment):
    samples = make_samples(2000)
    rows, _ = columns(samples[:500])

    async def use(client):
        async with client:
            with pytest.raises(TimeoutError, match="is a server reading"):
                await client.predict({}, timeout=0.2)
            deployment.start()
            await asyncio.gather(*(client.learn(**sample) for sample in samples))
            await client.label("r1", 1)
            await client.flush()
            version = deployment.learned(len(samples)).version
            while (await client.predict({})).version != version:
                pass
            with pytest.raises(ReplyError, match="bad_features"):
                await client.predict("text")
            replies = await asyncio.gather(*map(client.predict, rows))
            return [reply.probability for reply in replies], await client.predict_many(rows)

    each, together = asyncio.run(use(AsyncClient(deployment.kafka, deployment.model, timeout=120)))
    assert each == together.probabilities == model_of(samples).predict_proba(rows).tolist()
    assert deployment.consume(deployment.topic("labels"), 1)[0].value() == b'{"id":"r1","label":1}'
