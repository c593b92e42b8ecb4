"""The part of libpulse's C interface that rtbss uses. PipeWire and PulseAudio both speak its protocol.

Each structure ends at the last field that is read; libpulse only ever adds fields at the end.
"""

import ctypes as c
import os
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Self

import numpy as np

from rtbss.errors import DeviceError

TIMEOUT_SECONDS = 5
NO_INDEX = _UNSET = 2**32 - 1
VOLUME_NORM = 0x10000
_CONTEXT_READY, _STREAM_CREATING, _STREAM_READY, _FLOAT32LE = 4, 1, 2, 5
_DONT_MOVE, _EARLY_REQUESTS = 0x200, 0x4000
_POINTER, _TEXT, _INT, _U32 = c.c_void_p, c.c_char_p, c.c_int, c.c_uint32


def _structure(**fields: Any) -> Any:
    return type("Structure", (c.Structure,), {"_fields_": list(fields.items())})


# fmt: off
_SampleSpec = _structure(format=_INT, rate=_U32, channels=c.c_uint8)
_ChannelMap = _structure(channels=c.c_uint8, map=_INT * 32)
_Volume = _structure(channels=c.c_uint8, values=_U32 * 32)
_BufferAttr = _structure(maxlength=_U32, tlength=_U32, prebuf=_U32, minreq=_U32, fragsize=_U32)
_Profile = _structure(name=_TEXT, description=_TEXT, n_sinks=_U32, n_sources=_U32, priority=_U32)
NodeInfo = _structure(  # pa_source_info and pa_sink_info
    name=_TEXT, index=_U32, description=_TEXT, sample_spec=_SampleSpec, channel_map=_ChannelMap, owner_module=_U32,
    volume=_Volume, mute=_INT, monitor=_U32, monitor_name=_TEXT, latency=c.c_uint64, driver=_TEXT, flags=_INT,
    proplist=_POINTER, configured_latency=c.c_uint64, base_volume=_U32, state=_INT, n_volume_steps=_U32, card=_U32,
)
StreamInfo = _structure(index=_U32, name=_TEXT, owner_module=_U32, client=_U32, node=_U32)  # of either direction
ClientInfo = _structure(index=_U32, name=_TEXT, owner_module=_U32, driver=_TEXT, proplist=_POINTER)
ModuleInfo = _structure(index=_U32, name=_TEXT, argument=_TEXT)
CardInfo = _structure(
    index=_U32, name=_TEXT, owner_module=_U32, driver=_TEXT, n_profiles=_U32, profiles=c.POINTER(_Profile),
    active_profile=c.POINTER(_Profile),
)
ServerInfo = _structure(
    user_name=_TEXT, host_name=_TEXT, server_version=_TEXT, server_name=_TEXT, sample_spec=_SampleSpec,
    default_sink_name=_TEXT, default_source_name=_TEXT,
)
# fmt: on


@cache
def _function(name: str, result: Any, waits: bool) -> Any:
    """Only a function that `waits` lets go of the GIL: an audio thread would be slow to get it back."""
    try:
        function = (c.CDLL if waits else c.PyDLL)("libpulse.so.0")["pa_" + name]
    except OSError:
        raise DeviceError("PipeWire or PulseAudio is needed, with its client library (package libpulse0)") from None
    function.restype = result
    return function


def _call(name: str, *arguments: Any, result: Any = _INT, waits: bool = False) -> Any:
    """Pointers go in as ctypes objects, since a bare int would be cut to 32 bits."""
    return _function(name, result, waits)(*arguments)


def _new(name: str, *arguments: Any) -> c.c_void_p:
    return _POINTER(_call(name, *arguments, result=_POINTER))


def text(value: bytes | None) -> str:
    return (value or b"").decode(errors="replace")


def property_of(info: Any, key: str) -> str:
    return text(_call("proplist_gets", _POINTER(info.proplist), key.encode(), result=_TEXT))


def labels_of(info: Any) -> tuple[str, ...]:
    positions = info.channel_map.map[: info.channel_map.channels]
    return tuple(text(_call("channel_position_to_string", position, result=_TEXT)) for position in positions)


