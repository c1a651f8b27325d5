"""The scratch memory that the process keeps between calls. Each test has a process of its own."""

from torch_checks import run_python

PREAMBLE = """
import os, signal, threading, torch, convkit, convkit.torch
def convolve(mebibytes):
    "Its planar x needs a copy of that size."
    x = torch.ones(1, 64, 64, 64 * mebibytes)
    assert convkit.torch.conv2d(x, torch.ones(1, 64, 1, 1), stride=8).eq(64).all()
def show():
    print(convkit.scratch_bytes() >> 20, flush=True)
"""


def test_idle_threads_keep_a_bounded_amount_and_none_once_they_end():
    code = """
end, threads = threading.Event(), []
def work(mebibytes, done):
    convolve(mebibytes)
    done.set()
    end.wait()
for mebibytes in (70, 80, 90, 100, 60, 1):  # only the fifth finds an earlier block that suits it
    done = threading.Event()
    threads.append(threading.Thread(target=work, args=(mebibytes, done), daemon=True))
    threads[-1].start()
    assert done.wait(300)
    show()
end.set()
for thread in threads:
    thread.join()
    while os.path.exists(f"/proc/self/task/{thread.native_id}"):  # join() returns a little early
        pass
show()"""
    kept = run_python("-c", PREAMBLE + code).split()
    assert list(map(int, kept)) == [70, 70 + 80, 70 + 80 + 90, 90 + 100, 90 + 100, 90 + 100 + 1, 0]


def test_a_thread_keeps_its_largest_block_that_is_within_the_limit():
    code = "for mebibytes in (2, 9, 4, 257): convolve(mebibytes), show()"
    assert run_python("-c", PREAMBLE + code).split() == ["2", "9", "9", "9"]


def test_a_child_that_is_forked_while_threads_borrow_scratch_can_borrow_too():
    code = """
torch.set_num_threads(1)
def ask():
    while True:
        convkit.scratch_bytes()  # takes the lock, with the GIL released
convolve(1)
for _ in range(3):
    threading.Thread(target=ask, daemon=True).start()
for _ in range(20):
    if os.fork() == 0:
        signal.alarm(100)
        convolve(1)
        os._exit(0)
    assert os.wait()[1] == 0
show()"""
    assert run_python("-c", PREAMBLE + code).split() == ["1"]
