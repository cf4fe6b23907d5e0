"""What `quantities.py` records of a question, to turn its forms back."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Respelling:
    """A number, date or time of a question, as it was typed and as the model is shown it."""

    typed: str  # with any unit that touched it: "-1,200kg"
    written: str  # in its place: "9001 kg"
    token: str  # what the model copies: the value, or a stand-in for a negative one
    value: str  # "-1200"
    is_number: bool
    neighbours: tuple[str, str]  # the words before and after it, in lower case
