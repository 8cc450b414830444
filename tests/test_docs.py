"""The manual's examples run, and its parameter page matches the code."""

import re
from pathlib import Path

import pytest

from hedgerow.estimators.parameters import describe
from hedgerow.loading import ESTIMATORS

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if EXAMPLE.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for example in EXAMPLE.findall(page.read_text("utf-8")):
        exec(compile(example, page.name, "exec"), names)


def parameter_page():
    lines = ["# Parameters", "", "`python tests/test_docs.py` writes this page from the declarations in the code."]
    for method in ("GradientBoosting", "AdaBoost", "RandomForest"):
        family = {
            name.removeprefix(method): describe(cls) for name, cls in ESTIMATORS.items() if name.startswith(method)
        }
        rows = {}
        for kind, parameters in family.items():
            for name, about in parameters.items():
                rows.setdefault((name, repr(about["default"]).replace("'", '"'), about["meaning"]), []).append(kind)
        lines += ["", f"## {method}", "", "| Parameter | Default | Meaning |", "|---|---|---|"]
        for (name, default, meaning), kinds in sorted(rows.items()):
            only = "" if len(kinds) == len(family) else f" ({', '.join(kinds).lower()})"
            lines.append(f"| `{name}`{only} | `{default}` | {meaning} |")
    return "\n".join(lines) + "\n"


def test_the_parameter_page_is_current():
    assert (ROOT / "docs/parameters.md").read_text("utf-8") == parameter_page()


if __name__ == "__main__":
    (ROOT / "docs/parameters.md").write_text(parameter_page(), "utf-8")
