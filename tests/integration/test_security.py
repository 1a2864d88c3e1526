"""A Kafka and a Redis that want TLS and passwords, and grant only the rights that the docs list."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import trustme
from cryptography.hazmat.primitives import serialization as pem
from kafka.admin import (
    ACL,
    ACLFilter,
    ACLOperation,
    ACLPermissionType,
    ResourcePattern,
    ResourceType,
    UserScramCredentialUpsertion,
)

from logitd.local.process import HOST, free_port
from logitd.local.servers import redis_server
from logitd_client import Client
from tests.support.deployment import Deployment
from tests.support.rig import Server, broker
from tests.support.samples import make_samples, model_of, state_of
from tests.support.waiting import eventually

PAGE = (Path(__file__).parents[2] / "docs/security.md").read_text()
KAFKA_RIGHTS = re.findall(r"^\| (\w+) \| ([A-Z]+) \| (\w+) \| `(.*)` \|", PAGE, re.M)
REDIS_RIGHTS = re.findall(r"^ACL SETUSER .*", PAGE, re.M)
SECRET = "hunter2-secret"
USERS = "learner", "server", "client"
LISTENERS = {"TLS": "SSL", "MUTUAL": "SSL", "SASLTLS": "SASL_SSL", "SASL": "SASL_PLAINTEXT"}
SAMPLES = make_samples(200)


def write_identity(path, authority, name, password=None):
    identity = authority.issue_cert(HOST, common_name=name)
    key = pem.load_pem_private_key(identity.private_key_pem.bytes(), None)
    cipher = pem.BestAvailableEncryption(password.encode()) if password else pem.NoEncryption()
    text = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, cipher)
    path.write_bytes(text + identity.cert_chain_pems[0].bytes())
    return str(path)


def secure_broker(folder, files, addresses):
    server, controller = broker(folder / "kafka"), f"{HOST}:{free_port()}"
    listeners = {"PLAINTEXT": server.address, "CONTROLLER": controller, **addresses}
    protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **LISTENERS}
    login = "org.apache.kafka.common.security.{}LoginModule required {};".format
    server.more |= {
        "listeners": ",".join(f"{name}://{address}" for name, address in listeners.items()),
        "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
        "controller.quorum.voters": f"1@{controller}",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "auto.create.topics.enable": "false",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": files.host,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": files.ca,
        "ssl.principal.mapping.rules": "RULE:^.*CN=([^,]*).*$/$1/",
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
    }
    for prefix in ("listener.name.sasl", "listener.name.sasltls"):
        passwords = " ".join(f'user_{user}="{SECRET}"' for user in USERS)
        server.more[f"{prefix}.plain.sasl.jaas.config"] = login("plain.Plain", passwords)
        for bits in (256, 512):
            server.more[f"{prefix}.scram-sha-{bits}.sasl.jaas.config"] = login("scram.Scram", "")
    return server


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("secure"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    (folder / "password").write_text(f"{SECRET}\r\n")
    files = SimpleNamespace(ca=str(folder / "ca.pem"), password=str(folder / "password"))
    files.host = write_identity(folder / "host.pem", authority, "host")
    files.client = write_identity(folder / "client.pem", authority, "client", SECRET)
    addresses, tls_port = {name: f"{HOST}:{free_port()}" for name in LISTENERS}, free_port()
    tls = {"tls-port": tls_port, "tls-cert-file": files.host, "tls-key-file": files.host}
    with (
        secure_broker(folder, files, addresses).start() as kafka,
        Server(redis_server, folder / "redis", tls | {"tls-auth-clients": "no"}).start() as redis,
        Deployment(kafka.address, f"redis://{redis.address}", "default", folder) as anyone,
    ):
        for user in USERS:
            for mechanism in ("SCRAM-SHA-256", "SCRAM-SHA-512"):
                upsertion = UserScramCredentialUpsertion(user, mechanism, SECRET)
                anyone.admin.alter_user_scram_credentials([upsertion])
        yield SimpleNamespace(
            files=files, kafka=addresses, redis=f"{HOST}:{tls_port}", open=anyone.settings
        )


def acl(user, right, kind, name, make=ACL):
    pattern = ResourcePattern(ResourceType[kind.upper()], name)
    return make(f"User:{user}", "*", ACLOperation[right], ACLPermissionType.ALLOW, pattern)


@pytest.fixture
def servers(secure):
    return secure.open["kafka"], secure.open["redis"]


@pytest.fixture
def as_user(secure, deployment):
    """Creates the topics and grants the rights; gives a function for a user's settings."""
    for kind in ("samples", "rejected", "requests", "predictions"):
        deployment.create_topic(deployment.topic(kind))
    rights = [(*right, name.replace("NAME", deployment.model)) for *right, name in KAFKA_RIGHTS]
    assert not deployment.admin.create_acls([acl(*right) for right in rights])["failed"]
    for line in REDIS_RIGHTS:
        words = line.replace("NAME", deployment.model).replace("PASSWORD", SECRET).split()
        deployment.redis.execute_command(*words)

    def settings(user, mechanism="SCRAM-SHA-512"):
        return {
            "kafka": secure.kafka["SASLTLS"],
            "kafka_ca_file": secure.files.ca,
            "kafka_sasl": mechanism,
            "kafka_username": user,
            "kafka_password_file": secure.files.password,
            "redis": f"rediss://{user}@{secure.redis}?ssl_ca_certs={secure.files.ca}",
            "redis_password": SECRET,
            "log_level": "debug",
        }

    return settings


