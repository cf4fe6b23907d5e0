"""The `model.*` and `decoding.*` settings of the prompted family."""

from typing import Annotated, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, field_validator, model_validator

from semparse_core.base.config import BaseDecoding
from semparse_core.evaluation.metrics import TOKENS_PER_QUESTION, USD_PER_QUESTION
from semparse_core.families.contract import ModelConfig
from semparse_core.families.hub.names import HubModel
from semparse_core.families.prompted.keys import KEY

TOKEN_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")  # a request's two names for the token limit

_OUR_FIELDS = ("model", "messages", "n", "stream")  # which model.request may not replace
_Price = Annotated[float, Field(ge=0)]


class PromptedDecoding(BaseDecoding):
    n_best: int = Field(default=3, ge=1, le=32)
    max_length: Annotated[int, Field(ge=1, le=65536)] | None = None  # the token limit of a reply


class PromptedConfig(ModelConfig):
    decoding_class: ClassVar[type[BaseDecoding]] = PromptedDecoding
    reads_database: ClassVar[bool] = True
    more_candidates_are_cheap: ClassVar[bool] = False

    family: Literal["prompted"] = "prompted"
    pretrained: HubModel  # with an endpoint, the model's name there
    endpoint: str | None = None
    examples: int = Field(default=3, ge=0, le=200)
    retriever: Literal["words", "embeddings"] = "words"
    embedder: HubModel = "sentence-transformers/all-MiniLM-L6-v2"
    cover_structures: bool = False
    template: Literal["turns", "list"] = "turns"
    instructions: Annotated[str, Field(min_length=1)] | None = None
    show_values: bool | None = None  # by default, only a local model is shown the database's values
    grammar: bool = False
    prompt_tokens: int = Field(default=8192, ge=64)  # or the local model's own limit, if that is lower
    request: dict[str, JsonValue] = Field(default_factory=dict)  # further fields, such as `reasoning_effort`
    parallel_requests: int = Field(default=4, ge=1, le=256)
    requests_per_minute: float = Field(default=300, gt=0)
    input_price: _Price = 0  # US dollars for a million tokens
    output_price: _Price = 0

    @field_validator("endpoint")
    @classmethod
    def _check_endpoint(cls, endpoint: str | None) -> str | None:
        if endpoint is None:
            return None
        url = urlsplit(endpoint)
        if url.scheme not in ("http", "https") or not url.hostname:
            raise ValueError("give the API's address, as in http://localhost:8080/v1")
        if "@" in url.netloc or url.query:
            raise ValueError(f"the address is stored, so it may hold no login or options. Put the key in {KEY}")
        return endpoint.rstrip("/").removesuffix("/chat/completions")

    @field_validator("request")
    @classmethod
    def _check_request(cls, request: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for name in _OUR_FIELDS:
            if name in request:
                raise ValueError(f"model.request.{name} is a field that orch sets. Remove it.")
        for name in TOKEN_LIMIT_FIELDS:
            if not isinstance(request.get(name) or 0, int):
                raise ValueError(f"model.request.{name} is a number of tokens. Write a whole number.")
        return request

    @model_validator(mode="after")
    def _check_local_or_endpoint(self) -> Self:
        if self.request and not self.endpoint:
            raise ValueError("model.request is sent only to an endpoint. Remove it, or set model.endpoint.")
        if self.grammar and self.endpoint:
            raise ValueError("model.grammar works only with a local model. Remove either it or model.endpoint.")
        return self

    @property
    def uses_gpu(self) -> bool:  # type: ignore[override]
        return self.endpoint is None

    @property
    def shows_values(self) -> bool:
        return self.endpoint is None if self.show_values is None else self.show_values

    @property
    def embedder_name(self) -> str | None:
        """The sentence encoder that retrieves examples, or None where their words do."""
        return self.embedder if self.retriever == "embeddings" else None

    @property
    def hub_models(self) -> dict[str, str]:
        models = {} if self.endpoint else {"model.pretrained": self.pretrained}
        if self.embedder_name:
            models["model.embedder"] = self.embedder_name
        return models

    @property
    def pretrained_model(self) -> str:
        return self.pretrained

    @property
    def needed_packages(self) -> tuple[str, ...]:
        needed = {"openai": self.endpoint, "transformers": self.hub_models, "llguidance": self.grammar}
        return tuple(package for package, is_needed in needed.items() if is_needed)

    @property
    def own_metrics(self) -> tuple[str, ...]:
        return (TOKENS_PER_QUESTION, USD_PER_QUESTION) if self.has_price else (TOKENS_PER_QUESTION,)

    @property
    def has_price(self) -> bool:
        return bool(self.input_price or self.output_price)

    def usd_for(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input_price + output_tokens * self.output_price) / 1e6

    @property
    def endpoints(self) -> tuple[str, ...]:
        return (self.endpoint,) if self.endpoint else ()

    def what_leaves(self, has_database: bool) -> str | None:
        if self.endpoint is None:
            return None
        sent, kept = ["each dev and test question"], ""
        if self.examples:
            sent.append("training questions with their forms")
        if has_database:
            sent.append("the names of the database's tables and columns")
            if self.shows_values:
                sent.append("the database's values that a question mentions")
            else:
                kept = " No value that is read from the database is sent."
        return f"It sends to {self.endpoint}: {'; '.join(sent)}; and the key in {KEY}, if there is one.{kept}"

    def inert_settings(self, training: object, decoding: object) -> dict[str, str]:
        if self.examples:
            return {} if self.retriever == "embeddings" else {"model.embedder": "model.retriever is words"}
        return dict.fromkeys(("model.retriever", "model.cover_structures"), "no examples are shown")
