import threading
from collections import Counter
from itertools import count

import pytest

from jaxnmt.search.queues import QUEUES_IN_FLIGHT, on_all_devices


def test_groups_of_three_tasks_fill_eight_devices_evenly_and_come_back_in_order():
    full = threading.Barrier(8 * QUEUES_IN_FLIGHT, timeout=30)  # It breaks unless all are busy.

    def task(device):
        full.wait()
        return device

    found = list(on_all_devices(((number, [(1, task)] * 3) for number in range(32)), 8))
    assert [number for number, _ in found] == list(range(32))
    assert Counter(x for _, devices in found for x in devices) == dict.fromkeys(range(8), 12)


def test_tasks_of_unequal_size_are_shared_by_their_size():
    sizes, work = [9, 5, 3, 3, 3, 3, 2, 2, 2], Counter()
    for _, devices in on_all_devices([(0, [(size, int) for size in sizes])] * 5, 8):
        for device, size in zip(devices, sizes, strict=True):
            work[device] += size
    assert all(16 <= work[device] <= 24 for device in range(8))


@pytest.mark.parametrize("tasks", [0, 1, 50])
def test_an_endless_stream_is_read_only_a_little_ahead(tasks):
    numbers = count()
    stream = on_all_devices(((number, [(1, str)] * tasks) for number in numbers), 1)
    assert next(stream) == (0, ["0"] * tasks)
    stream.close()
    assert next(numbers) <= 2 * QUEUES_IN_FLIGHT + 1


def test_a_tasks_error_reaches_the_reader():
    with pytest.raises(ZeroDivisionError):
        list(on_all_devices([("first", [(1, str)]), ("second", [(1, lambda x: 1 / x)])], 1))
