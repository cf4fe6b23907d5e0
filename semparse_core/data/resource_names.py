"""The names of our own files among a data set's resources. No user's has a dot."""

DATABASE = "orch.database"  # in a checkpoint too
TOOLS = "orch.tools"  # as `ToolSet.to_bytes` writes them
LEXICON = "orch.lexicon"  # a raw corpus's anonymiser

NO_PUBLIC_LEXICON = (
    "training.anonymise is for the raw GEO and ATIS sets. Remove it; to anonymise your own data, "
    "give the data set a `lexicon`."
)
