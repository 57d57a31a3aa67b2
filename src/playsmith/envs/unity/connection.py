"""The server's side of a gRPC connection that makes one call at a time (RFC 9113).

It runs on its caller's thread. grpcio's server passes each call among three threads, which costs
more than all the rest of a step, and h2's state machines cost half as much as that. Even
hyperframe's objects cost a tenth of a step, so the plain frames of every call do without them.
"""

import socket
import struct
from contextlib import suppress
from typing import Any

import hpack
from hyperframe import frame as http2
from hyperframe.exceptions import HyperframeError

PATH = "/communicator_objects.UnityToExternalProto/Exchange"
MOST_MESSAGE_BYTES = 512 * 2**20
WAKE_SECONDS = 0.1  # to notice a process's end, and on Windows Ctrl-C

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_HEAD = struct.Struct(">IBI")  # of a frame: its size * 256 + its type, its flags, its stream
_MESSAGE_HEAD = 5  # bytes
_DATA, _HEADERS = 0, 1  # types
_END_STREAM, _END_HEADERS = 1, 4  # flags
_CALL_FRAMES = http2.DataFrame, http2.HeadersFrame, http2.ContinuationFrame
_FIRST_WINDOW, _FRAME_BYTES = 65_535, 16_384  # what every peer accepts
_OUR_WINDOW = 2 * MOST_MESSAGE_BYTES  # so that no request has to wait for it
_MOST_HEADER_BYTES = 2**16
_ENCODER = hpack.Encoder()
_ENCODER.header_table_size = 0  # so that the same bytes serve for every reply
_STATUS = _ENCODER.encode([(":status", "200"), ("content-type", "application/grpc")], False)
_TRAILERS = _ENCODER.encode([("grpc-status", "0")], False)


class TooLargeError(Exception):
    """A request announces more than `MOST_MESSAGE_BYTES`. The argument is how many."""


