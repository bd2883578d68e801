"""What the Prefect UI shows of a run."""

import re
from collections.abc import Sequence

from prefect.artifacts import create_image_artifact, create_markdown_artifact, create_table_artifact

from hbow_tasks.datasets import Skipped
from hbow_tasks.report.page import LONGEST_TABLE, data_url
from hbow_tasks.stages.results import Outcome


def publish_results(outcome: Outcome) -> None:
    results = outcome.results
    accuracy, protocol = results["accuracy"], results["protocol"]
    lines = [
        f"# {accuracy['mean']:.1%} ± {100 * accuracy['std']:.1f}",
        f"Mean class-wise accuracy over {len(results['classes'])} classes; {protocol['split']}.",
        "",
        "| Trial | Class-wise | Overall | Top five |\n|---|---|---|---|",
        *(
            f"| {i} | {trial['accuracy']:.1%} | {trial['overall']:.1%} | {trial['top5']:.1%} |"
            for i, trial in enumerate(results["trials"])
        ),
    ]
    create_markdown_artifact("\n".join(lines), key="accuracy")
    for key, name in {"confusion-matrix": "confusion", "codewords": "codewords"}.items():
        create_image_artifact(data_url(outcome.drawings[name].encode(), "image/svg+xml"), key=key)


def publish_skipped(skipped: Sequence[Skipped]) -> None:
    rows = [
        {"path": _literal(path), "reason": _literal(why)} for path, why in skipped[:LONGEST_TABLE]
    ]
    create_table_artifact(rows, key="skipped-files", description=f"{len(skipped)} files skipped")


def _literal(text: str) -> str:
    """The UI renders a table's cells as Markdown."""
    return re.sub(r"[^\w .,/-]|_", lambda match: f"&#{ord(match[0])};", text)
