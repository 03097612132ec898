"""BPMN's rules as plainly as they can be written, and random diagrams to follow them through."""

import itertools
from dataclasses import dataclass, field

CODES = ("first", "second")
TAGS = {
    "task": "userTask",
    "rounds": "userTask",
    "xor": "exclusiveGateway",
    "and": "parallelGateway",
    "or": "inclusiveGateway",
    "race": "eventBasedGateway",
    "catch": "intermediateCatchEvent",
    "throw": "intermediateThrowEvent",
    "boundary": "boundaryEvent",
    "start": "startEvent",
    "end": "endEvent",
    "sub": "subProcess",
    "handler": "subProcess",
}


@dataclass(eq=False, repr=False)
class Part:
    id: str
    kind: str
    scope: "Part | None" = None
    event: str | None = None
    code: str | None = None
    interrupts: bool = True
    on: "Part | None" = None
    """A boundary's activity, or the event that catches a link."""


@dataclass(eq=False)
class Arrow:
    id: str
    source: Part
    target: Part
    condition: str | None
    """A variable, or `default`."""


class Drawing:
    """Nested blocks, and then a few arrows that cut across them."""

    def __init__(self, dice):
        self.dice, self.parts, self.arrows, self.root = dice, [], [], Part("process", "sub")
        self._fill(self.root, self._add("start", self.root), 3)
        tasks = [part for part in self.parts if part.kind == "task"]
        for source in dice.sample(tasks, min(len(tasks), dice.choice([0, 0, 1, 2]))):
            kinds = ("task", "and", "or")
            beside = [part for part in self.parts if part.scope is source.scope and part.kind in kinds]
            if not any(arrow.condition == "default" or arrow.target.kind != "task" for arrow in self.out(source)):
                self._join(source, dice.choice(beside), dice.choice([None, "c0"]))

    def out(self, part):
        return [arrow for arrow in self.arrows if arrow.source is part]

    def into(self, part):
        return [arrow for arrow in self.arrows if arrow.target is part]

    def boundaries(self, part):
        return [each for each in self.parts if each.kind == "boundary" and each.on is part]

    def starts(self, scope, of_handlers=False):
        found = (each for each in self.parts if each.kind == "start")
        return [
            it
            for it in found
            if (it.scope.kind == "handler" and it.scope.scope is scope if of_handlers else it.scope is scope)
        ]

    def xml(self):
        errors = "".join(f'<error id="{code}" errorCode="{code}"/>' for code in CODES)
        namespace = "http://www.omg.org/spec/BPMN/20100524/MODEL"
        process = f'<process id="process">{self._xml(self.root)}</process>'
        return f'<definitions xmlns="{namespace}">{errors}{process}</definitions>'

    def _xml(self, scope):
        text = ""
        for part in (each for each in self.parts if each.scope is scope):
            attributes = {"id": part.id, "attachedToRef": part.kind == "boundary" and part.on.id}
            attributes["triggeredByEvent"] = part.kind == "handler" and "true"
            attributes["cancelActivity" if part.on else "isInterrupting"] = not part.interrupts and "false"
            attributes["default"] = next((arrow.id for arrow in self.out(part) if arrow.condition == "default"), None)
            detail = f'errorRef="{part.code}"' if part.code else f'name="{(part.on or part).id}"'
            inner = f"<{part.event}EventDefinition {detail}/>" if part.event else self._xml(part)
            inner += "<multiInstanceLoopCharacteristics/>" * (part.kind == "rounds")
            written = " ".join(f'{name}="{value}"' for name, value in attributes.items() if value)
            text += f"<{TAGS[part.kind]} {written}>{inner}</{TAGS[part.kind]}>"
            for arrow in self.out(part):
                condition = f"<conditionExpression>{arrow.condition}</conditionExpression>" * (
                    arrow.condition not in (None, "default")
                )
                ends = f'sourceRef="{part.id}" targetRef="{arrow.target.id}"'
                text += f'<sequenceFlow id="{arrow.id}" {ends}>{condition}</sequenceFlow>'
        return text

    def _add(self, kind, scope, after=None, condition=None, **more):
        self.parts.append(part := Part(f"{kind}{len(self.parts)}", kind, scope, **more))
        if after:
            self._join(after, part, condition)
        return part

    def _join(self, source, target, condition=None):
        self.arrows.append(Arrow(f"flow{len(self.arrows)}", source, target, condition))

    def _fill(self, scope, start, depth):
        self._end(self._block(self._add("task", scope, start), depth), 0.2)
        if depth and self.dice.random() < 0.3:
            handler = self._add("handler", scope)
            self._fill(handler, self._add("start", handler, **self._event()), depth - 1)

    def _event(self):
        if self.dice.random() < 0.4:
            return {"event": "error", "code": self.dice.choice([*CODES, None])}
        return {"event": self.dice.choice(["message", "timer"]), "interrupts": self.dice.random() < 0.5}

    def _end(self, last, odds):
        """A task comes first, so that no two of these are reached at once."""
        event = self.dice.choice(["terminate", "error"]) if self.dice.random() < odds else None
        code = self.dice.choice(CODES) if event == "error" else None
        self._add("end", last.scope, self._add("rounds", last.scope, last), event=event, code=code)

    def _block(self, last, depth, condition=None):
        dice, scope = self.dice, last.scope
        kinds = ["task", "row", "xor", "and", "or", "fan", "loop", "sub", "watched", "race", "link"]
        kind = dice.choice(kinds) if depth else dice.choice(["task", "task", "rounds"])
        if kind in ("task", "rounds"):
            return self._add(kind, scope, last, condition)
        if kind == "row":
            return self._block(self._block(last, depth - 1, condition), depth - 1)
        if kind == "link":
            throw = self._add("throw", scope, last, condition, event="link")
            throw.on = self._add("catch", scope, event="link")
            return self._add("task", scope, throw.on)
        if kind == "loop":
            top = self._add("xor", scope, last, condition)
            bottom = self._add("xor", scope, self._block(self._add("task", scope, top), depth - 1))
            self._join(bottom, top, dice.choice(["c0", "c1"]))
            return self._add("task", scope, bottom, "default")
        if kind in ("sub", "watched"):
            return self._watched(self._add("sub" if kind == "sub" else "task", scope, last, condition), depth)
        split = self._add("task" if kind == "fan" else kind, scope, last, condition)
        join = self._add({"fan": "or", "race": "xor"}.get(kind, kind), scope)
        for condition in ["default", "c0", "c1", "c2"][: dice.randint(2, 4)]:
            start = (
                self._add("catch", scope, split, event=dice.choice(["message", "timer"])) if kind == "race" else split
            )
            condition = None if kind in ("and", "race") else condition
            if dice.random() < 0.15:
                self._join(start, join, condition)
            elif condition and condition != "default" and dice.random() < 0.15:
                self._end(self._block(start, depth - 1, condition), 0.3)
            else:
                self._join(self._block(start, depth - 1, condition), join)
        return join

    def _watched(self, activity, depth):
        dice, scope = self.dice, activity.scope
        if activity.kind == "sub":
            self._fill(activity, self._add("start", activity), depth - 1)
        merge = self._add("xor", scope, activity)
        for _ in range(dice.randint(0, 3)):
            boundary = self._add("boundary", scope, on=activity, **self._event())
            way = dice.choice(["back", "on", "end"] if boundary.interrupts else ["on", "end"])
            if way == "end":
                self._end(boundary, 0.2)
            else:
                self._join(*((boundary, activity) if way == "back" else (self._block(boundary, 0), merge)))
        return merge


