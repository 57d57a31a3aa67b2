"""Serves any Playsmith game over Unity's wire, as a build would.

    stand_in.py GAME --mlagents-port PORT [options]

`make_build` wraps it in a program that `--env` takes, for Playsmith and for mlagents-learn.
"""

import argparse
import json
import os
import socket
import struct
import sys
import time
from pathlib import Path

import numpy as np
from launchers import make_program

from playsmith.envs.opening import open_environment
from playsmith.envs.unity.channels import AGGREGATIONS, PARAMETERS, STATS, frame, unframe
from playsmith.envs.unity.connection import PATH
from playsmith.settings.parameters import Gaussian, MultiRange, Uniform
from playsmith.steps import Actions
from playsmith.steps.batches import take
from playsmith.wire.messages import CLOSE, GO_ON, RESET, Answers, Envelope
from playsmith.wire.writing import RecordWriter, bytes_field, encode_brain, int_field

os.environ.setdefault("GRPC_VERBOSITY", "NONE")
if sys.platform == "linux":  # the older poller, as in Unity's gRPC. It wakes fewer threads
    os.environ.setdefault("GRPC_EXPERIMENTS", "-event_engine_listener,-event_engine_client")
import grpc

ECHO = "0a1b2c3d-0000-4000-8000-00000000ec40"  # a side channel that sends back what it gets


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def make_build(path, game, *options):
    return make_program(path, __file__, game, *options)


class QuitError(Exception):
    pass


class StandIn:
    def __init__(self, options):
        self.options = options
        self.game = open_environment(options.game)
        alone = [("grpc.use_local_subchannel_pool", 1)]  # or threads would share a connection
        channel = grpc.insecure_channel(f"127.0.0.1:{options.mlagents_port}", alone)
        self.call = channel.unary_unary(PATH)
        self.marks = []  # of each answer: its time, its number of actions, and the wait for it
        self.writers, self.announced, self.outbox = {}, set(), b""
        self.old = tuple(map(int, options.protocol.split("."))) < (1, 3)

    def exchange(self, from_game=b"", status=GO_ON):
        request = bytes_field(1, int_field(1, status)) + (
            bytes_field(2, from_game) if from_game else b""
        )
        reply = Envelope.FromString(self.call(request))
        if reply.header.status != GO_ON:
            raise QuitError
        return reply.to_game

    def run(self):
        options = self.options
        flags = b"".join(int_field(field, 1) for field in range(1, 8))
        versions = bytes_field(2, options.protocol.encode()) + bytes_field(
            7, options.package.encode()
        )
        hello = self.exchange(
            bytes_field(2, bytes_field(1, b"StandIn") + versions + bytes_field(8, flags))
        ).hello
        self.note(seed=hello.seed, areas=hello.areas, pid=os.getpid(), arguments=sys.argv[2:])
        steps = self.game.reset(hello.seed, self.listen(self.exchange().orders.side_channels))
        for count in range(1, sys.maxsize):
            while not steps:
                steps = self.game.step({})
            self.misbehave(count)
            message, asked = self.report(steps)
            sent = time.time()
            orders = self.exchange(message).orders
            if options.marks and orders.command != RESET:
                decisions = sum(len(each.decisions.agent) for each in steps.values())
                self.marks.append((now := time.time(), decisions, now - sent))
            if orders.side_channels:
                self.game.set_parameters(self.listen(orders.side_channels))
            if orders.command == RESET:
                self.note(reset=count)
                steps = self.game.reset(hello.seed + count, {})
            else:
                steps = self.game.step(self.actions(steps, asked, orders))

    def report(self, steps):
        brains, entries, asked = [], [], {}
        for behavior, (decisions, terminals) in steps.items():
            spec = self.game.specs[behavior]
            writer = self.writers.get(behavior) or self.writers.setdefault(
                behavior, RecordWriter(spec)
            )
            teams = {*decisions.team.tolist(), *terminals.team.tolist()}
            for team in sorted(teams):
                key, batches, rows = (
                    f"{self.options.name or behavior}?team={team}",
                    (terminals, decisions),
                    slice(None),
                )
                if len(teams) > 1:
                    batches = [take(batch, batch.team == team) for batch in batches]
                    rows = decisions.team == team
                records = [
                    bytes_field(1, each) for batch in batches for each in writer.records(batch)
                ]
                entries.append(
                    bytes_field(2, bytes_field(1, key.encode()) + bytes_field(2, b"".join(records)))
                )
                asked[key] = behavior, rows
                if key not in self.announced:
                    self.announced.add(key)
                    brains.append(bytes_field(5, self.brain(key, spec.actions)))
        for name, summary in self.game.take_stats().items():
            how = AGGREGATIONS.index(summary.how)
            payload = struct.pack(f"<i{len(name)}sfi", len(name), name.encode(), summary.value, how)
            self.outbox += frame(STATS, payload)
        report, self.outbox = b"".join(entries) + bytes_field(3, self.outbox), b""
        return bytes_field(1, report) + (bytes_field(2, b"".join(brains)) if brains else b""), asked

    def brain(self, key, actions):
        if not self.old:
            return encode_brain(key, actions)
        sizes = bytes(actions.branches or [actions.continuous])
        return (
            bytes_field(3, sizes)
            + int_field(6, bool(actions.continuous))
            + bytes_field(7, key.encode())
        )

    def actions(self, steps, asked, orders):
        batches = {
            name: Actions.of(None, None, len(each.decisions.agent), self.game.specs[name].actions)
            for name, each in steps.items()
        }
        for entry in orders.behaviors:
            if answers := Answers.FromString(entry.value).answers[:]:
                behavior, rows = asked[entry.key]
                continuous, discrete = batches[behavior]
                floats = [each.old_values if self.old else each.continuous for each in answers]
                values = np.frombuffer(b"".join(floats), "<f4").reshape(len(answers), -1)
                continuous[rows] = values[:, : continuous.shape[1]]
                if discrete.size:
                    discrete[rows] = values if self.old else [each.discrete[:] for each in answers]
        return batches

    def listen(self, data):
        parameters = {}
        for channel, payload in unframe(data):
            if str(channel) == ECHO:
                self.outbox += frame(channel, payload)
            elif channel == PARAMETERS:
                at = 4 + int.from_bytes(payload[:4], "little")
                parameters[payload[4:at].decode()] = read_parameter(payload[at:])
        self.note(parameters={name: str(value) for name, value in parameters.items()})
        return parameters

    def misbehave(self, count):
        options = self.options
        until = time.perf_counter() + options.busy
        while time.perf_counter() < until:
            pass
        if options.sleep:
            time.sleep(options.sleep)
        if count != options.at or (options.once and options.once.exists()):
            return
        if options.once:
            options.once.touch()
        self.note(fault=options.fault)
        if options.fault == "crash":
            os._exit(3)
        elif options.fault == "quit":
            self.exchange(status=CLOSE)
        elif options.fault == "garbage":
            self.call(b"\xff" * 9)
        time.sleep(options.pause)

    def note(self, **facts):
        if self.options.logFile:
            with self.options.logFile.open("a") as file:
                print(json.dumps(facts), file=file)


