"""A pass that goes on from its last finished task, for recipes whose passes take long."""

from dataclasses import asdict
from pathlib import Path

from rich.progress import Progress

from ..agents import Pass, run_pass
from ..agents.passes import Policy
from ..envs import Course
from ..task_nets import Knowledge, model_folder
from ..task_nets.serialization import pack, unpack


def resumable_pass(
    course: Course, policy: Policy, seed: int, folder: Path, bars: Progress
) -> tuple[Knowledge, Pass]:
    """`run_pass`, saved in `folder` after each task if the encoder trains."""
    start = None
    if model_folder.holds_model(folder):
        saved = model_folder.read(folder)
        knowledge = unpack(course.learner, saved.description["knowledge"], saved.tensors)
        start = knowledge, Pass(**saved.description["pass"])
    name = policy if isinstance(policy, str) else "the agent"
    text = f"{'final pass' if course.refit else 'pass'} under {name}"
    bar = bars.add_task(text, total=len(course), completed=start[0].tasks if start else 0)

    def after_task(knowledge: Knowledge, record: Pass) -> None:
        if course.learner.recipe.trainable_layers:
            description, tensors = pack(knowledge)
            content = {"knowledge": description, "pass": asdict(record)}
            model_folder.write(folder, content, tensors, based_on=None)
        bars.advance(bar)

    return run_pass(course, policy, seed, start, after_task)
