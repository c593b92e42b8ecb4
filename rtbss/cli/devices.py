"""rtbss devices"""

import typer


def command() -> None:
    """List sound cards, marking known arrays. Any words from a name choose that card."""
    from rtbss.io.cards import NODE_KINDS, list_cards
    from rtbss.live.devices.choice import known_array

    for direction in NODE_KINDS:
        cards = list_cards(direction)
        typer.echo(f"{direction.capitalize()}s:" + ("" if cards else " none"))
        width = max((len(card.name) for card in cards), default=0)
        for card in cards:
            form = f"{card.channels:2d} ch {card.rate:6d} Hz" if card.channels else "plug-in"
            array = known_array(card)
            notes = [card.description if card.description != card.name else "", "" if card.node else card.host]
            notes += ["default" if card.default else "", f"known array: {array.name}" if array else ""]
            typer.echo(f"  {card.name:{width}}  {form:15}  {', '.join(filter(None, notes))}".rstrip())
