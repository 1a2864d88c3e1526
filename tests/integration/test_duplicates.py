import json

from tests.support.samples import make_samples, model_of, state_of
from tests.support.waiting import eventually


def test_resent_samples_are_counted_and_not_learned_across_a_restart(deployment):
    samples = [{"id": index} | sample for index, sample in enumerate(make_samples(3000))]
    deployment.produce("samples", samples[:1000] * 2 + samples[1000:2000])
    daemon = deployment.start("--role", "learn")
    deployment.learned(2000)
    daemon.kill()

    deployment.produce("samples", samples[1000:2000] + samples[2000:] * 2)
    daemon = deployment.start("--role", "learn")
    eventually(lambda: daemon.metric("samples_duplicate_total") == 2000)
    status = deployment.json_of("status")
    assert (status["samples_learned"], status["samples_duplicate"]) == (3000, 3000)
    assert status["quality"]["samples"] == 1000
    assert state_of(deployment.stored_model()) == state_of(model_of(samples))


def test_every_pass_of_send_is_learned(deployment):
    path = deployment.folder / "samples.jsonl"
    lines = (json.dumps({"id": index} | sample) for index, sample in enumerate(make_samples(200)))
    path.write_text("\n".join(lines))
    deployment.start("--role", "learn")
    deployment.command("send", path, "--passes", 3, check=True)
    assert deployment.learned(600).progress.samples_duplicate == 0
