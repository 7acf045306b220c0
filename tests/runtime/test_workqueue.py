from swcctl.runtime.workqueue import LONGEST_RETRY, WorkQueue


async def test_a_key_waits_once_and_never_runs_twice_at_a_time():
    queue = WorkQueue()
    for why in ("first", "second"):
        queue.add("a", why)
    key, wake = await queue.take()
    assert (key, wake.why, queue.depth) == ("a", "first", 0)
    queue.add("a", "while it runs")
    queue.add("b")
    assert (await queue.take())[0] == "b"
    queue.done("a")
    assert (await queue.take())[1].why == "while it runs"


async def test_retries_back_off_to_a_limit_and_a_later_delay_replaces_an_earlier():
    queue = WorkQueue()
    assert [queue.retry("a", failures) for failures in (1, 2, 3, 99)] == [0.5, 1, 2, LONGEST_RETRY]
    queue.add_after("a", 0, "sooner")
    assert (await queue.take())[1].why == "sooner"
