import json
import os

from unified._cli.files import check_writable, write_whole


def test_a_link_stays_a_link_and_its_file_keeps_its_mode(tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    file.write_text("old")
    file.chmod(0o640)
    link.symlink_to(file)
    write_whole(str(link), "new")
    assert link.is_symlink()
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", 0o640)


def test_a_new_file_has_the_usual_mode(tmp_path):
    (tmp_path / "usual").touch()
    write_whole(str(tmp_path / "new"), "")
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        check_writable(str(pipe))
        write_whole(str(pipe), "report")
        assert reader.read() == b"report"
    assert pipe.is_fifo()


def test_a_lone_surrogate_survives_in_json(tmp_path):
    write_whole(str(tmp_path / "r"), json.dumps("é\udcff", ensure_ascii=False))
    assert json.loads((tmp_path / "r").read_text("utf-8")) == "é\udcff"
