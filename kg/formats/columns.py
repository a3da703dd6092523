"""The header of a table of triples: which column is the head, the relation and the tail."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from kg.table.contents import Cells

# In each list, the clearer words come first. For example, if a table has both `subject` and `source`, then
# `subject` is the head, and `source` only tells where the fact came from.
_HEAD_WORDS = (
    "head|subject|subj|h|s|头|头实体|头节点|主语|主体|主实体",
    "(entity|node|ent|e)_?1|实体_?1|节点_?1|x(?=_)",
    "source|src|源|源节点|源实体|起点",
    "entity|实体",
    "from|start|起始节点|开始节点",
)
_TAIL_WORDS = (
    "tail|object|obj|t|o|尾|尾实体|尾节点|宾语|客体|客实体",
    "(entity|node|ent|e)_?2|实体_?2|节点_?2|y(?=_)",
    "target|dst|dest|destination|目标|目标节点|目标实体|终点",
    "value|值|属性值",
    "to|end|结束节点",
)
_SUFFIX = "(_?(id|name|type|label|名称|名|类型))?"
_CLEAR_RELATION = (
    rf"(relation|relationship|predicate|metaedge|关系|谓语|谓词){_SUFFIX}|(rel|edge)_?type|type\(\w+\)"
)
_RELATION_WORDS = (
    rf"{_CLEAR_RELATION}|(rel|pred|property|edge|属性){_SUFFIX}|r|p|(r|rel)\.(type|name)",
    "attribute|interaction|display_relation",
    "type|label|kind",
)
_ID = "(_?(id|index|entity|node|node_id|entity_id|name|编号|名称|名))?"
_NAME = "_?((entity_|node_)?name|label|名称|名)"
_TYPE = "_?((entity_|node_)?type|kind|category|labels|类型|类别)"
_DEFINITION = "_?(definition|description|定义|描述)"

# Neo4j's import files have `:START_ID(Firm)`, and the results of its queries have `a.name` and `labels(a)`.
_NEO4J_FIELD = re.compile(r".*:(START_ID|END_ID|TYPE)(?:\((.*)\))?(?:\{.*\})?", re.IGNORECASE)
_NEO4J_ROLES = {"START_ID": "head", "END_ID": "tail", "TYPE": "relation"}
_CYPHER_PROPERTY = re.compile(r"(?P<node>\w+)\.(?P<part>\w+)")
_CYPHER_FUNCTION = re.compile(r"(?P<part>id|element_id|labels)\((?P<node>\w+)\)(\[0\])?")


@dataclass(frozen=True)
class NodeColumns:
    """The columns that describe a head or a tail."""

    id: int
    name: int | None = None
    type: int | None = None
    definition: int | None = None
    id_space: str | None = None
    """In Neo4j's import files, the group in which the ids are unique."""


@dataclass(frozen=True)
class TripleColumns:
    """The columns of a table that hold the head, the relation and the tail."""

    head: NodeColumns
    relation: int
    tail: NodeColumns
    node: NodeColumns | None = None
    """Neo4j's APOC export has a row for each node, among the rows of the relationships."""


def is_header(cells: Cells, below: Sequence[Cells]) -> bool:
    """Whether the row is a header.

    It is a header if it names the head and the tail. It also is one if it names the relation, and none of its
    cells occurs in the rows below.
    """
    words = _normal_words(cells)
    head = _node_columns(words, _HEAD_WORDS)
    if head and _node_columns(words, _TAIL_WORDS):
        # An entity called "entity" is common in thesauri.
        return words[head.id] not in ("entity", "实体") or _first_match(words, _RELATION_WORDS) is not None
    names_relation = _first_match(words, [_CLEAR_RELATION]) is not None
    if not names_relation or len(cells) <= 2:
        return False
    return all(set(cells).isdisjoint(filter(None, row)) for row in below)


def is_full_header(cells: Cells, below: Sequence[Cells]) -> bool:
    """Whether the row names all of the head, the relation and the tail."""
    words = _normal_words(cells)
    ends = _node_columns(words, _HEAD_WORDS) and _node_columns(words, _TAIL_WORDS)
    return bool(ends) and _first_match(words, _RELATION_WORDS) is not None


