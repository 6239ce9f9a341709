"""How generated code calls an evaluator in plain Python."""

import ctypes
from collections.abc import Mapping
from typing import Any

from selfdual.engines.compiled.plan import Plan

SIGNATURE = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 2, *[ctypes.c_void_p] * 2)


class Callback:
    """No exception can pass through machine code, so that is told to give up, and `error` kept."""

    def __init__(self, plan: Plan, asked: Any, given: Mapping[str, Any]) -> None:
        self._plan, self._asked, self._given = plan, asked, given
        self.error: BaseException | None = None
        self._function = SIGNATURE(self._answer)
        self.ctypes = ctypes.cast(self._function, ctypes.c_void_p)  # as an array has it

    def _answer(self, first: int, count: int, *_: int) -> None:
        try:
            plan, targets = self._plan, self._given["targets"]
            assert plan.outside
            for lane, row in enumerate(self._given["rows"][first : first + count]):
                own = self._asked[lane :: plan.together][: targets.shape[1]]
                own[:] = plan.outside(own, targets[row])
        except BaseException as error:
            self.error, self._given["overflows"][0] = error, 1
