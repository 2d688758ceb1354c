"""Workers, and what crosses the line to them."""

import io
import json
import queue
import subprocess
import sys
from dataclasses import FrozenInstanceError
from pathlib import Path

import numpy as np
import pytest

from echobench import Detection, Result
from echobench.analysis.live import Analysed
from echobench.gui.worker import Call, Done
from echobench.ipc.line import Line
from echobench.ipc.messages import Closed, Failure, encode
from echobench.ipc.worker import Worker


def received(data):
    return list(Line(io.BytesIO(data), io.BytesIO()))


def heard_from(function, *arguments):
    heard = queue.SimpleQueue()
    worker = Worker("echobench.gui.worker:work", Call(function, list(arguments), {}, False))
    worker.listen(heard.put).join()
    return [heard.get() for _ in range(heard.qsize())]


def test_a_result_crosses_with_its_detections_and_arrays():
    arrays = {
        "turned": np.arange(6, dtype=">f4").reshape(2, 3).T,
        "strided": (np.arange(6) * 1j)[::2],
        "none": np.empty((0, 3)),
        "one": np.array(True),
        "names": np.array(["phone", "key"]),
    }
    found = Detection({"x_m": np.float32(0.5), "size_m": [1, 2]}, "phone", 0.9)
    summary = {"file": Path("run.h5"), "path": "text", "class": {"dict": None}}
    sent = b"".join(encode(Analysed(Result([found], arrays, summary))))
    first, second = (message.result for message in received(2 * sent))
    assert (second.objects, second.objects[0].x_m, second.summary) == ([found], 0.5, summary)
    for name, array in arrays.items():
        np.testing.assert_array_equal(first.arrays[name], array, strict=True)
    assert received(sent[:-1]) == []


def test_messages_are_frozen():
    with pytest.raises(FrozenInstanceError):
        Closed(0).exit_status = 1


@pytest.mark.parametrize("value", [print, np.array([None]), io.BytesIO()])
def test_what_would_need_a_pickle_is_refused(value):
    with pytest.raises(TypeError):
        encode(Done(value, []))


@pytest.mark.parametrize("name", ["pathlib:Path", "echobench.ipc.worker:state_folder"])
def test_only_our_dataclasses_are_built(name):
    answer = {"class": name, "fields": {"dict": {}}}
    fields = {"dict": {"answer": answer, "notes": []}}
    assert (
        received(json.dumps({"class": "echobench.gui.worker:Done", "fields": fields}).encode())
        == []
    )


def test_what_a_worker_prints_stays_out_of_its_messages(capfd):
    assert heard_from("builtins:print", "hello") == [Done(None, []), Closed(0)]
    assert "hello" in capfd.readouterr().err


def test_an_error_comes_back_as_a_failure():
    failure, closed = heard_from("echobench:Run", "no such run.h5")
    assert isinstance(failure, Failure)
    assert "no such run.h5" in failure.text
    assert ("InputError" in failure.types, closed) == (True, Closed(0))


def test_the_failsafe_waits_without_heavy_libraries():
    script = "import sys, echobench.ipc.__main__, echobench.workflows.failsafe; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pydantic"} & set(loaded)
