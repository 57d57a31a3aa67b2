"""Event files: what is written is read back, by Playsmith and by TensorBoard."""

import shutil
import threading
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from playsmith.results.tensorboard import EVENT_FILES, TAGS, CurveWriter, read_events
from playsmith.stats import Stats

FOLDER, REWARD = Path("curves"), TAGS["reward"]


def write(writer, step, *rewards):
    stats = Stats()
    for reward in rewards:
        stats.add("reward", reward, "histogram")
    writer.write(step, stats.take(), {})


def write_run(start, steps, reward=1.0):
    writer = CurveWriter(FOLDER, start, "max_steps: 9")
    for step in steps:
        write(writer, step, reward)
    return writer


def rewards():
    values = ((event.step, x) for event in read_events(FOLDER) for x in event.summary.value)
    return [(step, x.simple_value) for step, x in values if x.tag == REWARD]


def test_tensorboard_shows_the_curve_its_histogram_and_the_settings():
    write(CurveWriter(FOLDER, 0, "max_steps: 9"), 7, 1.0, 2.0, 2.0, 7.0)
    shown = EventAccumulator(str(FOLDER)).Reload()
    assert [(each.step, each.value) for each in shown.Scalars(REWARD)] == [(7, 3.0)]
    found = shown.Histograms(f"{REWARD}_hist")[0].histogram_value
    assert (found.min, found.max, found.num, found.sum, found.sum_squares) == (1, 7, 4, 12, 58)
    for limit, count in (0.99, 0), (1.5, 1), (2.5, 3), (7.01, 4):
        buckets = zip(found.bucket_limit, found.bucket, strict=True)
        assert sum(size for top, size in buckets if top < limit) == count
    (text,) = shown.Tensors("Hyperparameters/text_summary")
    assert text.tensor_proto.string_val == [b"    max_steps: 9"]


def test_a_resumed_run_hides_the_points_after_its_checkpoint():
    write_run(0, [10, 20, 30, 40])
    write_run(20, [30], reward=2.0)
    assert rewards() == [(10, 1), (20, 1), (30, 2)]
    shown = EventAccumulator(str(FOLDER)).Reload().Scalars(REWARD)
    assert [(each.step, each.value) for each in shown] == rewards()


def test_a_file_that_is_torn_anywhere_is_read_up_to_the_tear():
    writer, ends = write_run(0, []), {}
    for step in 10, 20:
        write(writer, step, 1.0)
        (path,) = FOLDER.glob(EVENT_FILES)
        ends[step] = path.stat().st_size
    whole = path.read_bytes()
    for size in range(0, len(whole), 7):
        for tail in b"", b"\xff" * 40:
            path.write_bytes(whole[:size] + tail)
            assert rewards() == [(step, 1) for step, end in ends.items() if end <= size]


def test_a_file_that_cannot_be_read_is_passed_over():
    write_run(0, [10])
    (FOLDER / "events.out.tfevents.0").mkdir()
    assert rewards() == [(10, 1)]


def test_a_removed_folder_or_a_failed_write_does_not_end_the_writing():
    threads, writer = threading.active_count(), write_run(0, [10])
    shutil.rmtree(FOLDER)
    FOLDER.write_text("in the way")
    with pytest.raises(FileExistsError):
        write(writer, 20, 1.0)
    FOLDER.unlink()
    write(writer, 30, 1.0)
    assert rewards() == [(30, 1)]
    assert threading.active_count() <= threads
