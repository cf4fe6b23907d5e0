from semparse_core.data.examples import Example
from semparse_core.transforms.markers import LexiconMarkers
from semparse_core.transforms.pipeline import Pipeline


def as_trained_on(anonymiser, question, form):
    return Pipeline({"markers": LexiconMarkers(anonymiser, "lambda")}).training_pair(Example(question, form))
