from semparse_core.data.examples import Example
from semparse_core.parsing.prepare import Preparer


def as_trained_on(anonymiser, question, form):
    example = Preparer(anonymiser).for_training(Example(question, form), anonymised=False)
    return example.question, example.form
