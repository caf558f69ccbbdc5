"""The undo and redo stacks, as a fold over operations, so that the journal can rebuild them."""

from hbb2obb_gui.review.edits import Operation, OperationKind


class UndoStack:
    def __init__(self) -> None:
        self.done: list[Operation] = []
        self.undone: list[Operation] = []  # Each is the inverse of a step, as it was applied.

    def record(self, operation: Operation) -> None:
        kind = operation.kind
        if kind is OperationKind.UNDO:
            del self.done[-1:]
            self.undone.append(operation)
        elif kind is OperationKind.REDO:
            del self.undone[-1:]
            self.done.append(operation)
        else:
            if kind is OperationKind.CONTINUE and self.done:
                operation = Operation(operation.description, self.done.pop().changes + operation.changes)
            self.done.append(operation)
            self.undone.clear()


def inverse(operation: Operation, kind: OperationKind) -> Operation:
    return Operation(
        operation.description, tuple(each.inverted() for each in reversed(operation.changes)), kind
    )
