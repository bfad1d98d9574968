"""An explorer as an ipywidgets control, which draws in the kernel."""

import ipywidgets

from kinkbook.widgets._explorer import Explorer, asset

PLAY_MILLISECONDS = 100


def widget(explorer: Explorer) -> ipywidgets.VBox:
    """A new box of controls, with a state of its own."""
    picture = ipywidgets.HTML(explorer.picture().html()).add_class("kinkbook-picture")
    progress = ipywidgets.FloatProgress(max=1, layout={"visibility": "hidden", "width": "auto"})
    controls: dict[str, ipywidgets.SelectionSlider] = {}
    rows = []

    def report(share: float) -> None:
        progress.value = share
        progress.layout.visibility = "visible"

    def redraw(change: object) -> None:
        explorer.on_progress = report
        values = {name: control.value for name, control in controls.items()}
        try:
            picture.value = explorer.draw(**values).html()
        finally:
            progress.layout.visibility = "hidden"

    for slider in explorer.sliders:
        control = controls[slider.name] = ipywidgets.SelectionSlider(
            options=list(zip(slider.texts, slider.values, strict=True)),
            value=slider.start,
            description=slider.label,
            continuous_update=slider.playable,
            style={"description_width": "initial"},
            layout={"width": "auto", "flex": "1"},
        )
        control.observe(redraw, "value")
        if slider.playable:
            last = len(slider.values) - 1
            play = ipywidgets.Play(control.index, max=last, interval=PLAY_MILLISECONDS)
            ipywidgets.link((control, "index"), (play, "value"))
            control = ipywidgets.HBox([play, control]).add_class("kb-player")
        rows.append(control)
    style = ipywidgets.HTML(f"<style>{asset('explorer.css')}</style>", layout={"display": "none"})
    box = ipywidgets.VBox([style, picture, ipywidgets.Box(rows).add_class("kb-controls"), progress])
    return box.add_class("kinkbook-explorer")
