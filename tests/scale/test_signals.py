"""Ctrl-C and SIGTERM, while the storage hangs."""

import signal
from contextlib import suppress
from pathlib import Path

import pytest
from scale_support import PATIENCE, SHARDS, assert_unfinished, command, started, tree, wait_until

import fasttfr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_command_stops_and_says_how_to_go_on(photos, out, fault, undisturbed, number):
    arguments = command("images", photos, out, "--shards", SHARDS, "--workers", 1)
    with started(arguments, fault("stall", photos, 20)) as process:
        wait_until((out / "_fasttfr/train.work/0.json").exists)
        process.send_signal(number)
        errors = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 128 + number
    assert "run the same command again" in errors
    assert "Traceback" not in errors
    assert_unfinished(out)
    assert fasttfr.write_images(photos, out, shards=SHARDS).resumed >= 1
    assert tree(out) == undisturbed()


def test_the_command_stops_while_it_plans(photos, out, fault):
    def is_reading_a_sample():
        with suppress(FileNotFoundError):
            files = Path(f"/proc/{process.pid}/fd").iterdir()
            return any(file.readlink().suffix == ".jpg" for file in files)

    arguments = command("images", photos, out, "--resize", 8, "--workers", 2)
    with started(arguments, fault("stall", photos)) as process:
        wait_until(is_reading_a_sample)
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE / 4) == 128 + signal.SIGTERM
    assert not out.exists()