@dataclass(eq=False)
class Mark:
    """A token: at a part, on an arrow into a join, or listening for an event."""

    at: Part | Arrow
    parent: "Mark | None" = None
    listens: bool = False
    inner: list["Mark"] = field(default_factory=list)

    def outline(self):
        return self.at.id, sorted(each.outline() for each in self.inner)


class Walker:
    def __init__(self, drawing, true):
        self.drawing, self.true, self.has_failed, self.root = drawing, true, False, Mark(drawing.root)
        self._open(self.root, drawing.starts(drawing.root)[0])
        self._settle(self.root)

    def complete(self, mark):
        owner = mark.parent
        if mark.listens:
            self._take(owner, mark.at)
        else:
            owner.inner.remove(mark)
            if owner.at.kind != "rounds":
                self._leave(mark.at, owner)
        self._settle(self.root)

    def throw(self, mark):
        self._raise(mark, "first")
        self._settle(self.root)

    def _put(self, at, parent, listens=False):
        parent.inner.append(mark := Mark(at, parent, listens))
        return mark

    def _listen(self, owner, events):
        for event in events:
            if event.event != "error":
                self._put(event, owner, listens=True)

    def _open(self, scope, start):
        self._listen(scope, self.drawing.starts(scope.at, of_handlers=True))
        self._leave(start, scope)

    def _leave(self, part, scope):
        arrows = self.drawing.out(part)
        taken = [arrow for arrow in arrows if arrow.condition is None or arrow.condition in self.true]
        taken = taken[:1] if part.kind == "xor" else taken
        for arrow in taken or [arrow for arrow in arrows if arrow.condition == "default"]:
            self._arrive(arrow, scope)

    def _arrive(self, arrow, scope):
        part = arrow.target
        if part.kind in ("and", "or") and len(self.drawing.into(part)) > 1:
            self._put(arrow, scope)
        elif part.kind in ("and", "or", "xor", "throw"):
            self._leave(part.on or part, scope)
        elif part.event == "terminate":
            scope.inner.clear()
        elif part.event == "error":
            self._raise(self._put(part, scope), part.code)
        elif part.kind != "end":
            mark = self._put(part, scope)
            self._listen(mark, self.drawing.boundaries(part))
            if part.kind == "sub":
                self._open(mark, self.drawing.starts(part)[0])
            elif part.kind == "race":
                self._listen(mark, [each.target for each in self.drawing.out(part)])
            for _ in range(2 * (part.kind == "rounds")):
                self._put(part, mark)

    def _take(self, owner, event):
        if event.kind == "start":
            if event.interrupts:
                owner.inner = [mark for mark in owner.inner if mark.listens and mark.at.kind == "boundary"]
            self._open(self._put(event.scope, owner), event)
        else:
            if event.interrupts:
                owner.parent.inner.remove(owner)
            self._leave(event, owner.parent)

    def _raise(self, mark, code):
        below = None
        while mark:
            is_interrupted = below and below.at.kind == "handler" and self.drawing.starts(below.at)[0].interrupts
            handlers = self.drawing.starts(mark.at, of_handlers=True) if below and not is_interrupted else []
            for events, wanted in itertools.product([handlers, self.drawing.boundaries(mark.at)], [code, None]):
                for event in events:
                    if event.event == "error" and event.code == wanted:
                        return self._take(mark, event)
            below, mark = mark, mark.parent
        self.has_failed = True
        return None

    def _settle(self, scope):
        """Fires joins and ends subprocesses, from the inside out."""
        is_moving = True
        while is_moving:
            is_moving = False
            for mark in list(scope.inner):
                if (
                    isinstance(mark.at, Part)
                    and mark.at.kind in ("sub", "handler", "rounds")
                    and scope.at.kind != "rounds"
                ):
                    self._settle(mark)
                    if mark in scope.inner and all(each.listens for each in mark.inner):
                        scope.inner.remove(mark)
                        self._leave(mark.at, scope)
                        is_moving = True
            is_moving = is_moving or self._fire(scope, "and") or self._fire(scope, "or")
        working = [mark for mark in scope.inner if not mark.listens]
        self.has_failed |= bool(working) and all(isinstance(mark.at, Arrow) for mark in working)

    def _fire(self, scope, kind):
        waiting = {mark.at: mark for mark in scope.inner if isinstance(mark.at, Arrow)}
        for join in (arrow.target for arrow in waiting if arrow.target.kind == kind):
            filled = {arrow for arrow in self.drawing.into(join) if arrow in waiting}
            empty = set(self.drawing.into(join)) - filled
            reaches = (self._reach(mark.at, join) for mark in scope.inner if not mark.listens)
            if not empty or (kind == "or" and not any(reach & empty and not reach & filled for reach in reaches)):
                for arrow in filled:
                    scope.inner.remove(waiting[arrow])
                self._leave(join, scope)
                return True
        return False

    def _reach(self, start, join):
        found, unseen = set(), [start]
        while unseen:
            if (at := unseen.pop()) not in found and at is not join:
                found.add(at)
                if isinstance(at, Arrow):
                    unseen.append(at.target)
                else:
                    unseen += self.drawing.out(at) + self.drawing.boundaries(at) + [at.on] * (at.kind == "throw")
        return found
