"""NI's gRPC service on 127.0.0.1, with the faults of a link. `Daq` gives the answers."""

import re
from collections.abc import Callable
from concurrent.futures import Executor, Future
from threading import Thread
from typing import Any

import grpc
from nidaqmx._stubs import nidaqmx_pb2

from echobench.simulators.wire import Device, RefusedError

_SERVICE = nidaqmx_pb2.DESCRIPTOR.services_by_name["NiDAQmx"]


class _Daemons(Executor):
    """A thread pool would keep the process alive while a call waits for samples."""

    def submit(self, call: Callable[..., Any], /, *args: Any, **keywords: Any) -> Future[Any]:
        future: Future[Any] = Future()
        Thread(target=lambda: future.set_result(call(*args, **keywords)), daemon=True).start()
        return future


class Service:
    """Serves each call, such as StartTask, for which the device has a method `on_start_task`."""

    def __init__(self, device: Device) -> None:
        self._device, self._away_until = device, -float("inf")
        handlers = {}
        for method in _SERVICE.methods:
            name = "on" + re.sub(r"(?<![A-Z])[A-Z]|[A-Z](?=[a-z])", r"_\g<0>", method.name).lower()
            if hasattr(device, name):
                handlers[method.name] = self._handler(method, getattr(device, name))
        self._server = grpc.server(
            _Daemons(),
            [grpc.method_handlers_generic_handler(_SERVICE.full_name, handlers)],
            options=[("grpc.max_receive_message_length", 64_000_000)],
        )
        self.port: int = self._server.add_insecure_port("127.0.0.1:0")
        self._server.start()

    def _handler(self, method: Any, answer: Callable[[Any], dict[str, Any] | None]) -> Any:
        request_type = getattr(nidaqmx_pb2, method.input_type.name)
        reply_type = getattr(nidaqmx_pb2, method.output_type.name)

        def handle(request: Any, context: Any) -> Any:
            try:
                with self._device.lab.lock:
                    return reply_type(**self._exchange(answer, request) or {})
            except ConnectionError:
                context.abort(grpc.StatusCode.UNAVAILABLE, "the link is down")
            except RefusedError as error:
                context.set_trailing_metadata([("ni-error", str(error.code))])
                context.abort(grpc.StatusCode.UNKNOWN, str(error))

        return grpc.unary_unary_rpc_method_handler(
            handle, request_type.FromString, reply_type.SerializeToString
        )

    def _exchange(self, answer: Callable[[Any], dict[str, Any] | None], request: Any) -> Any:
        device, lab = self._device, self._device.lab
        if lab.now() < self._away_until:
            raise ConnectionError
        lab.update()
        if fault := device.suffers("reboot"):
            device.reboot()
            self._away_until = lab.now() + fault.outage
            raise RefusedError(-201003, "Device cannot be accessed.")
        if fault := device.suffers("dropped-link"):
            self._away_until = lab.now() + fault.outage
            if device.random.random() < 0.5:  # the client cannot tell whether it got through
                answer(request)
            raise ConnectionError
        return answer(request)
