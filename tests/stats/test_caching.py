from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from discordant.stats.caching import cached_property


def test_two_objects_are_worked_on_at_once_and_each_only_once():
    both_inside = Barrier(2, timeout=20)

    class Model:
        @cached_property
        def matched(self):
            return both_inside.wait()

    models = [Model(), Model()]
    with ThreadPoolExecutor(2) as threads:
        found = list(threads.map(lambda model: model.matched, models))
    assert sorted(found) == [0, 1] and [model.matched for model in models] == found
