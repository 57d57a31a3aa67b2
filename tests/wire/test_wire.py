"""Unity's messages: traffic recorded from its C# runtime, images, and damaged input."""

import io
import json
import struct
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool
from helpers import make_spec, make_steps, mutations
from PIL import Image
from stand_in import read_parameter

from playsmith import PlaysmithError, wire
from playsmith.envs.unity.channels import ENGINE, PARAMETERS, Channels, unframe
from playsmith.envs.unity.protocol import UnityProtocol
from playsmith.settings.game import EngineSettings, EnvSettings
from playsmith.settings.parameters import Gaussian, MultiRange, Uniform
from playsmith.spec import ObservationSpec
from playsmith.steps import Actions
from playsmith.wire.messages import Answers, DemoRecord, Envelope, MalformedError, parse
from playsmith.wire.sensors import Sensor
from playsmith.wire.writing import RecordWriter, bytes_field, encode_answers, encode_brain


def recorded(shared, scene):
    """The game's requests, the reference trainer's replies, and the scene's own log."""
    data, at, frames = (shared / f"corpus/wire/{scene}.bin").read_bytes(), 0, []
    while at < len(data):
        (length,) = struct.unpack_from("<I", data, at + 1)
        frames.append(Envelope.FromString(data[at + 5 : at + 5 + length]))
        at += 5 + length
    log = json.loads((shared / f"corpus/wire/{scene}.json").read_text())
    return [each.from_game for each in frames[::2]], [each.to_game for each in frames[1::2]], log


def expected_records(log):
    """By call, what each agent's script says that it sent."""
    calls = defaultdict(dict)
    for agent in log["agents"]:
        earned, shared, how, group, before = 0.0, 0.0, "", 0, [0, 0]
        for event in agent["events"]:
            match event["event"]:
                case "reward":
                    earned += event["value"]
                case "group_reward":
                    shared += event["value"]
                case "join_group":
                    group = event["value"]
                case "end":
                    how = how or event["how"]
                case "mask":
                    row["forbidden"] = event["forbidden"]
                case "observe":
                    row = event | {"reward": earned, "shared": shared, "group": group, "how": how}
                    row |= {"key": agent["behavior"], "forbidden": [], "before": before}
                    calls[event["call"]][agent["id"], event["final"]] = row
                    latest = event["sensors"].get("StackingSensor_size2_VectorSensor_size2")
                    earned, shared, how, before = 0.0, 0.0, "", [0, 0] if event["final"] else latest
    return calls


def as_sent(row, sensor):
    value = row["sensors"][sensor.name]
    if sensor.name.startswith("Stacking"):
        return row["before"] + value
    return (value + [[0, 0, 0]] * 4)[:4] if sensor.name == "entities" else value


@pytest.mark.parametrize("scene", ["hybrid", "teams", "sensors"])
def test_recorded_traffic_gives_what_the_scene_did(shared, scene):
    requests, _, log = recorded(shared, scene)
    conversation, expected = UnityProtocol(requests[0].hello, EnvSettings()), expected_records(log)
    for call in range(2, len(requests)):
        rows = expected.pop(call)
        for behavior, steps in conversation.read(requests[call]).items():
            spec = conversation.specs[behavior]
            for final, batch in enumerate(steps):
                for index, agent in enumerate(batch.agent):
                    row = rows.pop((agent, bool(final)))
                    assert f"{behavior}?team={batch.team[index]}" == row["key"]
                    assert batch.reward[index] == np.float32(row["reward"])
                    assert batch.group_reward[index] == np.float32(row["shared"])
                    assert batch.group[index] == row["group"]
                    for sensor, values in zip(spec.observations, batch.observations, strict=True):
                        assert values[index].tolist() == np.float32(as_sent(row, sensor)).tolist()
                    if final:
                        cut = "MaxStep" in row["how"] or "Interrupted" in row["how"]
                        assert batch.truncated[index] == cut
                    else:
                        starts = [each.start for each in spec.actions.branch_slices]
                        forbidden = sorted(starts[b] + choice for b, choice in row["forbidden"])
                        assert np.flatnonzero(~batch.mask[index]).tolist() == forbidden
        assert not rows
    assert not [call for call in expected if call < len(requests)]
    if scene == "sensors":
        assert [s.name for s in conversation.specs["Seeker"].observations if s.goal] == ["goal"]


