"""`make deploy-check`: the chart against a real API server, with no nodes behind it."""

import json
import ssl
from contextlib import ExitStack, suppress
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

import pytest
import trustme
import yaml

from logitd.local.process import HOST, Process, free_port
from logitd.local.programs import Program
from tests.support.chart import helm
from tests.support.waiting import eventually

ETCD = Program("etcd", range(3, 4), "etcd", "3")
API_SERVER = Program("kube-apiserver", range(1, 2), "kubernetes-server", "1")
TOKEN = "check"
GROUPS = {"ServiceMonitor": "monitoring.coreos.com/v1", "ScaledObject": "keda.sh/v1alpha1"}


@pytest.fixture
def api(tmp_path):
    """A function that posts an object; it knows the address."""
    authority, port = trustme.CA(), free_port()
    authority.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "pem")
    authority.cert_pem.write_to_path(tmp_path / "ca")
    (tmp_path / "tokens").write_text(f"{TOKEN},admin,1,system:masters")
    store, peers = (f"http://{HOST}:{free_port()}" for _ in range(2))
    etcd = {"data-dir": tmp_path / "etcd", "listen-peer-urls": peers}
    etcd |= {"listen-client-urls": store, "advertise-client-urls": store}
    server = {"etcd-servers": store, "bind-address": HOST, "secure-port": port}
    server |= {"advertise-address": HOST, "endpoint-reconciler-type": "none"}
    server |= {"token-auth-file": tmp_path / "tokens", "service-account-issuer": "check"}
    server |= dict.fromkeys(["tls-cert-file", "tls-private-key-file"], pem)
    server |= dict.fromkeys(["service-account-key-file", "service-account-signing-key-file"], pem)
    tls = ssl.create_default_context(cafile=tmp_path / "ca")
    opener = build_opener(ProxyHandler({}), HTTPSHandler(context=tls))

    def call(path, body=None):
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        return opener.open(Request(call.url + path, body and json.dumps(body).encode(), headers))

    def is_ready():
        with suppress(OSError):
            return call("/readyz")

    call.url = f"https://{HOST}:{port}"
    with ExitStack() as stack:
        for program, flags in ((ETCD, etcd), (API_SERVER, server)):
            command = [program.path(), *(f"--{name}={value}" for name, value in flags.items())]
            stack.enter_context(
                Process(program.command, command, tmp_path / f"{program.command}.log")
            )
        eventually(is_ready)
        yield call


def define(api, kind):
    """Stands in for an operator's own definition, and takes any fields."""
    (group, version), plural = GROUPS[kind].split("/"), f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}}
    spec["versions"] = [{"name": version, "served": True, "storage": True, "schema": schema}]
    definition = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
    api("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)


def test_the_api_server_takes_every_object_under_the_restricted_pod_standard(api, tmp_path):
    for kind in GROUPS:
        define(api, kind)
    labels = {"pod-security.kubernetes.io/warn": "restricted"}
    api("/api/v1/namespaces", {"metadata": {"name": "shop", "labels": labels}})
    flags = (
        f"--kube-apiserver={api.url}",
        f"--kube-token={TOKEN}",
        f"--kube-ca-file={tmp_path / 'ca'}",
    )
    eventually(lambda: helm("install", "--dry-run=server", *flags, "shop").returncode == 0, 30)

    # Helm's dry run does not send the objects themselves.
    objects = [*filter(None, yaml.safe_load_all(helm("template", "shop").stdout))]
    assert len(objects) == 13
    for found in objects:
        root = "/api/v1" if found["apiVersion"] == "v1" else f"/apis/{found['apiVersion']}"
        path = f"{root}/namespaces/shop/{found['kind'].lower()}s?dryRun=All&fieldValidation=Strict"
        reply = api(path, found)
        assert (reply.status, reply.headers["Warning"]) == (201, None)
