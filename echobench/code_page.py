"""Whether text that was decoded as Windows-1252 was written in it.

No library can tell code pages apart in a word or two: the bytes of "телефон" are also "òåëåôîí".
But Western text has its accents within Latin words, and other scripts have none to lean on.
"""

import re

from echobench.errors import InputError

_WESTERN = re.compile(
    r"""
    (?:(?<=[a-z])|(?=.[äö]?[a-z]))(?:  # A letter beside a Latin one.
        [áéíóúàâîôäëöüåçß] | (?-i:[šž])
        # These are other letters in Central Europe, so they count only where the West has them.
        | (?<=[b-df-z\d])è(?=[^\W\daeiouy]{1,2}u?e|s\b) | (?<=ff)è
        | ê(?=[^\W\daeiouy]{1,2}[eé]|s\b|nci) | (?<!pr)ê(?=t\b)
        | (?<![aeiouyáéí])[æøò](?![aeiouáéí]) | (?<=[aeiou])(?:ñ(?=[aeiouáéíó])|ù|ï(?=[a-z]))
        | ã(?=[eo]) | õ(?=e) | (?<=[a-z])û(?=[lrt]) | (?-i:œ)(?=[iu])
    )
    | (?-i:[àé](?=\ \w) | (?<=["'])[ÀÉ](?=\ [a-z]) | [Øø](?=\ ?\d) | (?<=\d\ )Å | [¿¡](?=[A-Z]))
    | [°±µ×²·«»\xa0] | (?<=[\dn])[ºª](?![a-z]) | (?<=[\dm])³(?![a-z])
    | (?-i:(?<=[a-z\d])|(?<=\b[A-Z]))[–—’](?=[a-z\dé])
    # In Shift-JIS most of these begin a character, whose second byte is from @ upwards.
    | [¼½¾£€§©®™‰•…–—“”’](?![@-\uffff]) | [“„‘](?=.{1,200}[“”’](?![@-\uffff]))
    """,  # noqa: RUF001
    re.IGNORECASE | re.VERBOSE,
)
# Two such bytes together are more often one Chinese character. Hebrew joins a prefix to a word.
_FOREIGN = re.compile(
    r"(?!«[éÉ]|[éà]»|(?i:ç[ãõ]|[öü]ß|é[éç]|ää|öö|ñ[áéíó]))[¡-ÿ]{2}|\b[à-ÿ][A-Z]|[A-Z]{2}[à-öø-ÿ]"
)


def require_western(text: str, source: object) -> None:
    for number, line in enumerate(text.split("\n"), 1):
        if not line.isascii() and (_FOREIGN.search(line) or not _WESTERN.sub("", line).isascii()):
            raise InputError(
                f"{source}, line {number}, has letters in an unknown code page: save it as UTF-8"
            )