def rule(spec, decisions, call):
    """What the recorded trainer chose."""
    continuous = [[call / 8, -(agent + 1) / 16][: spec.continuous] for agent in decisions.agent]
    discrete = np.zeros((len(continuous), len(spec.branches)), np.int32)
    for row, agent in enumerate(decisions.agent):
        for b, size in enumerate(spec.branches):
            allowed, first = decisions.mask[row, spec.branch_slices[b]], call + agent * (b + 1)
            discrete[row, b] = next(
                n % size for n in range(first, first + size) if allowed[n % size]
            )
    return Actions(np.float32(continuous).reshape(len(discrete), spec.continuous), discrete)


def answers(orders):
    lists = {entry.key: Answers.FromString(entry.value).answers for entry in orders.behaviors}
    return {
        k: [(a.continuous, list(a.discrete)) for a in each] for k, each in lists.items() if each
    }


@pytest.mark.parametrize("scene", ["hybrid", "teams", "sensors"])
def test_our_replies_carry_each_action_to_the_agent_that_got_it(shared, scene):
    requests, replies, _ = recorded(shared, scene)
    conversation = UnityProtocol(requests[0].hello, EnvSettings())
    for call in range(2, len(requests) - 1):
        steps, specs = conversation.read(requests[call]), conversation.specs
        actions = {name: rule(specs[name].actions, s.decisions, call) for name, s in steps.items()}
        resets = replies[call].orders.command == 1
        ours = Envelope.FromString(conversation.answer(None if resets else actions, b"")).to_game
        assert ours.HasField("orders")
        assert ours.orders.command == replies[call].orders.command
        assert answers(ours.orders) == answers(replies[call].orders)
        assert all(entry.value for entry in ours.orders.behaviors)


def test_side_channels_match_the_recording(shared):
    requests, replies, log = recorded(shared, "hybrid")
    frames, channels = unframe(replies[1].orders.side_channels), Channels([])
    theirs = [(channel, data) for channel, data in frames if channel in (ENGINE, PARAMETERS)]
    channels.configure_engine(EngineSettings(height=48))
    samplers = {}
    for payload in (data for channel, data in theirs if channel == PARAMETERS):
        name = payload[4 : 4 + payload[0]].decode()
        samplers[name] = read_parameter(payload[4 + payload[0] :])
    assert {type(each) for each in samplers.values()} == {float, Uniform, Gaussian, MultiRange}
    channels.set_parameters(samplers, 0)
    assert sorted(unframe(channels.take_outgoing())) == sorted(theirs)

    for request in requests:
        channels.deliver(request.report.side_channels)
    stats = channels.stats.take()
    for name, combine in {"Average": np.mean, "Sum": sum, "MostRecent": lambda x: x[-1]}.items():
        sent = [
            e["value"] for e in log["events"] if e.get("key") == f"Scene/{name}" and e["call"] < 43
        ]
        assert stats[f"Scene/{name}"].value == pytest.approx(combine(sent))
    assert stats["Scene/Histogram"].sample[0] == 21.5


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(pixels.transpose(1, 2, 0))).save(file, "PNG")
    return file.getvalue()


def read_one(package=(3, 0, 0), order="auto", **fields):
    observation = DemoRecord().record.observations.add(**fields)
    return Sensor(observation, 0, package, order).read([observation])[0]


PIXELS = np.random.default_rng(0).integers(256, size=(6, 4, 5), dtype=np.uint8)
FIRST, LAST = {"shape": [3, 4, 5]}, {"shape": [4, 5, 3]}


