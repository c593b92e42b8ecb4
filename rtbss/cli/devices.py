"""rtbss devices"""

import typer


def command() -> None:
    """List sound devices, marking known arrays. Any words from a name choose that device."""
    from rtbss.io.devices import NODE_KINDS, list_devices
    from rtbss.live.devices.choice import known_array

    for direction in NODE_KINDS:
        devices = list_devices(direction)
        typer.echo(f"{direction.capitalize()}s:" + ("" if devices else " none"))
        width = max((len(device.name) for device in devices), default=0)
        for device in devices:
            form = f"{device.channels:2d} ch {device.rate:6d} Hz" if device.channels else "plug-in"
            array = known_array(device)
            notes = [
                device.description if device.description != device.name else "",
                "" if device.node else device.host,
            ]
            notes += ["default" if device.default else "", f"known array: {array.name}" if array else ""]
            typer.echo(f"  {device.name:{width}}  {form:15}  {', '.join(filter(None, notes))}".rstrip())
