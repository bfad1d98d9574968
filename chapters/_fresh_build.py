"""A Sphinx extension: run every notebook afresh, several at once, and stamp the finished book.

Sphinx cannot see a change in ``kinkbook``, so no page ever counts as up to date. The stamp is a
digest of the sources, by which the browser tests refuse a stale book.
"""

import hashlib
import os
from pathlib import Path

import sphinx.builders

STAMP = ".sources"
SOURCES = ("_config.yml", "_toc.yml", "requirements.txt", "chapters/**/*", "kinkbook/**/*")
MOST_KERNELS = 4  # Each takes a few hundred megabytes.
# These extensions do nothing while pages are read, but do not declare that they are safe.
IDLE_WHILE_READING = ("sphinx-mathjax-offline", "sphinx_multitoc_numbering")


def digest(root):
    """A digest of the names and contents of the files that the book is built from."""
    result = hashlib.sha256()
    for path in sorted(path for pattern in SOURCES for path in root.glob(pattern)):
        name = path.relative_to(root)
        if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in name.parts):
            result.update(name.as_posix().encode() + hashlib.sha256(path.read_bytes()).digest())
    return result.hexdigest()


def is_fresh(book, root):
    """Whether the folder holds a book built from today's sources."""
    stamp = book / STAMP
    return stamp.exists() and stamp.read_text("ascii") == digest(root)


def setup(app):
    sources, stamp = digest(Path(app.srcdir)), Path(app.outdir, STAMP)
    stamp.unlink(missing_ok=True)

    def read_in_parallel(app, env, pages):
        # Jupyter Book has no option for this. Sphinx would hand out a dozen pages at a time and
        # leave a core idle at the end.
        app.parallel = min(os.cpu_count() or 1, MOST_KERNELS)
        sphinx.builders.make_chunks = lambda pages, processes: [[page] for page in pages]
        for name in IDLE_WHILE_READING:
            app.extensions[name].parallel_read_safe = True

    def write_serially(app, env):
        app.parallel = 1

    def leave_stamp(app, error):
        if error is None:
            stamp.write_text(sources, "ascii")

    app.connect("env-get-outdated", lambda app, env, added, changed, removed: env.found_docs)
    app.connect("env-before-read-docs", read_in_parallel)
    app.connect("env-updated", write_serially)
    app.connect("build-finished", leave_stamp, priority=900)
    return {"parallel_read_safe": True}
