"""Function words, which carry grammar and not knowledge.

A phrase never starts or ends with a function word, and a function word is never a name.
"""

from kg.characters import HAN, kinds, to_codes

_ENGLISH = """
a about above across after again against all along also although am among an and another any are around as
at be because been before being below between both but by can could d did do does down due during each
either few for from had has have having he her here hers herself him himself his how however i if in
including into is it its itself just less ll m many may me might more most much must my neither no nor not
now of off often on once only onto or other our out over own per re s same several shall she should since so
some still such t than that the their them themselves then there these they this those though through thus
to too toward towards under until up upon us ve very via was we were what when where whether which while who
whom whose why will with within without would yet you your
"""
_CHINESE = """
的 地 得 了 着 著 过 過 是 在 和 与 與 及 以及 或 或者 而 而且 并 並 并且 但 但是 则 則 也 都 就
还 還 又 再 才 便 却 将 將 把 被 让 讓 使 对 對 对于 向 从 從 自 由 于 於 至 到 为 為 以 因
因为 因為 由于 由於 所以 因此 如果 如 若 虽然 之 其 所 者 等 这 這 那 此 该 該 各 每 某 这个 这些
这种 这样 那个 那些 其中 其他 我 你 他 她 它 我们 你们 他们 它们 有 没有 不 未 无 無 很 更 最 较 較
已 已经 曾 会 會 能 可 可以 要 即 亦 均 仍 中 上 下 内 內 后 後 前 时 時 来 來 去 个 個 一个
一些 一种 吗 呢 吧 啊 年 月 日
"""

FUNCTION_WORDS = frozenset((_ENGLISH + _CHINESE).split())


def is_distinctive(name: str) -> bool:
    """False for aliases such as `in` (India), `He` (helium), `A` and `.`, which would match everywhere."""
    if not any(map(str.isalnum, name)):
        return False
    if len(name) == 1:
        return kinds(to_codes(name))[0] == HAN and name not in FUNCTION_WORDS
    return name.isupper() or name.lower() not in FUNCTION_WORDS
