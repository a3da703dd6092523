"""The table options for each kind of corpus file, with the recipe keys that its error messages suggest."""

from ernie_kit.config import CorpusConfig
from kg.names import NamesOptions
from kg.table import TableOptions


def text_options(config: CorpusConfig) -> TableOptions:
    return TableOptions(
        encoding=config.encoding,
        header=config.text_header,
        delimiter=config.text_delimiter,
        header_option="--set corpus.text_header=true or false",
        delimiter_option="--set corpus.text_delimiter",
    )


def names_options(config: CorpusConfig) -> NamesOptions:
    return NamesOptions(
        encoding=config.names_encoding or config.encoding,
        header=config.names_header,
        delimiter=config.names_delimiter,
        columns=config.names_columns,
        separator=config.names_separator,
        encoding_advice=_encoding_advice("names_encoding", config.names_encoding or config.encoding),
        header_option="--set corpus.names_header=true or false",
        delimiter_option="--set corpus.names_delimiter",
        columns_advice="Give each column's role (id, name, alias, count or other), as in "
        "--set corpus.names_columns=name,id. --set corpus.names_header=true or false says whether the first "
        "row is a header.",
        separator_advice="Use --set corpus.names_separator=comma for the first, or none for the second.",
    )


def titles_options(config: CorpusConfig) -> TableOptions:
    names = names_options(config)
    return TableOptions(encoding=names.encoding, encoding_advice=names.encoding_advice)


def graph_options(config: CorpusConfig) -> TableOptions:
    encoding = config.graph_encoding or config.names_encoding or config.encoding
    return TableOptions(
        encoding=encoding,
        header=config.header,
        delimiter=config.graph_delimiter,
        encoding_advice=_encoding_advice("graph_encoding", encoding),
        header_option="--set corpus.header=true or false",
        delimiter_option="--set corpus.graph_delimiter",
    )


def _encoding_advice(key: str, tried: str) -> str:
    other = "gb18030" if tried.lower().startswith(("utf-8", "utf8")) else "utf-8"
    return f"Name this file's encoding, such as --set corpus.{key}={other}."
