import re
from pathlib import Path

import pytest

from pointwright.agent.skills import Skills
from pointwright.errors import PointwrightError

REFUNDS = "---\nname: refunds\ndescription: >\n  How to refund\n  an order.\nlicense: MIT\n---\n\nPress Undo twice.\n"


def write(folder, text, encoding="utf-8"):
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_bytes(text.encode(encoding))
    return folder


def test_a_skill_is_listed_in_a_line_and_read_only_when_asked_for(browse, play, tmp_path):
    write(tmp_path / "skills" / "refunds", REFUNDS)
    write(tmp_path / "skills" / "other", "---\ndescription: No\n---\nNever read.")
    asks = ({"action": "skill", "name": name} for name in ("returns", "Refunds"))
    result, steps, script = play(browse("<button>Undo</button>"), *asks, skills=["skills"])
    assert result.ok and "There are: other, refunds" in steps[0].remark
    assert "- refunds: How to refund an order.\n" in script.prompts[0] and "- other: No\n" in script.prompts[0]
    assert ["Press Undo twice." in prompt for prompt in script.prompts] == [False, False, True]
    assert "Never read" not in "".join(script.prompts)


def test_a_skill_as_windows_saves_it_reads_the_same(tmp_path):
    clean, saved = write(tmp_path / "a", REFUNDS), write(tmp_path / "b", REFUNDS.replace("\n", "\r\n"), "utf-8-sig")
    both = [Skills([folder]) for folder in (clean, saved)]
    assert both[0].words() == both[1].words()
    assert both[0].read("refunds") == both[1].read("refunds") and both[0].words() == both[1].words()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("Press Undo.", "has no front matter"),
        ("---\nname: a\n---\n", "`description` is missing"),
        ("---\ndescription: Use when: needed\n---\n", "is not valid YAML"),
        (REFUNDS + "x" * 50_000, "has over 50,000 characters"),
    ],
    ids=range(4),
)
def test_a_faulty_skill_names_its_file_and_the_cause(tmp_path, text, complaint):
    with pytest.raises(PointwrightError, match=f"SKILL.md.*{re.escape(complaint)}"):
        Skills([write(tmp_path / "a", text)])


def test_missing_and_doubled_skills_are_refused(tmp_path):
    with pytest.raises(PointwrightError, match=r"no SKILL\.md in"):
        Skills([tmp_path / "none"])
    with pytest.raises(PointwrightError, match="Two skills are called refunds"):
        Skills([write(tmp_path / name, REFUNDS) for name in "ab"])


def test_the_shipped_skills_load():
    words = Skills([Path(__file__).parents[2] / "skills"]).words()
    assert re.findall(r"^- ([\w-]+):", words, re.MULTILINE) == ["pointwright", "multimodal-agent-designer"]