def read_parameter(data):
    if not data[0]:
        return struct.unpack_from("<f", data, 4)[0]
    seed, kind = struct.unpack_from("<ii", data, 4)
    if kind < 2:
        return (Uniform, Gaussian)[kind](seed, *struct.unpack_from("<ff", data, 12))
    return MultiRange(seed, tuple(struct.iter_unpack("<ff", data[16:])))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("game")
    parser.add_argument("--mlagents-port", type=int, required=True)
    parser.add_argument("-logFile", type=Path)
    parser.add_argument("--protocol", default="1.5.0")
    parser.add_argument("--package", default="3.0.0")
    parser.add_argument("--busy", type=float, default=0, help="seconds of work in every step")
    parser.add_argument("--sleep", type=float, default=0, help="seconds of rest in every step")
    parser.add_argument("--fault", choices=["crash", "quit", "garbage", "pause"])
    parser.add_argument("--at", type=int, help="the step of the fault")
    parser.add_argument("--pause", type=float, default=3600)
    parser.add_argument("--once", type=Path, help="a file that says the fault has happened")
    parser.add_argument("--name", help="for the game's one behavior")
    parser.add_argument("--marks", type=Path, help="where to write when each step was taken")
    stand_in = StandIn(parser.parse_known_args()[0])
    try:
        stand_in.run()
    except (QuitError, grpc.RpcError):
        if marks := stand_in.options.marks:  # of several processes, the last one's stay
            own = marks.with_suffix(f".{os.getpid()}")
            own.write_text(json.dumps(stand_in.marks))
            own.replace(marks)
