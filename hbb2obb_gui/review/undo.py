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
        if kind is OperationKind.UNDO:
            _pop_reversed(self.done, operation)
            self.undone.append(operation)
        elif kind is OperationKind.REDO:
            _pop_reversed(self.undone, operation)
            self.done.append(operation)
        else:
            if kind is OperationKind.CONTINUE and self.done:
                operation = Operation(operation.description, self.done.pop().changes + operation.changes)
            self.done.append(operation)
            self.undone.clear()


def _pop_reversed(stack: list[Operation], operation: Operation) -> None:
    """Pop down to the step that `operation` reverses. The journal doesn't record dropped steps."""
    while stack and _identity(inverse(stack.pop(), operation.kind)) != _identity(operation):
        pass


def _identity(operation: Operation) -> object:
    """What stays the same however a step's lines have moved."""
    changes = [(c.image, c.added, c.removed, [edit.new for edit in c.edits]) for c in operation.changes]
    return operation.description, changes


def inverse(operation: Operation, kind: OperationKind) -> Operation:
    return Operation(
        operation.description, tuple(each.inverted() for each in reversed(operation.changes)), kind
    )