@pytest.mark.parametrize(
    ("package", "order", "declared", "sent_last"),
    [
        ((1, 0, 8), "auto", LAST, True),
        ((2, 3, 0), "auto", LAST | {"axis_kinds": [2, 2, 1]}, True),
        ((3, 0, 0), "auto", FIRST | {"axis_kinds": [1, 2, 2]}, True),
        ((4, 0, 0), "auto", FIRST, True),
        ((4, 0, 1), "auto", FIRST, False),
        ((4, 0, 0), "chw", FIRST, False),
        ((4, 1, 0), "hwc", FIRST, True),
    ],
)
def test_images_come_out_channels_first_for_every_package(package, order, declared, sent_last):
    image = PIXELS[:3].astype(np.float32)
    data = (image.transpose(1, 2, 0) if sent_last else image).tobytes()
    assert (read_one(package, order, floats={"data": data}, **declared) == image).all()
    for version in package, ():
        assert (
            read_one(version, order, compression=1, pngs=png(PIXELS[:3]), **declared) == image
        ).all()


def test_png_channels_follow_their_mapping():
    def read(channels, data, mapping=()):
        return read_one(shape=[channels, 4, 5], compression=1, pngs=data, channel_mapping=mapping)

    both, grey = png(PIXELS[:3]) + png(PIXELS[3:]), PIXELS.reshape(2, 3, 4, 5).mean(axis=1).round()
    assert (read(5, both) == PIXELS[:5]).all()
    assert (read(1, png(PIXELS[:3])) == grey[:1]).all()
    assert (read(2, both, [0, 0, 0, 1, 1, 1]) == grey).all()
    assert (read(2, both, [-1, 1, -1, -1, 0, -1]) == PIXELS[[4, 1]]).all()
    early = read(8, png(0 * PIXELS[:3]) + both, [0, 1, 2, 3, -1, -1, 4, 5, 6, 7, -1, -1])
    assert (early == np.concatenate([0 * PIXELS[:4], PIXELS[:4]])).all()
    for bad in both[:-9], png(PIXELS[:3, :2]), b"GIF89a" + both, both[:50] + b"??" + both[52:]:
        with pytest.raises(MalformedError, match="PNG"):
            read(5, bad)


SPEC = make_spec(
    (
        3,
        ObservationSpec("eye", (4, 4, 5), pixels=True),
        ObservationSpec("grid", (2, 4, 5)),
        ObservationSpec("things", (2, 3), goal=True),
    )
)


def request(*batches, spec=SPEC):
    records = b"".join(
        bytes_field(1, r) for batch in batches for r in RecordWriter(spec).records(batch)
    )
    report = bytes_field(2, bytes_field(1, b"A?team=2") + bytes_field(2, records))
    return bytes_field(
        2,
        bytes_field(1, report)
        + bytes_field(2, bytes_field(5, encode_brain("A?team=2", spec.actions))),
    )


def fresh_conversation(version="1.5.0"):
    hello = Envelope().from_game.hello
    hello.protocol_version, hello.package_version = version, "3.0.0"
    return UnityProtocol(hello, EnvSettings())


def sample_steps():
    seen = [[1, 2, 3], PIXELS[:4], PIXELS[4:] / 4, PIXELS[0, :2, :3]]
    decisions = [(-5, seen, 0.5, [1, 0, 1, 1, 1]), (0, seen, 0.0, None)]
    return make_steps(SPEC, decisions, [(7, seen, -1.0, True)])


def test_what_we_write_reads_back():
    conversation, steps = fresh_conversation(), sample_steps()
    read = conversation.read(parse(Envelope, request(*steps)).from_game)["A"]
    assert conversation.specs == {"A": SPEC}
    for ours, theirs in zip(steps, read, strict=True):
        np.testing.assert_equal(tuple(ours._replace(team=ours.team + 2)), tuple(theirs))


FLOATS = make_spec((3, ObservationSpec("grid", (2, 4, 5))))


def crowd(rng):
    """Enough agents for their floats to be read as a table, with ids of every length."""

    def rows(ids, last):
        shapes = [sensor.shape for sensor in FLOATS.observations]
        return [(n, [rng.normal(size=x) for x in shapes], float(n % 3), last(n)) for n in ids]

    ids = rng.permutation([*range(-2, 30), 300, 70_000]).tolist()
    return make_steps(FLOATS, rows(ids, lambda n: None), rows(ids[::5], lambda n: n > 9))


def test_a_crowd_reads_back_as_a_table(monkeypatch):
    decisions, terminals = steps = crowd(np.random.default_rng(0))
    monkeypatch.delattr(Sensor, "read")
    message = parse(Envelope, request(terminals, decisions, spec=FLOATS)).from_game
    for ours, theirs in zip(steps, fresh_conversation().read(message)["A"], strict=True):
        np.testing.assert_equal(tuple(ours._replace(team=ours.team + 2)), tuple(theirs))


