import itertools
import threading

import pytest

from tocsin.pipeline.ahead import ahead


def test_items_keep_their_order_and_an_error_its_place():
    def items():
        yield from (0, None, 2)
        raise KeyError("third")

    seen = []
    with pytest.raises(KeyError, match="third"):
        seen.extend(ahead(items()))
    assert seen == [0, None, 2]


def test_only_one_item_is_made_ahead_and_the_thread_ends_with_the_reader():
    threads, source = threading.active_count(), itertools.count()
    items = ahead(source)
    assert [next(items), next(items)] == [0, 1]
    items.close()
    assert (next(source), threading.active_count()) == (3, threads)
