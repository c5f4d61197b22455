"""Whether a classifier's class and a part model's category name the same kind of thing."""

# ModelNet40's classes whose parts ShapeNetPart has under another name.
_PART_CATEGORIES = {"cup": "mug", "desk": "table", "stool": "chair"}


def agree(label: str, category: str | None) -> bool:
    return category in (label, _PART_CATEGORIES.get(label, label))
