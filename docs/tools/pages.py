"""A MkDocs hook that adds the pages which are not files in docs/.

Links are written to work in the repository. Here, one that leaves docs/ is pointed at a page of
the manual, so that the built manual stands alone.
"""

import re
from pathlib import Path

import reference
from mkdocs.structure.files import File

ROOT = Path(__file__).parents[2]
TOP_PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
}
LOCAL_LINK = re.compile(r"(?<=\]\()(?!https?:)([^)#\s]+)")


def on_files(files, config):
    pages = {
        "reference/settings.md": reference.settings(),
        "reference/commands.md": reference.commands(),
        "reference/python.md": reference.python(),
    }
    for path in [*map(ROOT.joinpath, TOP_PAGES), *ROOT.glob("docs/*.md")]:
        name = page_for(path)
        pages[name] = relinked(path, pages)
        if written := files.get_file_from_path(name):
            files.remove(written)
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))


def page_for(path):
    name = path.relative_to(ROOT).as_posix()
    if name.startswith("docs/"):
        return name.removeprefix("docs/")
    return TOP_PAGES.get(name, f"source/{name}.md")


def relinked(path, pages):
    """A page's text, with links into the manual. Each source file that it names joins `pages`."""

    def relink(link):
        target = (path.parent / link[0]).resolve()
        add_source(target, pages)
        return page_for(target)

    return LOCAL_LINK.sub(relink, path.read_text("utf-8"))


def add_source(path, pages):
    name = page_for(path)
    if not name.startswith("source/"):
        return
    if path.is_dir():
        inside = [each for each in sorted(path.iterdir()) if each.is_file()]
        for each in inside:
            add_source(each, pages)
        body = "\n".join(f"- [{each.name}]({path.name}/{each.name}.md)" for each in inside)
    else:
        body = f"````{path.suffix[1:]}\n{path.read_text('utf-8')}````"
    pages[name] = f"# {path.relative_to(ROOT).as_posix()}\n\n{body}\n"
