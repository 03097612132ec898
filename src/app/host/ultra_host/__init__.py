"""The host of `ultra app run`. These names are for generated routes, `extensions.py` and handlers."""

from .errors import Problem, TaskError
from .policy import Evaluator, Identity, Permission, Policy, by_role
from .runtime import Runtime

__all__ = ["Evaluator", "Identity", "Permission", "Policy", "Problem", "Runtime", "TaskError", "by_role"]