def find_columns(header: Cells, by_position: bool) -> TripleColumns | None:
    """Find the columns by the words of the header. Return None if the header does not show them.

    A table of exactly three columns needs less. Its columns are taken in order if one of them is called the
    relation, or if `by_position` is set.
    """
    words = _normal_words(header)
    head = _node_columns(words, _HEAD_WORDS, header)
    relation = _first_match(words, _RELATION_WORDS)
    tail = _node_columns(words, _TAIL_WORDS, header)
    if head and tail and relation is not None:
        node = _first_match(header, ["_id"])
        if node is None or "_labels" not in header:
            return TripleColumns(head, relation, tail)
        name = _first_match(words, ["name|名称", "title"])
        definition = _first_match(words, [_DEFINITION])
        node_columns = NodeColumns(id=node, name=name, type=header.index("_labels"), definition=definition)
        return TripleColumns(head, relation, tail, node_columns)

    # The row index that pandas writes has no name.
    named_columns = [index for index, word in enumerate(words) if word and not word.startswith("unnamed:")]
    if len(named_columns) != 3 or (relation is None and not by_position):
        return None
    relation = named_columns[1] if relation is None else relation
    head_column, tail_column = (index for index in named_columns if index != relation)
    if any(node and node.id == relation for node in (head, tail)):
        return None
    if (head and head.id == tail_column) or (tail and tail.id == head_column):
        head_column, tail_column = tail_column, head_column
    return TripleColumns(NodeColumns(head_column), relation, NodeColumns(tail_column))


def _normal_words(header: Cells) -> list[str]:
    """The cells in one spelling, such as `head_name` for `Head Name` and `headName`."""
    words = []
    for cell in header:
        if field := _NEO4J_FIELD.fullmatch(cell):
            words.append(_NEO4J_ROLES[field[1].upper()])
        else:
            spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]+", "_", cell.strip('"#:?_~ '))
            words.append(spaced.lower())
    if any(_NEO4J_FIELD.fullmatch(cell) and cell.upper().endswith(":TYPE") for cell in header):
        # The other columns are properties of the relationship, whatever they are called.
        return [
            word if _NEO4J_FIELD.fullmatch(cell) or not word else f"property:{word}"
            for word, cell in zip(words, header, strict=True)
        ]
    return _rename_cypher_columns(words)


def _rename_cypher_columns(words: list[str]) -> list[str]:
    """Rename the columns of a Cypher query's result, such as `a.name` to `head_name`.

    If the query returns two nodes, the first is the head, unless the names of the nodes say otherwise.
    """
    edges = {"r", "rel"}
    edges.update(match[1] for word in words if (match := re.fullmatch(r"type\((\w+)\)", word)))
    matches = [_CYPHER_PROPERTY.fullmatch(word) or _CYPHER_FUNCTION.fullmatch(word) for word in words]
    nodes = list(dict.fromkeys(match["node"] for match in matches if match and match["node"] not in edges))
    if len(nodes) != 2 or _first_match(words, _RELATION_WORDS) is None:
        return words
    if _first_match(nodes, _TAIL_WORDS) == 0 and _first_match(nodes, _HEAD_WORDS) == 1:
        nodes.reverse()
    roles = dict(zip(nodes, ("head", "tail"), strict=True))
    parts = {"element_id": "id", "title": "name"}
    renamed = []
    for word, match in zip(words, matches, strict=True):
        if match and match["node"] in roles:
            part = parts.get(match["part"], match["part"])
            renamed.append(f"{roles[match['node']]}_{part}")
        else:
            renamed.append(word)
    return renamed


def _node_columns(
    words: list[str], patterns: Sequence[str], header: Cells | None = None
) -> NodeColumns | None:
    for pattern in patterns:
        id_column = _first_match(words, [f"({pattern}){_ID}"])
        if id_column is not None:
            name = _first_match(words, [f"({pattern}){_NAME}"])
            field = _NEO4J_FIELD.fullmatch(header[id_column]) if header else None
            return NodeColumns(
                id=id_column,
                name=None if name == id_column else name,
                type=_first_match(words, [f"({pattern}){_TYPE}"]),
                definition=_first_match(words, [f"({pattern}){_DEFINITION}"]),
                id_space=field[2] if field else None,
            )
    return None


def _first_match(words: list[str], patterns: Sequence[str]) -> int | None:
    """Try the patterns in order, and return the index of the first column that matches one."""
    fitting = (
        index for pattern in patterns for index, word in enumerate(words) if re.fullmatch(pattern, word)
    )
    return next(fitting, None)