def test_a_short_observation_in_a_crowd_is_refused_even_if_its_message_is_as_long():
    message = parse(Envelope, request(crowd(np.random.default_rng(0))[0], spec=FLOATS)).from_game
    odd = message.report.behaviors[0].value.records[9].observations[0]
    odd.floats.data, odd.name = odd.floats.data[:-4], odd.name + "four"
    with pytest.raises(MalformedError, match="holds 2 values"):
        fresh_conversation().read(message)


def test_a_damaged_crowd_reads_as_it_does_agent_by_agent(monkeypatch):
    def outcome(data, many):
        monkeypatch.setattr("playsmith.wire.records._MANY", many)
        try:
            steps = fresh_conversation().read(parse(Envelope, data).from_game)
        except PlaysmithError as error:
            return str(error)
        return [
            [x.tobytes() for x in part.observations] for each in steps.values() for part in each
        ]

    whole, kinds = request(*crowd(np.random.default_rng(1))[::-1], spec=FLOATS), set()
    for data in mutations(whole, 600):
        kinds.add(type(quick := outcome(data, 1)))
        assert quick == outcome(data, 10**6)
    assert kinds == {str, list}


def test_a_request_overtaken_by_its_own_terminal_still_gets_its_slot():
    spec, conversation = make_spec((1,), 1, ()), fresh_conversation()
    asks, ends = make_steps(spec, [(n, [0], 1.0, None) for n in (4, 5)], [(4, [0], 2.0, False)])
    message = parse(Envelope, request(asks, ends, spec=spec)).from_game
    decisions, terminals = conversation.read(message)["A"]
    assert (decisions.agent.tolist(), terminals.reward.tolist()) == ([5], [3])
    reply = conversation.answer({"A": Actions(np.float32([[0.5]]), np.zeros((1, 0), int))}, b"")
    slots = answers(Envelope.FromString(reply).to_game.orders)["A?team=2"]
    assert [struct.unpack("<f", values) for values, _ in slots] == [(0,), (0.5,)]


def test_large_choices_and_the_old_form_are_encoded():
    actions = Actions(np.float32([[0.5], [-1]]), np.array([[3, 70_000], [200, 0]]))
    new, old = (Answers.FromString(encode_answers(actions, form)).answers for form in (False, True))
    assert [list(each.discrete) for each in new] == actions.discrete.tolist()
    assert struct.unpack("<3f", old[0].old_values) == (0.5, 3, 70_000)


@pytest.mark.parametrize("version", ["0.15.0", "2.0.0", "", "one"])
def test_another_protocol_is_refused(version):
    with pytest.raises(PlaysmithError, match=r"Playsmith speaks 1\.0 to 1\.5"):
        fresh_conversation(version)


def test_mutated_messages_raise_only_our_error():
    frames = bytes.fromhex("b7f7d8a1c8cef950b78bd3e165a78520") + struct.pack(
        "<ii1sfi", 13, 1, b"k", 1, 2
    )
    refused = 0
    for data, channel in zip(
        mutations(request(*sample_steps()), 3000), mutations(frames, 3000), strict=True
    ):
        for attempt in (
            lambda data=data: fresh_conversation().read(parse(Envelope, data).from_game),
            lambda channel=channel: Channels([]).deliver(channel),
        ):
            try:
                attempt()
            except PlaysmithError:
                refused += 1
    assert 1000 < refused < 5900


def test_the_descriptor_is_that_of_the_proto_file_and_clashes_with_nothing():
    folder = Path(wire.__file__).parent
    command = ["grpc_tools.protoc", f"-I{folder}", "--descriptor_set_out=made.desc", "unity.proto"]
    subprocess.run([sys.executable, "-m", *command], check=True)
    read = descriptor_pb2.FileDescriptorSet.FromString
    assert read(Path("made.desc").read_bytes()) == read((folder / "unity.desc").read_bytes())
    with pytest.raises(KeyError):
        descriptor_pool.Default().FindFileByName("unity.proto")
