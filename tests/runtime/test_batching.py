from itertools import count, islice

import pytest

from topicseg.runtime import batching


def record_batches(monkeypatch, items, seconds_per_item, max_size=8):
    """Return the results and the batch lengths of `map_in_batches`, under a simulated clock."""
    lengths = []
    monkeypatch.setattr(batching, "perf_counter", lambda: sum(lengths) * seconds_per_item)

    def negate_items(batch):
        lengths.append(len(batch))
        return [-item for item in batch]

    results = batching.map_in_batches(negate_items, items, lambda _: 1, max_size, jobs=1)
    return list(islice(results, 25)), lengths


@pytest.mark.parametrize("items", [range(25), count()], ids=["finite", "infinite"])
def test_map_in_batches_doubles_batches_up_to_max_size(monkeypatch, items):
    results, lengths = record_batches(monkeypatch, items, 0)
    assert results == [-item for item in range(25)]
    assert lengths[:5] == [1, 2, 4, 8, 8]


def test_map_in_batches_passes_single_items_to_slow_function(monkeypatch):
    assert record_batches(monkeypatch, range(4), 1) == ([0, -1, -2, -3], [1, 1, 1, 1])


def test_map_in_batches_isolates_oversized_item(monkeypatch):
    monkeypatch.setattr(batching, "perf_counter", lambda: 0)
    batches = batching.map_in_batches(lambda batch: [batch], [4, 1, 9, 1], abs, 8, jobs=1)
    assert list(batches) == [[4], [1], [9], [1]]
