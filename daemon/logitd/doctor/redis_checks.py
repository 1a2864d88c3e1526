"""Checks Redis, the rights in it, and the model that it holds."""

from collections.abc import Generator, Iterator
from typing import Any

from redis import Redis, RedisError, ResponseError

from logitd.api.draft import Draft
from logitd.api.loading import recover
from logitd.api.storing import LEAST_ROOM
from logitd.doctor.finding import Finding
from logitd.errors import DamagedStateError
from logitd.model.settings import ModelSettings
from logitd.model.table import CHANGED
from logitd.settings import Settings
from logitd.state.header import Header
from logitd.store.commits import Commits
from logitd.store.connection import REDIS_ERRORS, key, open_redis
from logitd.store.lease import Lease

PROBE = "probe:"
RESTORE = "check the redis setting, restore Redis, `logitd import`, or `logitd run --start-afresh`"
WORKING_COPIES = 5  # of a snapshot, besides the restore points


def check_redis(settings: Settings, was_read: bool) -> Iterator[Finding]:
    try:
        with open_redis(settings) as redis:
            commits = Commits(redis, settings.model)
            commits.tip()
            yield Finding("ok", "Redis answers")
            yield _check_rights(redis, settings)
            head = yield from _check_model(commits, settings, was_read)
            yield from _check_server(redis, settings, head.size if head else 0)
    except REDIS_ERRORS as error:
        fix = "check the redis URL, its user's rights and password, and the certificates"
        yield Finding("error", f"cannot use Redis: {error}", fix)


def _check_rights(redis: Redis, settings: Settings) -> Finding:
    """Does what the role does, on keys of its own."""
    commits, learns = Commits(redis, settings.model, PROBE), settings.role != "serve"
    try:
        commits.after(0, 0.001)
        commits.kept()
        if learns:
            lease = Lease(redis, settings.model, PROBE)
            lease.hold()
            lease.release()
            draft = Draft(commits, ModelSettings(table_bits=8), blank=True)
            draft.model.rule.tables["weights"].marks[0] = CHANGED
            version = draft.commit(None).version
            draft.audit()
            commits.forget(before=version + 1, but=set())
            redis.unlink(key(settings.model, f"{PROBE}log"))
    except RedisError as error:
        fix = "mend what Redis names; docs/security.md lists the rights that logitd needs"
        return Finding("error", f"cannot {'commit' if learns else 'follow commits'}: {error}", fix)
    return Finding("ok", f"may {'commit to' if learns else 'follow commits in'} Redis")


def _check_model(
    commits: Commits, settings: Settings, was_read: bool
) -> Generator[Finding, None, Header | None]:
    """Returns the snapshot that the model builds on."""
    try:
        head, found = commits.head(), recover(commits)
    except DamagedStateError as error:
        yield Finding("error", f"the stored model is lost: {error}", RESTORE)
        return None
    if not (head and found):
        lost = Finding(
            "error", "Redis has no version of the model, but Kafka has its offsets", RESTORE
        )
        yield lost if was_read else Finding("ok", "there is no model yet; it will start blank")
        return None
    whole = found.chain[-1]
    if whole.version < head.version:
        fix = f"start a learner: it falls back to version {whole.version}, and learns on from there"
        yield Finding("warning", f"version {head.version} is damaged", fix)
    else:
        yield Finding("ok", f"version {whole.version} is whole")
    if settings.role != "serve" and (
        differences := settings.model_settings.differences(whole.settings)
    ):
        fix = "use the stored settings, or another model name"
        yield Finding(
            "error", f"the stored model has other settings: {'; '.join(differences)}", fix
        )
    if whole.progress.gaps:
        fix = "`logitd status` lists them; raise the topic's retention, or keep a learner running"
        yield Finding("warning", "Kafka had lost offsets that the learner was to read", fix)
    if found.chain[0].size > settings.history_megabytes * 2**20:
        fix = f"raise history_megabytes to several times {found.chain[0].size / 2**20:.0f}"
        yield Finding("warning", "no restore point fits the budget", fix)
    return found.chain[0]


def _check_server(redis: Any, settings: Settings, snapshot_size: int) -> Iterator[Finding]:
    try:
        info = redis.info()
    except ResponseError:
        fix = "allow this user +info, or check appendonly and maxmemory-policy yourself"
        yield Finding("warning", "cannot see whether Redis persists and evicts", fix)
        return
    if int(str(info["redis_version"]).partition(".")[0]) < 7:
        yield Finding("error", f"Redis is version {info['redis_version']}", "use Redis 7 or later")
    if info.get("aof_enabled"):
        yield Finding("ok", "Redis persists every write")
    else:
        text = "Redis has no append-only file: a restart loses recent versions, or all"
        yield Finding("warning", text, "set `appendonly yes`")
    limit, policy = info.get("maxmemory", 0), info.get("maxmemory_policy", "")
    if policy.startswith("allkeys"):
        text = f"Redis may evict the model's keys, by {policy}"
        yield Finding("error" if limit else "warning", text, "set `maxmemory-policy noeviction`")
    else:
        yield Finding("ok", "Redis does not evict the model's keys")
    need = WORKING_COPIES * max(snapshot_size, LEAST_ROOM) + settings.history_megabytes * 2**20
    if 0 < limit < need:
        text = f"the model may grow to {need >> 20:,} MB, and maxmemory is {limit >> 20:,} MB"
        yield Finding("warning", text, "raise maxmemory, or lower history_megabytes")
