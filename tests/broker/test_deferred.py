from logitd.broker.deferred import OBJECT_OVERHEAD_BYTES, DeferredRequests
from logitd.broker.records import Message

REQUEST_BYTES = 1000


def append_request(deferred, partition, offset):
    value = bytes(REQUEST_BYTES - OBJECT_OVERHEAD_BYTES)
    deferred.append(partition, Message(offset, None, value, []), timestamp_ms=0)


def fill_partition(deferred, partition):
    count = 0
    while not deferred.is_full(partition):
        append_request(deferred, partition, count)
        count += 1
    return count


def test_partitions_are_served_round_robin_and_each_in_offset_order():
    deferred = DeferredRequests()
    for partition, offset in [(0, 1), (0, 2), (0, 3), (1, 11), (1, 12), (2, 21)]:
        append_request(deferred, partition, offset)
    assert [deferred.pop_next().message.offset for _ in range(4)] == [1, 11, 21, 2]
    assert deferred.get_first_offsets() == {0: 3, 1: 12}


def test_a_full_partition_leaves_space_for_others_within_the_capacity():
    deferred = DeferredRequests(capacity_bytes=128 * REQUEST_BYTES)
    counts = [fill_partition(deferred, partition) for partition in range(200)]
    assert counts[:3] == [64, 32, 16]
    assert sum(counts) == 128

    for partition in range(200):
        deferred.discard_partition(partition)
    assert not deferred
    assert fill_partition(deferred, 0) == 64
