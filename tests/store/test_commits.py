import pytest
from msgspec.structs import replace

from logitd.api.draft import Draft
from logitd.api.loading import restore
from logitd.api.replica import Replica
from logitd.api.storing import upload
from logitd.errors import ConfigError, DamagedStateError
from logitd.model.settings import ModelSettings
from logitd.state.rows import used_rows
from logitd.store.commits import CommitRefusedError, Entry
from logitd.store.connection import key
from logitd.store.history import prune
from logitd.store.lease import Lease
from logitd.store.settings import StoreSettings
from tests.support.samples import columns, make_samples, state_of

SAMPLES = make_samples(20_000)


def draft_of(deployment, **settings):
    return Draft(deployment.commits, ModelSettings(**settings))


def learn_and_commit(draft, samples):
    draft.model.learn(*columns(samples))
    draft.progress.samples_learned += len(samples)
    head = draft.commit(None)
    prune(draft.commits, StoreSettings(history_hours=0))
    return head


def test_a_commit_costs_what_changed(deployment):
    draft = draft_of(deployment)
    first = learn_and_commit(draft, SAMPLES)
    second = learn_and_commit(draft, SAMPLES[:1])
    assert (first.is_snapshot, second.is_snapshot) == (True, False)
    assert second.size < 2000 < first.size / 100
    assert state_of(deployment.stored_model()) == state_of(draft.model)


def test_snapshots_bound_what_redis_holds_and_followers_keep_up(deployment):
    draft, prompt, late = draft_of(deployment), Replica.of(deployment.commits), None
    headers = []
    for sample in SAMPLES[:500]:
        headers.append(learn_and_commit(draft, [sample]))
        late = late or Replica.of(deployment.commits)
        prompt.catch_up(deployment.commits, 0.001)
        assert prompt.version == headers[-1].version
    late.catch_up(deployment.commits, 0.001)

    versions = [header.version for header in headers]
    assert versions == sorted(set(versions))
    assert sum(header.is_snapshot for header in headers) == 4
    kept = deployment.redis.xlen(key(deployment.model, "log"))
    assert len(deployment.redis.keys(key(deployment.model, "rows:*"))) == kept < 260
    assert state_of(prompt.model) == state_of(late.model) == state_of(draft.model)


def test_a_stale_learner_is_refused_and_its_rows_expire(deployment):
    learn_and_commit(draft_of(deployment), SAMPLES[:10])
    stale, fresh = draft_of(deployment), draft_of(deployment)
    head = learn_and_commit(fresh, SAMPLES[10:20])
    with pytest.raises(CommitRefusedError):
        learn_and_commit(stale, SAMPLES[10:30])
    late = upload(
        deployment.commits,
        stale.model,
        used_rows(stale.model.tables),
        progress=stale.progress,
        quality=None,
    )
    with pytest.raises(CommitRefusedError):
        deployment.commits.append(late, Entry(stale.head.version, stale.head.id))
    assert deployment.commits.head() == head
    lifetimes = map(deployment.redis.ttl, deployment.redis.keys(key(deployment.model, "rows:*")))
    assert sorted(lifetime > 0 for lifetime in lifetimes) == [False, False, True]


def test_a_commit_sent_twice_lands_once(deployment):
    head = learn_and_commit(draft_of(deployment), SAMPLES[:10])
    assert deployment.commits.append(replace(head, version=0), Entry()) == head
    assert deployment.redis.xlen(key(deployment.model, "log")) == 1


def test_a_follower_leaves_a_commit_that_redis_lost(deployment):
    draft = draft_of(deployment)
    learn_and_commit(draft, SAMPLES[:10])
    lost = learn_and_commit(draft, SAMPLES[10:20])
    replica = Replica.of(deployment.commits)
    deployment.redis.xdel(key(deployment.model, "log"), f"{lost.version}-0")
    deployment.redis.hdel(key(deployment.model, "index"), f"{lost.version}:{lost.id}")

    draft = draft_of(deployment)
    assert learn_and_commit(draft, SAMPLES[10:40]).version > lost.version
    replica.catch_up(deployment.commits, 0.001)
    assert state_of(replica.model) == state_of(draft.model)


@pytest.mark.parametrize("damage", ["evicted", "cut short", "of another type", "header lost"])
def test_damage_leads_to_the_last_whole_version_and_then_to_a_snapshot(deployment, damage):
    draft, redis = draft_of(deployment), deployment.redis
    good = learn_and_commit(draft, SAMPLES[:10])
    replica = Replica.of(deployment.commits)
    victim, _ = (learn_and_commit(draft, SAMPLES[:10]) for _ in range(2))
    rows = key(deployment.model, f"rows:{victim.id}")
    if damage == "evicted":
        redis.delete(rows)
    elif damage == "cut short":
        redis.hset(rows, "0", redis.hget(rows, "0")[:-1])
    elif damage == "of another type":
        redis.set(rows, "text")
    else:
        redis.xdel(key(deployment.model, "log"), f"{victim.version}-0")
        redis.hset(key(deployment.model, "index"), f"{victim.version}:{victim.id}", "text")
    with pytest.raises(DamagedStateError):
        replica.catch_up(deployment.commits, 0.001)
    assert replica.header == Replica.of(deployment.commits).header == good

    draft = draft_of(deployment)
    assert (draft.progress.samples_learned, state_of(draft.model)) == (10, state_of(replica.model))
    assert learn_and_commit(draft, SAMPLES[10:20]).is_snapshot
    replica.catch_up(deployment.commits, 0.001)
    assert state_of(replica.model) == state_of(draft.model)


def test_old_snapshots_stay_as_restore_points(deployment):
    draft, states = draft_of(deployment), {}
    for sample in SAMPLES[:700]:
        draft.model.learn(*columns([sample]))
        if (head := draft.commit(None)).is_snapshot:
            states[head.version] = state_of(draft.model)
            prune(deployment.commits, StoreSettings())
    points = [header for header in deployment.commits.kept() if header.is_snapshot]
    assert {p.version: state_of(restore(deployment.commits, p)) for p in points} == states
    assert len(states) == 6
    assert len(deployment.commits.kept()) < 260


def test_other_settings_are_refused_by_name(deployment):
    learn_and_commit(draft_of(deployment), SAMPLES[:10])
    with pytest.raises(ConfigError, match=r"table_bits is 16 but was 20\. .*another --model"):
        draft_of(deployment, table_bits=16)


def test_the_lease_has_one_holder_and_passes_on_release(deployment):
    first, second = (Lease(deployment.redis, deployment.model) for _ in range(2))
    assert (first.hold(), second.hold()) == (True, False)
    first.release()
    assert (second.hold(), first.hold()) == (True, False)