class Connection:
    """One thread at a time may use it."""

    def __init__(self) -> None:
        self._loop = _new("mainloop_new")
        self.context = _new("context_new", _new("mainloop_get_api", self._loop), b"rtbss")
        try:
            _call("context_connect", self.context, None, 0, None, waits=True)
            self.wait_until(lambda: _call("context_get_state", self.context) == _CONTEXT_READY)
        except DeviceError:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        _call("context_disconnect", self.context)
        _call("context_unref", self.context)
        _call("mainloop_free", self._loop)

    @property
    def is_lost(self) -> bool:
        return not 0 < _call("context_get_state", self.context) <= _CONTEXT_READY

    @property
    def last_error(self) -> str:
        return text(_call("strerror", _call("context_errno", self.context), result=_TEXT)).lower()

    def step(self, seconds: float) -> None:
        """Wait up to `seconds` for the server, and handle what it has sent."""
        _call("mainloop_prepare", self._loop, round(1e6 * seconds))
        _call("mainloop_poll", self._loop, waits=True)
        _call("mainloop_dispatch", self._loop)

    def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            if self.is_lost or time.monotonic() > deadline:
                raise DeviceError("the sound server does not answer" + (f": {self.last_error}" if self.is_lost else ""))
            self.step(0.1)

    def query[T](self, name: str, structure: Any, convert: Callable[[Any], T]) -> list[T]:
        """Call pa_context_get_NAME. Each structure is converted at once, since it lives only for the callback."""
        found: list[T] = []

        def take(_: int, info: Any) -> None:
            if info:
                found.append(convert(info.contents))

        self._operate("get_" + name, c.CFUNCTYPE(None, _POINTER, c.POINTER(structure))(take))
        return found

    def command(self, name: str, *arguments: str | int) -> int:
        """Call pa_context_NAME, and return the index or the success that it reports."""
        answers = [NO_INDEX]
        encoded = (word.encode() if isinstance(word, str) else _U32(word) for word in arguments)
        self._operate(name, *encoded, c.CFUNCTYPE(None, _POINTER, _U32)(lambda _, answer: answers.append(answer)))
        return answers[-1]

    def _operate(self, name: str, *arguments: Any) -> None:
        if not (operation := _new("context_" + name, self.context, *arguments, None)):
            raise DeviceError(f"the sound server refuses: {self.last_error}")
        try:
            self.wait_until(lambda: _call("operation_get_state", operation) and not self.is_lost)
        except BaseException:
            _call("operation_cancel", operation)  # or its callback would outlive this call
            raise
        finally:
            _call("operation_unref", operation)


class AudioStream:
    """Float32 frames from the source, or to the sink, of this name. The server may not move it to another.

    The server asks for, or delivers, `period` frames at a time, and keeps `queue` frames of an output.
    """

    def __init__(self, node: str, output: bool, rate: int, labels: Sequence[str], period: int, queue: int) -> None:
        self._node, self._frame_bytes = node.encode(), 4 * len(labels)
        self._data, self._size = _POINTER(), c.c_size_t()
        self._connection = connection = Connection()
        channel_map = _ChannelMap()
        _call("channel_map_parse", c.byref(channel_map), ",".join(labels).encode())
        # PipeWire runs the devices of one group on one clock and in one cycle, so that their bursts never slide.
        properties = _new("proplist_from_string", f"node.group=rtbss-{os.getpid()}".encode())
        layout = c.byref(_SampleSpec(_FLOAT32LE, rate, len(labels))), c.byref(channel_map)
        self._stream = _new("stream_new_with_proplist", connection.context, b"rtbss", *layout, properties)
        _call("proplist_free", properties)
        step = period * self._frame_bytes
        request = self._node, c.byref(_BufferAttr(_UNSET, queue * self._frame_bytes, _UNSET, step, step))
        try:
            if self._stream:
                verb = "stream_connect_playback" if output else "stream_connect_record"
                _call(verb, self._stream, *request, _DONT_MOVE | _EARLY_REQUESTS, *((None, None) if output else ()))
                connection.wait_until(lambda: _call("stream_get_state", self._stream) != _STREAM_CREATING)
            if not self._stream or _call("stream_get_state", self._stream) != _STREAM_READY:
                raise DeviceError(connection.last_error)
            if self._joined != self._node:
                raise DeviceError("the sound server put another device in its place")
        except DeviceError:
            self.close()
            raise

    def close(self) -> None:
        if self._stream:
            _call("stream_unref", self._stream)
        self._connection.close()

    @property
    def queue(self) -> int:
        """The frames of output that the server has chosen to keep."""
        attributes = _call("stream_get_buffer_attr", self._stream, result=c.POINTER(_BufferAttr))
        return attributes.contents.tlength // self._frame_bytes if attributes else 0

    @property
    def _joined(self) -> bytes | None:
        return _call("stream_get_device_name", self._stream, result=_TEXT)

    def step(self, seconds: float, name: str) -> None:
        """Wait for the server. If the device, which the user knows as `name`, is no longer there, say why."""
        self._connection.step(seconds)
        if self._joined == self._node:
            return
        if self._connection.is_lost:
            raise DeviceError(f"the sound server has gone, and {name} with it")
        if self._joined is None:
            raise DeviceError(f"{name} was disconnected")
        raise DeviceError(f"the sound server swapped {name} for {text(self._joined)}")

    def read(self) -> np.ndarray | None:
        """The next fragment's samples, which stay valid until `drop`; None if there is none."""
        while _call("stream_peek", self._stream, c.byref(self._data), c.byref(self._size)) == 0 and self._size.value:
            if self._data.value:
                return np.frombuffer(_byte_array(self._size.value).from_address(self._data.value), np.float32)
            self.drop()  # a hole, which the clock shows as lost frames
        return None

    def drop(self) -> None:
        _call("stream_drop", self._stream)

    def writable(self) -> int:
        """How many frames the server has asked for."""
        return max(_call("stream_writable_size", self._stream, result=c.c_ssize_t), 0) // self._frame_bytes

    def write(self, frames: np.ndarray) -> None:
        data, size = _POINTER(frames.ctypes.data), c.c_size_t(frames.nbytes)
        _call("stream_write", self._stream, data, size, None, c.c_int64(0), 0)


@cache
def _byte_array(size: int) -> Any:
    return c.c_char * size
