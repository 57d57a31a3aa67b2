"""sdk/c/include/playsmith.h, for ctypes."""

import ctypes
from ctypes import (
    POINTER,
    Structure,
    c_char_p,
    c_double,
    c_float,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from functools import cache
from typing import Any

from playsmith.runtime.native.library import library_path

OK, BAD_VALUE = 0, 1
Clock = ctypes.CFUNCTYPE(c_double, c_void_p)


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Options(Structure):
    _fields_ = _fields(c_uint64, "seed") + _fields(c_int32, "max_agents frozen jobs portable")


class Decisions(Structure):
    _fields_ = _fields(c_int32, "count observation_size") + _fields(
        c_void_p, "agents observations rewards masks taught continuous discrete"
    )


class Endings(Structure):
    _fields_ = _fields(c_int32, "count observation_size") + _fields(
        c_void_p, "agents observations rewards masks truncated results"
    )


class Stats(Structure):
    _fields_ = (
        _fields(c_int64, "steps player_steps updates episodes dropped_episodes rolled_back")
        + _fields(c_int64, "outliers restores")
        + _fields(c_double, "mean_reward win_rate drift ease target_win_rate difficulty")
        + _fields(c_int32, "paused metric_count")
    )


_BEHAVIOR, _SIZE, _TEXT = c_void_p, POINTER(c_size_t), POINTER(c_char_p)
_BUNDLE = c_char_p, c_size_t, POINTER(Options)
_ARGUMENTS: dict[str, tuple[Any, ...]] = {
    "ps_memory_needed": (*_BUNDLE, _SIZE, _TEXT),
    "ps_open": (*_BUNDLE, c_void_p, c_size_t, POINTER(c_void_p), _TEXT),
    "ps_message": (_BEHAVIOR,),
    "ps_add_agent": (_BEHAVIOR, POINTER(c_uint32)),
    "ps_remove_agent": (_BEHAVIOR, c_uint32),
    "ps_decide": (_BEHAVIOR, POINTER(Decisions)),
    "ps_end_episodes": (_BEHAVIOR, POINTER(Endings)),
    "ps_learn": (POINTER(c_void_p), c_int32, Clock, c_void_p, c_double),
    "ps_begin_job": (_BEHAVIOR,),
    "ps_run_job": (_BEHAVIOR,),
    "ps_finish_job": (_BEHAVIOR,),
    "ps_set_paused": (_BEHAVIOR, c_int32),
    "ps_set_target_win_rate": (_BEHAVIOR, c_float),
    "ps_set_difficulty": (_BEHAVIOR, c_float),
    "ps_reset": (_BEHAVIOR,),
    "ps_get_stats": (_BEHAVIOR, POINTER(Stats)),
    "ps_get_metric": (_BEHAVIOR, c_int32, _TEXT, POINTER(c_double)),
    "ps_save_size": (_BEHAVIOR, _SIZE, _SIZE),
    "ps_save": (_BEHAVIOR, c_void_p, c_size_t, _SIZE),
    "ps_load": (_BEHAVIOR, c_char_p, c_size_t, _TEXT),
    "ps_freeze": (_BEHAVIOR, c_void_p, c_size_t, _SIZE),
}


@cache
def load_library() -> ctypes.CDLL:
    """This machine's library, with the functions that the Python binding uses."""
    library = ctypes.CDLL(str(library_path()))
    for name, arguments in _ARGUMENTS.items():
        getattr(library, name).argtypes = arguments
    library.ps_message.restype = c_char_p
    return library
