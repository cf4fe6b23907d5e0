"""The transform that lets a model learn SQL without table aliases, and puts the user's style of aliases back."""

from dataclasses import dataclass
from typing import Self

from semparse_core.sql.aliases import AliasStyle
from semparse_core.transforms.contract import Question, TrainingData, Transform, register_transform


@register_transform("sql_aliases")
@dataclass(frozen=True)
class SqlAliases(Transform):
    required_language = "sql"
    writes_valid_forms = True

    style: AliasStyle

    @classmethod
    def fit(cls, data: TrainingData) -> Self:
        columns = [name for _, name in data.schema.fields] if data.schema else []
        # The style includes the spacing around values, which markers would hide.
        return cls(AliasStyle.learn(data.original_forms, columns, data.language))

    def rewrite_form(self, form: str, question: Question) -> str:
        return self.style.for_training(form)

    def restore_form(self, form: str, question: Question) -> str:
        return self.style.styled(form)

    @property
    def may_reject(self) -> bool:
        return False