class GrpcConnection:
    """Gives a game's requests, and takes the replies. No method blocks for long."""

    def __init__(self, game: socket.socket) -> None:
        game.settimeout(WAKE_SECONDS)
        game.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.waiting = False  # for the reply to its latest request
        self._socket = game
        self._received, self._unsent = bytearray(), bytearray()
        self._greeted = False
        self._first_headers: bytes | None = b""  # None once they are known to be Unity's
        self._stream, self._request = 0, bytearray()
        self._reply = memoryview(b"")  # the part that the game has no room for yet
        self._room = self._stream_room = self._new_stream_room = _FIRST_WINDOW  # the game's
        self._unacknowledged = 0  # bytes that are not yet added to our window again
        settings = {
            http2.SettingsFrame.MAX_CONCURRENT_STREAMS: 1,
            http2.SettingsFrame.INITIAL_WINDOW_SIZE: _OUR_WINDOW,
            http2.SettingsFrame.MAX_FRAME_SIZE: 2**20,
        }
        self._queue(http2.SettingsFrame(0, settings))
        self._queue(http2.WindowUpdateFrame(0, _OUR_WINDOW - _FIRST_WINDOW))

    def receive(self) -> bytes | None:
        """The next request, or None after a short silence. An OSError means that it is over."""
        try:
            while not self._read_frames():
                self._flush()
                if not (data := self._socket.recv(2**16)):
                    raise ConnectionError("closed")
                self._received += data
        except TimeoutError:
            return None
        except (HyperframeError, hpack.HPACKError) as error:
            raise ConnectionError("not HTTP/2") from error
        self.waiting = True
        return bytes(memoryview(self._request)[_MESSAGE_HEAD:])

    def answer(self, reply: bytes) -> None:
        """Reply to the latest request. What cannot be sent at once is sent by `receive`."""
        self.waiting = False
        self._reply = memoryview(len(reply).to_bytes(_MESSAGE_HEAD) + reply)
        self._queue_plain(_HEADERS, _END_HEADERS, _STATUS)
        with suppress(OSError):  # which `receive` meets too
            self._flush()

    def close(self) -> None:
        self._socket.close()

    def _queue(self, frame: http2.Frame) -> None:
        self._unsent += frame.serialize()

    def _queue_plain(self, kind: int, flags: int, body: bytes | memoryview) -> None:
        self._unsent += _HEAD.pack(len(body) << 8 | kind, flags, self._stream)
        self._unsent += body

    def _flush(self) -> None:
        while (size := min(len(self._reply), self._room, self._stream_room, _FRAME_BYTES)) > 0:
            self._queue_plain(_DATA, 0, self._reply[:size])
            self._room, self._stream_room = self._room - size, self._stream_room - size
            self._reply = self._reply[size:]
            if not self._reply:
                self._queue_plain(_HEADERS, _END_HEADERS | _END_STREAM, _TRAILERS)
        while self._unsent:
            del self._unsent[: self._socket.send(self._unsent)]

    def _read_frames(self) -> bool:
        """Act on the whole frames that have come, up to one that completes a request."""
        received = self._received
        if not self._greeted:
            if not _PREFACE.startswith(received[: len(_PREFACE)]):
                raise ConnectionError("not HTTP/2")
            if len(received) < len(_PREFACE):
                return False
            self._greeted = True
            del received[: len(_PREFACE)]
        while len(received) >= _HEAD.size:
            sized, flags, stream = _HEAD.unpack_from(received)
            size, kind = divmod(sized, 256)
            if len(received) < (end := _HEAD.size + size):
                break
            head, body = received[: _HEAD.size], received[_HEAD.size : end]
            del received[:end]
            plain = kind <= _HEADERS and not flags & ~(_END_STREAM | _END_HEADERS)
            if not (plain and 0 < stream < 2**31):
                frame: Any = http2.Frame.parse_frame_header(memoryview(head))[0]
                frame.parse_body(memoryview(body))
                if not isinstance(frame, _CALL_FRAMES):
                    self._control(frame)
                    continue
                stream, body = frame.stream_id, bytearray(frame.data)
            if kind != _DATA:
                self._begin_request(stream, body)
                continue
            self._add_to_request(body, size)
            if flags & _END_STREAM:
                return True
        return False

    def _begin_request(self, stream: int, headers: bytearray) -> None:
        self._stream, self._stream_room = stream, self._new_stream_room
        self._request, self._reply = bytearray(), memoryview(b"")
        if self._first_headers is not None:
            self._first_headers = (self._first_headers + headers)[:_MOST_HEADER_BYTES]

    def _add_to_request(self, data: bytearray, with_padding: int) -> None:
        if self._first_headers is not None:
            headers = dict(hpack.Decoder().decode(self._first_headers, raw=True))
            if headers.get(b":path") != PATH.encode():
                raise ConnectionError("not a Unity game")
            self._first_headers = None
        self._unacknowledged += with_padding
        if self._unacknowledged > _OUR_WINDOW // 4:
            self._queue(http2.WindowUpdateFrame(0, self._unacknowledged))
            self._unacknowledged = 0
        self._request += data
        size = max(int.from_bytes(self._request[1:_MESSAGE_HEAD]), len(self._request))
        if size > MOST_MESSAGE_BYTES:
            raise TooLargeError(size)

    def _control(self, frame: http2.Frame) -> None:
        if isinstance(frame, http2.WindowUpdateFrame):
            self._room += frame.window_increment * (frame.stream_id == 0)
            self._stream_room += frame.window_increment * (frame.stream_id == self._stream)
        elif isinstance(frame, http2.SettingsFrame) and "ACK" not in frame.flags:
            room = frame.settings.get(frame.INITIAL_WINDOW_SIZE, self._new_stream_room)
            self._stream_room += room - self._new_stream_room
            self._new_stream_room = room
            self._queue(http2.SettingsFrame(0, flags=["ACK"]))
            self._flush()  # now, since the first reply may be long in coming
        elif isinstance(frame, http2.PingFrame) and "ACK" not in frame.flags:
            self._queue(http2.PingFrame(0, frame.opaque_data, flags=["ACK"]))
