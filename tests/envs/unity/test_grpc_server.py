"""The gRPC server, against h2, which refuses any breach of HTTP/2, and against grpcio."""

import socket
from concurrent.futures import ThreadPoolExecutor

import h2.events
import numpy as np
import pytest
from h2.connection import H2Connection
from h2.settings import SettingCodes
from stand_in import free_port, grpc

from playsmith.envs.unity import connection
from playsmith.envs.unity.connection import PATH, TooLargeError
from playsmith.envs.unity.server import GrpcServer
from playsmith.wire.messages import CLOSE, Envelope

HEADERS = [(":method", "POST"), (":scheme", "http"), (":authority", "localhost"), (":path", PATH)]


@pytest.fixture
def server():
    server = GrpcServer(None)
    server.port = free_port()
    assert server.bind(server.port)
    server.start()
    yield server
    server.close()


@pytest.fixture
def beside():
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(f"127.0.0.1:{server.port}") as channel:
        yield channel


def mirror(server, calls):
    for _ in range(calls):
        server.answer(server.wait(20)[::-1])


class StrictClient:
    """Cuts, pads and interrupts its requests at random, and keeps changing its window."""

    def __init__(self, game, rng):
        self.socket, self.rng, self.http = game, rng, H2Connection()
        self.pings = 0  # unanswered
        game.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.http.initiate_connection()

    def flush(self):
        data = self.http.data_to_send()
        for piece in np.split(np.frombuffer(data, np.uint8), [self.rng.integers(30)]):
            self.socket.sendall(piece.tobytes())

    def listen(self, reply):
        self.flush()
        data = self.socket.recv(2**16)
        assert data
        events = self.http.receive_data(data)
        for event in events:
            self.pings -= isinstance(event, h2.events.PingAckReceived)
            if isinstance(event, h2.events.DataReceived):
                reply += event.data
                self.http.increment_flow_control_window(event.flow_controlled_length)
                if not any(isinstance(each, h2.events.StreamEnded) for each in events):
                    self.http.increment_flow_control_window(len(event.data), event.stream_id)
            elif isinstance(event, h2.events.TrailersReceived):
                assert event.headers == [(b"grpc-status", b"0")]
        return any(isinstance(each, h2.events.StreamEnded) for each in events)

    def call(self, request):
        http, rng, reply = self.http, self.rng, bytearray()
        http.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: int(2 ** rng.uniform(9, 20))})
        stream, left = http.get_next_available_stream_id(), len(request).to_bytes(5) + request
        # The first headers take two frames.
        http.send_headers(stream, [*HEADERS, ("filler", "~" * 11_000 * (stream == 1))])
        http.ping(b"12345678")
        self.pings += 1
        while left:
            while http.local_flow_control_window(stream) < 2**14:
                self.listen(reply)
            size, padding = int(2 ** rng.uniform(0, 13.9)), [None, 0, 200][rng.integers(3)]
            http.send_data(stream, left[:size], size >= len(left), padding)
            left = left[size:]
        while not self.listen(reply):
            pass
        assert int.from_bytes(reply[:5]) == len(reply) - 5
        return reply[5:]


@pytest.mark.parametrize("seed", range(4))
def test_requests_and_replies_of_any_size_arrive_whole(server, beside, monkeypatch, seed):
    monkeypatch.setattr(connection, "_OUR_WINDOW", 2**19)  # so that it has to be renewed
    rng = np.random.default_rng(seed)
    sizes = [0, 1, 16_379, 16_380, 65_530, 65_531, *rng.integers(300_000, size=6)]
    serving = beside(mirror, server, len(sizes) + 1)
    with socket.create_connection(("127.0.0.1", server.port), timeout=20) as game:
        client = StrictClient(game, rng)
        for size in *rng.permutation(sizes), 0:
            request = rng.bytes(size)
            assert client.call(request) == request[::-1]
    serving.result()
    assert client.pings == 0


def test_grpcio_gets_a_reply_as_large_as_it_accepts(server, beside, channel):
    serving, request = beside(mirror, server, 2), np.random.default_rng(0).bytes(4 * 2**20)
    assert channel.unary_unary(PATH)(request, timeout=20) == request[::-1]
    assert channel.unary_unary(PATH)(b"ab", timeout=20) == b"ba"
    serving.result()


@pytest.mark.parametrize(
    "sent", [b"POST / HTTP/1.1\r\n\r\n", connection._PREFACE + b"\0\0\1\6\0\0\0\0\0x"]
)
def test_other_programs_are_hung_up_on_and_do_not_keep_the_game_out(server, channel, sent):
    with socket.create_connection(("127.0.0.1", server.port), timeout=20) as other:
        other.sendall(sent)
        while other.recv(100):
            pass
    with pytest.raises(grpc.RpcError) as refused:
        channel.unary_unary("/another.Service/Method")(b"", timeout=20)
    assert refused.value.code() == grpc.StatusCode.UNAVAILABLE
    with socket.create_connection(("127.0.0.1", server.port)):  # which never says a word
        call = channel.unary_unary(PATH).future(b"hello", wait_for_ready=True)
        assert server.wait(20) == b"hello"
        call.cancel()


def test_a_request_is_refused_for_the_size_that_it_announces(server, beside):
    serving = beside(mirror, server, 2)
    with socket.create_connection(("127.0.0.1", server.port), timeout=20) as game:
        client = StrictClient(game, np.random.default_rng(0))
        client.call(b"")
        client.http.send_headers(3, HEADERS)
        client.http.send_data(3, (2**31).to_bytes(5))
        client.flush()
        assert isinstance(serving.exception(), TooLargeError)


@pytest.mark.parametrize("answered", [0, 1])
@pytest.mark.parametrize("waiting", [False, True])
def test_the_game_is_told_to_quit_whenever_it_calls(server, channel, answered, waiting):
    call = channel.unary_unary(PATH).future
    for _ in range(answered):
        first = call(b"")
        mirror(server, 1)
        first.result(20)
    if waiting:
        last = call(b"")
        server.wait(20)
    server.tell_game_to_quit()
    assert Envelope.FromString((last if waiting else call(b"")).result(20)).header.status == CLOSE
