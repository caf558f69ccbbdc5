"""The undo and redo stacks. They follow from the operations alone, so the journal can rebuild them."""

from hbb2obb_gui.store.changes import Operation, OperationKind


class UndoStack:
    def __init__(self) -> None:
        self.done: list[Operation] = []
        self.undone: list[Operation] = []  # Each is the inverse of a step, as it was applied.

    def clear(self) -> None:
        self.done.clear()
        self.undone.clear()

    def record(self, operation: Operation) -> None:
        kind = operation.kind
        if kind in (OperationKind.UNDO, OperationKind.REDO):
            source, target = (
                (self.done, self.undone) if kind is OperationKind.UNDO else (self.undone, self.done)
            )
            while source and not _reverses(operation, source.pop()):
                pass
            if operation.changes:
                target.append(operation)
        else:
            if kind is OperationKind.CONTINUE and self.done:
                operation = Operation(operation.description, self.done.pop().changes + operation.changes)
            self.done.append(operation)
            self.undone.clear()


def _reverses(operation: Operation, step: Operation) -> bool:
    """Its edits can't tell, since they may have been merged. One with no changes drops the step."""
    ours = [(change.image, change.added, change.removed) for change in operation.changes]
    theirs = [(change.image, change.removed, change.added) for change in reversed(step.changes)]
    return operation.description == step.description and ours in ([], theirs)


def inverse(operation: Operation, kind: OperationKind) -> Operation:
    return Operation(
        operation.description, tuple(each.inverted() for each in reversed(operation.changes)), kind
    )
