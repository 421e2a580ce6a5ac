"""The record workflows in examples/."""

import runpy

from record_support import ROOT, by_protobuf

import fasttfr


def run(name, folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    rows = list(map(by_protobuf, fasttfr.Reader(f"{name}.tfrecord").records()))
    return capsys.readouterr().out.splitlines(), rows


def test_members(tmp_path, monkeypatch, capsys):
    lines, rows = run("members", tmp_path, monkeypatch, capsys)
    assert len(lines) == len(rows) == 9
    assert lines[2] == "会员2: age 26, 1.66 m, portrait 64x64, products [100, 101]"
    assert rows[0]["member/products"] == ("int64", [])
    assert rows[0]["member/portrait"][1][0].startswith(b"\x89PNG")


def test_profiles(tmp_path, monkeypatch, capsys):
    lines, rows = run("profiles", tmp_path, monkeypatch, capsys)
    assert lines[0] == "甲: age 20, 1.83 m, ['甲父', '甲母'], ['围棋', '篮球']"
    assert lines[3:] == ["parents: shape (3, 2)", "likes: row splits [0, 2, 3, 3]"]
    assert rows[2]["likes"] == ("string", [])
