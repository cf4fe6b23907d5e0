"""What each epoch trains on: the training examples, recombined as the settings ask."""

import random
from collections.abc import Sequence

from semparse_core.base.config import TrainingConfig
from semparse_core.data.recombination.entities import EntitySwaps, template_of
from semparse_core.data.recombination.phrases import PhraseSwaps
from semparse_core.data.recombination.values import ValueSwaps
from semparse_core.logic.languages import LAMBDA, LANGUAGES
from semparse_core.logic.tokens import form_tokens
from semparse_core.logic.tree import Tree, read_forms


def trees_to_swap_in(
    examples: Sequence[tuple[str, str]], name: str, config: TrainingConfig
) -> list[tuple[Tree, ...]] | None:
    """The forms as s-expressions, where swapping works on those. None where it swaps values, or nothing."""
    language, forms = LANGUAGES[name], [form for _, form in examples]
    if config.phrase_swaps:
        return read_forms(forms, "training.phrase_swaps", language.tokens)
    if not config.entity_swaps:
        return None
    tokens = {token for form in forms for token in language.tokens(form)}
    is_s_expression = name in (LAMBDA, "sexpr") or (name == "tokens" and tokens.isdisjoint("()"))
    if is_s_expression and not any(map(language.literal, tokens)):
        return read_forms(forms, "training.entity_swaps", language.tokens)
    return None


class TrainingSet:
    def __init__(self, examples: Sequence[tuple[str, str]], language: str, config: TrainingConfig) -> None:
        self._config = config
        self.examples = list(examples)
        forms = [form for _, form in examples]
        self.varies = bool(config.entity_swaps or config.phrase_swaps)
        self._entities: EntitySwaps | ValueSwaps
        if trees := trees_to_swap_in(examples, language, config):
            templates = [template_of(question, tree) for (question, _), tree in zip(examples, trees, strict=True)]
            self._entities = EntitySwaps(templates)
            self._phrases = PhraseSwaps(templates if config.phrase_swaps else [])
        elif self.varies:
            self._entities = ValueSwaps(examples, LANGUAGES[language])
        if config.phrase_swaps:
            tokenised = [form_tokens(form) for form in forms]
            self._tokens, self._longest = set().union(*tokenised), max(map(len, tokenised))

    def draw(self, seed: int) -> list[tuple[str, str]]:
        """Always as many as `examples`, so that an epoch costs the same and the schedule holds."""
        generator, config = random.Random(seed), self._config
        drawn = list(self.examples)
        for row in range(len(drawn)):
            if generator.random() < config.phrase_swaps:
                new = self._phrases.draw(generator)
                tokens = form_tokens(new[1]) if new else []
                if new and len(tokens) <= self._longest and self._tokens.issuperset(tokens):
                    drawn[row] = new
            elif generator.random() < config.entity_swaps:
                drawn[row] = self._entities.draw(row, generator)
        return drawn
