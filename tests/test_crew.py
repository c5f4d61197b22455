import threading

import pytest

from pointserve.crew import ALONE, Crew


def test_a_free_helper_takes_the_work_and_hands_back_its_error():
    begun = threading.Event()

    def fail():
        begun.set()
        raise ValueError(threading.current_thread().name)

    result = Crew(helpers=1).offer(fail)
    assert begun.wait(60)
    with pytest.raises(ValueError, match="crew"):
        result()


def test_the_caller_does_once_what_no_helper_has_begun():
    crew, freed, workers = Crew(helpers=1), threading.Event(), []
    crew.offer(freed.wait)
    for each in (crew, ALONE):
        each.offer(lambda: workers.append(threading.current_thread()))()
    freed.set()
    assert workers == [threading.current_thread()] * 2
