"""Random play at the start of a run, which shows `auto` what kind of game a behavior is in."""

import copy
import zlib
from collections import Counter
from typing import NamedTuple

import numpy as np

from playsmith.config.recipe import Facts
from playsmith.experience.episodes import Episodes
from playsmith.spec import Array, BehaviorSpec
from playsmith.steps import Actions, Decisions, Steps, Terminals, random_actions

EPISODES = 5  # the first to begin, and not the first to end, which would be the short ones
LEAST_STEPS = 200  # for the normaliser
SHARE_OF_RUN = 0.02
STEPS_FOR_AN_AGENT = 256  # which 4 to 8 agents get, even if that is more than the share
MOST_STEPS = 20_000
MOST_GAME_STEPS = 10_000
MOST_BYTES = 256 * 2**20
_MATCHES = 4  # with a winner and a loser, before teams count as opposed


class Played(NamedTuple):
    steps: Steps
    actions: Actions


class Abandoned(NamedTuple):
    agents: Array | None  # None is all of them


class Probe:
    """One behavior's random play. `observe` each of its steps, and `act` until it is `done`."""

    def __init__(self, behavior: str, spec: BehaviorSpec, max_steps: int, seed: int) -> None:
        self.spec = spec
        self.history: list[Played | Abandoned] = []
        self.steps = 0  # decisions whose outcome has been seen, as a Trainer counts them
        self._max_steps = max_steps
        self._rng = np.random.default_rng([seed, zlib.crc32(behavior.encode()), 2])
        self._episodes = Episodes()
        self._lengths: dict[int, int] = {}  # so far, by episode
        self._ended: list[int] = []
        self._rewards: list[Array] = []
        self._paid_midway: set[float] = set()  # by steps that did not end an episode
        self._endings: list[tuple[Array, Array]] = []  # the teams and last rewards of true endings
        self._members: dict[int, tuple[int, int]] = {}  # the group and team of each open episode
        self._teams: set[int] = set()
        self._agents = self._group_size = self._side_size = 1
        self._rewarded = False
        self._bytes = self._game_steps = 0
        self._began: int | None = None

    @property
    def longest_episode(self) -> int:
        return max(self._lengths.values(), default=0)

    @property
    def done(self) -> bool:
        """Whether it knows enough, or has used all that it may."""
        floor = STEPS_FOR_AN_AGENT * min(max(self._agents, 4), 8)
        most = min(max(SHARE_OF_RUN * self._max_steps, floor), self._max_steps / 4, MOST_STEPS)
        if self.steps >= most or self._game_steps >= MOST_GAME_STEPS or self._bytes >= MOST_BYTES:
            return True
        return (
            self.steps >= LEAST_STEPS
            and self._rewarded
            and len(self._ended) >= EPISODES
            and bool((self._episodes.open >= EPISODES).all())
            and (len(self._teams) < 2 or self._opposed() is not None)
        )

    def observe(self, steps: Steps, game_step: int) -> None:
        decisions, terminals = steps
        self._began = game_step if self._began is None else self._began
        self._game_steps = game_step - self._began
        if len(terminals.agent):
            endings = self._episodes.end(terminals)
            self._include(terminals, endings.known, endings.positions.episode)
            self._ended += endings.positions.episode.tolist()
            true = endings.known & ~terminals.truncated
            if true.any():
                last = np.nan_to_num(terminals.reward + terminals.group_reward, posinf=0, neginf=0)
                self._endings.append((terminals.team[true], last[true]))
        if len(decisions.agent):
            positions = self._episodes.advance(decisions)
            self._include(decisions, positions.step > 0, positions.episode[positions.step > 0])
            self._count_agents(decisions, positions.episode)

    def act(self, steps: Steps) -> Actions:
        actions = random_actions(self.spec.actions, steps.decisions.mask, self._rng)
        self.history.append(copy.deepcopy(Played(steps, actions)))  # a game may reuse its arrays
        self._bytes += sum(values.nbytes for batch in steps for values in batch.observations)
        return actions

    def abandon(self, agents: Array | None) -> None:
        """Close episodes that the game has lost."""
        self._episodes.abandon(agents)
        self.history.append(Abandoned(agents))

    def facts(self) -> Facts:
        rewards = np.concatenate([np.zeros(0), *self._rewards])
        opposed = bool(self._opposed())
        lengths = np.array(list(self._lengths.values()))
        ended = np.isin(list(self._lengths), self._ended)
        return Facts(
            self.spec,
            self._max_steps,
            agents=self._agents,
            episode_length=mean_length(lengths, ended) if self._ended else None,
            ends_early=bool(self._endings),
            one_length=len(self._ended) > 1 and len(set(lengths[ended].tolist())) == 1,
            rewarded_share=np.count_nonzero(rewards) / max(1, len(rewards)),
            steady_reward=next(iter(self._paid_midway)) if len(self._paid_midway) == 1 else None,
            group_size=self._side_size if opposed else self._group_size,
            teams=max(1, len(self._teams)),
            opposed=opposed,
        )

    def _include(self, batch: Decisions | Terminals, rows: Array, episodes: Array) -> None:
        """Count the rows that show the outcome of a decision."""
        self.steps += len(episodes)
        for episode in episodes.tolist():
            self._lengths[episode] = self._lengths.get(episode, 0) + 1
        earned = (batch.reward + batch.group_reward)[rows]
        finite = np.isfinite(earned)
        self._rewards.append(earned[finite])
        self._rewarded |= bool(earned[finite].any())
        if isinstance(batch, Decisions):
            self._paid_midway.update(earned[finite].tolist())

    def _count_agents(self, decisions: Decisions, episodes: Array) -> None:
        playing = self._episodes.open
        self._agents = max(self._agents, len(playing))
        self._teams.update(decisions.team.tolist())
        if decisions.group.any():
            places = zip(decisions.group.tolist(), decisions.team.tolist(), strict=True)
            known = self._members | dict(zip(episodes.tolist(), places, strict=True))
            self._members = {each: known[each] for each in playing.tolist() if each in known}
            sides = Counter(place for place in self._members.values() if place[0])
            groups = Counter(group for group, _ in sides.elements())
            self._side_size = max(self._side_size, *sides.values())
            self._group_size = max(self._group_size, *groups.values())

    def _opposed(self) -> bool | None:
        """Whether every win came with another team's loss. None until that can be told.

        A last reward is a win or a loss if it is at least half the size of the largest.
        """
        largest = max((np.abs(last).max() for _, last in self._endings), default=0)
        matches = 0
        for teams, last in self._endings if largest else ():
            winners, losers = teams[last >= largest / 2], teams[last <= -largest / 2]
            if len(winners) != len(losers) or len({*winners, *losers}) == 1:
                return False
            matches += len(winners)
        return True if matches >= _MATCHES else None


def mean_length(lengths: Array, ended: Array) -> float:
    """The mean length of episodes, of which some have not ended and have only their length so far.

    It is the area under the survival curve of Kaplan and Meier (1958), up to the longest length.
    """
    reached = np.bincount(lengths)[::-1].cumsum()[::-1]
    stopped = np.bincount(lengths[ended], minlength=len(reached))
    return float(np.cumprod(1 - stopped / reached)[:-1].sum())
