"""A small game that talks as the Sync node of Godot RL Agents does. It needs only NumPy.

    godot_stand_in.py --port=N [--env_seed=N] [--action_repeat=N] [--OPTION=VALUE ...]

A courier carries a parcel to a house, and must ring at the door that is written on the parcel.
It is faster if it hops on mud, and only on mud. The actions are declared out of alphabetical order,
with choices between the continuous blocks. As in Godot, a courier that finishes starts again in
the very next frame, whether or not a decision is due.
"""

import json
import os
import socket
import sys
import time
from pathlib import Path

import numpy as np
from launchers import make_program

OPTIONS = {
    "port": 11008,
    "env_seed": 1,
    "action_repeat": 8,
    "agents": 16,
    "doors": 4,
    "frames": 250,  # an episode's time limit
    "policies": "shared_policy",  # names, with commas, which the agents take in turn
    "camera": 0,  # the side of a picture
    "info": 0,  # whether `info` has the last observation and the truncation flag
    "fault": "",  # die, hang, garbage, huge, or stop as the editor's button does
    "at": 3,  # the step of that fault
    "trace": "",  # a file for what the game was told and what really happened
    "marks": "",  # a file for the time of each step
}
SPEED, REACH = 0.015, 0.15


def make_game(path, **options):
    """Write a program that stands for an exported game. Gives the value for `--env`."""
    flags = [f"--{key}={value}" for key, value in options.items()]
    return f"godot:{make_program(path, __file__, *flags)}"


class Couriers:
    """The game's rules, for all its agents at once."""

    def __init__(self, **options):
        self.options = options = OPTIONS | options
        count = options["agents"]
        self.rng = np.random.default_rng(options["env_seed"])
        self.action_space = {
            "move": {"size": 2, "action_type": "continuous"},
            "jump": {"size": 2, "action_type": "discrete"},
            "effort": {"size": 1, "action_type": "continuous"},
            "door": {"size": options["doors"], "action_type": "discrete"},
        }
        self.way = np.zeros((count, 2))  # from the courier to the house
        self.parcel, self.mud, self.age = np.zeros((3, count), int)
        self.reward, self.done = np.zeros(count), np.zeros(count, bool)
        self.velocity, self.jump, self.door = np.zeros((count, 2)), *np.zeros((2, count), int)
        self.endings = {}  # since the last report: by agent, the `info` that describes it
        self.restart(np.arange(count))

    def restart(self, agents):
        count = len(agents)
        angle, distance = self.rng.uniform((0, 0.5), (2 * np.pi, 1), (count, 2)).T
        self.way[agents] = (distance * [np.cos(angle), np.sin(angle)]).T
        self.parcel[agents] = self.rng.integers(self.options["doors"], size=count)
        self.mud[agents], self.age[agents] = self.rng.integers(2, size=count), 0

    def observe(self):
        parcel = self.parcel[:, None] == np.arange(self.options["doors"])
        seen = [{"obs": row} for row in np.column_stack([self.way, self.mud, parcel]).tolist()]
        if side := self.options["camera"]:
            picture = np.zeros((side, side, 3), np.uint8)
            picture[0], picture[:, 1, 2] = (255, 0, 0), 9  # a red top row, and a bluish column
            seen = [each | {"camera_2d": picture.tobytes().hex()} for each in seen]
        return seen

    def set_actions(self, actions):
        move, jump, effort, door = (
            np.array([x[key] for x in actions]) for key in self.action_space
        )
        self.velocity, self.jump, self.door = SPEED * move * (1.5 + effort / 2) / 2, jump, door

    def play_frames(self):
        """The frames from one decision to the next."""
        before = np.hypot(*self.way.T)
        for _ in range(self.options["action_repeat"]):
            self.way -= self.velocity * np.where(self.jump == self.mud, 1, 0.4)[:, None]
            self.age += 1
            after = np.hypot(*self.way.T)
            self.reward += before - after - 0.005
            before, arrived = after, after < REACH
            if len(ended := np.flatnonzero(arrived | (self.age >= self.options["frames"]))):
                self.reward += arrived & (self.door == self.parcel)
                self.done[ended] = True
                if self.options["info"] or self.options["trace"]:
                    seen = self.observe()
                    for agent in ended.tolist():
                        self.endings[agent] = {"terminal_observation": seen[agent]}
                        if not arrived[agent]:
                            self.endings[agent]["TimeLimit.truncated"] = True
                self.restart(ended)
                before = np.hypot(*self.way.T)

    def report(self):
        """The rewards and endings since the last report."""
        found = self.reward.tolist(), self.done.tolist(), self.endings
        self.reward[:], self.done[:], self.endings = 0, False, {}
        return found


def expert(seen):
    """A scripted courier."""
    x, y, mud, *parcel = seen["obs"]
    longer = max(abs(x), abs(y))
    move = [x / longer, y / longer]
    return {"move": move, "jump": int(mud), "effort": [1.0], "door": parcel.index(1)}