def test_the_daemon_and_every_command_work_with_the_least_rights(deployment, as_user, tmp_path):
    learner, server, client = as_user("learner"), as_user("server", "PLAIN"), as_user("client")
    daemons = [deployment.start(role="learn", **learner), deployment.start(role="serve", **server)]
    (tmp_path / "samples").write_text("\n".join([*map(json.dumps, SAMPLES), '{"label": 1}']))
    done = [deployment.command("send", tmp_path / "samples", **client)]
    version = deployment.learned(200).version
    eventually(lambda: daemons[1].metric("model_version") == version)
    for settings, *words in [
        (client, "predict", "{}"),
        (server, "status"),
        (server, "versions"),
        (server, "export", tmp_path / "model"),
        (server, "doctor", "--role", "serve"),
        (learner, "doctor", "--role", "learn"),
        (learner, "rollback", "0s", "--skip"),
        (learner, "import", tmp_path / "model", "--force"),
    ]:
        done.append(deployment.command(*words, **settings))
    assert [(command.returncode, command.args) for command in done if command.returncode] == []
    deployment.produce("samples", SAMPLES)
    deployment.learned(400)
    assert state_of(deployment.stored_model()) == state_of(model_of(SAMPLES * 2))
    assert deployment.consume(deployment.topic("rejected"), 1)
    eventually(lambda: deployment.mirrored() == 401)

    texts = [daemon.ready().get("/metrics")[1] + daemon.log for daemon in daemons]
    assert not any(SECRET in text for text in texts + [c.stdout + c.stderr for c in done])


def test_fetches_of_megabytes_arrive_over_tls(deployment, as_user):
    learner, samples = as_user("learner"), make_samples(3000)
    deployment.produce("samples", [sample | {"padding": "x" * 8000} for sample in samples])
    deployment.start(role="learn", **learner)
    deployment.learned(3000)
    assert state_of(deployment.stored_model()) == state_of(model_of(samples))
    assert deployment.daemons[0].metric("setbacks_total") == 0


