from contextlib import closing

import pytest

from logitd.broker.requests import Requests
from logitd_client.cluster import ensure_topics
from tests.support.waiting import eventually


# The producer's thread is ended with `SystemExit`.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_closing_abandons_a_reply_whose_partition_has_no_leader(deployment):
    deleted = f"{deployment.model}.replies"
    ensure_topics(deployment.connection, ["requests", "predictions"])
    deployment.create_topic(deleted)
    with closing(Requests(deployment.connection, from_now_on=False)) as requests:
        replies = requests.replies
        replies.send((deleted, 0), b"{}")
        replies.flush()
        deployment.admin.delete_topics([deleted])
        eventually(lambda: not requests.watch.partition_counts([deleted]))
        replies.send((deleted, 0), b"{}")
        eventually(lambda: requests.poll() or not replies._knows(deleted, 0))
    assert not replies._is_empty()
    assert deleted not in deployment.admin.list_topics()