def mean_reward(decide, episodes, **options):
    """The score of a function from an observation to an action, in the first episodes to begin."""
    game = Couriers(**options)
    count = game.options["agents"]
    game.restart(np.arange(count))  # as a trainer's reset does
    total, numbers = 0.0, np.arange(count)  # of each agent's episode
    while numbers.min() < episodes:
        game.set_actions([decide(seen) for seen in game.observe()])
        game.play_frames()
        reward, done, _ = game.report()
        total += np.where(numbers < episodes, reward, 0).sum()
        numbers[done] = numbers.max() + 1 + np.arange(sum(done))
    return total / episodes


def demonstrations(episodes, **options):
    """The scripted courier's play, in the structure of the plugin's JSON files."""
    game, found, seen, acted = Couriers(**options | {"agents": 1}), [], [], []
    while len(found) < episodes:
        (now,) = game.observe()
        seen.append(now["obs"])
        action = expert(now)
        game.set_actions([action])
        if game.report()[1][0]:
            found.append([seen, acted])
            seen, acted = [], []
        else:
            acted.append(np.hstack(list(action.values())).tolist())
        game.play_frames()
    return found


def model_player(path, action_space):
    """Decides as the plugin's runner does: one agent at a time, and always the best choice."""
    import onnxruntime

    session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    width = {each.name: each.shape for each in session.get_outputs()}["output"][1]
    kinds = {each["action_type"] for each in action_space.values()}
    total = sum(each["size"] for each in action_space.values())
    stride = 1 if kinds == {"continuous"} and width == total else 2

    def decide(seen):
        feed = {key: np.float32([values]) for key, values in seen.items()}
        feed["state_ins"] = np.ones(1, np.float32)
        left, action = session.run(["output", "state_outs"], feed)[0][0], {}
        for name, each in action_space.items():
            size = each["size"]
            if each["action_type"] == "discrete":
                action[name], left = int(left[:size].argmax()), left[size:]
            else:
                action[name], left = left[:size].clip(-1, 1).tolist(), left[stride * size :]
        assert not len(left)
        return action

    return decide


def serve(flags):
    """Connect to a trainer and play until it says to stop."""
    given = dict(flag.removeprefix("--").partition("=")[::2] for flag in flags)
    options = {key: type(usual)(given.get(key, usual)) for key, usual in OPTIONS.items()}
    game, count, marks = Couriers(**options), options["agents"], []
    print("Started with", *flags, flush=True)

    def trace(**facts):
        if options["trace"]:
            with Path(options["trace"]).open("a") as file:
                print(json.dumps(facts), file=file)

    def send(**message):
        text = json.dumps(message).encode()
        trainer.sendall(len(text).to_bytes(4, "little") + text)

    trace(flags=flags)
    with _connect(options["port"]) as trainer, trainer.makefile("rb") as incoming:
        while size := int.from_bytes(incoming.read(4), "little"):
            message = json.loads(incoming.read(size))
            match message["type"]:
                case "env_info":
                    names = options["policies"].split(",")
                    sensors = {"obs": {"size": [3 + options["doors"]], "space": "box"}}
                    if side := options["camera"]:
                        sensors["camera_2d"] = {"size": [3, side, side], "space": "box"}
                    send(
                        type="env_info",
                        observation_space=[sensors] * count,
                        action_space=[game.action_space] * count,
                        n_agents=count,
                        agent_policy_names=[names[n % len(names)] for n in range(count)],
                    )
                case "reset":
                    game.restart(np.arange(count))
                    send(type="reset", obs=game.observe(), info=[{}] * count)
                case "action":
                    marks.append(time.perf_counter())
                    if len(marks) == options["at"] and options["fault"]:
                        _fail(options["fault"], trainer)
                        break
                    game.set_actions(message["action"])
                    game.play_frames()
                    reward, done, endings = game.report()
                    trace(action=message["action"], endings=endings)
                    info = [endings.get(n, {}) if options["info"] else {} for n in range(count)]
                    send(type="step", obs=game.observe(), reward=reward, done=done, info=info)
                case "close":
                    break
    if options["marks"]:
        Path(options["marks"]).write_text(json.dumps(marks))


def _connect(port):
    """Try for a while, since a trainer may start the game before it listens."""
    for _ in range(200):
        try:
            trainer = socket.create_connection(("127.0.0.1", port))
        except ConnectionRefusedError:
            time.sleep(0.05)
            continue
        trainer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return trainer
    sys.exit("There is no trainer.")


def _fail(fault, trainer):
    if fault == "die":
        os._exit(3)
    sent = {"hang": b"\x09\0\0\0{", "garbage": b"\x05\0\0\0[nan]", "huge": b"\xff" * 4}
    trainer.sendall(sent.get(fault, b""))
    if fault == "hang":
        time.sleep(600)


if __name__ == "__main__":
    serve(sys.argv[1:])