@pytest.mark.parametrize("way", ["TLS", "MUTUAL", "PLAIN", "SCRAM-SHA-256", "unverified"])
def test_the_client_connects(secure, deployment, as_user, way):
    trust = {"kafka_ca_file": secure.files.ca}
    identity = {"kafka_cert_file": secure.files.client, "kafka_key_password": SECRET}
    sasl = {"kafka_sasl": way, "kafka_username": "client", "kafka_password": SECRET}
    listener, options = {
        "TLS": ("TLS", trust),
        "MUTUAL": ("MUTUAL", trust | identity),
        "unverified": ("TLS", {"kafka_tls": True, "kafka_tls_verify": False}),
    }.get(way, ("SASL", sasl))
    with Client(secure.kafka[listener], deployment.model, **options) as client:
        client.learn({"way": way}, 1)
    assert way.encode() in deployment.consume(deployment.topic("samples"), 1)[0].value()


def test_what_is_not_trusted_is_refused_by_name(secure, deployment, as_user):
    good = as_user("server")
    other_name = {name: good[name].replace(HOST, "localhost") for name in ("kafka", "redis")}
    wrong = {
        "kafka_password_file": "",
        "kafka_password": f"{SECRET}!",
        "redis_password": f"{SECRET}!",
    }
    for change, causes in [
        (
            {"kafka_ca_file": "", "kafka_tls": "true", "redis": f"rediss://{secure.redis}"},
            ["certificate verify failed"] * 2,
        ),
        (other_name, ["Hostname mismatch"] * 2),
        (wrong, ["Authentication failed|the password", "invalid username-password"]),
    ]:
        done = deployment.command("doctor", "--json", **good | change)
        errors = [found["text"] for found in json.loads(done.stdout) if found["level"] == "error"]
        assert [
            bool(re.search(cause, text)) for cause, text in zip(causes, errors, strict=True)
        ] == [True] * 2, errors
        assert (done.returncode, SECRET in done.stdout + done.stderr) == (1, False)


def test_doctor_names_the_missing_rights(deployment, as_user):
    findings = deployment.json_of("doctor", "--role", "learn", **as_user("server"))
    fixes = [finding["fix"] for finding in findings if finding["level"] == "error"]
    assert f"allow this user READ on the topic {deployment.topic('samples')}" in fixes
    assert f"allow this user WRITE on the topic {deployment.topic('rejected')}" in fixes
    assert "mend what Redis names" in fixes[-1]


def test_the_rejected_topic_cannot_be_written(deployment, as_user):
    name = deployment.topic("rejected")
    deployment.admin.create_acls([acl("learner", "DESCRIBE", "topic", name)])
    deployment.admin.delete_acls([acl("learner", "WRITE", "topic", name, ACLFilter)])
    daemon = deployment.start(role="learn", **as_user("learner"))
    deployment.produce("samples", SAMPLES[:100])
    deployment.learned(100)
    deployment.produce("samples", [b"bad", *SAMPLES[100:]])

    eventually(lambda: name in daemon.get("/readyz")[1])
    while daemon.metric("setbacks_total") < 4:
        assert "TopicAuthorizationFailed" in daemon.get("/readyz")[1]
    assert deployment.progress().samples_learned == 100
    deployment.admin.create_acls([acl("learner", "WRITE", "topic", name)])
    assert deployment.learned(200).progress.rejections == {"malformed": 1}
    assert deployment.consume(name, 1)[0].value() == b"bad"
    daemon.ready()


def test_a_reply_topic_that_cannot_be_written_stalls_nothing(deployment, as_user):
    closed, hidden = (f"{deployment.topic('predictions')}.{name}" for name in ("closed", "hidden"))
    for topic in (closed, hidden):
        deployment.create_topic(topic)
        request = {"id": topic, "features": {}}
        deployment.produce("requests", [request], headers={"kafka_replyTopic": topic})
    deployment.admin.create_acls([acl("server", "DESCRIBE", "topic", closed)])
    deployment.produce("requests", [{"id": "next", "features": {}}])
    deployment.start(role="serve", **as_user("server"))
    replies = deployment.replies_to([closed, hidden, "next"])
    assert replies[closed]["error"]["code"] == "undeliverable"
    assert replies[hidden]["error"]["code"] == "bad_route"
    assert replies["next"]["probability"] == 0.5
