"""Staying on the roster from a thread, beside a pool that forks."""

import os
import threading
import time

from replik.workers.roster import Attendance, Member


def test_a_child_inherits_no_lock_that_a_report_holds(service):
    library_lock, has_begun = threading.Lock(), threading.Event()

    def describe_slowly():
        with library_lock:
            has_begun.set()
            time.sleep(0.3)
        return Member(name="forking", kind="watcher")

    attendance = Attendance(service.redis, describe_slowly)
    try:
        assert has_begun.wait(60)
        if not (child := os.fork()):
            os._exit(library_lock.locked())
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0
    finally:
        attendance.leave()
