"""A Sphinx extension that lets one link to a statement work in both the book and JupyterLab.

JupyterLab needs the notebook's name, as in ``05-1-decomposition.ipynb#lem-5-8``. Sphinx knows the
label from every page, and finds only headings behind a file name, so the name is dropped for it.
"""

import re

LINK = re.compile(r"\]\((?P<notebook>[\w-]+\.ipynb)?#(?P<label>[a-z]+(?:-[a-z])?(?:-\d+)+)\)")


def setup(app):
    def drop_names(app, page, source):
        source[0] = LINK.sub(r"](#\g<label>)", source[0])

    app.connect("source-read", drop_names)
    return {"parallel_read_safe": True}
