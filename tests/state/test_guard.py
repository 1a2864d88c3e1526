"""State that this version does not fully understand is refused by name."""

import msgspec
import pytest
from msgspec import inspect

from logitd import Model
from logitd.api.storing import save
from logitd.errors import UnsupportedStateError
from logitd.state import envelope
from logitd.state.envelope import seal, unseal
from logitd.state.header import Header
from logitd.state.progress import Progress
from logitd.store.connection import key
from tests.support.samples import make_samples, model_of
from tests.support.waiting import eventually

EXTRA_TABLE = ["trees", b"\0\0\0\0", b"x", 1]


def add_part(*rows):
    return lambda saved: saved["parts"].append(seal([*rows]))


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda saved: saved["header"]["settings"].update(task="multiclass"), "task"),
        (lambda saved: saved["header"]["settings"].update(rule="forest"), "forest"),
        (lambda saved: saved["header"].update(catalog=[]), "catalog"),
        (lambda saved: saved["header"]["progress"].update(samples_filtered=1), "samples_filtered"),
        (lambda saved: saved.update(signature=""), "signature"),
        (add_part(EXTRA_TABLE), "trees"),
        (add_part(["weights", b"\0\0\0\0", bytes(80), 2**14]), "weights"),
    ],
)
def test_a_file_with_an_unknown_key_value_or_table_is_refused(tmp_path, change, name):
    path = tmp_path / "model.logitd"
    save(path, model_of(make_samples(10)), Progress(), None)
    saved = unseal(path.read_bytes(), dict)
    change(saved)
    path.write_bytes(seal(saved))
    with pytest.raises(UnsupportedStateError, match=f"{name}.*Upgrade logitd"):
        Model.load(path)


def test_a_later_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(envelope, "FORMAT", 3)
        sealed = seal([])
    with pytest.raises(UnsupportedStateError, match="format 3, and the newest known is 2"):
        unseal(sealed, list)


def iterate_structs(node):
    if isinstance(node, inspect.StructType):
        yield node
    if isinstance(node, msgspec.Struct):
        node = msgspec.structs.astuple(node)
    for child in node if isinstance(node, tuple) else ():
        yield from iterate_structs(child)


def test_every_stored_struct_forbids_unknown_fields():
    structs = {s.cls.__name__: s for s in iterate_structs(inspect.type_info(Header))}
    assert {"Cursor", "Arrival", "Quality"} < structs.keys()
    assert [name for name, struct in structs.items() if not struct.forbid_unknown_fields] == []


@pytest.mark.parametrize("unknown_name", ["task", "trees"])
def test_a_running_daemon_keeps_serving_its_last_version(deployment, unknown_name):
    daemon, client = deployment.start().ready(), deployment.client()
    deployment.produce("samples", make_samples(100))
    head = deployment.learned(100)
    eventually(lambda: client.predict({}).version == head.version)
    expected = client.predict({"x": 1}, id=0)

    header = unseal(deployment.commits.tip().sealed, dict) | {"id": "later", "parent": head.id}
    header |= {"base": head.snapshot_version, "parts": 1}
    cleared_core = ["core", b"\0\0\0\0", bytes(Model().tables["core"].rows.nbytes), 1]
    if unknown_name == "task":
        header["settings"]["task"] = "multiclass"
    part = seal([cleared_core, EXTRA_TABLE])
    deployment.redis.hset(key(deployment.model, "rows:later"), "0", bytes(part))
    entry = {"id": "later", "header": bytes(seal(header))}
    deployment.redis.xadd(key(deployment.model, "log"), entry, f"{head.version + 10_000}-0")

    eventually(lambda: daemon.get("/readyz")[1].count(unknown_name) == 2)
    assert client.predict({"x": 1}, id=0) == expected
    assert daemon.get("/healthz")[0] == 200
    restarted = deployment.start("--role", "learn")
    daemon.stop()
    assert restarted.process.wait(120) == 1
    assert unknown_name in restarted.log
