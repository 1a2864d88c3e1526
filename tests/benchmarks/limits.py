"""What a message costs as it nears each limit, and just past it."""

from logitd import Model
from logitd.model.features.batches import Texts
from logitd.model.features.faults import MAX_BYTES, MAX_FEATURES
from logitd.service.answers import answer
from logitd.settings import Settings
from logitd.wire.requests import MAX_EXPLAINED_BYTES, MAX_INSTANCES, read_request
from tests.benchmarks.bench import table, timed


def run(bench):
    model, settings = Model(), Settings()

    def learn(message):
        model.rule.learn(model.read_samples(Texts.of([message])))

    def reply(message):
        answer([read_request(message, 0)], model, 0, settings)

    cases = {
        "bytes": (MAX_BYTES, learn, lambda n: b'{"label":1,"features":["%s"]}' % (b"x" * (n - 27))),
        "features": (
            MAX_FEATURES,
            learn,
            lambda n: b'{"label":1,"features":[%s1]}' % (b"1," * (n - 1)),
        ),
        "instances": (
            MAX_INSTANCES,
            reply,
            lambda n: b'{"instances":[%s[1]]}' % (b"[1]," * (n - 1)),
        ),
    }
    cases["bytes to explain"] = (
        MAX_EXPLAINED_BYTES,
        reply,
        lambda n: b'{"explain":true,"features":[%s1]}' % (b"10," * (n // 3 - 20)),
    )
    shares = 0.01, 0.1, 1, 10
    row = table("Limits, in ms a message", "", *(f"{share:g} of the limit" for share in shares))
    for name, (limit, handle, make) in cases.items():
        messages = [make(int(limit * share)) for share in shares]
        seconds = (min(timed(handle, message) for _ in range(5)) for message in messages)
        row(name, *(f"{1000 * second:.2f}" for second in seconds))
