"""A `Document` that computes its costly fields only if they are read."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import cached_property
from typing import Any

from topicseg.core.document import Document, WordSpans


def create_lazy_document(
    compute_fields: Callable[[], Mapping[str, Any]], **values: Any
) -> Document:
    """Return a document with the fields in `values`, which must include `analyzer` and `layout`.

    When another field is first read, `compute_fields` is called, and returns further fields by
    name. Pickling or `dataclasses.replace` computes them all.
    """
    document = object.__new__(_LazyDocument)
    vars(document).update(values, _compute_fields=compute_fields)
    return document


class _LazyDocument(Document):
    def __getattr__(self, name: str) -> Any:
        if name not in self.__dataclass_fields__:
            raise AttributeError(f"'Document' object has no attribute {name!r}")
        # The `vars` of another lazy document supply its `_compute_fields` for the next iteration.
        while name not in vars(self):
            vars(self).update(self._compute_fields(), layout=self.layout)
        return vars(self)[name]

    def __reduce__(self) -> tuple[type[Document], tuple[Any, ...]]:
        return Document, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def word_spans(self) -> WordSpans | None:
        """Overrides the field's default, which would take precedence over `__getattr__`."""
        return self.__getattr__("word_spans")

    @cached_property
    def vocabulary_size(self) -> int:
        """The number of distinct terms, without building `vocabulary`."""
        if "vocabulary" in vars(self):
            return len(self.vocabulary)
        return int(self.terms.max(initial=-1)) + 1
