"""Model-written sentences whose mean features are the origin of an encoder's feature space.

The origin is a constant of the encoder. No user's rows move it, so statistics never go stale and
a first batch of one row cannot spoil a model. Changing these changes every stored feature.
"""

from ...corpora import Example

_ROWS = (
    ("Marta Keller joined the Zurich orchestra as a cellist in 1994.", "Marta Keller", "cellist"),
    ("The river passes through Albury before it meets the sea.", "river", "Albury"),
    (
        "Northwind Systems, a maker of routers, said on Monday it would cut jobs.",
        "Northwind Systems",
        "routers",
    ),
    ("His second novel, The Salt Road, was adapted for television.", "The Salt Road", "television"),
    ("She is survived by her brother, Daniel, and two nieces.", "She", "Daniel"),
    ("The church stands on a hill in the county of Kent, England.", "Kent", "England"),
    ("A spokesman for the ministry, Omar Haddad, declined to comment.", "Omar Haddad", "ministry"),
    ("The engine draws its fuel from a tank behind the seat.", "fuel", "tank"),
    ("In 2008 the club signed goalkeeper Luis Prado from Porto.", "Luis Prado", "Porto"),
    ("Blue Harbour is the third album by the Canadian band Foxglove.", "Blue Harbour", "Foxglove"),
    ("The infection is usually caused by bacteria in untreated water.", "infection", "bacteria"),
    ("Senator Ruth Okafor, 61, has represented Ohio since the last election.", "Ruth Okafor", "61"),
    ("The game was released for Windows and later won several awards.", "game", "Windows"),
    ("Trains to Nagoya leave from the east side of Gifu Station.", "Gifu Station", "Nagoya"),
    (
        "The Royal Society elected Henry Aldous a fellow for his work on moths.",
        "Henry Aldous",
        "Royal Society",
    ),
    ("Most of the island's people speak Creole and work in fishing.", "island", "Creole"),
)


def _span(text: str, name: str) -> tuple[int, int]:
    return text.index(name), text.index(name) + len(name)


REFERENCE_SENTENCES = tuple(
    Example(text, _span(text, head), _span(text, tail)) for text, head, tail in _ROWS
)
