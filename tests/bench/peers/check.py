"""`ultra check` in a new process, beside actionlint on a workflow of the same size."""

from functools import partial

from .bench import Bench
from .measure import REPOSITORY, Command, Cost, in_turns
from .table import Line

# Like the spec, it has a fan-out over a list, a fan-out over its results, and a join.
JOBS = [
    """\
name: review
on:
  workflow_dispatch:
    inputs:
      range: {type: string, required: true}
jobs:
  review:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        item: [correctness, security, tests]
    outputs:
      findings: ${{ steps.s0.outputs.findings }}
    steps:
""",
    """\
  verify:
    needs: review
    runs-on: ubuntu-latest
    strategy:
      matrix:
        item: ${{ fromJSON(needs.review.outputs.findings) }}
    outputs:
      verdicts: ${{ steps.s0.outputs.verdicts }}
    steps:
""",
    """\
  report:
    needs: [review, verify]
    if: needs.verify.outputs.verdicts != ''
    runs-on: ubuntu-latest
    steps:
""",
]
# Mostly plain text, as the spec's prompts and descriptions are.
STEP = (
    """\
      - id: s%d
        env:
          RANGE: ${{ inputs.range }}
        run: |
"""
    + 8 * ('          echo "Read the whole diff of $RANGE, and then the code around it."\n')
)


def workflow(size: int) -> str:
    steps = round((size - len("".join(JOBS))) / len(STEP))
    return "".join(
        job + "".join(STEP % number for number in range(len(range(at, steps, len(JOBS)))))
        for at, job in enumerate(JOBS)
    )


def measure(bench: Bench) -> list[Line]:
    spec = (REPOSITORY / "examples/review.json").read_bytes()
    (bench.folder / "review.json").write_bytes(spec)
    size = (bench.folder / "review.yml").write_text(workflow(len(spec)))
    # Each would otherwise look for a project in the folders above.
    (bench.folder / ".git").mkdir()
    (bench.folder / ".github/workflows").mkdir(parents=True)

    def run(command: Command) -> Cost:
        return bench.run(command).succeeded().cost

    # actionlint starts no other linter, which would be most of its time.
    contenders = [
        partial(run, [bench.ultra, "check", "review.json"]),
        partial(run, [bench.programs / "actionlint", "-shellcheck=", "-pyflakes=", "review.yml"]),
    ]
    rounds = 11 if bench.is_quick else 301
    in_turns(3, *contenders)
    ultra, other = in_turns(rounds, *contenders)
    work = f"`check`, three phases with schemas, {len(spec) / 1000:.1f} KB"
    beside = f"actionlint, three jobs, {size / 1000:.1f} KB"
    return [Line(work, ultra, beside, other, f"medians of {rounds} runs", "no more CPU", ultra.cpu <= other.cpu)]
